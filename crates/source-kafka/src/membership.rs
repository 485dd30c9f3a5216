//! The engine's handle on the member's thread.

use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};

use bricksink_source::{Chunk, Group, History, Result, Span, Terms};
use serde::Deserialize;

use crate::Settings;
use crate::client::lock;
use crate::member::{ClaimKey, Command};
use crate::partition::Position;
use crate::reread::Rereader;

pub(crate) struct Membership {
    pub(crate) settings: Settings,
    commands: Sender<Command>,
    /// Made when first needed, which most runs never do.
    rereader: Mutex<Option<Rereader>>,
}

impl Membership {
    pub(crate) fn new(settings: Settings, commands: Sender<Command>) -> Self {
        Self { settings, commands, rereader: Mutex::default() }
    }

    /// A thread that has ended says so through the outbox.
    pub(crate) fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

impl History for Membership {
    fn reread(&self, span: &Span) -> Result<Option<Chunk>> {
        let Some(claim) = span.claim() else { return Ok(None) };
        let mut kept = lock(&self.rereader);
        let rereader = kept.take().map_or_else(|| Rereader::new(&self.settings), Ok)?;
        kept.insert(rereader).reread(span, &Position::deserialize(&claim.position)?)
    }

    fn release(&self, spans: &[Span]) -> Result<()> {
        self.send(Command::Settle(claims_of(spans)));
        Ok(())
    }

    fn owns(&self, spans: &[Span]) -> bool {
        let (reply, answer) = mpsc::channel();
        self.send(Command::Owns(claims_of(spans), reply));
        answer.recv().unwrap_or(false)
    }
}

impl Group for Membership {
    fn agree(&self, terms: Terms) {
        self.send(Command::Agree(terms));
    }

    fn acknowledge(&self, spans: &[Span]) {
        self.send(Command::Acknowledge(claims_of(spans)));
    }

    fn leave(&self) {
        let (done, left) = mpsc::channel();
        self.send(Command::Leave(done));
        let _ = left.recv_timeout(self.settings.timeout);
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.send(Command::Leave(mpsc::channel().0));
    }
}

fn claims_of(spans: &[Span]) -> Vec<ClaimKey> {
    let key = |span: &Span| {
        Some(ClaimKey { partition: span.input.name.clone(), name: span.claim()?.name.clone() })
    };
    spans.iter().filter_map(key).collect()
}
