use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use bricksink_disk::MemoryDisk;
use bricksink_record::Rules;
use bricksink_sink::{ErrorKind, Lane, Pipeline, Producer, Receipt, State, Totals};
use bricksink_source::WhenFull;
use bricksink_spool::Limits;
use serde_json::json;

use crate::fake::{Fake, folder_on};

fn pipeline(fake: &Fake, disk: &MemoryDisk) -> Pipeline<Fake> {
    Pipeline::new(fake.clone(), State::open(&folder_on(disk)).unwrap())
}

async fn rejects(receipt: &Receipt) -> Vec<(u64, String)> {
    receipt
        .delivered()
        .await
        .unwrap()
        .into_iter()
        .map(|reject| (reject.index, reject.code))
        .collect()
}

#[tokio::test]
async fn each_receipt_gets_its_own_rejects() {
    let fake = Fake::new();
    let producer = Producer::start(pipeline(&fake, &MemoryDisk::new(0))).unwrap();
    let ids: ArrayRef = Arc::new(Int32Array::from(vec![Some(2), None, Some(-4), Some(5)]));
    let receipts = [
        producer.push_json(b"{\n  \"id\": 1\n}").await.unwrap(),
        producer.push_json(b"{\"id\":\n").await.unwrap(),
        producer.push_batch(&RecordBatch::try_from_iter([("id", ids)]).unwrap()).await.unwrap(),
        producer.push(&json!({"id": -6})).await.unwrap(),
        producer.push(&json!({"id": 7})).await.unwrap(),
    ];
    producer.flush().await.unwrap();

    assert_eq!(fake.table().ids, [1, 2, 5, 7]);
    assert_eq!(rejects(&receipts[0]).await, []);
    assert_eq!(rejects(&receipts[1]).await, [(0, "malformed_json".into())]);
    assert_eq!(rejects(&receipts[2]).await, [(1, "not_null".into()), (2, "constraint".into())]);
    assert_eq!(rejects(&receipts[3]).await, [(0, "constraint".into())]);
    assert_eq!(rejects(&receipts[4]).await, []);
    let totals = producer.close().await.unwrap().totals;
    assert_eq!(totals, Totals { read: 8, delivered: 4, rejected: 4, ..Totals::default() });
}

#[tokio::test]
async fn a_large_batch_keeps_its_row_numbers() {
    let fake = Fake::new();
    let producer = Producer::start(pipeline(&fake, &MemoryDisk::new(0))).unwrap();
    let ids: ArrayRef =
        Arc::new(Int32Array::from_iter((0..40_000).map(|id| (id != 33_333).then_some(id))));
    let receipt =
        producer.push_batch(&RecordBatch::try_from_iter([("id", ids)]).unwrap()).await.unwrap();
    producer.close().await.unwrap();
    assert_eq!(
        (rejects(&receipt).await, fake.table().ids.len()),
        (vec![(33_333, "not_null".into())], 39_999)
    );
}

#[tokio::test]
async fn a_dropped_producer_acknowledges_nothing_and_the_next_delivers_under_the_old_intent() {
    let (disk, mut fake) = (MemoryDisk::new(0), Fake::new());
    fake.intent = json!({"mode": "old"});
    let producer = Producer::start(pipeline(&fake, &disk)).unwrap();
    let receipt = producer.push(&json!({"id": 1})).await.unwrap();
    receipt.accepted().await.unwrap();
    drop(producer);
    assert_eq!(receipt.delivered().await.unwrap_err().kind(), ErrorKind::Stopped);
    assert!(receipt.accepted().await.is_ok() && fake.table().ids.is_empty());

    disk.crash();
    fake.intent = json!({"mode": "new"});
    let producer = Producer::start(pipeline(&fake, &disk)).unwrap();
    producer.push(&json!({"id": 2})).await.unwrap();
    assert_eq!(producer.close().await.unwrap().totals.delivered, 2);
    assert_eq!(fake.table().batches, [(1, json!({"mode": "old"})), (1, json!({"mode": "new"}))]);
}

#[tokio::test]
async fn a_lasting_failure_is_not_waited_out_and_keeps_the_data() {
    let fake = Fake::new();
    let pipeline =
        pipeline(&fake, &MemoryDisk::new(0)).with_store_and_forward(Duration::from_millis(1));
    let producer = Producer::start(pipeline).unwrap();
    let receipt = producer.push(&json!({"id": 1})).await.unwrap();
    receipt.accepted().await.unwrap();
    fake.table().failure = Some(ErrorKind::Refused);

    assert_eq!(producer.flush().await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(producer.push(&json!({"id": 2})).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(producer.monitor().totals(), Totals { read: 1, pending: 1, ..Totals::default() });
}

async fn fill_a_small_spool(fake: &Fake, when_full: WhenFull) -> (u64, Totals) {
    let state = State::try_open(
        &folder_on(&MemoryDisk::new(0)),
        Lane::Load,
        Limits::default().with_max_bytes(16 << 10),
    );
    let pipeline = Pipeline::new(fake.clone(), state.unwrap().unwrap())
        .with_store_and_forward(Duration::from_millis(1));
    let producer = Producer::start_with(pipeline, Rules::default(), when_full).unwrap();
    let mut accepted = 0;
    for id in 0..500 {
        let receipt = producer.push(&json!({"id": id, "padding": "x".repeat(200)})).await.unwrap();
        accepted += u64::from(receipt.accepted().await.is_ok());
    }
    fake.table().failure = None;
    (accepted, producer.close().await.unwrap().totals)
}

#[tokio::test]
async fn a_full_spool_hurries_delivery_and_drops_only_on_request() {
    let (accepted, totals) = fill_a_small_spool(&Fake::new(), WhenFull::Block).await;
    assert_eq!(
        (accepted, totals),
        (500, Totals { read: 500, delivered: 500, ..Totals::default() })
    );

    let fake = Fake::new();
    fake.table().failure = Some(ErrorKind::Transient);
    let (accepted, totals) = fill_a_small_spool(&fake, WhenFull::Drop).await;
    assert!((1..100).contains(&accepted));
    assert_eq!(
        totals,
        Totals { read: 500, delivered: accepted, dropped: 500 - accepted, ..Totals::default() }
    );
}
