//! The all-purpose cluster: its life cycle, and the execution contexts in which commands run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::sql::Settings;
use crate::warehouse::Statement;

pub(crate) const CLUSTER_ID: &str = "0101-000000-local001";
const TRANSITION_TIME: Duration = Duration::from_millis(200);
const MAX_CONTEXTS: usize = 145;

#[derive(Default)]
pub(crate) struct Cluster {
    power: Mutex<Power>,
    contexts: Mutex<HashMap<String, Context>>,
}

/// When it was last switched, if ever.
#[derive(Default)]
struct Power {
    is_off: bool,
    switched_at: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Context {
    /// A context is pending until its status has been asked for once.
    pub(crate) is_ready: bool,
    /// What USE has chosen.
    pub(crate) schema: Option<(String, String)>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) commands: Vec<Arc<Statement>>,
}

impl Cluster {
    pub(crate) fn state(&self) -> &'static str {
        let power = self.power.lock();
        match (power.is_off, power.switched_at.is_some_and(|at| at.elapsed() < TRANSITION_TIME)) {
            (false, true) => "PENDING",
            (false, false) => "RUNNING",
            (true, true) => "TERMINATING",
            (true, false) => "TERMINATED",
        }
    }

    pub(crate) fn start(&self) {
        *self.power.lock() = Power { is_off: false, switched_at: Some(Instant::now()) };
    }

    pub(crate) fn terminate(&self) {
        *self.power.lock() = Power { is_off: true, switched_at: Some(Instant::now()) };
        self.contexts.lock().clear();
    }

    /// `None` once the cluster has as many as it takes.
    pub(crate) fn create_context(&self) -> Option<String> {
        let (mut contexts, id) = (self.contexts.lock(), fastrand::u64(..).to_string());
        (contexts.len() < MAX_CONTEXTS)
            .then(|| contexts.insert(id.clone(), Context::default()))
            .map(|_| id)
    }

    pub(crate) fn context(&self, id: &str) -> Option<MappedMutexGuard<'_, Context>> {
        MutexGuard::try_map(self.contexts.lock(), |contexts| contexts.get_mut(id)).ok()
    }

    pub(crate) fn destroy_context(&self, id: &str) {
        self.contexts.lock().remove(id);
    }

    pub(crate) fn context_count(&self) -> usize {
        self.contexts.lock().len()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.commands.iter().for_each(|command| command.cancel());
    }
}
