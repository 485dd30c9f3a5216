use std::collections::HashSet;

use bricksink_zerobus::{
    Arena, Batch, Error, ErrorKind, MAX_BATCH_BYTES, MAX_RECORD_BYTES, Options, RecordBuffer,
    write_length_delimited,
};

use crate::server::{Server, batch_of};
use crate::wire;

#[test]
fn batches_are_cut_at_both_limits_and_an_oversized_record_costs_only_itself() {
    let mut buffer = RecordBuffer::default();
    (0..10_001).for_each(|_| buffer.push(b"{}").unwrap());
    let huge = vec![b'x'; MAX_RECORD_BYTES + 1];
    assert_eq!(buffer.push(&huge).unwrap_err().kind(), ErrorKind::TooLarge);
    buffer.push(&huge[1..]).unwrap();
    buffer.push(b"").unwrap();
    let sizes: Vec<_> = buffer.into_batches().iter().map(|it| (it.records(), it.bytes())).collect();
    assert_eq!(sizes, [(10_000, 40_000), (1, 4), (1, MAX_BATCH_BYTES), (1, 2)]);

    assert!(RecordBuffer::default().into_batches().is_empty());
    assert!(Batch::from_arrow("h".into(), "b".into(), 0).is_err());
    assert!(Batch::from_arrow("larger".into(), huge.into(), 1).is_err());
}

#[test]
fn an_arena_uses_its_memory_again_but_never_that_of_a_living_batch() {
    let arena = Arena::default();
    let keep = |byte: u8| {
        let batch = Batch::from_arrow("h".into(), vec![byte; 1 << 20].into(), 1).unwrap();
        batch.moved_into(&arena).as_arrow().unwrap().1.clone()
    };
    let first = keep(0);
    let places: HashSet<_> = (1..=100).map(|byte| keep(byte).as_ptr()).collect();
    assert!(places.len() <= 24, "{}", places.len());
    assert!(first == vec![0; 1 << 20]);
}

#[test]
fn a_length_is_right_whatever_was_expected() {
    const LENGTHS: [usize; 6] = [0, 127, 128, 16_383, 16_384, 70_000];
    for (likely, actual) in LENGTHS.into_iter().flat_map(|a| LENGTHS.map(|b| (a, b))) {
        let content: Vec<u8> = (0..actual).map(|i| i as u8).collect();
        let mut out = vec![0x0a];
        let write = |out: &mut Vec<u8>| {
            out.extend(&content);
            Ok::<_, Error>(())
        };
        assert_eq!(write_length_delimited(&mut out, likely, write).unwrap(), actual);
        assert!(out == wire::bytes(1, &content), "{likely} {actual}");
    }
}

#[tokio::test]
async fn a_split_batch_is_two_batches_of_the_same_records() {
    let long = "x".repeat(200);
    let batch = batch_of(&["a", &long, "", "d"]);
    assert!(batch.split_at(0).is_none() && batch.split_at(4).is_none());
    let mut server = Server::start().await;
    let (mut stream, mut call) = server.open_json(Options::default()).await;
    for half in batch.split_at(2).unwrap() {
        stream.send(half).await.unwrap();
    }
    call.expect(wire::batch(0, &["a", &long])).await;
    call.expect(wire::batch(1, &["", "d"])).await;
}
