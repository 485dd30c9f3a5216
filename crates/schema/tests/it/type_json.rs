use bricksink_schema::{DataType, ErrorKind, Field, Schema};
use serde_json::{Value, json};

fn column(data_type: Value, metadata: Value) -> Field {
    let field = json!({"name": "a", "type": data_type, "nullable": true, "metadata": metadata});
    Field::from_type_json(&field.to_string()).unwrap()
}

#[test]
fn nested_types_keep_their_nullability() {
    let list = json!({"type": "array", "elementType": "decimal(9,2)", "containsNull": false});
    let element = Box::new(DataType::Decimal { precision: 9, scale: 2 });
    assert_eq!(
        column(list, json!({})).data_type(),
        &DataType::Array { element, contains_null: false }
    );
}

#[test]
fn lengths_come_back_from_the_metadata() {
    let map = json!({"type": "map", "keyType": "string", "valueContainsNull": true, "valueType":
        {"type": "struct", "fields": [{"name": "b", "type": "string", "nullable": false}]}});
    let metadata = json!({"__CHAR_VARCHAR_TYPE_STRING": "map<char(2),struct<b:varchar(5)>>"});
    assert_eq!(column(map, metadata).to_string(), "a MAP<CHAR(2), STRUCT<b: VARCHAR(5) NOT NULL>>");
}

#[test]
fn the_metadata_says_how_the_server_fills_a_column() {
    let long = |metadata| column(json!("long"), metadata);
    assert_eq!(long(json!({"CURRENT_DEFAULT": "7"})).default(), Some("7"));
    assert!(long(json!({"delta.generationExpression": "b + 1"})).is_generated());
    let identity = long(json!({"delta.identity.start": 5, "delta.identity.step": -1,
                               "delta.identity.allowExplicitInsert": true}));
    assert!(identity.is_identity() && !identity.is_generated());
    assert!(
        identity.to_string().ends_with("BY DEFAULT AS IDENTITY (START WITH 5 INCREMENT BY -1)")
    );
}

#[test]
fn an_unsupported_type_names_its_column() {
    let error = Field::from_type_json(r#"{"name":"gap","type":"interval day"}"#).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnsupportedType);
    assert_eq!(error.to_string(), "column gap: the type interval day is not supported");
}

#[test]
fn the_stored_form_stays_readable() {
    let stored = r#"["{\"name\":\"id\",\"type\":\"long\",\"nullable\":false,\"metadata\":{}}"]"#;
    assert_eq!(serde_json::from_str::<Schema>(stored).unwrap().to_ddl(), "id BIGINT NOT NULL");
}
