use bricksink_schema::{ErrorKind, TableName};

#[test]
fn names_are_unquoted_and_lower_case() {
    let name: TableName = " Main.`my-schema`.`Odd``One` ".parse().unwrap();
    assert_eq!((name.catalog(), name.schema(), name.name()), ("main", "my-schema", "odd`one"));
    assert_eq!(name.full_name(), "main.my-schema.odd`one");
    assert_eq!(name.to_string(), "main.my-schema.`odd``one`");
    let stored = serde_json::to_string(&name).unwrap();
    assert_eq!(serde_json::from_str::<TableName>(&stored).unwrap(), name);
}

#[test]
fn what_unity_catalog_forbids_is_refused() {
    let long = format!("a.b.{}", "c".repeat(256));
    for text in ["t", "s.t", "a.b.c.d", "a..c", "`a.b.c`", "a.b.`c d`", "a.b.c/d", "a.b.c`", &long]
    {
        assert_eq!(text.parse::<TableName>().unwrap_err().kind(), ErrorKind::InvalidName, "{text}");
    }
}

#[test]
fn a_displayed_name_parses_to_the_same() {
    for part in ["`", "`a`", "a``b", "\u{a0}a"] {
        let name = TableName::new("c", "s", part).unwrap();
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    }
}
