use std::io::Cursor;
use std::path::Path;

use bricksink_disk::{Disk, Found, FrameReader, FrameWriter, MemoryDisk};

fn log(payloads: &[&[u8]]) -> Vec<u8> {
    let mut writer = FrameWriter::new(Vec::new(), 0);
    payloads.iter().for_each(|payload| writer.write(payload).unwrap());
    writer.into_inner()
}

fn read(bytes: &[u8]) -> Vec<Found> {
    FrameReader::new(Cursor::new(bytes)).unwrap().map(Result::unwrap).collect()
}

fn frame(offset: u64, payload: &[u8]) -> Found {
    Found::Frame { offset, payload: payload.to_vec() }
}

#[test]
fn frames_come_back() {
    assert_eq!(
        read(&log(&[b"one", b"", b"3"])),
        [frame(0, b"one"), frame(19, b""), frame(35, b"3")]
    );
}

#[test]
fn every_cut_of_the_last_frame_is_a_torn_tail() {
    let bytes = log(&[b"one", b"two"]);
    for len in 20..bytes.len() {
        assert_eq!(read(&bytes[..len]), [frame(0, b"one"), Found::Torn { offset: 19 }]);
    }
}

#[test]
fn a_flipped_bit_is_damage_and_costs_one_frame() {
    let payloads: [&[u8]; 3] = [b"one", b"two", b"end"];
    for bit in 0..57 * 8 {
        let mut bytes = log(&payloads);
        bytes[bit / 8] ^= 1 << (bit % 8);
        let expected = [0, 1, 2].map(|index| match index as u64 * 19 {
            offset if index == bit / 8 / 19 => Found::Damaged { offset, len: 19 },
            offset => frame(offset, payloads[index]),
        });
        assert_eq!(read(&bytes), expected, "bit {bit}");
    }
}

#[test]
fn frames_inside_a_damaged_frame_stay_inside() {
    let inner = log(&[&b"inner"[..]; 10_000]);
    let mut bytes = log(&[&inner, b"next"]);
    bytes[5] ^= 1;
    let len = 16 + inner.len() as u64;
    assert_eq!(read(&bytes), [Found::Damaged { offset: 0, len }, frame(len, b"next")]);
}

#[test]
fn a_power_cut_during_one_write_never_looks_like_damage() {
    for seed in 0..500 {
        let (disk, path) = (MemoryDisk::new(seed), Path::new("/log"));
        let mut writer = FrameWriter::new(disk.create(path).unwrap(), 0);
        disk.sync_dir(Path::new("/")).unwrap();
        let first = vec![b'a'; seed as usize * 3];
        writer.write(&first).unwrap();
        writer.get_ref().sync().unwrap();
        writer.write(&[b'b'; 2000]).unwrap();
        disk.crash();
        let found = read(&disk.read(path).unwrap());
        assert_eq!(found[0], frame(0, &first));
        assert!(!found.iter().any(|item| matches!(item, Found::Damaged { .. })), "seed {seed}");
    }
}
