//! A spool whose files are damaged at will: it opens, and yields only entries that were written.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use bricksink_disk::{Disk, FrameWriter, MemoryDisk};
use bricksink_spool::{Item, Limits, NewEntry, Position, Spool, repair, verify};

const FOLDER: &str = "/spool";
const ENTRIES: u8 = 9;

/// The bytes are a series of edits: a kind, a file, a place, a length, and that many bytes.
pub(crate) fn read(mut bytes: &[u8]) {
    let (disk, folder) = (Arc::new(MemoryDisk::new(0)), Path::new(FOLDER));
    let open = || {
        Spool::open(disk.clone(), folder, Limits::default().with_max_bytes(4800).with_headroom(0))
    };
    let spool = open().unwrap();
    for n in 0..ENTRIES {
        let entry = NewEntry { label: b"label", first_line: n.into(), records: 2, data: &[n; 106] };
        spool.sync(spool.append(&entry).unwrap()).unwrap();
    }
    drop(spool);

    let (names, mut is_forged) = (disk.list(folder).unwrap(), false);
    while let Some((&[kind, file, high, low, length], rest)) = bytes.split_first_chunk() {
        let piece;
        (piece, bytes) = rest.split_at(rest.len().min(length.into()));
        let path = folder.join(&names[usize::from(file) % names.len()]);
        let mut content = disk.read(&path).unwrap();
        let at = usize::from(u16::from_be_bytes([high, low])) % (content.len() + 1);
        is_forged |= edit(&mut content, kind, at, piece);
        disk.create(&path).unwrap().write_all(&content).unwrap();
    }

    let (verified, opened) = (verify(disk.clone(), folder), open());
    // A sound frame may say anything, such as that a later version wrote it.
    if is_forged && (verified.is_err() || opened.is_err()) {
        return;
    }
    let spool = opened.unwrap();
    let (mut reader, mut next) = (spool.reader(Position::default()), 0);
    while let Some(item) =
        reader.read().or_else(|error| if is_forged { Ok(None) } else { Err(error) }).unwrap()
    {
        if let (Item::Entry(entry), false) = (item, is_forged) {
            assert!(entry.first_line >= next && entry.data == [entry.first_line as u8; 106][..]);
            next = entry.first_line + 1;
        }
    }
    drop((reader, spool));
    assert!(repair(disk.clone(), folder).is_ok() || is_forged);
}

/// Says whether the edit made a frame with sound checksums, which chance never would.
fn edit(content: &mut Vec<u8>, kind: u8, at: usize, piece: &[u8]) -> bool {
    match kind % 4 {
        0 => content.iter_mut().skip(at).zip(piece).for_each(|(old, new)| *old = *new),
        1 => drop(content.splice(at..at, piece.iter().copied())),
        2 => content.truncate(at),
        _ => {
            content.truncate(at);
            FrameWriter::new(content, at as u64).write(piece).unwrap();
        }
    }
    kind % 4 == 3
}
