//! A fixed set of threads for work that takes much memory.
//!
//! An allocator keeps what a thread has freed for that thread, so on the runtime's many threads
//! the same work would take several times as much.

use std::io;
use std::sync::{Arc, Mutex, mpsc};

use tokio::sync::oneshot;

type Task = Box<dyn FnOnce() + Send>;

/// The threads end once this is dropped and their tasks are done.
pub(crate) struct Threads(mpsc::Sender<Task>);

impl Threads {
    pub(crate) fn start(count: usize) -> io::Result<Self> {
        let (sender, tasks) = mpsc::channel::<Task>();
        let tasks = Arc::new(Mutex::new(tasks));
        for _ in 0..count {
            let (tasks, span) = (Arc::clone(&tasks), tracing::Span::current());
            let next = std::iter::from_fn(move || tasks.lock().ok()?.recv().ok());
            let thread = std::thread::Builder::new().name("bricksink-files".to_owned());
            thread.spawn(move || span.in_scope(|| next.for_each(|task| task())))?;
        }
        Ok(Self(sender))
    }

    /// Work that has not begun is skipped if the future is dropped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (done, result) = oneshot::channel();
        // A task that cannot be sent is dropped, which fails the wait below.
        let _ = self.0.send(Box::new(move || {
            if !done.is_closed() {
                let _ = done.send(work());
            }
        }));
        result.await.map_err(|_| io::Error::other("a thread crashed"))?
    }
}
