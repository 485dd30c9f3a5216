//! Messages as records.

use std::time::Duration;

use bricksink_source::{Marks, Terms};
use bricksink_source_kafka::Start;

use crate::cluster::Cluster;
use crate::reader::{Reader, ids, settings, until, values, waiting_for};

#[test]
fn each_message_is_one_record_and_can_be_fetched_again() {
    let cluster = Cluster::new(1);
    let given: [&[u8]; 6] =
        [b"{\n  \"id\": 1\n}", b"", b"{\"id\":2}\n{\"id\":3}", b"\xff\0", b"{\"id\":", b"{}"];
    cluster.produce(given.map(Some).into_iter().chain([None]).map(|value| (0, value)));
    let mut reader = Reader::new(&cluster, 7);

    let chunk = reader.chunk();
    assert_eq!(values(&chunk), [&given[..], &[b""]].concat());
    assert_eq!(chunk.span.records, 7);

    cluster.produce_ids(0..3);
    for _ in 0..2 {
        assert_eq!(values(&reader.group.reread(&chunk.span).unwrap().unwrap()), values(&chunk));
    }
}

#[test]
fn messages_that_have_changed_are_not_given_as_the_same() {
    let [old, new] = [0, 1].map(|first| {
        let cluster = Cluster::mock(1);
        cluster.produce_ids(first..first + 3);
        cluster
    });
    let (mut reader, other) = (Reader::new(&old, 3), Reader::new(&new, 3));
    assert!(other.group.reread(&reader.chunk().span).unwrap().is_none());
}

#[test]
fn a_records_line_is_its_offset_across_gaps() {
    let cluster = Cluster::new(1);
    cluster.produce(
        [None, Some("{\"id\":1}\r\n"), None, None, Some("{\"id\":4}")].map(|value| (0, value)),
    );
    let mut reader = Reader::with(
        settings(&cluster).with_tombstones_skipped(true),
        waiting_for(5),
        &Marks::new(),
    );

    let chunk = reader.chunk();

    assert_eq!(ids(&chunk), [1, 4]);
    assert_eq!(Vec::from_iter(chunk.places.iter().map(|place| place.line)), [1, 4]);
    assert_eq!(chunk.places[0].source, format!("kafka:{}/0", cluster.topic));
}

#[test]
fn the_latest_offset_is_committed_at_once_and_few_records_leave_after_the_interval() {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..5);
    let terms = Terms { interval: Duration::from_millis(300), ..waiting_for(1000) };
    let mut reader =
        Reader::with(settings(&cluster).with_start(Start::Latest), terms, &Marks::new());
    until(|| cluster.committed_count() == 5);

    cluster.produce_ids(5..6);

    assert_eq!(ids(&reader.chunk()), [5]);
}
