//! Times framing, decoding and inference of one file on one core, in memory.
//!
//! `cargo run --release -p bricksink-record --example decode_rate -- FILE COLUMNS.ddl`

#![expect(clippy::print_stdout, reason = "the rates are this program's output")]

use std::error::Error;
use std::time::Instant;

use bricksink_record::{
    Decoder, Format, FormatOptions, Framer, Inference, Records, Rules, rows_within,
};
use bricksink_schema::Schema;
use bytes::BytesMut;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BLOCK_BYTES: usize = 1 << 20;
const RUNS: usize = 5;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let [_, path, ddl] = <[String; 3]>::try_from(std::env::args().collect::<Vec<_>>())
        .map_err(|_| "usage: decode_rate FILE COLUMNS.ddl")?;
    let (input, rules) = (std::fs::read(&path)?, Rules::default());
    let schema = Schema::from_ddl(&std::fs::read_to_string(ddl)?)?;
    let options =
        FormatOptions { format: Format::from_file_name(&path), ..FormatOptions::default() };

    let mut framer = Framer::new(&options, &rules);
    let (mut buffer, mut blocks, mut framing) = (BytesMut::new(), Vec::new(), 0.0);
    let max_records = rows_within(&schema, 8 * BLOCK_BYTES);
    for piece in input.chunks(BLOCK_BYTES).chain([[].as_slice()]) {
        buffer.extend_from_slice(piece);
        let start = Instant::now();
        while let Some(block) = framer.next_block(&mut buffer, piece.is_empty(), max_records)? {
            blocks.push(Records::Text(block.text));
        }
        framing += start.elapsed().as_secs_f64();
    }
    let layout = framer.layout().ok_or("the file is empty")?;

    let mut decoder = Decoder::new(&schema, layout, &rules)?;
    let mut rejects = 0;
    let decoding = best_seconds(|| {
        rejects = 0;
        for block in &blocks {
            rejects += decoder.decode(block)?.rejects.len();
        }
        Ok(())
    })?;
    let mut inference = Inference::new(&rules)?;
    let start = Instant::now();
    blocks
        .iter()
        .zip(0..)
        .try_for_each(|(block, number)| inference.observe(layout, block, number))?;
    let inferring = start.elapsed().as_secs_f64();

    let [frame, decode, infer] =
        [framing, decoding, inferring].map(|it| input.len() as f64 / 1e6 / it);
    println!(
        "{path}: frame {frame:.0}, decode {decode:.0}, infer {infer:.0} MB/s; {rejects} rejects"
    );
    Ok(())
}

fn best_seconds(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..RUNS {
        let start = Instant::now();
        run()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}
