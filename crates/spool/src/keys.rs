//! The keys of recent entries, by which a sender's second attempt is told from new records.
//!
//! A key is in its entry's frame, so neither is ever stored without the other. Before a segment is
//! removed, its keys are copied to a file in the `keys` folder.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;

use bricksink_disk::{Found, FrameReader, FrameWriter, if_found, replace_file};
use bytes::{Buf, BufMut};
use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::error::{Error, ErrorKind};
use crate::folder::Folder;
use crate::survey::Segments;

const FILE_VERSION: u8 = 1;
/// Keys are forgotten this many at a time.
const GENERATION: usize = 50_000;
/// A file with fewer keys is written again with the next ones, so that files stay few.
const SMALL_FILE: usize = 2048;

/// Names an entry for [`Spool::try_append_once`](crate::Spool::try_append_once).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    name: [u8; 16],
    content: u32,
    /// In seconds since 1970.
    expires: u32,
}

impl Key {
    /// A spool knows at least this many of the latest keys. Earlier ones may expire early.
    pub const MOST_KEPT: usize = 500_000;

    pub(crate) const BYTES: usize = 24;

    /// Only digests of `name` and `content` are stored.
    pub fn new(name: &[u8], content: &[u8], expires: Timestamp) -> Self {
        Self {
            name: xxh3_128(name).to_le_bytes(),
            content: xxh3_64(content) as u32,
            expires: seconds(expires).saturating_add(1),
        }
    }

    pub(crate) fn encode(&self, output: &mut impl BufMut) {
        output.put_slice(&self.name);
        output.put_u32_le(self.content);
        output.put_u32_le(self.expires);
    }

    pub(crate) fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let mut input = &bytes[..];
        let name = input.get_u128_le().to_le_bytes();
        Self { name, content: input.get_u32_le(), expires: input.get_u32_le() }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Keys {
    /// Oldest first.
    generations: VecDeque<Generation>,
    /// Oldest first.
    files: VecDeque<KeyFile>,
    /// The segments that may hold keys.
    segments: BTreeSet<u64>,
    has_folder: bool,
}

#[derive(Debug, Default)]
struct Generation {
    /// The content and the expiry, by name.
    keys: HashMap<[u8; 16], (u32, u32)>,
    expires: u32,
}

#[derive(Clone, Copy, Debug)]
struct KeyFile {
    number: u64,
    keys: usize,
    expires: u32,
}

impl Keys {
    /// A spool that never had a key has no such folder, and is spared reading its segments.
    pub(crate) fn load(folder: &Folder, segments: &Segments) -> Result<Self, Error> {
        let Some(names) = folder.check(if_found(folder.disk.list(&dir(folder))))? else {
            return Ok(Self::default());
        };
        let mut known = Self { has_folder: true, ..Self::default() };
        for number in names.iter().filter_map(|name| name.strip_suffix(".keys")?.parse().ok()) {
            let keys = read_file(folder, number)?;
            known.files.push_back(KeyFile::new(number, &keys));
            keys.into_iter().for_each(|key| known.remember(key));
        }
        for (&segment, &len) in segments {
            read_segment(folder, segment, len)?.into_iter().for_each(|key| known.add(key, segment));
        }
        known.remove_old_files(folder)?;
        Ok(known)
    }

    /// If a key of this name has not expired, whether it was for the same content.
    pub(crate) fn find(&self, key: &Key) -> Option<bool> {
        let (content, expires) =
            self.generations.iter().rev().find_map(|it| it.keys.get(&key.name))?;
        (*expires > now()).then_some(*content == key.content)
    }

    /// Must precede the first entry with a key.
    pub(crate) fn create_folder(&mut self, folder: &Folder) -> Result<(), Error> {
        if !self.has_folder {
            folder.check(folder.disk.create_dir_all(&dir(folder)))?;
            self.has_folder = true;
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, key: Key, segment: u64) {
        self.segments.insert(segment);
        self.remember(key);
    }

    /// Saves a segment's keys, and has `remove` delete it.
    pub(crate) fn outlast(
        &mut self,
        folder: &Folder,
        (segment, len): (u64, u64),
        remove: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.segments.contains(&segment) {
            return remove();
        }
        let keys = read_segment(folder, segment, len)?;
        match self.save(folder, &keys) {
            // Nothing else makes room.
            Err(error) if error.is_disk_full() => {
                remove().and_then(|()| self.save(folder, &keys))?
            }
            saved => saved.and_then(|()| remove())?,
        }
        self.segments.remove(&segment);
        self.remove_old_files(folder)
    }

    fn remember(&mut self, key: Key) {
        let now = now();
        while self.generations.pop_front_if(|oldest| oldest.expires <= now).is_some() {}
        if self.generations.back().is_none_or(|newest| newest.keys.len() >= GENERATION) {
            if self.generations.len() > Key::MOST_KEPT / GENERATION {
                self.generations.pop_front();
            }
            self.generations.push_back(Generation::default());
        }
        if let Some(newest) = self.generations.back_mut() {
            newest.keys.insert(key.name, (key.content, key.expires));
            newest.expires = newest.expires.max(key.expires);
        }
    }

    fn save(&mut self, folder: &Folder, new: &[Key]) -> Result<(), Error> {
        let (number, mut keys) = match self.files.back() {
            Some(last) if last.keys < SMALL_FILE => (last.number, read_file(folder, last.number)?),
            last => (last.map_or(1, |last| last.number + 1), Vec::new()),
        };
        keys.extend(new);
        let mut payload = vec![FILE_VERSION];
        keys.iter().for_each(|key| key.encode(&mut payload));
        let mut frames = FrameWriter::new(Vec::new(), 0);
        folder.check(frames.write(&payload))?;
        folder.check(replace_file(&*folder.disk, &path(folder, number), frames.get_ref()))?;
        self.files.pop_back_if(|last| last.number == number);
        self.files.push_back(KeyFile::new(number, &keys));
        Ok(())
    }

    fn remove_old_files(&mut self, folder: &Folder) -> Result<(), Error> {
        let mut total: usize = self.files.iter().map(|file| file.keys).sum();
        while let Some(&oldest) = self.files.front()
            && (oldest.expires <= now() || total - oldest.keys >= Key::MOST_KEPT)
        {
            folder.check(if_found(folder.disk.remove_file(&path(folder, oldest.number))))?;
            self.files.pop_front();
            total -= oldest.keys;
        }
        Ok(())
    }
}

impl KeyFile {
    fn new(number: u64, keys: &[Key]) -> Self {
        Self {
            number,
            keys: keys.len(),
            expires: keys.iter().map(|key| key.expires).max().unwrap_or(0),
        }
    }
}

/// The keys that have not expired. A damaged file has none, which can double a retry but loses nothing.
fn read_file(folder: &Folder, number: u64) -> Result<Vec<Key>, Error> {
    let first = if_found(folder.disk.open(&path(folder, number))).and_then(|file| match file {
        Some(file) => FrameReader::new(file)?.next().transpose(),
        None => Ok(None),
    });
    let Some(Found::Frame { payload, .. }) = folder.check(first)? else { return Ok(Vec::new()) };
    let Some((&FILE_VERSION, keys)) = payload.split_first() else {
        return Err(folder.error(ErrorKind::NewerFormat));
    };
    let now = now();
    Ok(keys.as_chunks().0.iter().map(Key::decode).filter(|key| key.expires > now).collect())
}

/// The keys that have not expired.
fn read_segment(folder: &Folder, segment: u64, len: u64) -> Result<Vec<Key>, Error> {
    let (mut keys, now) = (Vec::new(), now());
    for found in folder.frames(segment, 0, len)?.into_iter().flatten() {
        if let Found::Frame { payload, .. } = folder.check(found)? {
            let key = folder.head(segment, &payload)?.and_then(|head| head.key);
            keys.extend(key.filter(|key| key.expires > now));
        }
    }
    Ok(keys)
}

fn dir(folder: &Folder) -> PathBuf {
    folder.dir.join("keys")
}

fn path(folder: &Folder, number: u64) -> PathBuf {
    dir(folder).join(format!("{number:012}.keys"))
}

fn now() -> u32 {
    seconds(Timestamp::now())
}

fn seconds(time: Timestamp) -> u32 {
    time.as_second().clamp(0, u32::MAX.into()) as u32
}
