//! The program that `cargo xtask fuzz` builds and runs. `FUZZ_TARGET` names what it tries.
#![no_main]
#![expect(clippy::unwrap_used, reason = "a target reports a fault by panicking")]

mod decoder;
mod parsers;
mod spool;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap().as_str() {
        "decoder" => decoder::decode,
        "ddl" => parsers::ddl,
        "template" => parsers::template,
        "spool" => spool::read,
        other => panic!("there is no target {other}"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
