//! Which files there are, and whether they have changed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::expand::add_present;
use crate::files::memory::identity;
use crate::files::reader::is_parquet;
use crate::read::Text;
use crate::{Error, ErrorKind, Reading, Result};

/// The inode, which survives a rename, and the time of birth, which tells a reused one apart. The
/// device is left out, because its number may change with a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId(u64, u64);

/// Changes when a file is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) id: FileId,
    pub(super) len: u64,
    pub(super) modified: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let nanoseconds = |time: io::Result<SystemTime>| {
            let since = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            since.map_or(0, |since| since.as_nanos() as u64)
        };
        Self {
            id: FileId(inode, nanoseconds(metadata.created())),
            len: metadata.len(),
            modified: nanoseconds(metadata.modified()),
        }
    }

    pub(super) fn age(&self) -> Duration {
        (UNIX_EPOCH + Duration::from_nanos(self.modified)).elapsed().unwrap_or_default()
    }
}

/// Paths as they were found, by the one name that each file has.
pub(super) type Listing = BTreeMap<String, (PathBuf, Stamp)>;

/// The files that the inputs match now, and what kept any from being seen.
pub(super) fn list(inputs: &[String]) -> Result<(Listing, Vec<String>)> {
    let (mut paths, mut problems) = (Vec::new(), Vec::new());
    for input in inputs {
        add_present(input, &mut paths, &mut |problem: Error| {
            let is_empty = problem.kind() == ErrorKind::Usage;
            // An empty folder is what most watched folders are.
            if !(is_empty && Path::new(input).is_dir()) {
                problems.push(format!("{}; still watching", problem.with_causes()));
            }
            Ok(())
        })?;
    }
    Ok((describe(paths), problems))
}

/// The files directly in a folder, hidden ones too.
pub(super) fn list_folder(folder: &Path) -> Listing {
    describe(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
}

/// Each folder is resolved only once, so that a file costs one call to the system.
fn describe(paths: impl IntoIterator<Item = PathBuf>) -> Listing {
    let mut folders = HashMap::new();
    let mut describe = |path: PathBuf| {
        let mut metadata = path.symlink_metadata().ok()?;
        let name = match (path.parent(), path.file_name()?.to_str()) {
            (Some(folder), Some(name)) if !metadata.is_symlink() => {
                let resolve = || PathBuf::from(identity(&Path::new(".").join(folder)));
                let folder = folders.entry(folder.to_owned()).or_insert_with(resolve);
                folder.join(name).to_string_lossy().into_owned()
            }
            _ => {
                metadata = path.metadata().ok()?;
                identity(&path)
            }
        };
        metadata.is_file().then(|| (name, (path, Stamp::of(&metadata))))
    };
    paths.into_iter().filter_map(&mut describe).collect()
}

/// An open file, as it was at one moment.
pub(super) struct Opened {
    pub(super) file: File,
    pub(super) stamp: Stamp,
    /// As it was found.
    pub(super) path: PathBuf,
    /// Its one name.
    pub(super) name: String,
}

impl Opened {
    /// `None` if no regular file is there any more.
    pub(super) fn at(path: &Path, name: &str) -> io::Result<Option<Self>> {
        // Opening a pipe that has taken a file's place would wait for ever.
        if crate::is_pipe(path) || path.is_dir() {
            return Ok(None);
        }
        let Some(file) = bricksink_disk::if_found(File::open(path))? else { return Ok(None) };
        let stamp = Stamp::of(&file.metadata()?);
        Ok(Some(Self { file, stamp, path: path.into(), name: name.into() }))
    }

    /// The same file as it is now, wherever that is.
    pub(super) fn again(&self) -> io::Result<Self> {
        let (file, stamp) = (self.file.try_clone()?, Stamp::of(&self.file.metadata()?));
        Ok(Self { file, stamp, path: self.path.clone(), name: self.name.clone() })
    }

    /// A second handle. All share one position, so only the latest may be used.
    pub(super) fn rewound(&self) -> io::Result<File> {
        let mut file = self.file.try_clone()?;
        file.rewind().map(|()| file)
    }

    pub(super) fn is_parquet(&self, reading: &Reading) -> io::Result<bool> {
        is_parquet(&self.rewound()?, &self.name, reading)
    }

    pub(super) fn text(&self, reading: &Reading) -> Result<Text<'static>> {
        Text::open(self.rewound()?, reading.charset.as_deref())
    }

    pub(super) fn buffered_text(&self, reading: &Reading) -> Result<Buffered> {
        Ok(buffered(self.text(reading)?.reader))
    }
}

pub(super) type Buffered = BufReader<Box<dyn Read + Send>>;

pub(super) fn buffered(text: Box<dyn Read + Send>) -> Buffered {
    BufReader::with_capacity(64 << 10, text)
}
