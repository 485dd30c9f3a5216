//! Files that appear, grow and are rotated.
//!
//! Work goes in rounds: [`round`] finds the files that have changed, and [`visit`] reads each up to
//! where it then ends. Polling is used, because change events are lost on network file systems and
//! while the process is down, so that everything would have to work without them anyway.

mod lineage;
mod listing;
mod logs;
mod names;
mod reader;
mod round;
mod tail;
mod trace;
mod visit;
mod watched;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use self::logs::Logs;
pub(crate) use self::names::rotations_of;
use self::round::{Held, Task};
use self::visit::Visit;
use self::watched::{Patience, Watched};
use super::memory::identity;
use crate::{ChunkLimits, Marks, Memory, Next, Notice, Progress, Reading, Result, Source};

/// Reads files, folders and globs for ever: new files, and what is added to old ones, up to the last
/// line break. A file that is renamed, compressed, or copied and then truncated, is read on where
/// it has gone.
///
/// It shares its marks with [`Files`](crate::Files), so neither loads what the other has.
///
/// ```
/// use std::time::Duration;
/// use bricksink_source::{ChunkLimits, Follow, Marks, Memory, Next, Reading, Source};
///
/// let folder = tempfile::tempdir()?;
/// let inputs = vec![folder.path().display().to_string()];
/// let mut follow = Follow::new(inputs, Reading::default(), Memory::Remember);
/// follow.resume(&Marks::new())?;
///
/// std::fs::write(folder.path().join("app.log"), "{\"id\":1}\n{\"id\":")?;
/// let Next::Chunk(chunk) = follow.next(ChunkLimits::default(), Duration::from_secs(5))? else { panic!() };
/// assert_eq!(chunk.span.records, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Follow {
    inputs: Vec<String>,
    inputs_digest: u64,
    excluded: Option<String>,
    reading: Arc<Reading>,
    refuses_repeats: bool,
    poll_interval: Duration,
    patience: Patience,

    logs: Logs,
    files: BTreeMap<String, Watched>,
    /// The files that grew last, oldest first.
    held: VecDeque<Held>,
    tasks: VecDeque<Task>,
    visit: Option<Visit>,
    notices: VecDeque<Notice>,
    /// What the last listing could not see.
    problems: Vec<String>,
    next_round: Instant,
    /// `None` before the first listing.
    next_listing: Option<Instant>,
    read_bytes: u64,
}

impl Follow {
    /// Inputs are as for [`expand`](crate::expand), but may match nothing yet.
    ///
    /// What was loaded is always remembered. Under [`Memory::Remember`], a file that was edited and
    /// mostly repeats what was loaded from it is refused, and under any other it is loaded again.
    pub fn new(inputs: Vec<String>, reading: Reading, memory: Memory) -> Self {
        let absolute: Vec<_> = inputs.iter().map(|input| identity(Path::new(input))).collect();
        Self {
            inputs,
            inputs_digest: xxh3_64(absolute.join("\0").as_bytes()),
            excluded: None,
            reading: Arc::new(reading),
            refuses_repeats: memory == Memory::Remember,
            poll_interval: Duration::from_millis(250),
            patience: Patience(Duration::from_secs(60)),
            logs: Logs::default(),
            files: BTreeMap::new(),
            held: VecDeque::new(),
            tasks: VecDeque::new(),
            visit: None,
            notices: VecDeque::new(),
            problems: Vec::new(),
            next_round: Instant::now(),
            next_listing: None,
            read_bytes: 0,
        }
    }

    /// How often to look at the files that grew lately; every 250 ms by default. The inputs are
    /// listed less often, by a further 1/250 of this for each file in them.
    #[must_use]
    pub fn with_poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// How long a file must stay unchanged before its writer counts as done with it; a minute by
    /// default. Only then is a last line without a break loaded, and only if the file has been
    /// rotated or the line is a whole JSON object.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience: Patience(patience), ..self }
    }

    /// Leaves out a folder, such as the one that holds the caller's own state.
    #[must_use]
    pub fn without_folder(self, folder: &Path) -> Self {
        Self { excluded: Some(identity(folder)), ..self }
    }
}

impl Source for Follow {
    fn resume(&mut self, marks: &Marks) -> Result<()> {
        self.reading.validate()?;
        self.logs = Logs::new(marks, self.inputs_digest)?;
        (self.visit, self.next_round, self.next_listing) = (None, Instant::now(), None);
        self.files.clear();
        self.tasks.clear();
        self.notices.clear();
        self.hold_again();
        Ok(())
    }

    fn next(&mut self, limits: ChunkLimits, wait: Duration) -> Result<Next> {
        let (started, mut has_looked) = (Instant::now(), false);
        loop {
            if let Some(notice) = self.notices.pop_front() {
                return Ok(Next::Notice(notice));
            }
            if let Some(visit) = self.visit.take() {
                if let Some(mut chunk) = self.read(visit, limits)? {
                    chunk.marks = self.logs.take_changes();
                    self.read_bytes += chunk.bytes as u64;
                    return Ok(Next::Chunk(chunk));
                }
            } else if let Some(task) = self.tasks.pop_front() {
                self.start(task);
            } else if self.next_round <= Instant::now() && (!has_looked || started.elapsed() < wait)
            {
                self.start_round()?;
                has_looked = true;
            } else if let marks = self.logs.take_changes()
                && !marks.is_empty()
            {
                return Ok(Next::Marks(marks));
            } else if let Some(left) =
                wait.checked_sub(started.elapsed()).filter(|left| !left.is_zero())
            {
                std::thread::sleep(
                    left.min(self.next_round.saturating_duration_since(Instant::now())),
                );
            } else {
                return Ok(Next::Idle);
            }
        }
    }

    fn progress(&self) -> Progress {
        Progress { read_bytes: self.read_bytes, total_bytes: None }
    }
}

impl std::fmt::Debug for Follow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Follow").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
