//! `push-structs TABLE VOLUME STATE_FOLDER` merges a few structs into a table that has `id` and `kind`.

use std::error::Error;

use bricksink_sink_table::{Intent, Mode, TableDestination};

#[derive(serde::Serialize)]
struct Event<'a> {
    id: i64,
    kind: &'a str,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, table, volume, state] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: push-structs TABLE VOLUME STATE_FOLDER".into());
    };
    let producer = TableDestination::from_env(table, volume)?
        .with_intent(Intent::new(Mode::Merge).with_keys(["id"]))
        .producer(state, "example")?;

    for (id, kind) in [(101, "view"), (102, "view"), (101, "purchase")] {
        // Once accepted, a record survives a crash of this program.
        producer.push(&Event { id, kind }).await?.accepted().await?;
    }
    let totals = producer.close().await?.totals;
    println!("{} delivered, {} superseded", totals.delivered, totals.superseded);
    Ok(())
}
