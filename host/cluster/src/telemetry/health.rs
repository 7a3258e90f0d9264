//! The liveness and readiness probes.
//!
//! Only a leader fails its liveness for a dead watch. It renews its Lease, so the API server is up, and
//! another replica may do better. In an outage of the API server, restarts would only slow the recovery.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use berm_core::Text;
use berm_core::view::Collection;
use tokio::sync::watch;

/// How often an idle control loop reports that it is alive.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(5);
const STUCK_AFTER: Duration = Duration::from_secs(30);
const UNREADY_AFTER: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(60);
/// A watch with no events counts as recovered once it has been open this long, which exceeds any back-off.
const RECOVERED_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Health(watch::Sender<HealthState>);

#[derive(Default)]
struct HealthState {
    /// Set at the start of a term, even before the caches have synced.
    leads_since: Option<Instant>,
    /// It is a standby, or a leader whose caches have synced.
    has_started: bool,
    /// The policies whose first load since start-up has not ended.
    loading: Vec<String>,
    /// It may serve warm claims without the default policies, but it may also fail to load them.
    lacks_defaults: bool,
    last_heartbeat: Option<Instant>,
    watches: BTreeMap<Watch, Option<Outage>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Watch {
    kind: &'static str,
    namespace: Option<Text>,
}

impl From<&'static str> for Watch {
    fn from(kind: &'static str) -> Watch {
        Watch { kind, namespace: None }
    }
}

impl From<&Collection> for Watch {
    fn from(Collection { kind, namespace }: &Collection) -> Watch {
        Watch { kind: kind.name(), namespace: namespace.clone() }
    }
}

struct Outage {
    since: Instant,
    reopened: Option<Instant>,
    error: String,
}

impl Outage {
    fn length(&self, now: Instant) -> Option<Duration> {
        self.reopened
            .is_none_or(|at| now - at < RECOVERED_AFTER)
            .then(|| self.reopened.unwrap_or(now) - self.since)
    }
}

impl HealthState {
    fn failed(&mut self, watch: impl Into<Watch>, error: String, now: Instant) {
        let known = self.watches.entry(watch.into()).or_default();
        let since = known.as_ref().filter(|it| it.length(now).is_some()).map_or(now, |it| it.since);
        *known = Some(Outage { since, reopened: None, error });
    }

    fn opened(&mut self, watch: impl Into<Watch>, now: Instant) {
        self.watches
            .entry(watch.into())
            .or_default()
            .iter_mut()
            .for_each(|outage| outage.reopened = Some(now));
    }

    fn watching(&self, watch: &Watch, tolerance: Duration, now: Instant) -> Result<(), String> {
        let Some(Some(outage)) = self.watches.get(watch) else { return Ok(()) };
        match outage.length(now).filter(|length| *length >= tolerance) {
            Some(length) => Err(format!(
                "the watch of {} has failed for {}s: {}",
                watch.kind,
                length.as_secs(),
                outage.error
            )),
            None => Ok(()),
        }
    }

    fn check(&self, tolerance: Duration, now: Instant) -> Result<(), String> {
        if let Some(silence) =
            self.last_heartbeat.map(|at| now - at).filter(|silence| *silence >= STUCK_AFTER)
        {
            return Err(format!("the control loop has been stuck for {}s", silence.as_secs()));
        }
        self.watches.keys().try_for_each(|watch| self.watching(watch, tolerance, now))
    }

    fn liveness(&self, now: Instant) -> Result<(), String> {
        // A term that follows an outage of the API server begins with watches that have long been dead.
        let has_had_time = self.leads_since.is_some_and(|since| now - since >= DEAD_AFTER);
        self.check(if has_had_time { DEAD_AFTER } else { Duration::MAX }, now)
    }

    fn readiness(&self, now: Instant) -> Result<(), String> {
        self.check(UNREADY_AFTER, now)?;
        if !self.loading.is_empty() {
            return Err(format!("policies are still loading: {}", self.loading.join(", ")));
        }
        if self.has_started && !self.lacks_defaults { Ok(()) } else { Err("starting".into()) }
    }
}

impl Health {
    pub fn liveness(&self) -> Result<(), String> {
        self.0.borrow().liveness(Instant::now())
    }

    pub fn readiness(&self) -> Result<(), String> {
        self.0.borrow().readiness(Instant::now())
    }

    pub(crate) fn leads(&self) -> bool {
        self.0.borrow().leads_since.is_some()
    }

    pub(crate) fn has_started(&self) -> bool {
        self.0.borrow().has_started
    }

    pub fn finish_starting(&self) {
        self.0.send_if_modified(|state| !std::mem::replace(&mut state.has_started, true));
    }

    pub fn is_loading_policies(&self) -> bool {
        !self.0.borrow().loading.is_empty()
    }

    pub(crate) fn set_loading_policies(&self, names: Vec<String>) {
        self.update(|state| state.loading = names);
    }

    pub(crate) fn set_lacks_defaults(&self, lacks_defaults: bool) {
        self.update(|state| state.lacks_defaults = lacks_defaults);
    }

    pub(crate) fn begin_term(&self) {
        self.update(|state| state.leads_since = Some(Instant::now()));
    }

    /// A replica that lost the Lease drops its cache, so it is unready until that has synced again.
    pub fn end_term(&self) {
        self.update(|state| (state.leads_since, state.has_started) = (None, false));
    }

    pub async fn started(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.has_started).await;
    }

    pub(crate) fn heartbeat(&self) {
        self.update(|state| state.last_heartbeat = Some(Instant::now()));
    }

    pub(crate) fn watch_failed(&self, watch: impl Into<Watch>, error: &str) {
        self.update(|state| state.failed(watch, error.into(), Instant::now()));
    }

    pub(crate) fn watch_opened(&self, watch: impl Into<Watch>) {
        self.update(|state| state.opened(watch, Instant::now()));
    }

    pub(crate) fn watch_delivered(&self, watch: impl Into<Watch>) {
        self.update(|state| drop(state.watches.insert(watch.into(), None)));
    }

    /// Berm works without this watch, so its health does not depend on it.
    pub(crate) fn watch_dropped(&self, watch: impl Into<Watch>) {
        self.update(|state| drop(state.watches.remove(&watch.into())));
    }

    /// Each kind, and whether all its watches work.
    pub(crate) fn watches(&self) -> BTreeMap<&'static str, bool> {
        let (state, now, mut kinds) = (self.0.borrow(), Instant::now(), BTreeMap::new());
        for watch in state.watches.keys() {
            *kinds.entry(watch.kind).or_insert(true) &= state.watching(watch, UNREADY_AFTER, now).is_ok();
        }
        kinds
    }

    /// Changes the state without waking [`Health::started`].
    fn update(&self, change: impl FnOnce(&mut HealthState)) {
        self.0.send_if_modified(|state| {
            change(state);
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_stuck_loop_fails_both_probes() {
        let at = clock();
        let state = HealthState { has_started: true, last_heartbeat: Some(at(0)), ..HealthState::default() };
        assert_eq!((state.liveness(at(29)), state.readiness(at(29))), (Ok(()), Ok(())));
        assert!(state.liveness(at(30)).unwrap_err().contains("stuck") && state.readiness(at(30)).is_err());
    }

    #[test]
    fn a_dead_watch_makes_anyone_unready_and_has_only_a_leader_restarted() {
        let (at, mut state) = (clock(), HealthState { has_started: true, ..HealthState::default() });
        state.failed("Pod", "forbidden".into(), at(0));
        assert_eq!(state.readiness(at(4)), Ok(()));
        assert_eq!(state.readiness(at(5)), Err("the watch of Pod has failed for 5s: forbidden".into()));
        assert_eq!(state.liveness(at(600)), Ok(()));
        state.leads_since = Some(at(0));
        assert!(state.liveness(at(59)).is_ok() && state.liveness(at(60)).is_err());
    }

    #[test]
    fn a_leader_is_not_restarted_for_an_outage_before_its_term() {
        let (at, mut state) = (clock(), HealthState::default());
        state.failed("Pod", "refused".into(), at(0));
        state.leads_since = Some(at(600));
        assert!(state.liveness(at(659)).is_ok() && state.liveness(at(660)).is_err());
    }

    #[test]
    fn a_leader_whose_first_list_never_comes_is_restarted() {
        let at = clock();
        let mut state = HealthState { leads_since: Some(at(0)), ..HealthState::default() };
        state.failed("Sandbox", "timeout".into(), at(0));
        assert_eq!(state.readiness(at(1)), Err("starting".into()));
        assert!(state.liveness(at(59)).is_ok() && state.liveness(at(60)).is_err());
    }

    #[test]
    fn a_watch_that_breaks_whenever_it_opens_is_dead_and_one_that_stays_open_is_not() {
        let at = clock();
        let mut state = HealthState { leads_since: Some(at(0)), has_started: true, ..HealthState::default() };
        for second in (0..=60).step_by(5) {
            state.failed("Pod", "unreadable".into(), at(second));
            state.opened("Pod", at(second));
        }
        assert!(state.liveness(at(61)).is_err());
        assert_eq!(state.readiness(at(70)), Ok(()));
        state.failed("Pod", "reset".into(), at(100));
        assert_eq!(state.readiness(at(101)), Ok(()));
    }
}
