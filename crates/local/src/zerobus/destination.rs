//! The table behind a stream: who may write to it, and the commits.

use std::sync::Arc;

use axum::http::HeaderMap;
use tonic::Status;

use super::status::{Result, bad_record, invalid};
use crate::catalog::{Kind, PRINCIPAL, Securable};
use crate::data::cast::Cast;
use crate::data::{Column, Field, Rows, Type, arrays};
use crate::delta::{Snapshot, keys};
use crate::failure::{Failure, INTERNAL};
use crate::sql::Session;
use crate::sql::run::Writer;
use crate::state::State;
use crate::tokens::{Audience, bearer};

const TABLE_HEADER: &str = "x-databricks-zerobus-table-name";
const PRIVILEGES: [&str; 2] = ["SELECT", "MODIFY"];

/// Who is calling. A token is looked at only when a call starts.
pub(super) struct Caller {
    /// The tables that the token is good for.
    tables: Vec<String>,
    table_header: Option<String>,
}

/// Its methods block.
pub(super) struct Destination {
    pub(super) state: Arc<State>,
    pub(super) name: Securable,
    pub(super) table_id: String,
    /// The table as it was when the call started.
    pub(super) opened: Snapshot,
}

/// A commit that stopped at a message with a record that the table does not allow.
pub(super) struct Violation {
    /// How many messages came before it.
    pub(super) good_messages: usize,
    pub(super) status: Status,
}

impl Caller {
    pub(super) fn authenticate(state: &State, headers: &HeaderMap) -> Result<Self> {
        let audience = bearer(headers).and_then(|token| state.tokens.audience(token));
        let Some(Audience::Zerobus(tables)) = audience else {
            let message = "Zerobus takes only an unexpired OAuth token that was issued for it.";
            return Err(Status::unauthenticated(message));
        };
        Ok(Self { tables, table_header: Self::table_header(headers) })
    }

    pub(super) fn table_header(headers: &HeaderMap) -> Option<String> {
        headers.get(TABLE_HEADER).map(|name| String::from_utf8_lossy(name.as_bytes()).into())
    }

    /// Opens the table that the header names, the request, or both.
    pub(super) fn open(&self, state: &Arc<State>, requested: Option<&str>) -> Result<Destination> {
        let name = match (self.table_header.as_deref(), requested) {
            (Some(header), Some(requested)) if header != requested => {
                invalid!("The request is for '{requested}', but {TABLE_HEADER} is '{header}'.")
            }
            (Some(name), _) | (_, Some(name)) => Securable::parse(Kind::Table, name)?,
            (None, None) => invalid!("The header {TABLE_HEADER} is missing."),
        };
        if !self.tables.contains(&name.name) {
            return Err(Status::permission_denied(format!("The token is not for {name}.")));
        }
        let object = state.catalog().access(PRINCIPAL, &name, &PRIVILEGES)?.clone();
        if object.url.is_some() {
            return Err(Status::unimplemented("Zerobus writes only to managed tables."));
        }
        let opened = state.snapshot(PRINCIPAL, &name, &PRIVILEGES)?;
        check_name(name.short_name())?;
        opened.columns().iter().try_for_each(check_column)?;
        Ok(Destination { state: state.clone(), name, table_id: object.id, opened })
    }
}

impl Destination {
    /// Stores messages in one commit, together with `mark`, unless one breaks a constraint.
    pub(super) fn append(
        &self,
        messages: &[Rows],
        mark: Option<(String, i64)>,
    ) -> Result<Result<(), Violation>> {
        let snapshot = self.state.snapshot(PRINCIPAL, &self.name, &PRIVILEGES)?;
        if !Arc::ptr_eq(&snapshot.table, &self.opened.table) {
            return Err(Status::not_found("The stream's table has been dropped."));
        }
        let session = Session::new(&self.state, PRINCIPAL);
        let mut writer = Writer::new(&session, snapshot, "STREAMING UPDATE");
        let rows = match self.complete(&mut writer, messages) {
            Ok(rows) => rows,
            Err(failure) if failure.class == INTERNAL => return Err(failure.into()),
            Err(failure) => {
                let lengths: Vec<usize> = (1..messages.len()).collect();
                let passes =
                    |&length: &usize| self.complete(&mut writer, &messages[..length]).is_ok();
                // The failure's message would give the record away.
                let status = bad_record(format!("a record breaks a rule: {}", failure.class));
                return Ok(Err(Violation {
                    good_messages: lengths.partition_point(passes),
                    status,
                }));
            }
        };
        writer.add(&rows)?;
        writer.change.marks.extend(mark);
        writer.commit()?;
        Ok(Ok(()))
    }

    /// Fits rows to the table as it is now, and checks them.
    fn complete(&self, writer: &mut Writer, messages: &[Rows]) -> Result<Rows, Failure> {
        let rows = Rows::concat(self.opened.columns(), messages)?;
        let supplied = writer.supply(&rows, Cast::StoreByName)?.into_iter().zip(writer.columns());
        // What a record leaves out is NULL, even in a column that has a default.
        let supplied = supplied.map(|(values, Field { data_type, .. })| {
            let array = arrays::nulls(data_type, rows.count);
            values.or_else(|| Some(Column { data_type: data_type.clone(), array }))
        });
        let supplied = supplied.collect();
        writer.complete(supplied, rows.count)
    }
}

fn check_column(column: &Field) -> Result<()> {
    if [keys::GENERATED, keys::IDENTITY_START].iter().any(|key| column.metadata.contains_key(*key))
    {
        let message = format!("Zerobus cannot fill the generated column '{}'.", column.name);
        return Err(Status::unimplemented(message));
    }
    check_name(&column.name)?;
    check_nested_names(&column.data_type)
}

fn check_nested_names(data_type: &Type) -> Result<()> {
    match data_type {
        Type::Array(inner) | Type::Map(_, inner) => check_nested_names(inner),
        Type::Struct(fields) => fields.iter().try_for_each(check_column),
        _ => Ok(()),
    }
}

fn check_name(name: &str) -> Result<()> {
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        invalid!("The name '{name}' may have only ASCII letters, digits and underscores.");
    }
    Ok(())
}
