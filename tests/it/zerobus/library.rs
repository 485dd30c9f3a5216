use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bricksink_http::Settings;
use bricksink_sink::{Pipeline, PipelineKey, Producer, State, StateFolder};
use bricksink_sink_zerobus::ZerobusDestination;
use bricksink_zerobus::{Format, Zerobus};
use serde_json::json;

use super::forbid;
use crate::support::{Site, TABLE};

fn client(site: &Site) -> Zerobus {
    let environment = HashMap::<_, _>::from_iter(site.workspace.env());
    let settings = Settings::new().fill_from_variables(|name| environment.get(name).cloned());
    Zerobus::new(&settings.unwrap(), &TABLE.parse().unwrap()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_pushes_records_and_learns_which_was_refused() {
    let site = Site::with_table("id BIGINT").await;
    forbid(&site, "id < 0").await;
    let key = PipelineKey {
        host: site.workspace.host(),
        destination: TABLE.into(),
        pipeline: "app".into(),
    };
    let state = State::open(&StateFolder::new(site.path("state")).pipeline(key)).unwrap();
    let destination = ZerobusDestination::new(client(&site)).with_exactly_once(true);
    let producer = Producer::start(Pipeline::new(destination.build().unwrap(), state)).unwrap();

    // Nothing forces this record out but its age.
    let lone = producer.push(&json!({"id": "1"})).await.unwrap();
    assert!(lone.delivered().await.unwrap().is_empty());
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![2, -3, 4]));
    let rows = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let rejects = producer.push_batch(&rows).await.unwrap().delivered().await.unwrap();
    assert_eq!((rejects.len(), rejects[0].index, &*rejects[0].code), (1, 1, "refused_by_server"));

    assert_eq!(producer.close().await.unwrap().totals.delivered, 3);
    assert_eq!(site.ids().await, [1, 2, 4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_alone_resumes_and_retires_a_persistent_stream() {
    let site = Site::with_table("id INT").await;
    let client = client(&site);
    let mut stream = client.create_persistent(Format::Json).await.unwrap();
    let id = stream.id().unwrap().to_owned();
    stream.push(r#"{"id": 1}"#).await.unwrap();
    assert_eq!(stream.close().await.unwrap().acknowledged, 1);

    assert_eq!(client.resume_persistent(Format::Json, &id).await.unwrap().first_offset(), 1);
    client.retire(&id).await.unwrap();
    let error = client.resume_persistent(Format::Json, &id).await.unwrap_err();
    assert_eq!(error.kind(), bricksink_zerobus::ErrorKind::NotFound);
    assert_eq!(site.ids().await, [1]);
}
