//! What is committed, and what the next owner of a partition makes of it.

use std::collections::BTreeMap;
use std::time::Duration;

use bricksink_source::{Chunk, ChunkLimits, Marks, Source, Terms};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::cluster::Cluster;
use crate::reader::{Reader, claim, ids, settings, until, waiting_for};

/// As version 1 wrote it for ids 2 to 4, and 5 and 6, with timestamps in the year 2100.
const VERSION_1: &str = r#"bricksink/1 {"from":2,"place":null,"claims":[["0123456789abcdef0123",5,3,3123283748,4102444800000],["fedcba9876543210fedc",7,2,787019071,4102444800000]]}"#;

fn by_name(chunks: &[Chunk]) -> BTreeMap<String, Vec<i64>> {
    chunks.iter().map(|chunk| (claim(chunk).name.clone(), ids(chunk))).collect()
}

#[test]
fn a_claim_is_committed_before_its_chunk_and_the_offset_after_its_acknowledgement() {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..10);
    let mut reader = Reader::new(&cluster, 10);

    let first = reader.chunk();
    assert_eq!((ids(&first), claim(&first).is_inherited), (Vec::from_iter(0..10), false));
    assert!(cluster.committed()[0].1.contains(&claim(&first).name));

    // Settled, but still held by the sink. The next claim's commit comes after that.
    let spans = [first.span];
    reader.group.release(&spans).unwrap();
    cluster.produce_ids(10..20);
    assert_eq!(ids(&reader.chunk()), Vec::from_iter(10..20));
    assert_eq!(cluster.committed_count(), 0);

    reader.group.acknowledge(&spans);
    until(|| cluster.committed_count() == 10);
}

#[test]
fn new_owners_of_some_partitions_each_cut_and_name_them_as_the_last_did() {
    let cluster = Cluster::new(4);
    cluster.produce_ids(0..40);
    let mut first = Reader::new(&cluster, 40);
    let before = [(); 4].map(|()| first.chunk());
    first.group.leave();
    cluster.produce_ids(40..60);

    let mut heirs = [(); 2].map(|()| Reader::new(&cluster, 1000));
    heirs[0].limits = ChunkLimits { bytes: 1 << 20, records: 7 };
    let mut after = Vec::new();
    until(|| {
        for heir in &mut heirs {
            after.extend(heir.poll(Duration::ZERO).unwrap().inspect(|chunk| heir.deliver(chunk)));
        }
        by_name(&after).len() == 4
    });

    assert_eq!(by_name(&after), by_name(&before));
    assert!(after.iter().all(|chunk| claim(chunk).is_inherited));
    until(|| cluster.committed_count() == 40);
}

#[test]
fn going_back_gives_the_unsettled_claims_again() {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..6);
    let mut reader = Reader::new(&cluster, 1000);
    reader.limits.records = 2;
    let chunks = [(); 3].map(|()| reader.chunk());

    // The journal settled the first, and the group never heard of it.
    let mut marks = Marks::new();
    chunks[0].marks.iter().for_each(|mark| mark.apply(&mut marks));
    reader.source.resume(&marks).unwrap();

    assert_eq!(by_name(&[reader.chunk(), reader.chunk()]), by_name(&chunks[1..]));
    until(|| cluster.committed_count() == 2);
}

#[test]
fn nothing_is_yielded_or_owned_while_commits_are_refused() {
    let cluster = Cluster::mock(1);
    let mock = cluster.mock.as_ref().unwrap();
    cluster.produce_ids(0..1);
    let mut reader = Reader::new(&cluster, 1);
    let spans = [reader.chunk().span];
    assert!(reader.group.owns(&spans));

    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN;
    mock.request_errors(RDKafkaApiKey::OffsetCommit, &[refusal; 1000]);
    assert!(!reader.group.owns(&spans));
    reader.group.release(&spans).unwrap();
    cluster.produce_ids(1..2);
    assert!(reader.poll(Duration::from_secs(1)).unwrap().is_none());

    mock.clear_request_errors(RDKafkaApiKey::OffsetCommit);
    assert_eq!(ids(&reader.chunk()), [1]);
}

#[test]
fn no_more_claims_are_out_than_the_metadata_holds() {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..60);
    let mut reader = Reader::new(&cluster, 1000);
    reader.limits.records = 1;

    let out = [(); 48].map(|()| reader.chunk());
    assert!(reader.poll(Duration::from_millis(500)).unwrap().is_none());
    let metadata = cluster.committed().remove(0).1;
    assert!(out.iter().all(|chunk| metadata.contains(&claim(chunk).name)));

    reader.deliver(&out[0]);
    assert_eq!(ids(&reader.chunk()), [48]);
}

#[test]
fn claims_do_not_move_to_another_place() {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..3);
    let mut reader = Reader::new(&cluster, 3);
    reader.chunk();

    reader.group.agree(Terms { place: Some("elsewhere".to_owned()), ..waiting_for(3) });
    reader.source.resume(&Marks::new()).unwrap();

    assert!(reader.failure().contains("staged in another volume"));
}

fn after_commit(offset: i64, metadata: &str) -> (Reader, Cluster) {
    let cluster = Cluster::new(1);
    cluster.produce_ids(0..9);
    cluster.commit(offset, metadata);
    let terms = Terms { interval: Duration::from_secs(1), ..waiting_for(1000) };
    (Reader::with(settings(&cluster), terms, &Marks::new()), cluster)
}

#[test]
fn version_1_metadata_is_read() {
    let (mut reader, _cluster) = after_commit(2, VERSION_1);

    let expected = [
        ("0123456789abcdef0123".to_owned(), vec![2, 3, 4]),
        ("fedcba9876543210fedc".to_owned(), vec![5, 6]),
    ];
    assert_eq!(by_name(&[reader.chunk(), reader.chunk()]), expected.into());
    assert_eq!(ids(&reader.chunk()), [7, 8]);
}

#[test]
fn another_programs_offset_is_where_reading_starts() {
    let (mut reader, _cluster) = after_commit(6, "their own note");
    assert_eq!(ids(&reader.chunk()), [6, 7, 8]);
}

#[test]
fn a_claim_that_lost_messages_keeps_its_name() {
    let (mut reader, _cluster) = after_commit(2, &VERSION_1.replace(",5,3,", ",5,4,"));
    assert_eq!(
        by_name(&[reader.chunk()]),
        [("0123456789abcdef0123".to_owned(), vec![2, 3, 4])].into()
    );
}

#[test]
fn a_log_that_ends_before_its_committed_offset_is_read_afresh() {
    let old = r#"bricksink/1 {"from":500,"place":null,"claims":[["old",600,100,1,1]]}"#;
    let (mut reader, cluster) = after_commit(500, old);

    let chunk = reader.chunk();
    assert_eq!((ids(&chunk), claim(&chunk).is_inherited), (Vec::from_iter(0..9), false));
    reader.deliver(&chunk);
    until(|| cluster.committed_count() == 9);
}

#[test]
fn metadata_that_cannot_be_honoured_stops_the_source() {
    let cases = [
        (2, VERSION_1.replace("bricksink/1", "bricksink/2"), "newer version"),
        (2, VERSION_1.replace("0123456789abcdef0123", "../x"), "damaged"),
        (2, VERSION_1.replace(",7,2,", ",4,2,"), "damaged"),
        (3, VERSION_1.to_owned(), "another offset"),
        // The offsets outlived their topic: the messages are others, or later ones.
        (2, VERSION_1.replace("3123283748", "1"), "created again"),
        (2, VERSION_1.replace(",5,3,", ",5,4,").replace("4102444800000", "1"), "created again"),
    ];
    let started = cases.map(|(offset, metadata, words)| (after_commit(offset, &metadata), words));
    for ((mut reader, _cluster), words) in started {
        let failure = reader.failure();
        assert!(failure.contains(words), "{failure}");
    }
}
