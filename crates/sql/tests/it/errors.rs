use bricksink_sql::Error;
use bricksink_sql::ErrorKind::*;

#[test]
fn the_class_decides_then_the_sqlstate_then_the_code() {
    let cases = [
        ("[DELTA_CONCURRENT_APPEND.WITHOUT_HINT] x", Conflict),
        ("[DELTA_METADATA_CHANGED] x SQLSTATE: 2D521", MetadataChanged),
        ("[DELTA_NOT_NULL_CONSTRAINT_VIOLATED] x SQLSTATE: 23502", BadRow),
        ("[DELTA_MISSING_NOT_NULL_COLUMN_VALUE] x SQLSTATE: 23502", Schema),
        ("[DELTA_FAILED_TO_MERGE_FIELDS] x SQLSTATE: 22005", Schema),
        ("[DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED] x", Schema),
        ("[DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE] x", DuplicateKeys),
        ("org.apache.spark.SparkException: [FAILED_READ_FILE.NO_HINT] x", SourceGone),
        ("PERMISSION_DENIED: no MODIFY on [MY_TABLE]", Permission),
        ("[TABLE_OR_VIEW_NOT_FOUND] x", Setup),
        ("[SOME_NEW_CLASS] x SQLSTATE: 23001", BadRow),
        ("[SOME_NEW_CLASS] x SQLSTATE: 23502", Schema),
        ("[PARSE_SYNTAX_ERROR] x SQLSTATE: 42601", Setup),
        ("[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] a : [PATH_NOT_FOUND] SQLSTATE: 42501", BadRow),
    ];
    for (message, kind) in cases {
        assert_eq!(
            Error::from_server(Some("BAD_REQUEST"), message, None).kind(),
            kind,
            "{message}"
        );
    }
    for code in [Some("INTERNAL_ERROR"), Some("ABORTED"), None] {
        assert_eq!(Error::from_server(code, "something broke", None).kind(), InDoubt);
    }
}

#[test]
fn the_class_and_sqlstate_are_kept() {
    let message = "[UNRESOLVED_COLUMN.WITH_SUGGESTION] Did you mean [`a`]? SQLSTATE: 42703; line 1";
    let error = Error::from_server(None, message, None);
    assert_eq!(error.class(), Some("UNRESOLVED_COLUMN.WITH_SUGGESTION"));
    assert_eq!(error.sql_state(), Some("42703"));
    assert!(error.to_string().ends_with(message));
}
