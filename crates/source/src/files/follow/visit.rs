//! Reads what one file has gained, once it is clear which log it holds.

use std::time::Instant;

use super::Follow;
use super::lineage::{self, Lineage};
use super::listing::Opened;
use super::logs::LogId;
use super::names::{are_generations, family, is_rotation};
use super::reader::Reader;
use super::round::Task;
use super::tail::Calm;
use super::watched::{Wake, Watched};
use crate::files::memory::Reach;
use crate::files::reader::FileReader;
use crate::files::refuse_repeats;
use crate::{Chunk, ChunkLimits, Error, ErrorKind, Notice, Result};

/// A file that takes some time to look at is then left alone for this many times as long.
const REST_FACTOR: u32 = 10;

pub(super) struct Visit {
    /// `None` until a new file has a record.
    log: Option<LogId>,
    reader: Reader,
    calm: Calm,
    /// False once the file has left the inputs.
    is_watched: bool,
    has_records: bool,
}

impl Follow {
    pub(super) fn start(&mut self, task: Task) {
        match task {
            Task::File(name) => {
                let Some(mut watched) = self.files.remove(&name) else { return };
                let started = Instant::now();
                watched.wake = Wake::OnChange;
                match self.open(&name, &mut watched) {
                    Ok(visit) => self.visit = visit,
                    Err(error) => self.fail(&mut watched, &error),
                }
                if !self.visit.as_ref().is_some_and(|visit| visit.reader.can_seek())
                    && !watched.is_due(Instant::now())
                {
                    watched.not_before =
                        watched.not_before.max(started + started.elapsed() * REST_FACTOR);
                }
                self.files.insert(name, watched);
            }
            // If the file cannot be read, its log may still turn up elsewhere.
            Task::Held(id) => self.visit = self.open_held(id).unwrap_or_default(),
        }
    }

    /// The next chunk of a visit, which goes on only if there is one.
    pub(super) fn read(&mut self, mut visit: Visit, limits: ChunkLimits) -> Result<Option<Chunk>> {
        let outcome = visit.reader.next(limits, visit.calm);
        visit.log = self.logs.record(visit.log, &visit.reader)?;
        if let Ok(Some(chunk)) = outcome {
            self.visit = Some(Visit { has_records: true, ..visit });
            return Ok(Some(chunk));
        }

        let Visit { log, reader, calm, is_watched, has_records } = visit;
        let name = &reader.file.name;
        if is_watched && let Some(mut watched) = self.files.remove(name) {
            match outcome {
                Err(error) => self.fail(&mut watched, &error),
                Ok(_) if reader.has_unfinished_record() => {
                    self.await_line_break(&mut watched, calm)
                }
                Ok(_) => watched.failing = None,
            }
            self.files.insert(name.clone(), watched);
        }
        let is_in_use = if is_watched {
            has_records || reader.file.stamp.age() < self.patience.0
        } else {
            calm < Calm::Finished
        };
        if let Some(log) = log.filter(|_| is_in_use && reader.can_seek()) {
            self.hold(log, reader.file);
        }
        Ok(None)
    }

    fn open(&mut self, name: &str, watched: &mut Watched) -> Result<Option<Visit>> {
        let Some(file) = Opened::at(&watched.path, name)? else {
            watched.wake = Wake::At(Instant::now());
            return Ok(None);
        };
        watched.see(file.stamp);
        watched.wake = Wake::OnChange;

        let id = match self.logs.at(name) {
            Some((id, _)) => id,
            None => match self.find_log(&file, watched)? {
                Found::Log(id) => id,
                Found::Nothing => return Ok(None),
                Found::New => {
                    let reader = Reader::from_start(file, &self.reading)?;
                    return Ok(Some(Visit::new(
                        None,
                        reader,
                        self.patience.calm(watched.quiet(), false),
                    )));
                }
            },
        };
        if let Some(log) = self.logs.get(id).filter(|log| log.may_be_in(&file.stamp))
            && let Some(reader) = Reader::after(log, file, &self.reading)?
        {
            let calm = self.patience.calm(watched.quiet(), log.is_rotated());
            return Ok(Some(Visit::new(Some(id), reader, calm)));
        }
        // The file waits for the next round, in which the rest of its old log goes first.
        self.logs.leave(id)?;
        watched.wake = Wake::At(Instant::now());
        self.hurry();
        Ok(None)
    }

    fn open_held(&mut self, id: LogId) -> Result<Option<Visit>> {
        let index = self.held.iter().position(|held| held.log == id);
        let Some((held, log)) =
            index.and_then(|index| self.held.remove(index)).zip(self.logs.get(id))
        else {
            return Ok(None);
        };
        let file = held.file.again()?;
        let calm = if file.stamp == held.file.stamp { Calm::Finished } else { Calm::Busy };
        let reader = Reader::after(log, file, &self.reading)?;
        Ok(reader.map(|reader| Visit { is_watched: false, ..Visit::new(Some(id), reader, calm) }))
    }

    fn find_log(&mut self, file: &Opened, watched: &mut Watched) -> Result<Found> {
        let settling = self.patience.settling();
        match lineage::find(file, &mut self.logs, &self.reading)? {
            Lineage::Heir(id) => {
                self.logs.arrive(id, &file.name, file.stamp.id)?;
                self.held.retain(|held| held.log != id);
                return Ok(Found::Log(id));
            }
            Lineage::Copy { of, stay } => {
                let message = format!("left out, because it is a copy of {of}");
                if watched.is_input && watched.is_news(&message) {
                    tracing::info!("{}: {message}", watched.path.display());
                }
                watched.wake = Wake::After(stay);
            }
            Lineage::New if !watched.is_input && self.is_missed_generation(file) => {
                return Ok(Found::New);
            }
            _ if !watched.is_input => {}
            Lineage::New if watched.quiet() < settling && self.is_copy_of_unread(file)? => {
                watched.wake_when_quiet_for(settling);
            }
            Lineage::Lookalike if watched.changed.elapsed() < settling => {
                watched.wake = Wake::At(watched.changed + settling);
            }
            Lineage::Shortened if watched.quiet() < self.patience.0 => {
                watched.wake_when_quiet_for(self.patience.0);
            }
            _ => return self.refuse_edit(file).map(|()| Found::New),
        }
        Ok(Found::Nothing)
    }

    /// Whether a file outside the inputs was rotated out of them unseen: it is named like one that
    /// a log has moved to, and is newer.
    fn is_missed_generation(&self, file: &Opened) -> bool {
        self.files.iter().any(|(name, other)| {
            !other.is_input
                && other.stamp.modified <= file.stamp.modified
                && self.logs.at(name).is_some()
                && are_generations(name, &file.name)
        })
    }

    /// Whether a file is being copied from one that has yet to have its turn.
    fn is_copy_of_unread(&self, file: &Opened) -> Result<bool> {
        let family = family(&file.name);
        let earlier = self.files.range(family.to_owned()..file.name.clone()).take(4);
        for (name, other) in earlier
            .filter(|(name, _)| is_rotation(name, &file.name) && self.logs.at(name).is_none())
        {
            if let Some(original) = Opened::at(&other.path, name)?
                && lineage::is_start_of(file, &original, &self.reading)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An edit leaves a file at about its size. A log that starts again is much smaller at first.
    fn refuse_edit(&self, file: &Opened) -> Result<()> {
        let earlier = self.logs.gone().rev().map(|(_, log)| log).find(|log| log.name == file.name);
        let Some(earlier) = earlier.filter(|log| self.refuses_repeats && !log.is_rotated()) else {
            return Ok(());
        };
        let size = earlier.loaded.offset();
        if matches!(earlier.loaded.reach, Reach::Text { .. })
            && file.text(&self.reading)?.is_plain
            && !(size / 2..=size * 2).contains(&file.stamp.len)
        {
            return Ok(());
        }
        let reader = FileReader::of(file.rewound()?, &file.path, &file.name, &self.reading, false)?;
        refuse_repeats(reader, &earlier.loaded)
    }

    fn await_line_break(&self, watched: &mut Watched, calm: Calm) {
        watched.failing = None;
        match calm {
            Calm::Busy => watched.wake_when_quiet_for(self.patience.settling()),
            Calm::Settled => watched.wake_when_quiet_for(self.patience.0),
            Calm::Quiet | Calm::Finished => {
                let message = "its last record is unfinished or has no line break, and is not loaded until it has";
                if watched.is_news(message) {
                    tracing::warn!("{}: {message}", watched.path.display());
                }
            }
        }
    }

    /// A file that is still being written may well be malformed, so it is given time.
    fn fail(&mut self, watched: &mut Watched, error: &Error) {
        let (settling, failing) =
            (self.patience.settling(), watched.failing.get_or_insert_with(Instant::now));
        watched.not_before = Instant::now() + settling;
        if failing.elapsed() < self.patience.0 && watched.quiet() < settling {
            return watched.wake_when_quiet_for(settling);
        }
        // Mending a permission or a mount does not change the file.
        if error.kind() == ErrorKind::Io {
            watched.wake = Wake::At(Instant::now() + settling);
        }
        let reason = error.with_causes();
        if watched.is_news(&reason) && (watched.is_input || error.kind() != ErrorKind::Io) {
            self.notices.push_back(Notice::Stopped { path: watched.path.clone(), reason });
        }
    }
}

enum Found {
    Log(LogId),
    New,
    /// The file is not to be read now.
    Nothing,
}

impl Visit {
    fn new(log: Option<LogId>, reader: Reader, calm: Calm) -> Self {
        Self { log, reader, calm, is_watched: true, has_records: false }
    }
}
