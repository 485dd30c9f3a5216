//! Tells a new file from one that holds a known log under a new name.
//!
//! Content alone cannot: two programs may start their logs with the same line. So a file must also
//! be kin to the log, by its inode, by its name, or by appearing just as the log went.

use std::path::Path;
use std::sync::{Arc, Weak};

use super::listing::{Opened, Stamp};
use super::logs::{Log, LogId, Logs};
use super::names::{file_name, is_rotation};
use super::reader::{Reader, unless_malformed};
use super::trace::{Print, Trace};
use crate::files::memory::Reach;
use crate::read::ParquetFile;
use crate::{Reading, Result};

/// How many logs that are no kin, but have the same first record, are compared with a file.
const MOST_LOOKALIKES: usize = 16;

pub(super) enum Lineage {
    New,
    /// It holds all that was loaded of this log, which no other file holds.
    Heir(LogId),
    /// It holds nothing but the start of a log. That stays so until it changes or the log moves.
    Copy {
        of: String,
        stay: Weak<()>,
    },
    /// It is a copy of a file that is no kin, which may be about to be truncated.
    Lookalike,
    /// It holds part of what it held before, and may be being written again.
    Shortened,
}

/// Finds the lineage of a file that holds no log yet. Logs that turn out to have left their files
/// on the way are noted as gone.
pub(super) fn find(file: &Opened, logs: &mut Logs, reading: &Arc<Reading>) -> Result<Lineage> {
    let Some(mut candidates) = unless_malformed(with_same_head(file, logs, reading))? else {
        return Ok(Lineage::New);
    };
    candidates.sort_unstable_by(|a, b| b.cmp(a));

    let (mut lookalikes, mut is_lookalike, mut original) = (0, false, None);
    for &id in &candidates {
        let Some(log) = logs.get(id).filter(|log| log.gone.is_none()) else { continue };
        let is_kin = is_kin(log, &file.name, &file.stamp);
        lookalikes += usize::from(!is_kin);
        if (!is_kin && lookalikes > MOST_LOOKALIKES) || likeness(file, log, reading)?.is_none() {
            continue;
        }
        match is_copy(file, log, reading)? {
            None => logs.leave(id)?,
            Some(true) if is_kin => original = original.max(Some((closeness(log, file), id))),
            Some(is_copy) => is_lookalike |= is_copy,
        }
    }

    let mut best = None;
    for &id in &candidates {
        let Some(log) = logs.get(id).filter(|log| log.gone.is_some()) else { continue };
        if (is_kin(log, &file.name, &file.stamp) || has_just_made_way(log, file))
            && let Some(likeness) = likeness(file, log, reading)?
        {
            best = best.max(Some((likeness, closeness(log, file), id)));
        }
    }
    if let Some((closeness, id)) = original
        && best.is_none_or(|(_, rival, _)| rival <= closeness)
        && let Some(log) = logs.get(id)
    {
        return Ok(copy_of(log));
    }
    Ok(match best.and_then(|(likeness, _, id)| Some((likeness, id, logs.get(id)?))) {
        Some((Likeness { is_whole: true, .. }, id, _)) => Lineage::Heir(id),
        Some((_, _, log)) if log.name == file.name => Lineage::Shortened,
        Some((_, _, log)) => copy_of(log),
        None if is_lookalike => Lineage::Lookalike,
        None => Lineage::New,
    })
}

/// Whether rotation could have put `log` into this file. It never puts one back where it started.
pub(super) fn is_kin(log: &Log, name: &str, stamp: &Stamp) -> bool {
    let first_name = &log.trail.first_name;
    log.trail.file == Some(stamp.id)
        || name == log.name
        || (name != first_name && (is_rotation(first_name, name) || is_rotation(&log.name, name)))
}

/// Whether the log has just been moved to another folder, or has just left its name to a new file.
fn has_just_made_way(log: &Log, file: &Opened) -> bool {
    log.left_at.is_some()
        && file.name != log.trail.first_name
        && (file_name(&log.name) == file_name(&file.name) || Path::new(&log.name).exists())
}

/// Decides between logs that have the same content: by the inode, and then by the folder.
fn closeness(log: &Log, file: &Opened) -> (bool, bool) {
    let is_same_folder = Path::new(&log.name).parent() == Path::new(&file.name).parent();
    (log.trail.file == Some(file.stamp.id), is_same_folder)
}

fn copy_of(log: &Log) -> Lineage {
    Lineage::Copy { of: log.name.clone(), stay: Arc::downgrade(&log.stay) }
}

/// The logs whose first record the file starts with, and those whose first record is not known.
fn with_same_head(file: &Opened, logs: &Logs, reading: &Reading) -> Result<Vec<LogId>> {
    let mut found: Vec<_> = logs.with_head(Print::default().head()).collect();
    if logs.next_head_len(0).is_none() {
        return Ok(found);
    }
    if let Some(digest) = parquet_digest(file, reading)? {
        found.extend(logs.with_head(Print::of_parquet(digest).head()));
        return Ok(found);
    }
    let (mut text, mut trace) = (file.buffered_text(reading)?, Trace::default());
    while let Some(len) = logs.next_head_len(trace.offset + 1)
        && trace.read_to(&mut text, len)?
    {
        found.extend(logs.with_head((len, trace.digest() as u32)));
    }
    Ok(found)
}

fn parquet_digest(file: &Opened, reading: &Reading) -> Result<Option<u64>> {
    if !file.is_parquet(reading)? {
        return Ok(None);
    }
    Ok(Some(ParquetFile::open(file.rewound()?)?.digest()?))
}

/// How far a file agrees with what was loaded of a log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    /// The bytes that are known to be the same. That is over half of a shorter file.
    bytes: u64,
    is_whole: bool,
}

/// `None` if the file differs from the log.
fn likeness(file: &Opened, log: &Log, reading: &Reading) -> Result<Option<Likeness>> {
    let (digest, print) = (log.loaded.digest, &log.trail.print);
    let compare = || {
        let Reach::Text { position, .. } = &log.loaded.reach else {
            let is_same = parquet_digest(file, reading)? == Some(digest);
            return Ok(is_same.then_some(Likeness { bytes: file.stamp.len, is_whole: true }));
        };
        let (mut text, mut trace) = (file.buffered_text(reading)?, Trace::default());
        let mut part = None;
        for (index, &expected) in print.digests.iter().enumerate() {
            if !trace.read_to(&mut text, print.covered(index))? {
                return Ok(part);
            } else if trace.digest() as u32 != expected {
                return Ok(None);
            }
            part = Some(Likeness { bytes: trace.offset, is_whole: false });
        }
        if !trace.read_to(&mut text, position.offset)? {
            return Ok(part);
        }
        Ok((trace.digest() == digest).then_some(Likeness { bytes: trace.offset, is_whole: true }))
    };
    Ok(unless_malformed(compare())?.flatten())
}

/// Whether a file that is like `log` holds only the start of the log's own file. `None` if that
/// file no longer holds the log.
fn is_copy(file: &Opened, log: &Log, reading: &Arc<Reading>) -> Result<Option<bool>> {
    let original = Opened::at(Path::new(&log.name), &log.name)?;
    let Some(original) = original.filter(|original| log.may_be_in(&original.stamp)) else {
        return Ok(None);
    };
    let is_copy =
        matches!(log.loaded.reach, Reach::Rows(_)) || is_start_of(file, &original, reading)?;
    // Last, so that a truncation during the comparison is not taken for a difference.
    Ok(Reader::after(log, original, reading)?.map(|_| is_copy))
}

/// Whether the text of `original` starts with all that of `file`.
pub(super) fn is_start_of(file: &Opened, original: &Opened, reading: &Reading) -> Result<bool> {
    let compare = || {
        let (mut text, mut other) =
            (file.buffered_text(reading)?, original.buffered_text(reading)?);
        let (mut copy, mut start) = (Trace::default(), Trace::default());
        loop {
            let has_more = copy.read_to(&mut text, copy.offset + (64 << 10))?;
            let is_same =
                start.read_to(&mut other, copy.offset)? && start.digest() == copy.digest();
            if !(has_more && is_same) {
                return Ok(is_same);
            }
        }
    };
    Ok(unless_malformed(compare())? == Some(true))
}
