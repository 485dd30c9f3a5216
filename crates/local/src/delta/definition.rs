//! A table's columns, properties and features, and the rules for changing them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use uuid::Uuid;

use crate::data::{Field, Type, position_of};
use crate::failure::{Result, UNSUPPORTED, fail, failure};

/// Keys of column metadata.
pub(crate) mod keys {
    pub(crate) const DEFAULT: &str = "CURRENT_DEFAULT";
    pub(crate) const GENERATED: &str = "delta.generationExpression";
    pub(crate) const IDENTITY_START: &str = "delta.identity.start";
    pub(crate) const IDENTITY_STEP: &str = "delta.identity.step";
    pub(crate) const IDENTITY_LAST: &str = "delta.identity.highWaterMark";
    pub(crate) const IDENTITY_EXPLICIT: &str = "delta.identity.allowExplicitInsert";
    pub(crate) const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
    pub(crate) const COLUMN_ID: &str = "delta.columnMapping.id";
}

pub(crate) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
const FEATURE_PREFIX: &str = "delta.feature.";
const MAPPING_MODE: &str = "delta.columnMapping.mode";
const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
const READER_FEATURES: [&str; 3] = ["columnMapping", "timestampNtz", "variantType"];
const WRITER_FEATURES: [&str; 6] = [
    "allowColumnDefaults",
    "appendOnly",
    "checkConstraints",
    "generatedColumns",
    "identityColumns",
    "invariants",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Definition {
    pub(crate) id: String,
    pub(crate) comment: Option<String>,
    pub(crate) columns: Vec<Field>,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) features: BTreeSet<String>,
}

impl Definition {
    pub(crate) fn new(columns: Vec<Field>, properties: &[(String, String)]) -> Result<Self> {
        let mut definition = Self { id: Uuid::new_v4().to_string(), ..Self::default() };
        if columns.iter().any(|column| has(column, &Type::TimestampNtz)) {
            definition.features.insert("timestampNtz".to_owned());
        }
        definition.set_properties(properties)?;
        definition.add_columns(columns)?;
        Ok(definition)
    }

    pub(crate) fn add_columns(&mut self, columns: Vec<Field>) -> Result<()> {
        self.add_fields(&[], columns)
    }

    /// Adds fields to the struct at `parent`, or columns if the path is empty.
    pub(crate) fn add_fields(&mut self, parent: &[String], columns: Vec<Field>) -> Result<()> {
        for column in columns {
            if has(&column, &Type::Void) {
                fail!(
                    "DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE",
                    "`{}` has no type.",
                    column.name
                );
            }
            if has(&column, &Type::TimestampNtz) {
                self.require_feature("timestampNtz", "DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT")?;
            }
            if column.metadata.contains_key(keys::DEFAULT) {
                let class = "WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED";
                self.require_feature("allowColumnDefaults", class)?;
            }
            let siblings = fields_at(&mut self.columns, parent).ok_or_else(|| {
                failure!("FIELD_NOT_FOUND", "The table has no struct {}.", parent.join("."))
            })?;
            if position_of(siblings, &column.name).is_some() {
                fail!("FIELD_ALREADY_EXISTS", "The column `{}` already exists.", column.name);
            }
            siblings.push(column);
        }
        self.settle_names(&|_| format!("col-{}", Uuid::new_v4()))
    }

    pub(crate) fn set_properties(&mut self, properties: &[(String, String)]) -> Result<()> {
        for (key, value) in properties {
            if let Some(feature) = key.strip_prefix(FEATURE_PREFIX) {
                let feature = feature.trim_end_matches("-preview");
                let mut known = READER_FEATURES.iter().chain(&WRITER_FEATURES);
                match known.find(|known| known.eq_ignore_ascii_case(feature)) {
                    Some(known) if matches!(value.as_str(), "supported" | "enabled") => {
                        self.features.insert((*known).to_owned())
                    }
                    _ => fail!(UNSUPPORTED, "Cannot set '{key}' to '{value}'."),
                };
            } else if key.starts_with(CONSTRAINT_PREFIX) {
                fail!("DELTA_CANNOT_MODIFY_TABLE_PROPERTY", "Use ADD CONSTRAINT to set '{key}'.");
            } else if key == MAPPING_MODE && self.maps_columns() && value != "name" {
                fail!(UNSUPPORTED, "Column mapping cannot be changed once it is on.");
            } else if !matches!(key.as_str(), "delta.minReaderVersion" | "delta.minWriterVersion") {
                self.properties.insert(key.clone(), value.clone());
            }
        }
        // Files written before mapping was turned on use the columns' own names.
        self.settle_names(&|field| field.name.clone())
    }

    /// The CHECK constraints, as name and expression.
    pub(crate) fn constraints(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.properties.iter();
        properties.filter_map(|(key, text)| Some((key.strip_prefix(CONSTRAINT_PREFIX)?, &**text)))
    }

    pub(crate) fn is_append_only(&self) -> bool {
        self.properties.get("delta.appendOnly").is_some_and(|on| on.eq_ignore_ascii_case("true"))
    }

    /// The properties as the catalog and SHOW TBLPROPERTIES list them.
    pub(crate) fn shown_properties(&self) -> BTreeMap<String, String> {
        let features = self.writer_features().into_iter();
        let features = features.map(|name| (format!("{FEATURE_PREFIX}{name}"), "supported".into()));
        self.properties.clone().into_iter().chain(features).collect()
    }

    pub(crate) fn writer_features(&self) -> BTreeSet<&str> {
        let any_column = |key| self.columns.iter().any(|column| column.metadata.contains_key(key));
        let implied = [
            ("appendOnly", true),
            ("invariants", true),
            ("checkConstraints", self.constraints().next().is_some()),
            ("generatedColumns", any_column(keys::GENERATED)),
            ("identityColumns", any_column(keys::IDENTITY_START)),
            ("columnMapping", self.maps_columns()),
            ("variantType", self.columns.iter().any(|column| has(column, &Type::Variant))),
        ];
        let implied = implied.into_iter().filter_map(|(name, used)| used.then_some(name));
        implied.chain(self.features.iter().map(String::as_str)).collect()
    }

    pub(crate) fn reader_features(&self) -> Vec<&str> {
        self.writer_features().into_iter().filter(|name| READER_FEATURES.contains(name)).collect()
    }

    fn maps_columns(&self) -> bool {
        self.properties.get(MAPPING_MODE).is_some_and(|mode| mode != "none")
    }

    fn require_feature(&self, feature: &str, class: &str) -> Result<()> {
        if !self.features.contains(feature) {
            fail!(class, "The table needs the property '{FEATURE_PREFIX}{feature}' = 'supported'.");
        }
        Ok(())
    }

    /// Checks every name and, under column mapping, gives new fields an id and a physical name.
    fn settle_names(&mut self, physical_name: &dyn Fn(&Field) -> String) -> Result<()> {
        let mapped = self.maps_columns();
        let stored_id = self.properties.get(MAX_COLUMN_ID).and_then(|id| id.parse().ok());
        let mut last_id: u64 = stored_id.unwrap_or(0);
        let mut pending = vec![&mut self.columns];
        while let Some(fields) = pending.pop() {
            let mut seen = HashSet::new();
            for field in fields {
                let name = &field.name;
                if !seen.insert(name.to_lowercase()) {
                    fail!("COLUMN_ALREADY_EXISTS", "The field `{name}` already exists.");
                }
                if !mapped && name.contains([' ', '\t', '\n', ',', ';', '{', '}', '(', ')', '=']) {
                    fail!(
                        "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
                        "Found invalid character(s) among ' ,;{{}}()\\n\\t=' in the column name \
                         `{name}`. Set the property '{MAPPING_MODE}' to 'name'."
                    );
                }
                if mapped && !field.metadata.contains_key(keys::COLUMN_ID) {
                    last_id += 1;
                    let physical_name = physical_name(field);
                    field.metadata.insert(keys::COLUMN_ID.into(), last_id.into());
                    field.metadata.insert(keys::PHYSICAL_NAME.into(), physical_name.into());
                }
                pending.extend(field.data_type.structs_mut());
            }
        }
        if mapped {
            self.properties.insert(MAX_COLUMN_ID.into(), last_id.to_string());
        }
        Ok(())
    }
}

/// The fields of the struct at `path`, where `element`, `key` and `value` enter collections.
fn fields_at<'a>(fields: &'a mut Vec<Field>, path: &[String]) -> Option<&'a mut Vec<Field>> {
    let Some((name, mut rest)) = path.split_first() else { return Some(fields) };
    let place = position_of(fields, name)?;
    let mut inner = &mut fields[place].data_type;
    loop {
        inner = match (inner, rest.first().map(String::as_str)) {
            (Type::Struct(fields), _) => return fields_at(fields, rest),
            (Type::Array(inner), Some("element"))
            | (Type::Map(inner, _), Some("key"))
            | (Type::Map(_, inner), Some("value")) => inner,
            _ => return None,
        };
        rest = &rest[1..];
    }
}

fn has(column: &Field, wanted: &Type) -> bool {
    column.data_type.contains(&|inner| inner == wanted)
}
