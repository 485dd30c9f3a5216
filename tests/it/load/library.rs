use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use bricksink_http::{Client, Settings};
use bricksink_sink::{Pipeline, PipelineKey, Producer, State, StateFolder};
use bricksink_sink_table::TableDestination;
use bricksink_sql::Warehouse;

use crate::support::{Site, TABLE};

#[derive(serde::Serialize)]
struct Event {
    id: i64,
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_pushes_structs_text_and_batches() {
    let site = Site::with_table("id BIGINT").await;
    site.sql(&format!("ALTER TABLE {TABLE} ADD CONSTRAINT positive CHECK (id > 0)")).await;
    let environment = std::collections::HashMap::<_, _>::from_iter(site.workspace.env());
    let client = Client::new(
        &Settings::new().fill_from_variables(|name| environment.get(name).cloned()).unwrap(),
    )
    .unwrap();
    let warehouse = Arc::new(Warehouse::new(client.clone(), site.workspace.warehouse_id()));
    let destination = TableDestination::new(
        &client,
        warehouse,
        TABLE.parse().unwrap(),
        "main.default.staging".parse().unwrap(),
    );
    let key = PipelineKey {
        host: client.host().to_string(),
        destination: TABLE.into(),
        pipeline: "app".into(),
    };
    let state = State::open(&StateFolder::new(site.path("state")).pipeline(key)).unwrap();
    let producer = Producer::start(Pipeline::new(destination, state)).unwrap();

    producer.push(&Event { id: 1 }).await.unwrap();
    producer.push_json(br#"{"id": "2"}"#).await.unwrap();
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![3, -4]));
    let receipt =
        producer.push_batch(&RecordBatch::try_from_iter([("ID", ids)]).unwrap()).await.unwrap();
    producer.flush().await.unwrap();

    assert_eq!(site.ids().await, [1, 2, 3]);
    let (rejects, letters) = (receipt.delivered().await.unwrap(), site.letters().await);
    assert_eq!((rejects.len(), rejects[0].index), (1, 1));
    assert_eq!(
        (letters[0]["id"].as_str(), letters[0]["record"].as_str()),
        (Some(&*rejects[0].letter_id), Some(r#"{"ID":-4}"#))
    );
    assert_eq!(producer.close().await.unwrap().totals.delivered, 3);
    assert!(site.leftovers().is_empty());
}
