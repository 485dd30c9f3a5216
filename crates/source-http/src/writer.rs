//! The one thread that writes to the spool. Whatever arrives during one sync shares the next.

use std::sync::Arc;

use axum::http::StatusCode;
use bricksink_source::{Input, Intake, Reading};
use bricksink_spool::Appended;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use crate::post::Post;
use crate::refusal::Refusal;
use crate::{Error, ErrorKind, Result};

/// The name under which dead letters list these records.
const NAME: &str = "http";
const QUEUE: usize = 512;

/// The answer to a request whose records are durable.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Accepted {
    accepted: u64,
    /// Whether an earlier request with the same key stored them.
    repeat: bool,
}

type Answer = Result<Accepted, Refusal>;
type Job = (Post, oneshot::Sender<Answer>);

/// The thread ends when this is dropped.
pub(crate) struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    /// The receiver gets the thread's outcome.
    pub(crate) fn start(
        intake: Intake,
        reading: Arc<Reading>,
    ) -> Result<(Self, oneshot::Receiver<Result<()>>)> {
        let ((jobs, queue), (ended, outcome)) = (mpsc::channel(QUEUE), oneshot::channel());
        let work = Work { intake, reading, input: None, next_line: 1, is_full: false };
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new().name("bricksink-http".to_owned());
        let started = thread.spawn(move || drop(ended.send(span.in_scope(|| work.run(queue)))));
        started.map_err(|error| {
            Error::new(ErrorKind::Storage, "could not start a thread").with_source(error)
        })?;
        Ok((Self { jobs }, outcome))
    }

    pub(crate) async fn store(&self, post: Post) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.jobs.send((post, reply)).await.map_err(|_| unavailable())?;
        answer.await.map_err(|_| unavailable())?
    }
}

struct Work {
    intake: Intake,
    reading: Arc<Reading>,
    input: Option<Arc<Input>>,
    /// Lines are counted across requests, which lets small ones be delivered together.
    next_line: u64,
    is_full: bool,
}

impl Work {
    fn run(mut self, mut queue: mpsc::Receiver<Job>) -> Result<()> {
        let failed = |error| {
            Error::new(ErrorKind::Storage, "could not store posted records").with_source(error)
        };
        let (mut jobs, mut answers) = (Vec::new(), Vec::new());
        while queue.blocking_recv_many(&mut jobs, QUEUE) > 0 {
            for (post, reply) in jobs.drain(..) {
                let answer = match self.write(post) {
                    Err(error) if error.kind() == bricksink_source::ErrorKind::Closed => {
                        Err(unavailable())
                    }
                    written => written.map_err(failed)?,
                };
                answers.push((reply, answer));
            }
            self.intake.sync().map_err(failed)?;
            // A client that has left will send again.
            answers.drain(..).for_each(|(reply, answer)| drop(reply.send(answer)));
        }
        Ok(())
    }

    fn write(&mut self, post: Post) -> bricksink_source::Result<Answer> {
        let Reading { rules, intent, .. } = &*self.reading;
        self.input.take_if(|input| input.layout != post.layout);
        let input = self.input.get_or_insert_with(|| {
            Arc::new(Input::new(NAME, post.layout, rules.clone(), intent.clone()))
        });
        Ok(match self.intake.offer(input, &post.text, self.next_line, post.records, post.key)? {
            Appended::Stored(_) => {
                self.next_line += if post.records > 0 { post.lines } else { 0 };
                self.is_full &=
                    self.intake.spool().bytes() > self.intake.spool().limits().segment_bytes();
                Ok(Accepted { accepted: post.records, repeat: false })
            }
            Appended::Repeat(_) => Ok(Accepted { accepted: post.records, repeat: true }),
            Appended::Conflict => Err(Refusal::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "nothing was stored: this Idempotency-Key was used for another body",
            )),
            Appended::Full => {
                if !std::mem::replace(&mut self.is_full, true) {
                    tracing::warn!(
                        "the spool or its disk is full, so clients are told to try again later"
                    );
                }
                Err(Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "nothing was stored: the spool is full",
                ))
            }
        })
    }
}

fn unavailable() -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "records cannot be stored just now")
}
