//! Finds the files that are worth a visit, and puts them in order.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Instant;

use bricksink_disk::if_found;

use super::Follow;
use super::lineage::is_kin;
use super::listing::{Listing, Opened, Stamp, list, list_folder};
use super::logs::{Log, LogId};
use super::names::family;
use super::watched::{Wake, Watched};
use crate::{Notice, Result};

const MOST_HELD: usize = 64;
/// Each this many files put one more poll interval between listings, which keeps their cost flat.
const FILES_PER_INTERVAL: f64 = 250.0;

pub(super) enum Task {
    File(String),
    /// A log that has left the inputs, but whose file is still held.
    Held(LogId),
}

/// A file that grew lately. It is kept open, so that it can be read to its end wherever it goes.
pub(super) struct Held {
    pub(super) log: LogId,
    /// With the stamp up to which it has been read.
    pub(super) file: Opened,
    pub(super) since: Instant,
}

impl Follow {
    pub(super) fn start_round(&mut self) -> Result<()> {
        let now = Instant::now();
        self.next_round = now + self.poll_interval;
        let is_listing = self.next_listing.is_none_or(|time| time <= now);
        if is_listing {
            self.list()?;
            let intervals = 1.0 + self.files.len() as f64 / FILES_PER_INTERVAL;
            // Half an interval early, so that a few files do not make it miss a round.
            self.next_listing = Some(now + self.poll_interval.mul_f64(intervals - 0.5));
        }
        let grown = self.look_at_held();

        let now = Instant::now();
        let mut due: Vec<_> = if is_listing {
            self.files.iter().collect()
        } else {
            grown.iter().filter_map(|name| self.files.get_key_value(name)).collect()
        };
        due.retain(|(_, file)| file.is_due(now));
        // Older records go first: those of rotated files, and otherwise by name.
        let moved: HashSet<_> = self
            .logs
            .gone()
            .filter(|(_, log)| log.left_at.is_some())
            .filter_map(|(_, log)| log.trail.file)
            .collect();
        due.sort_by_cached_key(|&(name, file)| {
            let is_rotated = match self.logs.at(name) {
                Some((_, log)) => log.is_rotated(),
                None => {
                    moved.contains(&file.stamp.id)
                        && file.stamp.len > 0
                        && !self.was_truncated(name)
                }
            };
            (!is_rotated, family(name), file.stamp.modified)
        });
        let due: Vec<_> = due.into_iter().map(|(name, _)| Task::File(name.clone())).collect();
        self.tasks.extend(due);
        Ok(())
    }

    /// Has the inputs listed again as soon as this round is over.
    pub(super) fn hurry(&mut self) {
        self.next_round = Instant::now();
        self.next_listing = self.next_listing.map(|_| self.next_round);
    }

    pub(super) fn hold(&mut self, log: LogId, file: Opened) {
        self.held.retain(|held| held.log != log);
        if self.held.len() == MOST_HELD {
            self.held.pop_front();
        }
        self.held.push_back(Held { log, file, since: Instant::now() });
    }

    /// Ties the held files to the logs of a new checkpoint, and has them read again.
    pub(super) fn hold_again(&mut self) {
        let logs = &self.logs;
        self.held.retain_mut(|held| {
            let is_in_file = |(_, log): &(LogId, &Log)| log.trail.file == Some(held.file.stamp.id);
            let found = logs.placed().chain(logs.gone().rev()).find(is_in_file).map(|(id, _)| id);
            held.file.stamp.len = 0;
            found.inspect(|id| held.log = *id).is_some()
        });
    }

    fn was_truncated(&self, name: &str) -> bool {
        self.logs
            .gone()
            .rev()
            .take_while(|(_, log)| log.left_at.is_some())
            .any(|(_, log)| log.name == name)
    }

    /// Gives the names of the held files that have changed in their places.
    fn look_at_held(&mut self) -> Vec<String> {
        let mut grown = Vec::new();
        self.held.retain(|held| {
            let (Some(log), Ok(metadata)) = (self.logs.get(held.log), held.file.file.metadata())
            else {
                return false;
            };
            let stamp = Stamp::of(&metadata);
            let (has_changed, is_over) =
                (stamp != held.file.stamp, held.since.elapsed() >= self.patience.0);
            if log.gone.is_some() {
                let is_due = has_changed || is_over;
                self.tasks.extend(is_due.then_some(Task::Held(held.log)));
                return true;
            }
            if has_changed
                && let Some(file) =
                    self.files.get_mut(&log.name).filter(|file| file.stamp.id == stamp.id)
            {
                file.see(stamp);
                grown.push(log.name.clone());
            }
            !is_over
        });
        grown
    }

    fn list(&mut self) -> Result<()> {
        let (mut inputs, problems) = list(&self.inputs)?;
        for problem in problems.iter().filter(|problem| !self.problems.contains(problem)) {
            tracing::warn!("{problem}");
        }
        self.problems = problems;
        if let Some(excluded) = &self.excluded {
            inputs.retain(|name, _| !Path::new(name).starts_with(excluded));
        }
        inputs.keys().for_each(|name| self.logs.claim(name));
        let mut others = self.check_places(&inputs)?;
        self.give_up_searches();
        others.append(&mut self.search(&inputs));

        let mut before = std::mem::take(&mut self.files);
        let others = others.into_iter().map(|file| (file, false));
        for ((name, (path, stamp)), is_input) in
            others.chain(inputs.into_iter().map(|file| (file, true)))
        {
            let known = before.remove(&name).filter(|known| known.is_input == is_input);
            let mut file = known.unwrap_or_else(|| Watched::new(path, stamp, is_input));
            file.see(stamp);
            if self.logs.at(&name).is_some_and(|(_, log)| log.is_loaded_at(&stamp)) {
                file.wake = Wake::OnChange;
            }
            self.files.insert(name, file);
        }
        Ok(())
    }

    /// Notes the logs whose files are gone, and gives the files of those that the inputs do not match.
    fn check_places(&mut self, inputs: &Listing) -> Result<Listing> {
        let (mut others, mut left) = (Listing::new(), Vec::new());
        for (id, log) in self.logs.placed() {
            let listed = inputs.get(&log.name).map(|(_, stamp)| *stamp);
            let stamp = match listed {
                Some(stamp) => Some(stamp),
                // A file that cannot be looked at just now may well be there.
                None => match if_found(std::fs::metadata(&log.name)) {
                    Ok(found) => {
                        found.filter(|found| found.is_file()).map(|found| Stamp::of(&found))
                    }
                    Err(_) => continue,
                },
            };
            match stamp.filter(|stamp| log.may_be_in(stamp)) {
                None => left.push(id),
                Some(_) if listed.is_some() => {}
                Some(stamp) => drop(others.insert(log.name.clone(), ((&log.name).into(), stamp))),
            }
        }
        left.sort_unstable();
        left.into_iter().try_for_each(|id| self.logs.leave(id))?;
        Ok(others)
    }

    /// The files that the inputs do not match, but that may hold a log that has just left their
    /// folder. After a restart, nothing says which logs those are.
    fn search(&self, inputs: &Listing) -> Listing {
        let is_restart = self.next_listing.is_none();
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for (_, log) in self.logs.gone() {
            if log.left_at.is_some() || (is_restart && log.trail.inputs == self.inputs_digest) {
                by_folder.entry(Path::new(&log.name).parent()).or_default().push(log);
            }
        }
        let mut found = Listing::new();
        for (folder, logs) in by_folder {
            let files = folder.map(list_folder).unwrap_or_default().into_iter();
            found.extend(files.filter(|(name, (_, stamp))| {
                !inputs.contains_key(name) && logs.iter().any(|log| is_kin(log, name, stamp))
            }));
        }
        found
    }

    fn give_up_searches(&mut self) {
        let (mut overdue, surplus) = (Vec::new(), self.logs.surplus());
        for (index, (id, log)) in self.logs.gone().enumerate() {
            // Where files come and go by the thousand, they cannot each be given long.
            let is_hurried = index < surplus && log.loaded.complete;
            let patience = if is_hurried { self.patience.settling() } else { self.patience.0 };
            if log.left_at.is_none_or(|time| time.elapsed() < patience)
                || self.held.iter().any(|held| held.log == id)
            {
                continue;
            }
            overdue.push(id);
            if !log.loaded.complete {
                let (path, line) = ((&log.name).into(), log.loaded.next_line());
                self.notices.push_back(Notice::NeverRead { path, line });
            }
        }
        overdue.into_iter().for_each(|id| self.logs.give_up(id));
    }
}
