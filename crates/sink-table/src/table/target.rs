//! The live table, shared by the workers that convert for it and the deliveries that write to it.

use std::sync::Arc;
use std::time::Duration;

use bricksink_catalog::Table;
use bricksink_http::Disposition;
use bricksink_record::Inference;
use bricksink_sink::{Error, ErrorKind, Result};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::{Evolution, Server, View, Wanted};
use crate::{Intent, failure};

/// A look-up younger than this is not repeated before a statement.
const FRESH: Duration = Duration::from_secs(1);
/// Each lost race means that another writer got further, so a few tries are enough.
const MOST_DDL_STATEMENTS: u32 = 12;

pub(crate) struct Target {
    server: Server,
    intent: Intent,
    latest: watch::Sender<(Arc<View>, Instant)>,
    /// Keeps our own workers from racing to add the same column.
    evolving: Mutex<()>,
}

impl Target {
    /// Looks the table up, first making it or adding columns where that is asked for and needed.
    pub(crate) async fn open(server: Server, intent: Intent, wanted: Wanted<'_>) -> Result<Self> {
        let table = evolve(&server, &intent, wanted).await?;
        let view = Arc::new(View::of_table(&table, &intent)?);
        Ok(Self {
            server,
            intent,
            latest: watch::Sender::new((view, Instant::now())),
            evolving: Mutex::new(()),
        })
    }

    /// The table as it was last seen.
    pub(crate) fn view(&self) -> Arc<View> {
        Arc::clone(&self.latest.borrow().0)
    }

    /// The table as it was at most a moment ago.
    pub(crate) async fn recent(&self) -> Result<Arc<View>> {
        let is_fresh = self.latest.borrow().1.elapsed() < FRESH;
        if is_fresh { Ok(self.view()) } else { self.refresh().await }
    }

    pub(crate) async fn refresh(&self) -> Result<Arc<View>> {
        self.add_columns(None).await
    }

    /// Looks the table up again, first adding the columns that `inference` needs.
    pub(crate) async fn add_columns(&self, inference: Option<&Inference>) -> Result<Arc<View>> {
        let _turn = self.evolving.lock().await;
        let table =
            evolve(&self.server, &self.intent, Wanted { new_table: None, inference }).await?;
        if table.id != self.view().id {
            // A new connection knows what that means for the files that were loaded.
            let message = format!("{} was dropped and made anew during the load", table.name);
            return Err(Error::new(ErrorKind::Reconnect, message));
        }
        let view = Arc::new(View::of_table(&table, &self.intent)?);
        self.latest.send_replace((Arc::clone(&view), Instant::now()));
        Ok(view)
    }
}

/// Sends DDL until the table needs none. If another writer gets there first, our statement fails
/// and the next look-up finds the work done.
async fn evolve(server: &Server, intent: &Intent, wanted: Wanted<'_>) -> Result<Table> {
    let mut failed: Option<(String, bricksink_sql::Error)> = None;
    for _ in 0..MOST_DDL_STATEMENTS {
        let (table, evolution) = Evolution::plan(server, intent, wanted).await?;
        let next = match (evolution.statements.into_iter().next(), table) {
            (Some(next), _) => next,
            (None, Some(table)) => return Ok(table),
            (None, None) => break,
        };
        let is_hopeless = |(sql, error): &mut (String, bricksink_sql::Error)| {
            *sql == next && error.disposition() == Disposition::Permanent
        };
        if let Some((_, error)) = failed.take_if(is_hopeless) {
            return Err(ddl_failure(server, error));
        }
        tracing::info!("{next}");
        failed = server.execute(&next).await.err().map(|error| (next, error));
    }
    let unsettled = || {
        Error::new(
            ErrorKind::Transient,
            format!("the catalog does not show our change to {}", server.table),
        )
    };
    Err(failed.map_or_else(unsettled, |(_, error)| ddl_failure(server, error)))
}

fn ddl_failure(server: &Server, cause: bricksink_sql::Error) -> Error {
    let message = format!("could not create {} or add columns to it", server.table);
    Error::new(failure::kind_of(cause.disposition()), message).with_cause(cause)
}
