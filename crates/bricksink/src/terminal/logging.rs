//! The libraries' messages as lines on stderr, clear of the progress bar.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;

use bricksink_service::run::{Logs, PIPELINE_SPAN};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::printable;
use super::progress::BARS;

/// The lines that the status page shows.
pub(crate) static PIPELINE_LOGS: LazyLock<Logs> = LazyLock::new(Logs::default);

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum LogFormat {
    /// Plain lines
    #[default]
    Text,
    /// One object a line, with time, level, pipeline and message
    Json,
}

pub(crate) fn start_logging(level: Level, format: LogFormat) {
    // Only our own crates: those beneath them can log headers.
    let ours = Targets::new().with_target("bricksink", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .event_format(format)
        .with_writer(|| Stderr);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

impl<S, N> FormatEvent<S, N> for LogFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (level, mut message) = (*event.metadata().level(), String::new());
        context.format_fields(Writer::new(&mut message), event)?;
        let span =
            context.event_scope().into_iter().flatten().find(|span| span.name() == PIPELINE_SPAN);
        let pipeline = span.and_then(|span| {
            span.extensions().get::<FormattedFields<N>>().map(ToString::to_string)
        });
        if let Some(pipeline) = &pipeline {
            PIPELINE_LOGS.record(pipeline, level, &message);
        }
        if let Self::Json = self {
            let (mut time, level) = (String::new(), level.as_str().to_lowercase());
            SystemTime.format_time(&mut Writer::new(&mut time))?;
            let line = serde_json::json!({ "time": time, "level": level, "pipeline": pipeline, "message": message });
            return writeln!(out, "{line}");
        }
        let label = match level {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        let pipeline = pipeline.map(|name| format!("[{name}] ")).unwrap_or_default();
        format!("{pipeline}{label}{message}")
            .lines()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))
    }
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed stderr must not stop a load.
        let _ = BARS.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
