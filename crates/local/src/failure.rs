//! Errors as Databricks reports them: a class, a SQLSTATE and a message.

use std::error::Error;
use std::{fmt, io};

use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use parquet::errors::ParquetError;
use sqlparser::parser::ParserError;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Builds a [`Failure`] from its class and a format string.
macro_rules! failure {
    ($class:expr, $($message:tt)+) => {
        $crate::failure::Failure { class: $class.to_string(), message: format!($($message)+) }
    };
}

/// Returns a [`Failure`] from the enclosing function.
macro_rules! fail {
    ($($arguments:tt)+) => { return Err($crate::failure::failure!($($arguments)+).into()) };
}

pub(crate) use {fail, failure};

/// The class of whatever Databricks may accept but this workspace does not implement.
pub(crate) const UNSUPPORTED: &str = "UNSUPPORTED_FEATURE.LOCAL_WORKSPACE";
pub(crate) const INTERNAL: &str = "INTERNAL_ERROR";

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    /// `CLASS` or `CLASS.SUBCLASS`.
    pub(crate) class: String,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn sql_state(&self) -> &'static str {
        match self.class.split('.').next().unwrap_or_default() {
            "UNSUPPORTED_FEATURE" | "DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT" => "0A000",
            "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE" => "21506",
            "DELTA_EXCEED_CHAR_VARCHAR_LIMIT" => "22001",
            "DELTA_CAST_OVERFLOW_IN_TABLE_WRITE" | "CAST_OVERFLOW" => "22003",
            "NUMERIC_VALUE_OUT_OF_RANGE" | "INVALID_ARRAY_INDEX" => "22003",
            "DELTA_FAILED_TO_MERGE_FIELDS" => "22005",
            "DIVIDE_BY_ZERO" => "22012",
            "CAST_INVALID_INPUT" => "22018",
            "MALFORMED_RECORD_IN_PARSING" | "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT" => "22023",
            "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES" => "23001",
            "DELTA_NOT_NULL_CONSTRAINT_VIOLATED" | "DELTA_MISSING_NOT_NULL_COLUMN_VALUE" => "23502",
            "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION" => "23512",
            "COPY_INTO_DUPLICATED_FILES_COPY_NOT_ALLOWED" => "25000",
            "DELTA_METADATA_CHANGED" | "DELTA_PROTOCOL_CHANGED" => "2D521",
            "INSUFFICIENT_PERMISSIONS" => "42501",
            "PARSE_SYNTAX_ERROR" | "DELTA_MERGE_UNRESOLVED_EXPRESSION" => "42601",
            "UNRESOLVED_COLUMN" => "42703",
            "SCHEMA_NOT_FOUND" | "NO_SUCH_CATALOG_EXCEPTION" | "UC_VOLUME_NOT_FOUND" => "42704",
            "FIELD_ALREADY_EXISTS" => "42710",
            "DELTA_CANNOT_MODIFY_APPEND_ONLY" => "42809",
            "PARQUET_TYPE_ILLEGAL" => "42846",
            "UNRESOLVED_ROUTINE" => "42883",
            "PATH_NOT_FOUND" | "CF_PATH_DOES_NOT_EXIST_FOR_READ_FILES" => "42K03",
            "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES" => "42K05",
            "DATATYPE_MISMATCH" => "42K09",
            "CONFIG_NOT_AVAILABLE" => "42K0I",
            "COPY_INTO_SOURCE_SCHEMA_INFERENCE_FAILED" => "42KD9",
            "COPY_INTO_SCHEMA_MISMATCH_WITH_TARGET_TABLE" | "DELTA_METADATA_MISMATCH" => "42KDG",
            "TABLE_OR_VIEW_NOT_FOUND" | "DELTA_MISSING_DELTA_TABLE_COPY_INTO" => "42P01",
            "UNBOUND_SQL_PARAMETER" => "42P02",
            "TABLE_OR_VIEW_ALREADY_EXISTS" => "42P07",
            "FAILED_READ_FILE" => "KD001",
            INTERNAL => "XX000",
            class if class.starts_with("DELTA_CONCURRENT_") => "2D521",
            class if class.starts_with("DELTA_IDENTITY_COLUMNS_") => "42808",
            _ => "42000",
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.class.ends_with("_NOT_FOUND") || self.class == "NO_SUCH_CATALOG_EXCEPTION"
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.class == "INSUFFICIENT_PERMISSIONS"
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} SQLSTATE: {}", self.class, self.message, self.sql_state())
    }
}

impl Error for Failure {}

macro_rules! internal {
    ($($source:ty),+) => {$(
        impl From<$source> for Failure {
            fn from(error: $source) -> Self {
                failure!(INTERNAL, "{error}")
            }
        }
    )+};
}

internal!(io::Error, ArrowError, ParquetError, serde_json::Error, tokio::task::JoinError);

impl From<ParserError> for Failure {
    fn from(error: ParserError) -> Self {
        failure!("PARSE_SYNTAX_ERROR", "{error}.")
    }
}

impl From<Failure> for DataFusionError {
    fn from(failure: Failure) -> Self {
        Self::External(Box::new(failure))
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
        if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            return own.clone();
        }
        let root = error.find_root();
        let class = match root {
            DataFusionError::SchemaError(problem, _) => match **problem {
                SchemaError::FieldNotFound { .. } => "UNRESOLVED_COLUMN.WITH_SUGGESTION",
                _ => "AMBIGUOUS_REFERENCE",
            },
            DataFusionError::ArrowError(problem, _) => match **problem {
                ArrowError::DivideByZero => "DIVIDE_BY_ZERO",
                ArrowError::ArithmeticOverflow(_) => "ARITHMETIC_OVERFLOW",
                ArrowError::CastError(_) | ArrowError::ParseError(_) => "CAST_INVALID_INPUT",
                _ => UNSUPPORTED,
            },
            DataFusionError::Plan(_) => "INVALID_QUERY",
            _ => UNSUPPORTED,
        };
        failure!(class, "{}", root.message())
    }
}
