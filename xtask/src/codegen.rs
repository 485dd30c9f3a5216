//! Generates the committed gRPC code from `proto/`, with no need for `protoc`.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use tonic_prost_build::Builder;

/// Writes the generated files, or with `check` fails if any of them is out of date.
pub(crate) fn run(check: bool) -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent")?;
    // The client frames a batch's records as it encodes them, so it brings its own batch message.
    let client = tonic_prost_build::configure()
        .build_server(false)
        .bytes(".")
        .extern_path(".databricks.zerobus.ProtoEncodedRecordBatch", "crate::batch::FramedRecords")
        .extern_path(".databricks.zerobus.JsonRecordBatch", "crate::batch::FramedRecords");
    // The local workspace shares nothing with the client, so that it can catch its mistakes.
    let server = tonic_prost_build::configure().build_client(false);
    let targets: [(Builder, &[&str], &str); 2] = [
        (client, &["zerobus.proto", "flight.proto"], "crates/zerobus/src/generated"),
        (server, &["zerobus.proto"], "crates/local/src/zerobus/generated"),
    ];

    for (builder, protos, folder) in targets {
        let scratch = xshell::Shell::new()?.create_temp_dir()?;
        let descriptors = protox::compile(protos, [root.join("proto")])?;
        let builder = builder.build_transport(false).emit_rerun_if_changed(false);
        builder
            .out_dir(scratch.path())
            .compile_fds_with_config(descriptors, prost_build::Config::new())?;
        for entry in fs::read_dir(scratch.path())? {
            let entry = entry?;
            let file = Path::new(folder).join(entry.file_name());
            let code = fs::read_to_string(entry.path())?;
            if !fs::read_to_string(root.join(&file)).is_ok_and(|committed| committed == code) {
                ensure!(!check, "{} is out of date; run `cargo xtask codegen`", file.display());
                fs::create_dir_all(root.join(folder))?;
                fs::write(root.join(&file), code)?;
            }
        }
    }
    Ok(())
}
