use std::collections::HashMap;

use bricksink_http::Client;
use bricksink_sink::{Pipeline, PipelineKey, Producer, State, StateFolder};
use bricksink_sink_files::{FilesDestination, Intent, Settings};
use bricksink_volumes::Volumes;
use serde_json::json;

use super::{TO, partitions};
use crate::support::Site;

#[tokio::test(flavor = "multi_thread")]
async fn a_receipt_says_delivered_only_once_its_file_has_landed() {
    let site = Site::new().await;
    let environment = HashMap::<_, _>::from_iter(site.workspace.env());
    let settings =
        bricksink_http::Settings::new().fill_from_variables(|name| environment.get(name).cloned());
    let client = Client::new(&settings.unwrap()).unwrap();
    let key = PipelineKey {
        host: client.host().to_string(),
        destination: TO.into(),
        pipeline: "app".into(),
    };
    let folder = StateFolder::new(site.path("state")).pipeline(key);
    let intent = Intent { partition: "{k}".parse().unwrap(), ..Intent::new(TO.parse().unwrap()) };
    let mut settings = Settings::default();
    settings.rolling.max_idle = std::time::Duration::from_secs(1);
    let destination =
        FilesDestination::new(Volumes::new(client), intent, settings, &folder).unwrap();
    let producer =
        Producer::start(Pipeline::new(destination, State::open(&folder).unwrap())).unwrap();

    let receipt = producer.push(&json!({"id": 1, "k": "a"})).await.unwrap();
    assert!(receipt.delivered().await.unwrap().is_empty());
    assert_eq!(partitions(&site), json!({"a": [1]}));

    producer.push(&json!({"id": 2, "k": "b"})).await.unwrap();
    let broken = producer.push_json(b"{").await.unwrap();
    producer.flush().await.unwrap();
    assert_eq!(partitions(&site), json!({"a": [1], "b": [2]}));
    assert_eq!(broken.delivered().await.unwrap().len(), 1);
    let totals = producer.close().await.unwrap().totals;
    assert_eq!((totals.delivered, totals.rejected, totals.pending), (2, 1, 0));
}
