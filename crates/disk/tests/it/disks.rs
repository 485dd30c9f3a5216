use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use bricksink_disk::{Disk, MemoryDisk, OsDisk, if_found, replace_file};

fn behaves_like_a_file_system(disk: &dyn Disk, root: &Path) {
    let dir = root.join("a/b");
    assert_eq!(disk.create(&dir.join("x")).unwrap_err().kind(), ErrorKind::NotFound);
    disk.create_dir_all(&dir).unwrap();
    disk.create_dir_all(&dir).unwrap();

    let mut file = disk.create(&dir.join("x")).unwrap();
    file.write_all(b"one two").unwrap();
    file.truncate(3).unwrap();
    file.write_all(b"!").unwrap();
    file.try_clone().unwrap().sync().unwrap();
    disk.append(&dir.join("x")).unwrap().write_all(b"?").unwrap();
    let mut reader = disk.open(&dir.join("x")).unwrap();
    disk.rename(&dir.join("x"), &dir.join("y")).unwrap();
    replace_file(disk, &dir.join("y"), b"new").unwrap();
    let mut old = String::new();
    reader.read_to_string(&mut old).unwrap();
    assert_eq!((old.as_str(), reader.size().unwrap()), ("one!?", 5));
    assert_eq!(disk.read(&dir.join("y")).unwrap(), b"new");

    let lock = disk.try_lock(&dir.join("lock")).unwrap().unwrap();
    assert!(disk.try_lock(&dir.join("lock")).unwrap().is_none());
    drop(lock);
    disk.lock(&dir.join("lock")).unwrap();

    assert_eq!(disk.list(&dir).unwrap(), ["lock", "y"]);
    disk.remove_file(&dir.join("y")).unwrap();
    assert_eq!(if_found(disk.remove_file(&dir.join("y"))).unwrap(), None);
    disk.remove_dir_all(&root.join("a")).unwrap();
    assert_eq!(if_found(disk.list(&dir)).unwrap(), None);
}

#[test]
fn both_disks_behave_alike() {
    behaves_like_a_file_system(&OsDisk, tempfile::tempdir().unwrap().path());
    behaves_like_a_file_system(&MemoryDisk::new(0), Path::new("/root"));
}

#[cfg(unix)]
#[test]
fn what_is_created_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let root = tempfile::tempdir().unwrap();
    OsDisk.create_dir_all(&root.path().join("a/b")).unwrap();
    OsDisk.create(&root.path().join("a/file")).unwrap();
    let mode = |name| root.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("a"), mode("a/b"), mode("a/file")], [0o700, 0o700, 0o600]);
}

#[test]
fn a_crash_may_forget_exactly_what_was_not_synced() {
    let (kept, unnamed) = (Path::new("/kept"), Path::new("/unnamed"));
    let (mut tails, mut named) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..200 {
        let disk = MemoryDisk::new(seed);
        let mut file = disk.create(kept).unwrap();
        file.write_all(b"safe").unwrap();
        file.sync().unwrap();
        disk.sync_dir(Path::new("/")).unwrap();
        file.write_all(b"xy").unwrap();
        disk.create(unnamed).unwrap().sync().unwrap();
        disk.crash();
        assert!(file.write_all(b"z").is_err());
        tails.insert(disk.read(kept).unwrap().strip_prefix(b"safe").unwrap().to_vec());
        named.insert(disk.open(unnamed).is_ok());
    }
    assert_eq!(tails, [&b""[..], b"\0\0", b"x", b"xy"].map(<[u8]>::to_vec).into());
    assert_eq!(named.len(), 2);
}

#[test]
fn a_later_sync_does_not_repair_a_failed_one() {
    let (disk, path) = (MemoryDisk::new(0), Path::new("/log"));
    let mut file = disk.create(path).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    file.write_all(b"ab").unwrap();
    disk.fail_nth(0);
    file.sync().unwrap_err();
    file.write_all(b"c").unwrap();
    file.sync().unwrap();
    assert_eq!(disk.read(path).unwrap(), b"abc");
    disk.crash();
    assert_eq!(disk.read(path).unwrap(), b"\0\0c");
}

#[test]
fn a_full_disk_takes_what_fits() {
    let disk = MemoryDisk::new(0);
    disk.set_capacity(Some(3));
    let error = disk.create(Path::new("/x")).unwrap().write_all(b"12345").unwrap_err();
    assert_eq!((error.kind(), disk.used_bytes()), (ErrorKind::StorageFull, 3));
}

#[test]
fn a_replaced_file_is_old_or_new_wherever_the_power_is_cut() {
    let path = Path::new("/value");
    for seed in 0..300 {
        let disk = MemoryDisk::new(seed);
        replace_file(&disk, path, b"old").unwrap();
        disk.fail_from(seed % 6);
        let replaced = replace_file(&disk, path, b"newer").is_ok();
        disk.crash();
        let value = disk.read(path).unwrap();
        assert!(value == b"newer" || (value == b"old" && !replaced), "seed {seed}: {value:?}");
    }
}
