//! The libraries' messages as plain lines on stderr, clear of the progress bar.

use std::fmt;
use std::io::{self, Write};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::printable;
use super::progress::BARS;

pub(crate) fn start_logging(level: Level) {
    // Only our own crates: those beneath them can log headers.
    let ours = Targets::new().with_target("bricksink", level);
    let lines = tracing_subscriber::fmt::layer().event_format(PlainLines).with_writer(|| Stderr);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

struct PlainLines;

impl<S, N> FormatEvent<S, N> for PlainLines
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
        let label = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        let mut message = label.to_owned();
        context.format_fields(Writer::new(&mut message), event)?;
        message.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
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
