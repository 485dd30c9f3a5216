//! What a parser takes must be written back as text that gives the same again.

use bricksink_schema::{Schema, TableName};
use bricksink_sink_files::Template;

pub(crate) fn ddl(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(schema) = Schema::from_ddl(&text) {
        assert_eq!(Schema::from_ddl(&schema.to_ddl()).unwrap(), schema);
    }
    if let Ok(name) = text.parse::<TableName>() {
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    }
    drop(Schema::from_avro(&text));
}

pub(crate) fn template(bytes: &[u8]) {
    if let Ok(template) = String::from_utf8_lossy(bytes).parse::<Template>() {
        assert_eq!(template.to_string().parse::<Template>().unwrap(), template);
    }
}
