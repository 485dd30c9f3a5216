//! One struct for each workload, derived for both serde and prost: the least work for a record.
//!
//! prost numbers the fields in order, as the SDK numbers a table's columns.

use anyhow::Result;
use prost::Message;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

pub fn encode<T: DeserializeOwned + Message>(line: &str) -> Result<Vec<u8>> {
    Ok(serde_json::from_str::<T>(line)?.encode_to_vec())
}

fn micros<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    let text = Option::<&str>::deserialize(deserializer)?;
    text.map(crate::epoch_micros).transpose().map_err(D::Error::custom)
}

#[derive(Deserialize, Message)]
pub struct Event {
    #[prost(int64, optional)]
    id: Option<i64>,
    #[prost(string, optional)]
    event_id: Option<String>,
    #[serde(deserialize_with = "micros")]
    #[prost(int64, optional)]
    ts: Option<i64>,
    #[prost(int64, optional)]
    user_id: Option<i64>,
    #[prost(string, optional)]
    kind: Option<String>,
    #[prost(double, optional)]
    amount: Option<f64>,
    #[prost(bool, optional)]
    is_mobile: Option<bool>,
    #[prost(string, optional)]
    url: Option<String>,
    #[prost(message, optional)]
    geo: Option<Geo>,
    #[prost(string, repeated)]
    tags: Vec<String>,
    #[prost(string, optional)]
    coupon: Option<String>,
}

#[derive(Deserialize, Message)]
struct Geo {
    #[prost(string, optional)]
    country: Option<String>,
    #[prost(double, optional)]
    lat: Option<f64>,
    #[prost(double, optional)]
    lon: Option<f64>,
}

#[derive(Deserialize, Message)]
pub struct Log {
    #[prost(int64, optional)]
    id: Option<i64>,
    #[serde(deserialize_with = "micros")]
    #[prost(int64, optional)]
    ts: Option<i64>,
    #[prost(string, optional)]
    level: Option<String>,
    #[prost(string, optional)]
    service: Option<String>,
    #[prost(string, optional)]
    host: Option<String>,
    #[prost(string, optional)]
    trace_id: Option<String>,
    #[prost(string, optional)]
    message: Option<String>,
    #[prost(message, optional)]
    http: Option<Http>,
    #[prost(message, repeated)]
    spans: Vec<Span>,
}

#[derive(Deserialize, Message)]
struct Http {
    #[prost(string, optional)]
    method: Option<String>,
    #[prost(string, optional)]
    path: Option<String>,
    #[prost(int32, optional)]
    status: Option<i32>,
    #[prost(int64, optional)]
    bytes: Option<i64>,
}

#[derive(Deserialize, Message)]
struct Span {
    #[prost(string, optional)]
    name: Option<String>,
    #[prost(double, optional)]
    ms: Option<f64>,
}

macro_rules! wide {
    ($($count:ident $measure:ident,)*) => {
        #[derive(Deserialize, Message)]
        pub struct Wide {
            #[prost(int64, optional)]
            id: Option<i64>,
            #[serde(deserialize_with = "micros")]
            #[prost(int64, optional)]
            ts: Option<i64>,
            $(
                #[prost(int32, optional)]
                $count: Option<i32>,
                #[prost(double, optional)]
                $measure: Option<f64>,
            )*
        }
    };
}

wide! {
    m000 m001, m002 m003, m004 m005, m006 m007, m008 m009, m010 m011, m012 m013, m014 m015,
    m016 m017, m018 m019, m020 m021, m022 m023, m024 m025, m026 m027, m028 m029, m030 m031,
    m032 m033, m034 m035, m036 m037, m038 m039, m040 m041, m042 m043, m044 m045, m046 m047,
    m048 m049, m050 m051, m052 m053, m054 m055, m056 m057, m058 m059, m060 m061, m062 m063,
    m064 m065, m066 m067, m068 m069, m070 m071, m072 m073, m074 m075, m076 m077, m078 m079,
    m080 m081, m082 m083, m084 m085, m086 m087, m088 m089, m090 m091, m092 m093, m094 m095,
    m096 m097, m098 m099, m100 m101, m102 m103, m104 m105, m106 m107, m108 m109, m110 m111,
    m112 m113, m114 m115, m116 m117, m118 m119,
}
