use std::fmt;

use serde::{Deserialize, Serialize};

/// One SQL statement, with its parameters and tags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statement {
    #[serde(rename = "statement")]
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<Parameter>,
    #[serde(rename = "query_tags", skip_serializing_if = "Vec::is_empty")]
    tags: Vec<Tag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(skip)]
    is_repeatable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Parameter {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<String>,
    #[serde(rename = "type")]
    pub(crate) sql_type: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tag {
    pub(crate) key: String,
    #[serde(default)]
    pub(crate) value: String,
}

impl Statement {
    /// A statement with this text. Names and values in it must be quoted or be parameters.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            parameters: Vec::new(),
            tags: Vec::new(),
            catalog: None,
            schema: None,
            is_repeatable: false,
        }
    }

    /// Gives the marker `:name` a STRING value; `None` is NULL.
    pub fn with_parameter(self, name: &str, value: Option<&str>) -> Self {
        self.with_typed_parameter(name, value, "STRING")
    }

    /// Gives the marker `:name` a value that the server casts to a type such as `DECIMAL(9,2)`.
    /// Arrays, maps and structs cannot be parameters.
    pub fn with_typed_parameter(mut self, name: &str, value: Option<&str>, sql_type: &str) -> Self {
        let (name, value, sql_type) = (name.into(), value.map(Into::into), sql_type.into());
        self.parameters.push(Parameter { name, value, sql_type });
        self
    }

    /// Sets where names that lack a catalog or a schema are looked for.
    pub fn with_default_schema(self, catalog: &str, schema: &str) -> Self {
        Self { catalog: Some(catalog.into()), schema: Some(schema.into()), ..self }
    }

    /// Labels the statement in the query history. The server keeps the first 20 tags.
    pub fn with_tag(mut self, key: &str, value: &str) -> Self {
        self.tags.push(Tag { key: key.into(), value: value.into() });
        self
    }

    /// Declares that running the statement twice is harmless, as for a SELECT. Only then is it
    /// sent again after a lost reply.
    pub fn with_repeatable(self, is_repeatable: bool) -> Self {
        Self { is_repeatable, ..self }
    }

    /// The SQL text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether running the statement twice is harmless.
    pub fn is_repeatable(&self) -> bool {
        self.is_repeatable
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    pub(crate) fn default_schema(&self) -> Option<(&str, &str)> {
        self.catalog.as_deref().zip(self.schema.as_deref())
    }
}

/// Names a submitted statement, also to a later process. It serializes as a string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StatementId(String);

impl StatementId {
    /// Wraps an id that the server gave.
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// The id as the server gave it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StatementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
