//! The progress bar, which is drawn only on a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use bricksink_sink::Monitor;
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};
use tokio::task::JoinHandle;
use tracing::Level;

pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

const REDRAW: Duration = Duration::from_millis(200);
const FOR_FILES: &str = "{bar:24} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left  {wide_msg}";
const FOR_STREAMS: &str = "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}  {wide_msg}";

/// Shows a run's progress until it is dropped.
pub(crate) struct Progress(Option<(ProgressBar, JoinHandle<()>)>);

impl Progress {
    pub(crate) fn start(monitor: &Monitor) -> Self {
        if BARS.is_hidden() || !tracing::enabled!(Level::INFO) {
            return Self(None);
        }
        let bar = BARS.add(ProgressBar::no_length());
        Self(Some((bar.clone(), tokio::spawn(redraw(bar, monitor.clone())))))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((bar, redrawing)) = self.0.take() {
            redrawing.abort();
            bar.finish_and_clear();
            BARS.remove(&bar);
        }
    }
}

async fn redraw(bar: ProgressBar, monitor: Monitor) {
    loop {
        tokio::time::sleep(REDRAW).await;
        let (input, totals) = (monitor.progress(), monitor.totals());
        let template = if input.total_bytes.is_some() { FOR_FILES } else { FOR_STREAMS };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style()));
        input.total_bytes.into_iter().for_each(|total| bar.set_length(total));
        bar.set_position(input.read_bytes);
        let [delivered, rejected, pending] =
            [totals.delivered, totals.rejected, totals.pending].map(HumanCount);
        bar.set_message(format!("{delivered} delivered, {rejected} rejected, {pending} pending"));
    }
}
