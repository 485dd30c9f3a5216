use std::time::{Duration, SystemTime};

use bricksink_http::{Client, Pages, Request};
use serde::Deserialize;

use crate::error::Action;
use crate::{Error, VolumePath};

/// A file or directory in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Where it is.
    pub path: VolumePath,
    /// Whether it is a directory.
    pub is_directory: bool,
    /// A file's size in bytes; 0 for a directory.
    pub size: u64,
    /// When a file was last written.
    pub modified: Option<SystemTime>,
}

/// The entries of one directory, fetched a page at a time.
#[derive(Debug)]
pub struct Listing {
    directory: VolumePath,
    pages: Pages<RawEntry>,
}

#[derive(Debug, Deserialize)]
struct RawEntry {
    name: String,
    #[serde(default)]
    is_directory: bool,
    file_size: Option<u64>,
    last_modified: Option<u64>,
}

impl Listing {
    pub(crate) fn new(client: &Client, directory: &VolumePath) -> Self {
        let pages = client.pages(Request::get(directory.directory_url()), "contents");
        Self { directory: directory.clone(), pages }
    }

    /// Up to 1,000 more entries, or `None` after the last page.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Entry>>, Error> {
        let page = self.pages.next_page().await;
        let page = page.map_err(|error| Error::http(Action::List, &self.directory, error))?;
        page.map(|entries| entries.into_iter().map(|raw| self.entry(raw)).collect()).transpose()
    }

    /// All remaining entries.
    pub async fn collect(mut self) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        while let Some(page) = self.next_page().await? {
            entries.extend(page);
        }
        Ok(entries)
    }

    fn entry(&self, raw: RawEntry) -> Result<Entry, Error> {
        let since_1970 = raw.last_modified.map(Duration::from_millis);
        Ok(Entry {
            // Built from the name, so that no reply can lead a removal out of the directory.
            path: self.directory.join(raw.name.trim_end_matches('/'))?,
            is_directory: raw.is_directory,
            size: raw.file_size.unwrap_or(0),
            modified: since_1970.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)),
        })
    }
}
