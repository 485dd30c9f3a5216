use std::sync::Arc;

use bricksink_http::{AuthType, Client, OAuthClient, Retries, Scope, Setting, Settings, Token};
use bricksink_schema::TableName;
use serde_json::json;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::Channel;
use tonic::{Extensions, Request, Status};

use crate::connection::Lifetime;
use crate::generated::rows::zerobus_client::ZerobusClient;
use crate::generated::rows::{RetireStreamRequest, retire_stream_request};
use crate::network::Network;
use crate::{Error, ErrorKind, Format, Options, Stream};

/// Opens streams to one table. Clones share their token.
#[derive(Clone, Debug)]
pub struct Zerobus {
    workspace: Client,
    /// The same client, with tokens that are good for this table alone.
    signer: Client,
    network: Arc<Network>,
    pub(crate) table: TableName,
    pub(crate) options: Options,
}

impl Zerobus {
    /// Checks the settings. Zerobus takes only a service principal's OAuth secret or token
    /// federation, so any other credentials are ignored.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Settings`], whose source names the missing host, endpoint, client id or secret.
    pub fn new(settings: &Settings, table: &TableName) -> Result<Self, Error> {
        settings.host()?;
        settings.require(Setting::ZerobusEndpoint)?;
        if let Ok(AuthType::FederationFromVariable | AuthType::FederationFromFile) =
            settings.auth_type()
        {
            return Self::with_client(Client::new(settings)?, table);
        }
        let id = settings.require(Setting::ClientId)?;
        let principal = OAuthClient::new(id, settings.secret(Setting::ClientSecret)?);
        Self::with_client(Client::with_credentials(settings, Arc::new(principal))?, table)
    }

    /// Like [`Zerobus::new`], with the settings and credentials of `workspace`.
    pub fn with_client(workspace: Client, table: &TableName) -> Result<Self, Error> {
        if !table.full_name().is_ascii() {
            let message = format!("Zerobus cannot write to {table}: it takes only ASCII names");
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let network = Network::new(workspace.settings())?;
        let first_label = network.host.name().split('.').next().unwrap_or_default();
        let workspace_id = workspace.settings().get(Setting::WorkspaceId).unwrap_or(first_label);
        Ok(Self {
            signer: workspace.clone().with_scope(scope_of(workspace_id, table)),
            options: Options::default().with_retry_policy(workspace.retry_policy()),
            workspace,
            network: Arc::new(network),
            table: table.clone(),
        })
    }

    /// Sets the options of the streams that are opened from here on.
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The options of new streams.
    pub fn options(&self) -> Options {
        self.options
    }

    /// The table.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// The same principal's client for the REST APIs, as for looking up the table's schema.
    pub fn workspace(&self) -> &Client {
        &self.workspace
    }

    /// Opens a stream that delivers at least once.
    pub async fn open(&self, format: Format) -> Result<Stream, Error> {
        Stream::open(self.clone(), format, Lifetime::Ephemeral).await
    }

    /// Creates a persistent stream, which delivers exactly once. To survive a crash, store its
    /// [`Stream::id`] before sending, and note which records go under which offset.
    ///
    /// This is a Databricks beta, which the workspace must have turned on. It cannot carry Arrow.
    pub async fn create_persistent(&self, format: Format) -> Result<Stream, Error> {
        Stream::open(self.clone(), format, Lifetime::Persistent(None)).await
    }

    /// Continues a persistent stream. The server has every batch before [`Stream::first_offset`].
    pub async fn resume_persistent(&self, format: Format, id: &str) -> Result<Stream, Error> {
        Stream::open(self.clone(), format, Lifetime::Persistent(Some(id.to_owned()))).await
    }

    /// Ends a persistent stream for good. Safe to repeat.
    pub async fn retire(&self, id: &str) -> Result<(), Error> {
        let message = RetireStreamRequest {
            table_name: Some(self.table.full_name()),
            identifier: Some(retire_stream_request::Identifier::StreamId(id.to_owned())),
        };
        let retire = |call: Call| {
            let request = call.request(message.clone());
            async move {
                let reply = ZerobusClient::new(call.channel.clone()).retire_stream(request).await;
                reply.map(drop).map_err(|status| call.failure(&status))
            }
        };
        self.call(&mut self.options.retry_policy.start(), retire).await
    }

    /// Starts a call on a new connection, again after transient failures and once with a new token.
    pub(crate) async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        retries: &mut Retries,
        start: impl Fn(Call) -> F,
    ) -> Result<T, Error> {
        let mut has_new_token = false;
        loop {
            let token = self.signer.token().await?;
            let attempt = async {
                let channel = self.network.connect().await?;
                start(Call::new(channel, &token, &self.table)?).await
            };
            let outcome = tokio::time::timeout(self.options.ack_timeout, attempt).await;
            let error = match outcome.unwrap_or_else(|_| Err(self.silence())) {
                Ok(started) => return Ok(started),
                Err(error) => error,
            };
            if error.kind() == ErrorKind::Permission && !has_new_token {
                self.signer.discard_token(&token);
                has_new_token = true;
            } else {
                pause_after(error, retries).await?;
            }
        }
    }

    pub(crate) fn silence(&self) -> Error {
        let (host, timeout) = (&self.network.host, self.options.ack_timeout);
        Error::new(ErrorKind::Unavailable, format!("Zerobus at {host} was silent for {timeout:?}"))
    }
}

/// Waits before the next attempt, or gives the error back if there is to be none.
pub(crate) async fn pause_after(error: Error, retries: &mut Retries) -> Result<(), Error> {
    let delay = match error.kind() {
        ErrorKind::Throttled => retries.after_throttling(None),
        ErrorKind::Unavailable => retries.after_failure(),
        _ => None,
    };
    let Some(delay) = delay else { return Err(error) };
    tracing::debug!("{error}; trying again in {delay:.1?}");
    tokio::time::sleep(delay).await;
    Ok(())
}

/// A connection with the credentials for one gRPC call on it.
pub(crate) struct Call {
    pub(crate) channel: Channel,
    pub(crate) table: TableName,
    token: Token,
    metadata: MetadataMap,
}

impl Call {
    fn new(channel: Channel, token: &Token, table: &TableName) -> Result<Self, Error> {
        let mut metadata = MetadataMap::new();
        let headers = [
            ("authorization", format!("Bearer {}", token.expose())),
            ("x-databricks-zerobus-table-name", table.full_name()),
        ];
        for (name, text) in headers {
            let unfit =
                |_| Error::new(ErrorKind::Settings, format!("{name} does not fit a header"));
            let mut value = AsciiMetadataValue::try_from(text).map_err(unfit)?;
            value.set_sensitive(true);
            metadata.insert(name, value);
        }
        Ok(Self { channel, table: table.clone(), token: token.clone(), metadata })
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.metadata.clone(), Extensions::default(), message)
    }

    pub(crate) fn failure(&self, status: &Status) -> Error {
        Error::from_status(&self.table, status).without_secret(self.token.expose())
    }
}

fn scope_of(workspace_id: &str, table: &TableName) -> Scope {
    let entry = |object_type: &str, path: String, privileges: &[&str]| {
        json!({
            "type": "unity_catalog_privileges",
            "object_type": object_type,
            "object_full_path": path,
            "privileges": privileges,
        })
    };
    let mut on_table = entry("TABLE", table.full_name(), &["SELECT", "MODIFY"]);
    on_table["operations"] = json!(["zerobuswrite"]);
    let details = json!([
        entry("CATALOG", table.catalog().to_owned(), &["USE CATALOG"]),
        entry("SCHEMA", format!("{}.{}", table.catalog(), table.schema()), &["USE SCHEMA"]),
        on_table,
    ]);
    let resource = format!("api://databricks/workspaces/{workspace_id}/zerobusDirectWriteApi");
    Scope::resource(resource, &details)
}
