use bricksink_schema::Schema;

fn diff(given: &str, table: &str) -> String {
    Schema::from_ddl(given).unwrap().diff(&Schema::from_ddl(table).unwrap()).to_string()
}

#[test]
fn each_difference_has_a_line_with_its_path() {
    let given = "id INT, items ARRAY<STRUCT<price DOUBLE>>, extra DATE, m MAP<INT, INT>";
    let table = "id BIGINT NOT NULL, items ARRAY<STRUCT<price DECIMAL(9,2), sku STRING>>, \
                 m MAP<STRING, INT>, note STRING";
    let lines = [
        "  id: INT in the schema, BIGINT in the table",
        "  id: nullable in the schema, NOT NULL in the table",
        "  items[].price: DOUBLE in the schema, DECIMAL(9,2) in the table",
        "  items[].sku: not in the schema, STRING in the table",
        "  extra: DATE in the schema, not in the table",
        "  m.key: INT in the schema, STRING in the table",
        "  note: not in the schema, STRING in the table",
    ];
    assert_eq!(diff(given, table), lines.join("\n"));
}

#[test]
fn a_schema_whose_data_fits_has_no_differences() {
    let table = "id BIGINT GENERATED ALWAYS AS IDENTITY, code VARCHAR(3) COMMENT 'ISO', \
                 n INT, seen DATE DEFAULT current_date()";
    assert_eq!(diff("N INT NOT NULL, Code STRING", table), "");
}
