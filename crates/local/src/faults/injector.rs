//! Counting calls, choosing their faults, and keeping track of outages and holds.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::script::Rule;
use super::{Call, Effect, Fate, Fault, Faults};
use crate::catalog::ADMIN;
use crate::sql::Session;
use crate::state::State;

const DEFAULT_RATE: f64 = 0.1;
const HOLD_CHECK_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Injector {
    plan: Mutex<Plan>,
    /// Goes up with each release, which ends the holds that began before it.
    releases: AtomicU64,
    held: AtomicUsize,
    stopping: AtomicBool,
}

#[derive(Default)]
struct Plan {
    faults: Faults,
    /// How many calls each rule has matched.
    matches: Vec<u64>,
    calls: HashMap<Call, u64>,
    outage: Option<(Effect, Instant)>,
    injected: Vec<String>,
    broken_streams: usize,
}

impl Injector {
    /// Starts counting afresh, and ends any outage and holds.
    pub(crate) fn set(&self, faults: Faults) {
        *self.plan.lock() =
            Plan { matches: vec![0; faults.rules.len()], faults, ..Plan::default() };
        self.release();
    }

    pub(crate) fn release(&self) {
        self.releases.fetch_add(1, SeqCst);
    }

    pub(crate) fn stop(&self) {
        self.stopping.store(true, SeqCst);
    }

    pub(crate) fn held(&self) -> usize {
        self.held.load(SeqCst)
    }

    pub(crate) fn injected(&self) -> Vec<String> {
        self.plan.lock().injected.clone()
    }

    pub(crate) fn set_outage(&self, down: bool) {
        self.plan.lock().outage = down.then(|| (plain(Fault::StartOutage), Instant::now()));
    }

    /// The fault that began the outage, while there is one.
    pub(crate) fn outage(&self) -> Option<Effect> {
        let (effect, began) = self.plan.lock().outage.clone()?;
        effect.duration.is_none_or(|duration| began.elapsed() < duration).then_some(effect)
    }

    /// Whether the faults of a Zerobus message depend on its records.
    pub(crate) fn reads_records(&self) -> bool {
        let faults = &self.plan.lock().faults;
        let matches_records = |rule: &Rule| rule.on == Call::Ingest && rule.matching.is_some();
        faults.refuse_rate.is_some() || faults.rules.iter().any(matches_records)
    }

    /// Goes by content alone, so that a client can find the record by sending parts again.
    pub(crate) fn refuses_any(&self, records: &[String]) -> bool {
        let Faults { seed, refuse_rate: Some(rate), .. } = self.plan.lock().faults else {
            return false;
        };
        records.iter().any(|record| {
            let mut hasher = DefaultHasher::new();
            (seed, record).hash(&mut hasher);
            fastrand::Rng::with_seed(hasher.finish()).f64() < rate
        })
    }

    /// Unless the script names one, the fates take turns, so that no client can count on any.
    pub(crate) fn next_fate(&self) -> Fate {
        let mut plan = self.plan.lock();
        let fates = [Fate::Stored, Fate::Lost, Fate::Acknowledged];
        let turn = fates[plan.broken_streams % fates.len()];
        plan.broken_streams += 1;
        plan.faults.unacknowledged.unwrap_or(turn)
    }

    /// Blocks until the duration has passed or holds are released.
    /// Returns false instead if `abandoned` says so first, or the workspace stops.
    pub(crate) fn hold(&self, duration: Option<Duration>, abandoned: impl Fn() -> bool) -> bool {
        let (began, releases) = (Instant::now(), self.releases.load(SeqCst));
        let given_up = || abandoned() || self.stopping.load(SeqCst);
        let over = || {
            self.releases.load(SeqCst) != releases
                || duration.is_some_and(|it| began.elapsed() >= it)
        };
        self.held.fetch_add(1, SeqCst);
        while !given_up() && !over() {
            std::thread::sleep(HOLD_CHECK_INTERVAL);
        }
        self.held.fetch_sub(1, SeqCst);
        !given_up()
    }
}

impl State {
    /// Counts a call, and gives the faults that its handler must act out.
    /// Those that change the workspace itself have happened by the time that this returns.
    pub(crate) async fn strike(
        self: &std::sync::Arc<Self>,
        call: Call,
        detail: &str,
    ) -> Vec<Effect> {
        let mut effects = self.faults.plan.lock().strike(call, detail);
        for sql in effects.iter().filter_map(|effect| effect.sql.clone()) {
            let state = self.clone();
            let ran =
                tokio::task::spawn_blocking(move || Session::new(&state, ADMIN).execute(&sql));
            if let Ok(Err(failure)) = ran.await {
                self.faults.plan.lock().injected.push(format!("sql failed: {failure}"));
            }
        }
        effects
            .retain(|it| !matches!(it.fault, Fault::Sql | Fault::StartOutage | Fault::EndOutage));
        effects
    }
}

impl Plan {
    fn strike(&mut self, call: Call, detail: &str) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (rule, matches) in self.faults.rules.iter().zip(&mut self.matches) {
            let aimed = rule.on == call || (rule.on == Call::Any && call.is_request());
            if aimed && rule.matching.as_ref().is_none_or(|text| detail.contains(text)) {
                *matches += 1;
                if *matches >= rule.nth && (rule.times == 0 || *matches - rule.nth < rule.times) {
                    effects.push(rule.effect());
                }
            }
        }
        if effects.is_empty() {
            effects.extend(self.draw(call));
        }
        for effect in &effects {
            match effect.fault {
                Fault::StartOutage => self.outage = Some((effect.clone(), Instant::now())),
                Fault::EndOutage => self.outage = None,
                _ => {}
            }
            let names = serde_json::json!([call, effect.fault]);
            self.injected.push(format!("{} {}", names[0], names[1]).replace('"', ""));
        }
        effects
    }

    /// The nth call of a kind always draws the same fault, however calls of other kinds interleave.
    fn draw(&mut self, call: Call) -> Option<Effect> {
        let count = self.calls.entry(call).or_default();
        *count += 1;
        let stream = fastrand::Rng::with_seed(self.faults.seed?).u64(..);
        let mut random = fastrand::Rng::with_seed(stream ^ ((call as u64) << 48) ^ *count).fork();
        if random.f64() >= self.faults.rate.unwrap_or(DEFAULT_RATE) {
            return None;
        }
        let kinds = self.faults.kinds.as_deref().unwrap_or(Fault::TRANSIENT);
        let fault =
            *random.choice(kinds.iter().filter(|it| it.can_strike(call)).collect::<Vec<_>>())?;
        let (milliseconds, status) = match fault {
            Fault::Throttle | Fault::Unavailable => (0, None),
            Fault::ExpireToken => (0, random.choice([401, 403])),
            Fault::Late => (random.u64(20..400), None),
            _ => (random.u64(5..80), None),
        };
        Some(Effect { duration: Some(Duration::from_millis(milliseconds)), status, ..plain(fault) })
    }
}

fn plain(fault: Fault) -> Effect {
    Effect { fault, duration: None, status: None, class: None, sql: None }
}
