//! Taking a folder and its ports, and serving on threads of our own.
//!
//! The workspace has its own runtime, so a test may block its thread on a child process.

use std::fs::{File, TryLockError};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use axum::serve::ListenerExt;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Folder, Identity};
use crate::rest;
use crate::state::State;
use crate::zerobus;

/// Below the ports that systems hand to outgoing connections, so that ours stay free.
const PORTS: std::ops::Range<u16> = 10_000..32_000;
/// How long a stored port may stay taken, as by a process that is just ending.
const PORT_PATIENCE: Duration = Duration::from_secs(2);
/// Planning a deeply nested statement recurses far, above all in a debug build.
const STACK_BYTES: usize = 64 << 20;

/// Stops, and waits for its threads, when dropped.
pub(crate) struct Server {
    pub(crate) state: Arc<State>,
    pub(crate) runtime: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    lock: File,
}

impl Server {
    pub(crate) fn start(dir: &Path) -> Result<Self> {
        let folder = Folder::create(dir)?;
        let failed = |error| Error::io(dir, error);
        let lock = folder.lock_file("server.lock")?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => failed(error),
            TryLockError::WouldBlock => {
                Error::new(ErrorKind::InUse, format!("{} is already being served", dir.display()))
            }
        })?;
        let stored = folder.identity()?;
        let mut identity = stored.clone().unwrap_or_else(Identity::generate);
        let rest_listener = listen(&mut identity.port, &folder)?;
        let zerobus_listener = listen(&mut identity.zerobus_port, &folder)?;
        if stored.as_ref() != Some(&identity) {
            folder.store_identity(&identity)?;
        }
        let state = Arc::new(State::open(folder, identity)?);
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("bricksink-local")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(failed)?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || drop(runtime.block_on(stopped)));
        let server = Self { state, runtime: handle, running: Some((stop, thread)), lock };
        server.serve(rest_listener, rest::router(server.state.clone())).map_err(failed)?;
        let _inside = server.runtime.enter();
        zerobus::start(zerobus_listener, server.state.clone()).map_err(failed)?;
        Ok(server)
    }

    fn serve(&self, listener: TcpListener, router: axum::Router) -> std::io::Result<()> {
        let _inside = self.runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        self.runtime.spawn(axum::serve(listener, router).into_future());
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.faults.stop();
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
        // Closing is not enough: a child that another thread is starting shares the file.
        drop(self.lock.unlock());
    }
}

/// Listens on `port`, or chooses one if it is 0. Clients key their state by host, so a workspace
/// never moves to another port by itself.
fn listen(port: &mut u16, folder: &Folder) -> Result<TcpListener> {
    let began = Instant::now();
    loop {
        let candidate = if *port == 0 { fastrand::u16(PORTS) } else { *port };
        match TcpListener::bind((Ipv4Addr::LOCALHOST, candidate)) {
            Ok(listener) => {
                *port = candidate;
                return Ok(listener);
            }
            Err(_) if began.elapsed() < PORT_PATIENCE => thread::sleep(Duration::from_millis(10)),
            Err(error) => {
                let file = folder.identity_file();
                let message = format!(
                    "cannot listen on port {candidate}: free it, or change it in {}",
                    file.display()
                );
                return Err(Error::new(ErrorKind::Port, message).caused_by(error));
            }
        }
    }
}
