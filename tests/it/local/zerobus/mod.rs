//! The local workspace's Zerobus service, seen by a client that does only as it is told.

mod access;
mod client;
mod faults;
mod flight;
mod insert;
mod persistent;
mod records;
mod streams;

#[expect(
    unreachable_pub,
    clippy::allow_attributes,
    clippy::enum_variant_names,
    reason = "generated code"
)]
mod wire {
    include!("../../../../crates/local/src/zerobus/generated/databricks.zerobus.rs");
}
