//! The statuses with which Zerobus ends a call.

use std::collections::HashMap;
use std::fmt::Display;

use prost::Message;
use prost_types::Any;
use tonic::{Code, Status};

use crate::failure::{Failure, INTERNAL};

pub(super) type Result<T, E = Status> = std::result::Result<T, E>;

/// Returns INVALID_ARGUMENT from the enclosing function.
macro_rules! invalid {
    ($($message:tt)+) => { return Err(tonic::Status::invalid_argument(format!($($message)+))) };
}

pub(super) use invalid;

/// Runs work that reads or writes files, or takes long.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::from)?
}

/// Like the real service's, the text must not tell which record it was: `reason` holds no offset,
/// index or value.
pub(super) fn bad_record(reason: impl Display) -> Status {
    Status::invalid_argument(format!(
        "Record decoder/encoder error: {reason}. Error Code: 4044, Error State: 3."
    ))
}

/// Refuses an Arrow schema, with its causes in the form that the official SDK decodes.
pub(super) fn bad_schema(causes: &[&str], message: String) -> Status {
    let metadata = [("error_code", "8001".to_owned()), ("causes", causes.join(","))];
    let info = ErrorInfo {
        reason: "SCHEMA_VALIDATION_FAILED".to_owned(),
        domain: "zerobus.databricks.com".to_owned(),
        metadata: metadata.map(|(key, value)| (key.to_owned(), value)).into(),
    };
    let type_url = "type.googleapis.com/google.rpc.ErrorInfo".to_owned();
    let details = RpcStatus {
        code: Code::InvalidArgument.into(),
        message: message.clone(),
        details: vec![Any { type_url, value: info.encode_to_vec() }],
    };
    Status::with_details(Code::InvalidArgument, message, details.encode_to_vec().into())
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let code = match failure.class.as_str() {
            _ if failure.is_not_found() => Code::NotFound,
            _ if failure.is_denied() => Code::PermissionDenied,
            "DELTA_METADATA_CHANGED" | "DELTA_CONCURRENT_WRITE" => Code::Unavailable,
            INTERNAL => Code::Internal,
            _ => Code::InvalidArgument,
        };
        Self::new(code, failure.message)
    }
}

/// `google.rpc.Status`.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

/// `google.rpc.ErrorInfo`.
#[derive(Message)]
struct ErrorInfo {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "2")]
    domain: String,
    #[prost(map = "string, string", tag = "3")]
    metadata: HashMap<String, String>,
}
