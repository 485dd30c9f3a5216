//! Sends a JSON Lines file with the official Zerobus SDK, to the benchmark's counting server.
//!
//! Usage: `zerobus-peer dynamic|typed|flight TABLE INPUT`, in the environment that server prints.

mod dynamic;
mod typed;

use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use databricks_zerobus_ingest_sdk::schema::{self, UcTableSchema};
use databricks_zerobus_ingest_sdk::{ArrowCompression, ProtoBytes, StreamBuilder, ZerobusSdk};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use prost_types::{DescriptorProto, FileDescriptorProto};

/// The allocator that bricksink uses, so that it is no part of the difference.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_RECORDS: usize = 2000;

#[tokio::main]
async fn main() -> Result<()> {
    let [_, feed, name, input] = &Vec::from_iter(env::args())[..] else {
        bail!("usage: zerobus-peer dynamic|typed|flight TABLE INPUT");
    };
    let host = env::var("DATABRICKS_HOST")?;
    let table = reqwest::get(format!("{host}/api/2.1/unity-catalog/tables/{name}")).await?;
    let table: UcTableSchema = table.error_for_status()?.json().await?;
    let endpoint = env::var("BRICKSINK_ZEROBUS_ENDPOINT")?;
    let sdk = ZerobusSdk::builder().endpoint(endpoint).unity_catalog_url(host).build()?;
    let (id, secret) = (env::var("DATABRICKS_CLIENT_ID")?, env::var("DATABRICKS_CLIENT_SECRET")?);
    let stream = sdk.stream_builder().table(name).oauth(id, secret);
    let input = BufReader::with_capacity(1 << 20, File::open(input)?);
    if feed == "flight" {
        return send_arrow(stream, &table, input).await;
    }

    let descriptor = schema::descriptor_from_uc_schema(&table)?;
    let reflected = reflect(descriptor.clone())?;
    let encode: &dyn Fn(&str) -> Result<Vec<u8>> = match (feed.as_str(), table.name.as_str()) {
        ("dynamic", _) => &|line| dynamic::encode(&reflected, line),
        ("typed", "events") => &typed::encode::<typed::Event>,
        ("typed", "logs") => &typed::encode::<typed::Log>,
        ("typed", "wide") => &typed::encode::<typed::Wide>,
        _ => bail!("no {feed} feed for {name}"),
    };
    send_protobuf(stream.compiled_proto(descriptor), encode, input).await
}

async fn send_protobuf(
    stream: StreamBuilder<'_>,
    encode: &dyn Fn(&str) -> Result<Vec<u8>>,
    mut input: impl BufRead,
) -> Result<()> {
    let mut stream = stream.build().await?;
    let mut line = String::new();
    loop {
        let mut batch = Vec::with_capacity(BATCH_RECORDS);
        while batch.len() < BATCH_RECORDS && input.read_line(&mut line)? > 0 {
            batch.push(ProtoBytes(encode(&line)?));
            line.clear();
        }
        if batch.is_empty() {
            return Ok(stream.close().await?);
        }
        stream.ingest_records_offset(batch).await?;
    }
}

async fn send_arrow(
    stream: StreamBuilder<'_>,
    table: &UcTableSchema,
    input: impl BufRead,
) -> Result<()> {
    let schema = Arc::new(schema::arrow_schema_from_uc_schema(table)?);
    // On loopback, the SDK's default compression would only slow it down.
    let mut stream = stream
        .arrow(schema.clone())
        .compression(ArrowCompression::Uncompressed)
        .build_arrow()
        .await?;
    for batch in
        arrow_json::ReaderBuilder::new(schema).with_batch_size(BATCH_RECORDS).build(input)?
    {
        stream.ingest_batch(batch?).await?;
    }
    Ok(stream.close().await?)
}

fn reflect(message: DescriptorProto) -> Result<MessageDescriptor> {
    let name = message.name().to_owned();
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(FileDescriptorProto {
        name: Some("table.proto".to_owned()),
        message_type: vec![message],
        ..Default::default()
    })?;
    pool.get_message_by_name(&name).context("the descriptor has no message")
}

fn epoch_micros(text: &str) -> Result<i64> {
    Ok(chrono::DateTime::parse_from_rfc3339(text)?.timestamp_micros())
}
