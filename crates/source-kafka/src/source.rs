//! The source itself.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bricksink_record::{Format, Layout};
use bricksink_source::{
    ChunkLimits, Error, ErrorKind, Group, Input, Marks, Next, Origin, Progress, Reading, Result,
    Source,
};

use crate::Settings;
use crate::client::Client;
use crate::member::{Command, Member};
use crate::membership::Membership;
use crate::outbox::Outbox;

/// One member of a consumer group. It joins at the first [`resume`](Source::resume), and never ends.
///
/// A record's input is named `kafka:TOPIC/PARTITION`, and its line is its offset.
pub struct KafkaSource {
    membership: Arc<Membership>,
    outbox: Arc<Outbox>,
    lag: Arc<AtomicU64>,
    limits: ChunkLimits,
    read_bytes: u64,
}

impl KafkaSource {
    /// Starts to connect. Each value is a JSON object, or plain text if `reading` names the format
    /// [`Lines`](Format::Lines).
    ///
    /// # Errors
    ///
    /// If the settings cannot work, or the format is another. Brokers that cannot be reached make
    /// [`next`](Source::next) fail.
    pub fn new(settings: Settings, reading: Reading) -> Result<Self> {
        settings.validate()?;
        let layout = layout_of(&reading)?;
        let input = Input {
            origin: Origin::Group,
            ..Input::new("", layout, reading.rules, reading.intent)
        };
        let (commands, received) = mpsc::channel();
        let waker = commands.clone();
        let client =
            Client::new(&settings, &settings.config(), move || _ = waker.send(Command::Wake))?;
        let (outbox, lag) = Default::default();
        let member = Member::new(client, input, Arc::clone(&outbox), Arc::clone(&lag));
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new().name("bricksink-kafka".to_owned());
        thread.spawn(move || span.in_scope(|| member.run(&received))).map_err(|cause| {
            Error::new(ErrorKind::Io, "could not start a thread").with_source(cause)
        })?;
        let membership = Arc::new(Membership::new(settings, commands));
        Ok(Self { membership, outbox, lag, limits: ChunkLimits::default(), read_bytes: 0 })
    }

    /// How many offsets of this member's partitions are still to be yielded, a few seconds late.
    pub fn lag(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.lag)
    }
}

fn layout_of(reading: &Reading) -> Result<Layout> {
    let problem = match reading.format.format {
        _ if reading.charset.is_some() => {
            "Kafka messages are read as UTF-8, so no character set can be named"
        }
        None | Some(Format::Json | Format::JsonLines) => return Ok(Layout::JsonLines),
        Some(Format::Lines) => return Ok(Layout::Lines),
        Some(_) => "each Kafka message is one record, so the format must be json or lines",
    };
    Err(Error::new(ErrorKind::Usage, problem))
}

impl Source for KafkaSource {
    fn resume(&mut self, marks: &Marks) -> Result<()> {
        let (done, rewound) = mpsc::channel();
        self.membership.send(Command::Rewind(marks.clone(), done));
        let _ = rewound.recv();
        Ok(())
    }

    fn next(&mut self, limits: ChunkLimits, wait: Duration) -> Result<Next> {
        if std::mem::replace(&mut self.limits, limits) != limits {
            self.membership.send(Command::Limit(limits));
        }
        let next = self.outbox.take(wait)?;
        if let Next::Chunk(chunk) = &next {
            self.read_bytes += chunk.bytes as u64;
            self.membership.send(Command::Wake);
        }
        Ok(next)
    }

    fn progress(&self) -> Progress {
        Progress { read_bytes: self.read_bytes, total_bytes: None }
    }

    fn group(&self) -> Option<Arc<dyn Group>> {
        Some(Arc::clone(&self.membership) as _)
    }
}

impl std::fmt::Debug for KafkaSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KafkaSource")
            .field("settings", &self.membership.settings)
            .finish_non_exhaustive()
    }
}
