//! `to-parquet 'id BIGINT, ...' FOLDER < records` converts JSON or CSV, with no network or runtime.

use std::error::Error;
use std::io::Read;

use bricksink_parquet::{Encoder, RollingWriter, Settings};
use bricksink_record::{
    BytesMut, Decoder, FormatOptions, Framer, Records, Rules, Schema, arrow_schema,
};

const BLOCK_RECORDS: usize = 10_000;
const READ_BYTES: u64 = 4 << 20;
const FILE_BYTES: u64 = 64 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, columns, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: to-parquet COLUMNS FOLDER < records".into());
    };
    let (schema, rules) = (Schema::from_ddl(columns)?, Rules::default());
    let encoder = Encoder::new(arrow_schema(&schema), &Settings::staging())?;
    let mut writer = RollingWriter::new(encoder.clone(), folder.into(), "part", FILE_BYTES);
    let mut framer = Framer::new(&FormatOptions::default(), &rules);

    let (mut input, mut piece, mut files) = (BytesMut::new(), Vec::new(), Vec::new());
    let mut at_end = false;
    while !at_end {
        at_end = std::io::stdin().take(READ_BYTES).read_to_end(&mut piece)? == 0;
        input.extend(piece.drain(..));
        while let Some(block) = framer.next_block(&mut input, at_end, BLOCK_RECORDS)? {
            let layout = framer.layout().ok_or("a block has a layout")?;
            let decoded =
                Decoder::new(&schema, layout, &rules)?.decode(&Records::Text(block.text))?;
            decoded.rejects.iter().for_each(|reject| eprintln!("rejected: {}", reject.reason));
            files.extend(writer.append(encoder.encode(&decoded.batch)?)?);
        }
    }
    for file in files.into_iter().chain(writer.close()?) {
        println!("{} has {} rows", file.name, file.rows);
    }
    Ok(())
}
