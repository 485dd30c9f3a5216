//! What is loaded, and how. A new route or mode is one more entry in [`SCENARIOS`].

use super::data::Form;
use super::target::Target;

pub(super) struct Scenario {
    pub(super) name: &'static str,
    pub(super) route: &'static str,
    pub(super) feed: Feed,
    pub(super) target: Target,
    /// Flags besides the inputs and the target.
    pub(super) flags: &'static [&'static str],
    /// Whether the table has a CHECK constraint, and the input records that break it.
    pub(super) has_constraint: bool,
    /// Whether the route promises only at least once.
    pub(super) rows_may_repeat: bool,
    /// Whether the command starts again from the first record once a run has finished.
    pub(super) starts_afresh: bool,
    /// What follows the load.
    pub(super) replay: Option<Replay>,
}

#[derive(Clone, Copy)]
pub(super) enum Feed {
    /// The records are shared out among files of these forms, and the same command is repeated.
    Files(&'static [Form]),
    /// Each run gets new records on stdin. None is ever fed twice.
    Stdin(Form),
}

#[derive(Clone, Copy)]
pub(super) enum Replay {
    /// The constraint is dropped, and the letters are replayed as they are.
    Stored,
    /// An export is replayed, with this percentage of its records mended.
    Edited(u8),
}

const APPEND: Scenario = Scenario {
    name: "jsonl",
    route: "copy",
    feed: Feed::Files(&[Form::JsonLines]),
    target: Target::Table,
    flags: &[],
    has_constraint: true,
    rows_may_repeat: false,
    starts_afresh: false,
    replay: None,
};
const STREAM: Scenario = Scenario { route: "zerobus", ..APPEND };
const PUT: Scenario =
    Scenario { route: "files", target: Target::JsonFiles, has_constraint: false, ..APPEND };

pub(super) const SCENARIOS: &[Scenario] = &[
    APPEND,
    Scenario { name: "gzip", feed: Feed::Files(&[Form::Gzip]), ..APPEND },
    Scenario { name: "csv", feed: Feed::Files(&[Form::Csv]), ..APPEND },
    Scenario {
        name: "several-files",
        feed: Feed::Files(&[Form::Csv, Form::JsonArray, Form::Gzip, Form::JsonLines, Form::Csv]),
        flags: &["--store-and-forward", "--retry-interval", "50ms"],
        ..APPEND
    },
    Scenario {
        name: "stdin",
        feed: Feed::Stdin(Form::JsonLines),
        flags: &["--batch-size", "10"],
        ..APPEND
    },
    Scenario {
        name: "full-spool",
        feed: Feed::Stdin(Form::Csv),
        flags: &["--store-and-forward", "--retry-interval", "50ms", "--spool-cap", "8KiB"],
        ..APPEND
    },
    Scenario { name: "replay", replay: Some(Replay::Stored), ..APPEND },
    Scenario {
        name: "replay-edited",
        feed: Feed::Files(&[Form::Csv]),
        replay: Some(Replay::Edited(70)),
        ..APPEND
    },
    Scenario { name: "replay-all", replay: Some(Replay::Edited(100)), ..APPEND },
    Scenario {
        name: "merge-stdin",
        feed: Feed::Stdin(Form::JsonLines),
        flags: &["--mode", "merge", "--key", "id", "--batch-size", "10"],
        ..APPEND
    },
    Scenario { name: "merge", target: Target::MergedTable, starts_afresh: true, ..APPEND },
    Scenario {
        name: "merge-temporary",
        target: Target::MergedTable,
        flags: &["--temporary-table"],
        starts_afresh: true,
        ..APPEND
    },
    Scenario {
        name: "replace",
        flags: &["--mode", "replace", "--allow-rejects"],
        starts_afresh: true,
        ..APPEND
    },
    Scenario { name: "zerobus", flags: &["--via", "zerobus"], rows_may_repeat: true, ..STREAM },
    Scenario {
        name: "zerobus-arrow",
        flags: &["--via", "zerobus", "--encoding", "arrow", "--streams", "2"],
        rows_may_repeat: true,
        ..STREAM
    },
    Scenario { name: "zerobus-once", flags: &["--via", "zerobus", "--exactly-once"], ..STREAM },
    Scenario {
        name: "zerobus-once-stdin",
        feed: Feed::Stdin(Form::JsonLines),
        flags: &["--via", "zerobus", "--exactly-once", "--encoding", "json", "--streams", "2"],
        ..STREAM
    },
    Scenario { name: "put", flags: &["--max-open-files", "4"], ..PUT },
    Scenario { name: "put-stdin", feed: Feed::Stdin(Form::JsonLines), ..PUT },
    Scenario {
        name: "put-parquet",
        feed: Feed::Files(&[Form::Csv, Form::Gzip]),
        target: Target::ParquetFiles,
        ..PUT
    },
];
