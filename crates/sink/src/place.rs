//! Saying where a record, or a value in it, is.

use bricksink_record::Original;
use bricksink_source::Chunk;

/// The input and line that a chunk's record came from. A replayed letter keeps its first ones.
pub fn place_of<'a>(chunk: &'a Chunk, index: usize, record: &Original<'_>) -> (&'a str, u64) {
    match chunk.places.get(index) {
        Some(place) => (&place.source, place.line),
        None => (&chunk.span.input.name, chunk.span.first_line + record.line_offset),
    }
}

/// A reject's column as it is grouped by: `items[2].price` becomes `items[].price`.
pub fn without_indexes(path: &str) -> String {
    let parts = path.split('[').map(|part| part.find(']').map_or(part, |end| &part[end..]));
    parts.collect::<Vec<_>>().join("[")
}
