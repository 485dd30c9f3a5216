use std::time::Duration;

use bricksink_disk::MemoryDisk;

use super::*;
use crate::encode::{Run, Runs};
use crate::shape::Content;
use crate::{Compression, Level};

const FOLDER: &str = "/staging";

/// Uploaded files by name, each a list of lines.
type Volume = BTreeMap<String, Vec<String>>;

fn at(second: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(1_000_000 + second)
}

fn open(disk: &MemoryDisk, rolling: Rolling, now: u64) -> io::Result<Staging> {
    Staging::open(Arc::new(disk.clone()), Path::new(FOLDER), rolling, at(now))
}

/// Writes a segment with one record for each partition given: `PARTITION:BATCH.INDEX`, 16 bytes.
fn write(disk: &MemoryDisk, batch: usize, partitions: &[usize]) -> io::Result<(BatchId, u64)> {
    let content =
        Content::Text { compression: Compression::None, level: Level::Normal, header: None };
    let shape = Arc::new(Shape { to: "/Volumes/c/s/v".parse().unwrap(), content });
    let mut piece = Runs { shape, names: Vec::new(), data: Vec::new(), untimed: 0 };
    for (index, partition) in partitions.iter().enumerate() {
        let start = piece.data.len();
        piece.data.extend(format!("{partition:05}:{batch:03}.{index:05}\n").bytes());
        let run =
            Run { range: start..start + 16, records: 1, plain_bytes: 16, is_compressed: false };
        piece.names.push((format!("{partition:05}/{RANDOM_PART}"), vec![run]));
    }
    let id: BatchId = serde_json::from_value(bricksink_sink::random_name().into())?;
    let folder = Path::new(FOLDER).join(SEGMENTS_FOLDER);
    let mut segment = SegmentWriter::create(Arc::new(disk.clone()), &folder, id.as_str(), 64)?;
    segment.append(piece)?;
    Ok((id, segment.finish()?))
}

fn add(disk: &MemoryDisk, staging: &mut Staging, partitions: &[usize], now: u64) {
    let (id, index) = write(disk, now as usize, partitions).unwrap();
    staging.add(&id, index, at(now)).unwrap();
    staging.close_due(at(now)).unwrap();
}

fn upload(staging: &mut Staging, count: usize, volume: &mut Volume) -> io::Result<()> {
    let mut done = Vec::new();
    for file in staging.take_closed(count) {
        let runs = file.runs().map(|run| Ok(String::from_utf8(run?.bytes).unwrap()));
        let lines = runs.collect::<io::Result<Vec<_>>>()?;
        let earlier = volume.insert(file.name.clone(), lines.clone());
        assert!(earlier.is_none_or(|earlier| earlier == lines), "{} changed", file.name);
        done.push((file.number, true));
    }
    staging.finish(&done, at(0)).map(drop)
}

/// The partition and the number of records of each closed file.
fn closed(staging: &mut Staging) -> Vec<(usize, u64)> {
    let files = staging.take_closed(usize::MAX);
    files.iter().map(|file| (file.name[..5].parse().unwrap(), file.records)).collect()
}

#[test]
fn each_record_lands_once_whatever_fails() {
    const BATCHES: usize = 12;
    let partitions = |batch: usize| [batch % 3, 3, batch % 5, 3];
    let rolling = Rolling { max_bytes: 100, max_open_files: 3, ..Rolling::default() };
    for seed in 0..300 {
        let (disk, mut random) = (MemoryDisk::new(seed), fastrand::Rng::with_seed(seed));
        // These stand for the engine's journal.
        let (mut settled, mut sealed) = (0, None);
        let mut volume = Volume::new();
        loop {
            disk.fail_nth(random.u64(0..150));
            let mut run = || {
                let mut staging = open(&disk, rolling, 0)?;
                while settled < BATCHES {
                    let (id, index) = match &sealed {
                        Some(sealed) => sealed,
                        None => {
                            staging.sweep()?;
                            &*sealed.insert(write(&disk, settled, &partitions(settled))?)
                        }
                    };
                    staging.add(id, *index, at(0))?;
                    // A batch's files can leave before the engine hears that it was added.
                    staging.close_due(at(random.u64(0..40)))?;
                    upload(&mut staging, random.usize(0..3), &mut volume)?;
                    (settled, sealed) = (settled + 1, None);
                }
                staging.close_all(at(0))?;
                upload(&mut staging, usize::MAX, &mut volume)?;
                staging.sweep()
            };
            if run().is_ok() {
                break;
            }
            if random.bool() { disk.crash() } else { disk.kill() }
        }
        disk.heal();

        let mut landed = Vec::new();
        for (name, lines) in volume {
            assert!(lines.iter().all(|line| line[..5] == name[..5]), "seed {seed}: {name}");
            landed.extend(lines.iter().map(|line| line[6..15].to_owned()));
        }
        landed.sort();
        let all = (0..BATCHES).flat_map(|batch| (0..4).map(move |n| format!("{batch:03}.{n:05}")));
        assert_eq!(landed, all.collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(disk.list(&Path::new(FOLDER).join(SEGMENTS_FOLDER)).unwrap(), [""; 0]);
    }
}

#[test]
fn a_file_closes_before_it_would_pass_its_size() {
    let disk = MemoryDisk::new(0);
    let mut staging = open(&disk, Rolling { max_bytes: 50, ..Rolling::default() }, 0).unwrap();
    add(&disk, &mut staging, &[1, 1], 0);
    add(&disk, &mut staging, &[1, 1, 1, 1, 1], 1);
    assert_eq!(closed(&mut staging), [(1, 3), (1, 3)]);
    assert_eq!(staging.records() - staging.closed_load().records, 1);
}

#[test]
fn an_idle_file_closes_before_a_busy_one_is_old() {
    let disk = MemoryDisk::new(0);
    let mut staging = open(&disk, Rolling::default(), 0).unwrap();
    add(&disk, &mut staging, &[1, 2], 0);
    let mut closings = Vec::new();
    for now in (10..=300).step_by(10) {
        add(&disk, &mut staging, &[1], now);
        closings.extend(closed(&mut staging).into_iter().map(|file| (now, file)));
    }
    assert_eq!(closings, [(30, (2, 1)), (300, (1, 31))]);
}

#[test]
fn a_restart_keeps_a_files_age_and_starts_its_idle_time_anew() {
    let disk = MemoryDisk::new(0);
    add(&disk, &mut open(&disk, Rolling::default(), 0).unwrap(), &[1], 0);
    let mut staging = open(&disk, Rolling::default(), 290).unwrap();
    staging.close_due(at(299)).unwrap();
    assert_eq!(closed(&mut staging), []);
    staging.close_due(at(300)).unwrap();
    assert_eq!(closed(&mut staging), [(1, 1)]);
}

#[test]
fn the_oldest_file_closes_past_the_open_limit() {
    let disk = MemoryDisk::new(0);
    let mut staging = open(&disk, Rolling { max_open_files: 2, ..Rolling::default() }, 0).unwrap();
    add(&disk, &mut staging, &[7, 3], 0);
    add(&disk, &mut staging, &[7, 5], 1);
    assert_eq!(closed(&mut staging), [(7, 2)]);
}

#[test]
fn a_trickle_over_many_partitions_does_not_become_a_file_a_record() {
    let disk = MemoryDisk::new(0);
    let mut staging = open(&disk, Rolling::default(), 0).unwrap();
    for now in 0..50 {
        let first = now as usize % 10 * 1000;
        add(&disk, &mut staging, &Vec::from_iter(first..first + 1000), now);
    }
    staging.close_all(at(50)).unwrap();
    assert_eq!(staging.closed_load().records, 50_000);
    let files = closed(&mut staging).len();
    assert!((10_000..=10_500).contains(&files), "{files}");
}

#[test]
fn damage_in_a_segment_is_reported() {
    let disk = MemoryDisk::new(0);
    let mut staging = open(&disk, Rolling::default(), 0).unwrap();
    add(&disk, &mut staging, &[1], 0);
    staging.close_all(at(0)).unwrap();
    let path = Path::new(FOLDER).join(SEGMENTS_FOLDER).join(staging.last_batch().unwrap().as_str());
    let mut bytes = disk.read(&path).unwrap();
    let record = memchr::memmem::find(&bytes, b"00001:").unwrap();
    bytes[record] = b'9';
    bricksink_disk::replace_file(&disk, &path, &bytes).unwrap();
    let error = upload(&mut staging, 1, &mut Volume::new()).unwrap_err();
    assert!(error.to_string().contains("is damaged at byte"), "{error}");
}
