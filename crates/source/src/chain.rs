use std::sync::Arc;
use std::time::Duration;

use crate::{ChunkLimits, Group, Mark, Marks, Next, Progress, Result, Source};

/// Reads several sources one after another.
pub struct Chain {
    members: Vec<Box<dyn Source>>,
    current: usize,
    /// The checkpoint with the marks yielded since, so that a member knows what earlier ones read.
    marks: Marks,
}

impl Chain {
    /// The sources, in the order in which they are read.
    pub fn new(members: Vec<Box<dyn Source>>) -> Self {
        Self { members, current: 0, marks: Marks::new() }
    }

    fn start(&mut self, index: usize) -> Result<()> {
        self.current = index;
        self.members.get_mut(index).map_or(Ok(()), |member| member.resume(&self.marks))
    }
}

impl Source for Chain {
    fn resume(&mut self, marks: &Marks) -> Result<()> {
        self.marks.clone_from(marks);
        self.start(0)
    }

    fn next(&mut self, limits: ChunkLimits, wait: Duration) -> Result<Next> {
        while let Some(member) = self.members.get_mut(self.current) {
            let next = member.next(limits, wait)?;
            let marks = match &next {
                Next::End => {
                    self.start(self.current + 1)?;
                    continue;
                }
                Next::Chunk(chunk) => &chunk.marks[..],
                Next::Marks(marks) => marks,
                _ => &[],
            };
            marks.iter().for_each(|mark| mark.apply(&mut self.marks));
            return Ok(next);
        }
        Ok(Next::End)
    }

    fn progress(&self) -> Progress {
        let each = || self.members.iter().map(|member| member.progress());
        Progress {
            read_bytes: each().map(|progress| progress.read_bytes).sum(),
            total_bytes: each().map(|progress| progress.total_bytes).sum(),
        }
    }

    fn finish(&mut self) -> Vec<Mark> {
        self.members.iter_mut().flat_map(|member| member.finish()).collect()
    }

    // A shared input never ends, so a chain can read only one.
    fn group(&self) -> Option<Arc<dyn Group>> {
        self.members.iter().find_map(|member| member.group())
    }
}

impl std::fmt::Debug for Chain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chain").field("current", &self.current).finish_non_exhaustive()
    }
}
