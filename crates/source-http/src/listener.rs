use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::routing::post;
use axum::{Json, Router};
use bricksink_record::Format;
use bricksink_source::{Intake, Reading};
use futures::future::maybe_done;
use secrecy::SecretString;
use tokio::net::TcpListener;

use crate::body::Bodies;
use crate::post::PostReader;
use crate::refusal::Refusal;
use crate::writer::{Accepted, Writer};
use crate::{Access, Error, ErrorKind, Result, serve};

/// A request is one entry of the spool, which holds twice this at most.
const LARGEST_LIMIT: u64 = 512 << 20;

/// Where a [`Listener`] listens, and what it takes.
#[derive(Clone, Debug)]
pub struct Settings {
    address: SocketAddr,
    token: Option<SecretString>,
    max_body_bytes: u64,
    key_lifetime: Duration,
}

impl Settings {
    /// Port 0 stands for any free port.
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            token: None,
            max_body_bytes: 16 << 20,
            key_lifetime: Duration::from_secs(3600),
        }
    }

    /// The token that requests must carry. Any address but loopback needs one.
    #[must_use]
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into().into()), ..self }
    }

    /// The limit on a body, before and after decompression; 16 MiB by default.
    #[must_use]
    pub fn with_max_body_bytes(self, max_body_bytes: u64) -> Self {
        Self { max_body_bytes, ..self }
    }

    /// How long an `Idempotency-Key` is known; an hour by default.
    #[must_use]
    pub fn with_key_lifetime(self, key_lifetime: Duration) -> Self {
        Self { key_lifetime, ..self }
    }

    /// Fails if a setting is unsafe or out of range.
    pub fn validate(&self) -> Result<()> {
        self.access().map(drop)
    }

    fn access(&self) -> Result<Access> {
        if !(1..=LARGEST_LIMIT).contains(&self.max_body_bytes) {
            return Err(Error::new(
                ErrorKind::Settings,
                "the limit on a body must be from 1 byte to 512 MiB",
            ));
        }
        Access::new(self.address.ip(), self.token.clone())
    }
}

/// An open port. Clients that connect wait until it [runs](Self::run).
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    access: Access,
    settings: Settings,
}

impl Listener {
    /// Fails if the settings are not valid, or the address cannot be had.
    pub async fn bind(settings: Settings) -> Result<Self> {
        let access = settings.access()?;
        let failed = |error| {
            Error::new(ErrorKind::Listen, format_args!("could not listen on {}", settings.address))
                .with_source(error)
        };
        let socket = TcpListener::bind(settings.address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, access, settings })
    }

    /// The address, with the port that was chosen.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Stores what is posted, until `stop` is ready and the requests under way are answered. Bodies
    /// are JSON unless `reading` or their `Content-Type` names another text format.
    ///
    /// It fails if the spool does. Cancelling it is as safe as a crash. It does not close the intake.
    pub async fn run(
        self,
        intake: Intake,
        reading: Reading,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        if reading.format.format == Some(Format::Parquet) {
            return Err(Error::new(
                ErrorKind::Settings,
                "Parquet cannot be posted; choose a text format",
            ));
        }
        let Settings { max_body_bytes, key_lifetime, .. } = self.settings;
        let reading = Arc::new(reading);
        let (writer, outcome) = Writer::start(intake, Arc::clone(&reading))?;
        let reader =
            PostReader { bodies: Bodies::new(max_body_bytes as usize), reading, key_lifetime };
        let router = Router::new()
            .fallback_service(post(take).put(take).with_state(Arc::new((reader, writer))));

        let mut outcome = maybe_done(outcome);
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = &mut outcome => {}
            }
        };
        serve(self.socket, self.access.guard(router), stop).await;
        (&mut outcome).await;
        let outcome = std::pin::Pin::new(&mut outcome).take_output().and_then(Result::ok);
        outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Storage, "the spool's writer crashed")))
    }
}

async fn take(
    State(shared): State<Arc<(PostReader, Writer)>>,
    request: Request,
) -> Result<Json<Accepted>, Refusal> {
    let (reader, writer) = &*shared;
    writer.store(reader.read(request).await?).await.map(Json)
}
