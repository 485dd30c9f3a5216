//! Reads all of an input, on every core, to find the columns that it needs.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use bricksink_record::{Inference, Rules};
use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_source::Source;

use super::Chunks;

const MOST_THREADS: usize = 8;
const FAILED: &str = "could not infer the columns";

/// What the records of `source` need of a table, for
/// [`TableDestination::with_inference`](crate::TableDestination::with_inference). This blocks.
///
/// Reading ends where the source has nothing more waiting.
pub fn infer(source: impl Source, rules: &Rules) -> Result<Inference> {
    let blank = || Inference::new(rules).or_fail(ErrorKind::Settings, FAILED);
    let shared = Mutex::new((Chunks::new(source, 1 << 16)?, 0));
    let observe = || {
        let mut inference = blank()?;
        loop {
            let mut turn = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(chunk) = turn.0.next()? else { return Ok(inference) };
            turn.1 += 1;
            let number = turn.1;
            drop(turn);
            inference
                .observe(&chunk.span.input.layout, &chunk.records, number)
                .or_fail(ErrorKind::Input, FAILED)?;
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let inference = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(observe)).collect();
        threads.into_iter().try_fold(blank()?, |mut all, thread| {
            let seen: Result<_> =
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            all.merge(seen?).or_fail(ErrorKind::Input, FAILED).map(|()| all)
        })
    })?;
    // Types that were found in half a file would outlast its mending.
    match shared.into_inner().unwrap_or_else(PoisonError::into_inner).0.broken_files.as_slice() {
        [] => Ok(inference),
        broken => Err(Error::new(ErrorKind::Input, broken.join("\n"))),
    }
}
