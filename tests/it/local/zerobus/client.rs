//! A workspace with one table, and bare gRPC calls to it.

use std::time::Duration;

use bricksink_local::{Faults, Workspace};
use futures::channel::mpsc;
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::wire::*;

pub(super) const TABLE: &str = "main.default.t";
/// Only a hung test gets this far.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Service {
    pub(super) workspace: Workspace,
    pub(super) token: String,
    /// The value of the header that names the table.
    pub(super) table: String,
    folder: TempDir,
}

/// A call that streams both ways.
pub(super) struct Duplex<Ask, Answer> {
    asks: mpsc::UnboundedSender<Ask>,
    answers: Streaming<Answer>,
}

pub(super) type Ephemeral = Duplex<EphemeralStreamRequest, EphemeralStreamResponse>;

impl Service {
    pub(super) async fn with_table(columns: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let workspace = Workspace::start(folder.path()).await.unwrap();
        let mut service = Self { workspace, token: String::new(), table: TABLE.into(), folder };
        service.sql(&format!("CREATE TABLE {TABLE} ({columns})")).await;
        service.aim_at(TABLE).await;
        service
    }

    pub(super) async fn restarted(self) -> Self {
        self.workspace.shutdown().await;
        let workspace = Workspace::start(self.folder.path()).await.unwrap();
        let mut service = Self { workspace, ..self };
        service.aim_at(TABLE).await;
        service
    }

    pub(super) async fn aim_at(&mut self, table: &str) {
        let reply = self.ask_for_token(table).await;
        self.token = reply["access_token"].as_str().unwrap_or_else(|| panic!("{reply}")).into();
        self.table = table.into();
    }

    pub(super) async fn ask_for_token(&self, table: &str) -> Value {
        let entry = |kind, path, privileges: &[&str]| {
            json!({"type": "unity_catalog_privileges", "object_type": kind,
                   "object_full_path": path, "privileges": privileges})
        };
        let mut details = json!([
            entry("CATALOG", "main", &["USE CATALOG"]),
            entry("SCHEMA", "main.default", &["USE SCHEMA"]),
            entry("TABLE", table, &["SELECT", "MODIFY"]),
        ]);
        details[2]["operations"] = json!(["zerobuswrite"]);
        let form = [
            ("grant_type", "client_credentials"),
            ("scope", "all-apis"),
            ("resource", "api://databricks/workspaces/127/zerobusDirectWriteApi"),
            ("authorization_details", &details.to_string()),
        ];
        let workspace = &self.workspace;
        let request = http().post(workspace.host() + "/oidc/v1/token").form(&form);
        let request = request.basic_auth(workspace.client_id(), Some(workspace.client_secret()));
        request.send().await.unwrap().json().await.unwrap()
    }

    pub(super) fn endpoint(&self) -> String {
        let mut variables = self.workspace.env().into_iter();
        variables.find(|(name, _)| name == "BRICKSINK_ZEROBUS_ENDPOINT").unwrap().1
    }

    pub(super) fn script(&self, script: Value) {
        self.workspace.set_faults(Faults::from_json(script).unwrap());
    }

    pub(super) async fn sql(&self, sql: &str) -> Vec<Value> {
        self.workspace.sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub(super) async fn rows(&self) -> Value {
        self.sql(&format!("SELECT * FROM {TABLE} ORDER BY id")).await.into()
    }

    pub(super) async fn ids(&self) -> Vec<i64> {
        let rows = self.sql(&format!("SELECT id FROM {TABLE} ORDER BY id")).await;
        rows.iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }

    pub(super) async fn connect(&self) -> Grpc<Channel> {
        let channel = Endpoint::new(self.endpoint()).unwrap().connect().await.unwrap();
        let mut grpc = Grpc::new(channel);
        grpc.ready().await.unwrap();
        grpc
    }

    pub(super) fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let headers = request.metadata_mut();
        headers.insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        headers.insert("x-databricks-zerobus-table-name", self.table.parse().unwrap());
        request
    }

    /// Like the official SDK, this awaits the response's headers before anything is sent.
    pub(super) async fn call<Ask: Message + 'static, Answer: Message + Default + 'static>(
        &self,
        mut grpc: Grpc<Channel>,
        path: &str,
    ) -> Result<Duplex<Ask, Answer>, Status> {
        let (asks, queue) = mpsc::unbounded();
        let call =
            grpc.streaming(self.request(queue), path.parse().unwrap(), ProstCodec::default());
        let answers = tokio::time::timeout(PATIENCE, call).await.unwrap()?.into_inner();
        Ok(Duplex { asks, answers })
    }

    pub(super) async fn open(
        &self,
        create: CreateIngestStreamRequest,
    ) -> Result<Ephemeral, Status> {
        let path = "/databricks.zerobus.Zerobus/EphemeralStream";
        let mut stream: Ephemeral = self.call(self.connect().await, path).await?;
        stream.ask(ephemeral_stream_request::Payload::CreateStream(create));
        match stream.next().await?.unwrap().payload.unwrap() {
            ephemeral_stream_response::Payload::CreateStreamResponse(created) => {
                assert!(created.stream_id.is_some());
                Ok(stream)
            }
            other => panic!("{other:?}"),
        }
    }

    pub(super) async fn open_json(&self) -> Ephemeral {
        self.open(json_stream()).await.unwrap()
    }

    /// The code with which a JSON stream is refused.
    pub(super) async fn refusal(&self) -> Code {
        self.open(json_stream()).await.err().unwrap().code()
    }
}

impl<Ask, Answer> Duplex<Ask, Answer> {
    /// A call that has ended takes nothing, and says why in its answers.
    pub(super) fn send(&self, message: Ask) {
        drop(self.asks.unbounded_send(message));
    }

    pub(super) async fn next(&mut self) -> Result<Option<Answer>, Status> {
        tokio::time::timeout(PATIENCE, self.answers.message()).await.unwrap()
    }

    /// Half-closes, and gives the remaining answers and the final status.
    pub(super) async fn finish(mut self) -> (Vec<Answer>, Status) {
        self.asks.close_channel();
        let mut answers = Vec::new();
        loop {
            match self.next().await {
                Ok(Some(answer)) => answers.push(answer),
                Ok(None) => return (answers, Status::ok("")),
                Err(status) => return (answers, status),
            }
        }
    }
}

impl Ephemeral {
    pub(super) fn ask(&self, payload: ephemeral_stream_request::Payload) {
        self.send(EphemeralStreamRequest { payload: Some(payload) });
    }

    pub(super) fn batch(&self, batch: IngestRecordBatchRequest) {
        self.ask(ephemeral_stream_request::Payload::IngestRecordBatch(batch));
    }

    /// Sends each id as a message of its own, from offset 0.
    pub(super) fn ids(&self, ids: &[i64]) {
        (0..).zip(ids).for_each(|(offset, id)| self.batch(id_batch(offset, &[*id])));
    }

    /// Half-closes, and gives the last acknowledged offset and the final status.
    pub(super) async fn close(self) -> (Option<i64>, Status) {
        let (answers, status) = self.finish().await;
        (answers.iter().filter_map(acknowledged).next_back(), status)
    }

    pub(super) async fn outcome(self) -> (Option<i64>, Code) {
        let (offset, status) = self.close().await;
        (offset, status.code())
    }
}

pub(super) fn acknowledged(answer: &EphemeralStreamResponse) -> Option<i64> {
    match answer.payload.as_ref()? {
        ephemeral_stream_response::Payload::IngestRecordResponse(it) => {
            it.durability_ack_up_to_offset
        }
        _ => None,
    }
}

pub(super) fn json_stream() -> CreateIngestStreamRequest {
    let record_type = Some(RecordType::Json.into());
    CreateIngestStreamRequest { table_name: Some(TABLE.into()), record_type, ..Default::default() }
}

pub(super) fn json_batch(offset: i64, records: &[impl ToString]) -> IngestRecordBatchRequest {
    let records = records.iter().map(ToString::to_string).collect();
    let batch = ingest_record_batch_request::Batch::JsonBatch(JsonRecordBatch { records });
    IngestRecordBatchRequest { offset_id: Some(offset), batch: Some(batch) }
}

pub(super) fn id_batch(offset: i64, ids: &[i64]) -> IngestRecordBatchRequest {
    json_batch(offset, &ids.iter().map(|id| json!({"id": id})).collect::<Vec<_>>())
}

pub(super) fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
