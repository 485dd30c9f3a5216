//! Pushes gathered into blocks, each of which becomes one entry of the spool. No I/O happens here.

use std::collections::VecDeque;

use arrow_array::RecordBatch;
use bricksink_record::{Records, count_lines};
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::receipt::{Receipt, Rejected, Stage};
use crate::{Error, ErrorKind, Result};

/// An entry is never split, so it must be small enough for any chunk.
pub(super) const BLOCK_BYTES: usize = 1 << 20;
const BLOCK_RECORDS: u64 = 1024;

pub(super) struct Queue {
    /// The blocks that are not yet on their way to the spool. The last may still grow.
    unwritten: VecDeque<Block>,
    /// Every block that is not yet delivered, in order.
    followed: VecDeque<Followed>,
    next_line: u64,
    /// Why no more can be pushed.
    ended: Option<Error>,
}

pub(super) struct Block {
    pub(super) content: Content,
    pub(super) first_line: u64,
    pub(super) records: u64,
    room: OwnedSemaphorePermit,
}

pub(super) enum Content {
    Text(Vec<u8>),
    Arrow(RecordBatch),
}

struct Followed {
    first_line: u64,
    records: u64,
    stage: watch::Sender<Stage>,
}

impl Content {
    pub(super) fn take(&mut self) -> Records {
        match self {
            Self::Text(text) => Records::Text(std::mem::take(text).into()),
            Self::Arrow(rows) => Records::Arrow(rows.clone()),
        }
    }
}

impl Queue {
    pub(super) fn new() -> Self {
        Self { unwritten: VecDeque::new(), followed: VecDeque::new(), next_line: 1, ended: None }
    }

    /// Adds one record, which ends in a line break.
    pub(super) fn push_text(
        &mut self,
        record: &[u8],
        room: OwnedSemaphorePermit,
    ) -> Result<Receipt> {
        self.check_open()?;
        let lines = count_lines(record);
        if let Some((block, followed)) = self.unwritten.back_mut().zip(self.followed.back_mut())
            && let Content::Text(text) = &mut block.content
            && block.records < BLOCK_RECORDS
            && text.len() + record.len() <= BLOCK_BYTES
        {
            text.extend_from_slice(record);
            block.room.merge(room);
            (block.records, followed.records) = (block.records + 1, followed.records + 1);
            let stage = followed.stage.subscribe();
            return Ok(self.receipt(stage, lines));
        }
        let stage = self.start_block(Content::Text(record.to_vec()), 1, room);
        Ok(self.receipt(stage, lines))
    }

    /// Adds the pieces of one batch, which must not be empty.
    pub(super) fn push_rows(
        &mut self,
        pieces: Vec<(RecordBatch, OwnedSemaphorePermit)>,
    ) -> Result<Receipt> {
        self.check_open()?;
        let (first_line, mut earlier_blocks) = (self.next_line, Vec::new());
        for (rows, room) in pieces {
            let count = rows.num_rows() as u64;
            earlier_blocks.push(self.start_block(Content::Arrow(rows), count, room));
            self.next_line += count;
        }
        let last_block = earlier_blocks.pop().unwrap_or_else(nothing_to_wait_for);
        Ok(Receipt { earlier_blocks, last_block, lines: first_line..self.next_line })
    }

    /// A receipt that is delivered when everything pushed so far is.
    pub(super) fn receipt_for_all(&mut self) -> Result<Receipt> {
        self.check_open()?;
        let last =
            self.followed.back().map_or_else(nothing_to_wait_for, |block| block.stage.subscribe());
        Ok(self.receipt(last, 0))
    }

    pub(super) fn take_unwritten(&mut self) -> Vec<Block> {
        self.unwritten.drain(..).collect()
    }

    /// Notes what the spool did with the block that starts at this line.
    pub(super) fn written(&mut self, first_line: u64, is_dropped: bool) {
        let Ok(position) =
            self.followed.binary_search_by_key(&first_line, |block| block.first_line)
        else {
            return;
        };
        if !is_dropped {
            self.followed[position].stage.send_replace(Stage::Accepted);
        } else if let Some(block) = self.followed.remove(position) {
            block.fail(Error::new(
                ErrorKind::Storage,
                "the records were dropped, because the spool is full",
            ));
        }
    }

    /// Notes that `records` records from `first_line` on are settled. `rejects` are sorted by line,
    /// and are `None` if the sink dropped some of the others or set them aside.
    pub(super) fn delivered(
        &mut self,
        first_line: u64,
        mut records: u64,
        rejects: Option<&[Rejected]>,
    ) {
        while let Some(block) = self.followed.pop_front_if(|block| block.first_line < first_line) {
            block.fail(Error::new(
                ErrorKind::Storage,
                "the records were dropped, or lost to damage in the spool",
            ));
        }
        while let Some(block) = self.followed.pop_front_if(|block| block.records <= records) {
            records -= block.records;
            let Some(rejects) = rejects else {
                let message = "some records of the batch were dropped or set aside; see the totals";
                block.fail(Error::new(ErrorKind::Storage, message));
                continue;
            };
            let end = self.followed.front().map_or(self.next_line, |next| next.first_line);
            let from = |line| rejects.partition_point(|reject| reject.index < line);
            block
                .stage
                .send_replace(Stage::Delivered(rejects[from(block.first_line)..from(end)].into()));
        }
    }

    /// Fails every receipt that is still open, and every later push.
    pub(super) fn end(&mut self, error: Error) {
        let error = self.ended.get_or_insert(error);
        self.unwritten.clear();
        self.followed.drain(..).for_each(|block| block.fail(error.clone()));
    }

    pub(super) fn check_open(&self) -> Result<()> {
        self.ended.clone().map_or(Ok(()), Err)
    }

    fn start_block(
        &mut self,
        content: Content,
        records: u64,
        room: OwnedSemaphorePermit,
    ) -> watch::Receiver<Stage> {
        let (first_line, (stage, receiver)) = (self.next_line, watch::channel(Stage::Queued));
        self.unwritten.push_back(Block { content, first_line, records, room });
        self.followed.push_back(Followed { first_line, records, stage });
        receiver
    }

    fn receipt(&mut self, last_block: watch::Receiver<Stage>, lines: u64) -> Receipt {
        self.next_line += lines;
        Receipt {
            earlier_blocks: Vec::new(),
            last_block,
            lines: self.next_line - lines..self.next_line,
        }
    }
}

impl Followed {
    fn fail(self, error: Error) {
        let was_accepted = matches!(*self.stage.borrow(), Stage::Accepted);
        self.stage.send_replace(Stage::Failed { error, was_accepted });
    }
}

fn nothing_to_wait_for() -> watch::Receiver<Stage> {
    watch::channel(Stage::Delivered([].into())).1
}
