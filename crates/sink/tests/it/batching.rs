use std::time::Duration;

use bricksink_disk::MemoryDisk;
use bricksink_sink::{ErrorKind, Pipeline, Producer, State};
use serde_json::json;

use crate::fake::{Fake, folder_on};

fn start(fake: &Fake) -> Producer {
    let state = State::open(&folder_on(&MemoryDisk::new(0))).unwrap();
    Producer::start(Pipeline::new(fake.clone(), state)).unwrap()
}

fn sizes(fake: &Fake) -> Vec<usize> {
    fake.table().batches.iter().map(|(size, _)| *size).collect()
}

#[tokio::test]
async fn a_batch_leaves_when_enough_records_wait() {
    let mut fake = Fake::new();
    fake.batching.records = 3;
    let producer = start(&fake);
    for id in 1..=2 {
        producer.push(&json!({"id": id})).await.unwrap().accepted().await.unwrap();
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!((sizes(&fake), producer.monitor().totals().pending), (vec![], 2));

    producer.push(&json!({"id": 3})).await.unwrap().delivered().await.unwrap();
    assert_eq!(sizes(&fake), [3]);
}

#[tokio::test]
async fn fewer_leave_after_the_interval_although_the_input_is_idle() {
    let mut fake = Fake::new();
    fake.batching.interval = Duration::from_millis(50);
    let producer = start(&fake);
    producer.push(&json!({"id": 1})).await.unwrap().delivered().await.unwrap();
    assert_eq!(sizes(&fake), [1]);
}

#[tokio::test]
async fn a_batch_takes_all_that_waits_whatever_its_threshold() {
    let mut fake = Fake::new();
    fake.batching.records = 1;
    fake.table().failure = Some(ErrorKind::Transient);
    let state = State::open(&folder_on(&MemoryDisk::new(0))).unwrap();
    let pipeline =
        Pipeline::new(fake.clone(), state).with_store_and_forward(Duration::from_millis(10));
    let producer = Producer::start(pipeline).unwrap();
    let mut last = None;
    for id in 0..5000 {
        last = Some(producer.push(&json!({"id": id})).await.unwrap());
    }
    last.unwrap().accepted().await.unwrap();
    fake.table().failure = None;

    assert_eq!(producer.close().await.unwrap().totals.delivered, 5000);
    assert_eq!((sizes(&fake), fake.table().ids.is_sorted()), (vec![5000], true));
}

#[tokio::test]
async fn a_count_that_does_not_add_up_keeps_the_checkpoint() {
    let fake = Fake::new();
    fake.table().miscount = 1;
    let producer = start(&fake);
    producer.push(&json!({"id": 1})).await.unwrap();
    let monitor = producer.monitor().clone();
    assert_eq!(producer.close().await.unwrap_err().kind(), ErrorKind::Miscounted);
    assert_eq!((monitor.totals().delivered, monitor.totals().pending), (0, 1));
}
