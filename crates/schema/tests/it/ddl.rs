use bricksink_schema::{ErrorKind, MAX_DEPTH, Schema};

#[track_caller]
fn check(typed: &str, canonical: &str) {
    assert_eq!(Schema::from_ddl(typed).unwrap().to_ddl(), canonical);
}

#[track_caller]
fn refuse(typed: &str, kind: ErrorKind, message: &str) {
    let error = Schema::from_ddl(typed).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(message), "{error:?}");
}

#[test]
fn aliases_mean_their_types() {
    check("a byte, b Short, c integer, d long", "a TINYINT, b SMALLINT, c INT, d BIGINT");
    check("a real, b double precision, c bool", "a FLOAT, b DOUBLE, c BOOLEAN");
    check(
        "a dec, b numeric(5), c decimal( 9 , 2 )",
        "a DECIMAL(10,0), b DECIMAL(5,0), c DECIMAL(9,2)",
    );
    check("a text, b varchar, c character varying(3)", "a STRING, b STRING, c VARCHAR(3)");
    check("a timestamp_ltz, b timestamp without time zone", "a TIMESTAMP, b TIMESTAMP_NTZ");
}

#[test]
fn layout_does_not_matter() {
    let canonical = "id INT, geo STRUCT<lat: DOUBLE, tags: MAP<STRING, ARRAY<INT>>>";
    check("id:int,geo:struct<lat:double,tags:map<string,array<int>>>", canonical);
    check(
        "\u{feff}(\r\n id INT, -- it's the key\r\n /* a, b */ \"geo\" STRUCT <\r\n lat DOUBLE,\r\n \
         `tags` MAP < STRING, ARRAY < INT > >,\r\n >,\r\n);\r\n",
        canonical,
    );
}

#[test]
fn odd_names_are_quoted() {
    check(
        "`a b` int, `x``y` int, größe int, 1st int",
        "`a b` INT, `x``y` INT, `größe` INT, `1st` INT",
    );
    check(
        "constraint int, check string, comment date",
        "`constraint` INT, `check` STRING, comment DATE",
    );
}

#[test]
fn a_whole_create_table_gives_its_columns() {
    check(
        r"CREATE OR REPLACE TABLE main.`my-schema`.orders (
            id BIGINT GENERATED ALWAYS AS IDENTITY,
            region STRING COLLATE UTF8_LCASE DEFAULT concat('a,', ')') COMMENT 'it\'s, ${here}',
            qty INT DEFAULT -1 NOT NULL CHECK (qty <> 0),
            owner INT DEFAULT NULL REFERENCES main.hr.people (id),
            day DATE GENERATED ALWAYS AS (CAST(at AS DATE)),
            CONSTRAINT pk PRIMARY KEY (ID, day TIMESERIES),
            FOREIGN KEY (qty) REFERENCES other
        ) USING DELTA PARTITIONED BY (day);",
        "id BIGINT NOT NULL GENERATED ALWAYS AS IDENTITY (START WITH 1 INCREMENT BY 1), \
         region STRING DEFAULT concat('a,', ')') COMMENT 'it\\'s, $\\{here}', \
         qty INT NOT NULL DEFAULT -1, owner INT DEFAULT NULL, \
         day DATE NOT NULL GENERATED ALWAYS AS (CAST(at AS DATE))",
    );
}

#[test]
fn mistakes_are_named_and_placed() {
    use ErrorKind::{Invalid, Syntax, UnsupportedType};
    refuse("id int,\n  name strng", UnsupportedType, "column name: `strng` is not a supported");
    refuse("id int,\n  name strng", UnsupportedType, "(line 2, character 8)");
    refuse("first name string", UnsupportedType, "backticks");
    refuse("id int name string", Syntax, "expected `,` before the next column, found `name`");
    refuse("id, name", Syntax, "column id: expected a type");
    refuse("a struct<b array<int>", Syntax, "expected `>`, found the end of the text");
    refuse("a int comment 'open", Syntax, "never closed");
    refuse("a int default f(1", Syntax, "closing bracket");
    refuse("a struct<b int, B int>", Invalid, "column a.B: the name is used twice");
    refuse("a decimal(39,0)", Invalid, "precision is 1 to 38");
    refuse("a decimal(2,3)", Invalid, "scale is at most");
    refuse("a map<variant,int>", Invalid, "MAP key");
    refuse("a struct<>", Invalid, "at least one field");
    refuse(" -- nothing", Invalid, "no columns");
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| format!("a {}INT{}", "STRUCT<a: ".repeat(depth), ">".repeat(depth));
    let deepest = Schema::from_ddl(&nested(MAX_DEPTH)).unwrap();
    assert_eq!(deepest.to_ddl(), nested(MAX_DEPTH));
    let stored = serde_json::to_string(&deepest).unwrap();
    assert_eq!(serde_json::from_str::<Schema>(&stored).unwrap(), deepest);
    refuse(&nested(MAX_DEPTH + 1), ErrorKind::TooLarge, "column a: nested more than 128");
    refuse(&nested(100_000), ErrorKind::TooLarge, "nested more than 128");
}
