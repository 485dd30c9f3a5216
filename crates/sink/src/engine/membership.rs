//! Running on an input that other processes share.

use std::sync::Arc;

use bricksink_source::{Chunk, Group, History, Result as SourceResult, Span};

use super::Pipeline;
use crate::custody::Releases;
use crate::{Destination, Error, ErrorKind, Result};

impl<D: Destination> Pipeline<D> {
    /// Lets the group read its own spans again, and hear what becomes of them.
    pub(super) fn join(&mut self, group: &Arc<dyn Group>) -> Result<()> {
        if self.destination.is_all_or_nothing() {
            let message = "an input that several processes share cannot be delivered in one step";
            return Err(Error::new(ErrorKind::Settings, message));
        }
        let own = Arc::clone(&self.state.history);
        self.state.history = Arc::new(Histories { own, group: Arc::clone(group) });
        let listener = Arc::clone(group);
        self.run.on_release = Some(Releases::new(Box::new(move |batch, _, _| {
            listener.acknowledge(&batch.spans);
            Ok(())
        })));
        self.run.group = Some(Arc::clone(group));
        Ok(())
    }
}

/// Claimed spans are the group's, and all others the state folder's.
struct Histories {
    own: Arc<dyn History>,
    group: Arc<dyn Group>,
}

impl History for Histories {
    fn reread(&self, span: &Span) -> SourceResult<Option<Chunk>> {
        if span.claim().is_some() { self.group.reread(span) } else { self.own.reread(span) }
    }

    fn release(&self, spans: &[Span]) -> SourceResult<()> {
        self.own.release(spans).and_then(|()| self.group.release(spans))
    }

    fn owns(&self, spans: &[Span]) -> bool {
        self.group.owns(spans)
    }
}
