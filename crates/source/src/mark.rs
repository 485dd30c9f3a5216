use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;

/// A checkpoint: the last [`Mark`] for each key.
pub type Marks = BTreeMap<String, Value>;

/// A change to the checkpoint, to be stored atomically with the delivery of all that preceded it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// What the mark is about.
    pub key: String,
    /// The new value. `None` removes the key.
    pub value: Option<Value>,
}

impl Mark {
    /// Makes the change.
    pub fn apply(&self, marks: &mut Marks) {
        match &self.value {
            Some(value) => marks.insert(self.key.clone(), value.clone()),
            None => marks.remove(&self.key),
        };
    }

    pub(crate) fn set(key: impl Into<String>, value: &impl Serialize) -> Result<Self> {
        Ok(Self { key: key.into(), value: Some(serde_json::to_value(value)?) })
    }

    pub(crate) fn remove(key: impl Into<String>) -> Self {
        Self { key: key.into(), value: None }
    }
}
