//! The journal, the spool and the dead letters together, on a disk that fails any call and forgets
//! what was not synced. The model is the list of records that were accepted.

use std::collections::BTreeSet;
use std::sync::Arc;

use bricksink_disk::MemoryDisk;
use bricksink_record::{Layout, Rules, join};
use bricksink_sink::{Pipeline, RejectLimit, Result, State, Summary};
use bricksink_source::{Input, Intake, WhenFull};
use fastrand::Rng;
use serde_json::json;

use crate::fake::{Fake, folder_on};

/// Every fifth fails conversion, and every seventh is refused by the destination.
fn record(n: i64) -> String {
    match n {
        _ if n % 5 == 0 => format!(r#"{{"id":"bad {n}"}}"#),
        _ if n % 7 == 0 => format!(r#"{{"id":-{n}}}"#),
        _ => format!(r#"{{"id":{n}}}"#),
    }
}

#[derive(Default)]
struct Model {
    offered: i64,
    accepted: BTreeSet<String>,
}

/// One life of the process: it offers some records, and delivers until something fails.
async fn live(disk: &MemoryDisk, fake: &Fake, model: &mut Model, blocks: u64) -> Result<Summary> {
    let state = State::open(&folder_on(disk))?;
    let intake = Intake::new(state.spool().unwrap().clone(), WhenFull::Block);
    let input = Arc::new(Input::new("test", Layout::JsonLines, Rules::default(), json!({})));
    for _ in 0..blocks {
        let first = model.offered + 1;
        model.offered += 4;
        let lines: Vec<_> = (first..=model.offered).map(record).collect();
        let records = join(&Layout::JsonLines, lines.iter().map(String::as_bytes));
        if intake
            .append(&input, records, first as u64, 4)
            .and_then(|ticket| intake.wait_synced(ticket))
            .is_ok()
        {
            model.accepted.extend(lines);
        }
    }
    intake.close();
    Pipeline::new(fake.clone(), state)
        .with_reject_limit(RejectLimit::NONE)
        .run(intake.source())
        .await
}

async fn finish_and_check(disk: &MemoryDisk, fake: &Fake, model: &mut Model, case: &str) {
    fake.table().flaky = None;
    let summary = live(disk, fake, model, 0)
        .await
        .unwrap_or_else(|error| panic!("{case}: {}", error.with_causes()));
    assert_eq!(summary.totals.pending, 0, "{case}");
    disk.crash();

    let ids = fake.table().ids.clone();
    assert!(ids.is_sorted(), "{case}: out of order: {ids:?}");
    let letters = folder_on(disk).dlq().letters().map(|stored| stored.unwrap().letter);
    let letters = letters.inspect(|letter| {
        assert_eq!(letter.record, record(letter.line as i64).as_bytes(), "{case}")
    });
    let mut found: Vec<_> =
        letters.map(|letter| String::from_utf8(letter.record).unwrap()).collect();
    found.extend(ids.into_iter().map(record));
    let distinct = BTreeSet::from_iter(found.iter().cloned());
    assert_eq!(distinct.len(), found.len(), "{case}: a record is doubled");
    assert_eq!(model.accepted.difference(&distinct).next(), None, "{case}: a record is lost");
}

fn small_batches(in_flight: usize) -> Fake {
    let mut fake = Fake::new();
    (fake.batching.max_bytes, fake.batching.in_flight) = (Some(60), in_flight);
    fake
}

/// Work that a dropped run left on other threads must end before the next life starts, as it would
/// with the process.
fn in_a_process<T>(life: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(life)
}

#[test]
fn dying_at_any_call_loses_and_doubles_nothing() {
    let calls = {
        let disk = MemoryDisk::new(0);
        in_a_process(live(&disk, &small_batches(1), &mut Model::default(), 4)).unwrap();
        disk.calls()
    };
    for (call, is_power_cut) in (0..calls).flat_map(|call| [(call, false), (call, true)]) {
        let (disk, fake, mut model) = (MemoryDisk::new(call), small_batches(1), Model::default());
        disk.fail_from(call);
        let _ = in_a_process(live(&disk, &fake, &mut model, 4));
        if is_power_cut {
            disk.crash()
        } else {
            disk.kill()
        }
        in_a_process(finish_and_check(
            &disk,
            &fake,
            &mut model,
            &format!("call {call}, power cut {is_power_cut}"),
        ));
    }
}

#[test]
fn random_failures_over_many_lives_lose_and_double_nothing() {
    for seed in 0..150 {
        let (mut rng, disk, mut model) =
            (Rng::with_seed(seed), MemoryDisk::new(seed), Model::default());
        let fake = small_batches(rng.usize(1..4));
        fake.table().flaky = Some(rng.fork());
        for _ in 0..8 {
            match rng.u8(..3) {
                0 => disk.fail_nth(rng.u64(..200)),
                1 => disk.fail_from(rng.u64(..200)),
                _ => disk.fail_randomly(0.01),
            }
            let _ = in_a_process(live(&disk, &fake, &mut model, rng.u64(..5)));
            if rng.bool() { disk.crash() } else { disk.kill() }
        }
        in_a_process(finish_and_check(&disk, &fake, &mut model, &format!("seed {seed}")));
    }
}

#[test]
fn the_journal_does_not_grow_with_the_number_of_batches() {
    let (disk, fake, mut model) = (MemoryDisk::new(0), small_batches(1), Model::default());
    in_a_process(live(&disk, &fake, &mut model, 6000)).unwrap();
    assert!(fake.table().batches.len() >= 2000);
    let journal =
        bricksink_disk::Disk::read(&disk, &folder_on(&disk).path().join("load/journal")).unwrap();
    assert!(journal.len() < 1100 << 10, "{}", journal.len());
}
