//! Settings that cannot work, and secrets.

use std::time::Duration;

use bricksink_source::Marks;
use bricksink_source_kafka::Settings;

use crate::cluster::Cluster;
use crate::reader::{Reader, settings, waiting_for};

const SECRET: &str = "correct-horse-battery";

#[test]
fn settings_that_cannot_work_are_refused_without_a_broker() {
    let with = |name, value| Settings::new("127.0.0.1:9092", "g", ["t"]).with_property(name, value);
    let cases = [
        (Settings::new("", "g", ["t"]), "no Kafka broker"),
        (Settings::new("127.0.0.1:9092", " ", ["t"]), "no name"),
        (Settings::new("127.0.0.1:9092", "g", ["^ev.*"]), "cannot be a topic"),
        (with("enable.auto.commit", "true"), "set by bricksink"),
        (with("topic.auto.offset.reset", "latest"), "set by bricksink"),
        (with("security.protocol", "TLS"), "security.protocol"),
        (with("sasl.pasword", SECRET), "sasl.pasword"),
        (with("sasl.password", "correct-horse-battery\0"), "zero byte"),
    ];
    for (settings, words) in cases {
        let error = settings.validate().unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert!(!format!("{error:?} {settings:?}").contains(SECRET));
    }
}

#[test]
fn a_check_counts_partitions_or_names_the_missing_topic() {
    let cluster = Cluster::new(3);
    assert_eq!(settings(&cluster).check().unwrap(), 3);

    let error = Settings::new(&cluster.brokers, "g", ["missing"]).check().unwrap_err().to_string();
    assert!(error.contains("cannot read the topic missing"), "{error}");
}

/// The mock speaks neither, so its refusal shows that each was tried.
#[test]
fn tls_and_sasl_settings_reach_the_connection() {
    let cluster = Cluster::mock(1);
    for (protocol, words) in [("SASL_SSL", "sasl_ssl://"), ("SASL_PLAINTEXT", "SASL")] {
        let settings = settings(&cluster)
            .with_timeout(Duration::from_secs(2))
            .with_property("security.protocol", protocol)
            .with_property("socket.connection.setup.timeout.ms", "1000")
            .with_property("sasl.mechanism", "SCRAM-SHA-512")
            .with_property("sasl.username", "loader")
            .with_property("sasl.password", SECRET);
        let failure = Reader::with(settings, waiting_for(1), &Marks::new()).failure();
        assert!(failure.contains("no answer from Kafka") && failure.contains(words), "{failure}");
        assert!(!failure.contains(SECRET));
    }
}

#[test]
fn brokers_that_go_away_fail_the_source() {
    let cluster = Cluster::mock(1);
    cluster.produce_ids(0..1);
    let settings = settings(&cluster).with_timeout(Duration::from_secs(3));
    let mut reader = Reader::with(settings, waiting_for(1), &Marks::new());
    reader.chunk();

    cluster.mock.as_ref().unwrap().broker_down(1).unwrap();

    assert!(reader.failure().contains("no answer from Kafka"));
}
