//! The names that rotation gives to a file.

use std::path::{Path, PathBuf};

use super::listing::list_folder;

const COMPRESSED: [&str; 4] = [".gz", ".gzip", ".zst", ".zstd"];

/// The files beside `path` whose names say that they may hold what it held, latest first.
pub(crate) fn rotations_of(path: &Path) -> Vec<PathBuf> {
    let original = path.to_string_lossy();
    let mut found: Vec<_> =
        path.parent().map(list_folder).unwrap_or_default().into_iter().collect();
    // A file that had been rotated already has been numbered anew.
    let unnumbered =
        without_compression(&original).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    found.retain(|(name, _)| {
        *name != original && (is_rotation(&original, name) || is_rotation(unnumbered, name))
    });
    found.sort_by_key(|(_, (_, stamp))| std::cmp::Reverse(stamp.modified));
    found.into_iter().map(|(_, (path, _))| path).collect()
}

/// Whether one file's name is another's with something added, as `app.log.1`, `app-2027-01-04.log`
/// and `app.log.2.gz` are for `app.log`. Folders play no part.
pub(super) fn is_rotation(original: &str, other: &str) -> bool {
    let (original, other) = (file_name(original), file_name(other));
    let plain = without_compression(original);
    let stem = plain.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty());
    let stem = stem.unwrap_or(plain);
    let is_word = |(at, _): (usize, &str)| {
        !other[..at].ends_with(char::is_alphanumeric)
            && !other[at + stem.len()..].starts_with(char::is_alphanumeric)
    };
    original != other && other.match_indices(stem).any(is_word)
}

/// Whether two paths differ only in their numbers and their compression.
pub(super) fn are_generations(one: &str, other: &str) -> bool {
    let shape = |path| without_compression(path).chars().filter(|c| !c.is_ascii_digit());
    Path::new(one).parent() == Path::new(other).parent() && shape(one).eq(shape(other))
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

/// A path up to the first dot of its file's name, which most rotations leave as it is.
pub(super) fn family(path: &str) -> &str {
    let name = file_name(path);
    name.find('.').map_or(path, |dot| &path[..=path.len() - name.len() + dot])
}

fn without_compression(name: &str) -> &str {
    COMPRESSED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}
