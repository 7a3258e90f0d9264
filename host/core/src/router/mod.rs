//! A router's choices: where a request goes, when it waits, and what the leader is told (G11, G12).

mod refusal;
mod routes;
#[cfg(test)]
mod tests;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};

pub use refusal::Refusal;
use routes::Routes;
pub use routes::{Affected, Route, Target};
use traffic::{Stage, Traffic};

use crate::link::Usage;
use crate::view::{Collection, Key, Kind, Namespaces, Uid, Version};
use crate::{Event, Time};

/// How many requests may wait at once.
#[derive(Clone, Copy, Debug, Hash)]
pub struct HoldLimits {
    pub in_all: u32,
    pub per_sandbox: u32,
}

#[derive(Clone, Debug, Hash)]
pub struct Router {
    routes: Routes,
    /// By Sandbox, for those that were used or have drained.
    traffic: BTreeMap<Uid, Traffic>,
    unreported: BTreeSet<Uid>,
    is_urgent: bool,
    held: u32,
    limits: HoldLimits,
}

/// One request. Each must end with [`Router::finish`].
#[derive(Clone, Debug, Hash)]
pub struct Visit {
    sandbox: Key,
    port: u16,
    /// Set once it is accepted, so that it never reaches a later Sandbox of that name.
    uid: Option<Uid>,
    stage: Option<Stage>,
}

impl Visit {
    pub fn new(sandbox: Key, port: u16) -> Visit {
        Visit { sandbox, port, uid: None, stage: None }
    }

    pub fn sandbox(&self) -> &Key {
        &self.sandbox
    }

    pub fn is_accepted(&self) -> bool {
        self.uid.is_some()
    }
}

impl Router {
    /// The first list of each must be a consistent one: the leader counts on a new router to see a drain.
    pub const KINDS: [Kind; 2] = [Kind::Sandbox, Kind::Pod];

    pub fn collections(namespaces: &Namespaces) -> impl Iterator<Item = Collection> {
        Router::KINDS.into_iter().flat_map(|kind| namespaces.collections(kind))
    }

    pub fn new(namespaces: &Namespaces, limits: HoldLimits) -> Router {
        let (routes, (traffic, unreported)) = (Routes::new(Router::collections(namespaces)), <_>::default());
        Router { routes, traffic, unreported, is_urgent: false, held: 0, limits }
    }

    pub fn has_listed(&self) -> bool {
        self.routes.has_listed()
    }

    /// Takes in an event of a watch, and says whose requests must be routed again.
    pub fn observe(&mut self, event: Event) -> Affected {
        let affected = self.routes.observe(event);
        match &affected {
            Affected::Everything => {
                let known = self.traffic.iter().map(|(uid, it)| (uid.clone(), it.sandbox.clone()));
                let all = Vec::from_iter(known.chain(self.routes.all_draining()));
                all.iter().for_each(|(uid, key)| self.follow(uid, key));
            }
            Affected::Sandboxes(some) => some.iter().for_each(|(uid, key)| self.follow(uid, key)),
        }
        affected
    }

    /// Has the leader told when a drain begins or ends, and when a Sandbox is gone.
    fn follow(&mut self, uid: &Uid, key: &Key) {
        let draining = self.routes.draining(key, uid);
        if draining.is_some() {
            self.traffic.entry(uid.clone()).or_insert_with(|| Traffic::new(key));
        }
        let Some(traffic) = self.traffic.get_mut(uid) else { return };
        if std::mem::replace(&mut traffic.draining, draining) != draining || !self.routes.has(key, uid) {
            self.unreported.insert(uid.clone());
            self.is_urgent = true;
        }
    }

    /// After [`Route::Forward`] the request counts as open, and keeps its pod from being put to sleep.
    pub fn route(&mut self, visit: &mut Visit, now: Time) -> Route {
        let (uid, target) = match self.routes.resolve(&visit.sandbox, visit.uid.as_ref()) {
            Ok(found) => found,
            Err(refusal) => {
                self.finish(visit, now);
                return Route::Refuse(refusal);
            }
        };
        if visit.uid.is_none() {
            let traffic = self.traffic.entry(uid.clone()).or_insert_with(|| Traffic::new(&visit.sandbox));
            traffic.saw_request(visit.port, now);
            visit.uid = Some(uid);
        }
        match target {
            Some(target) => {
                self.move_to(visit, Some(Stage::Open), now);
                Route::Forward(target)
            }
            None => self.hold(visit, now).map_or_else(Route::Refuse, |()| Route::Hold),
        }
    }

    /// Also for a request that was not sent after all, since its pod does not listen yet.
    pub fn hold(&mut self, visit: &mut Visit, now: Time) -> Result<(), Refusal> {
        if visit.stage == Some(Stage::Held) {
            return Ok(());
        }
        let held_for_it = visit.uid.as_ref().and_then(|uid| self.traffic.get(uid)).map_or(0, |it| it.held);
        if self.held >= self.limits.in_all || held_for_it >= self.limits.per_sandbox {
            self.finish(visit, now);
            return Err(Refusal::TooManyHeld);
        }
        self.move_to(visit, Some(Stage::Held), now);
        Ok(())
    }

    /// The pod has agreed to switch protocols.
    pub fn upgrade(&mut self, visit: &mut Visit, now: Time) {
        self.move_to(visit, Some(Stage::Tunnel), now);
    }

    pub fn saw_bytes(&mut self, visit: &Visit, now: Time) {
        let Some(uid) = &visit.uid else { return };
        if let Some(traffic) = self.traffic.get_mut(uid) {
            traffic.saw_bytes(visit.port, now);
            mark(&mut self.unreported, uid);
        }
    }

    pub fn finish(&mut self, visit: &mut Visit, now: Time) {
        self.move_to(visit, None, now);
    }

    fn move_to(&mut self, visit: &mut Visit, next: Option<Stage>, now: Time) {
        let last = std::mem::replace(&mut visit.stage, next);
        let Some(uid) = visit.uid.as_ref().filter(|_| last != next) else { return };
        let is_held = |stage| u32::from(stage == Some(Stage::Held));
        self.held = self.held + is_held(next) - is_held(last);
        if let Some(traffic) = self.traffic.get_mut(uid) {
            let was_wanted = traffic.held > 0;
            traffic.count(visit.port, last, next, now);
            self.is_urgent |= was_wanted != (traffic.held > 0) || traffic.draining.is_some();
            mark(&mut self.unreported, uid);
        }
    }

    /// Where a busy probe goes. That is no use of the Sandbox.
    pub fn target(&self, sandbox: &Key) -> Option<Target> {
        self.routes.resolve(sandbox, None).ok()?.1
    }

    /// Whether that address is still that pod's alone. A dial takes time.
    pub fn is_current(&self, target: &Target) -> bool {
        self.routes.is_current(target)
    }

    /// The version of this Sandbox that routes go by.
    pub fn version(&self, sandbox: &Key) -> Option<Version> {
        self.routes.version(sandbox)
    }

    pub fn held(&self) -> u32 {
        self.held
    }

    /// Whether the leader waits for the next report.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// Makes the next report a whole one, for a new stream.
    pub fn report_afresh(&mut self) {
        self.unreported.extend(self.traffic.keys().cloned());
    }

    /// What has changed since the last report.
    pub fn report(&mut self, now: Time) -> Vec<Usage> {
        self.is_urgent = false;
        let changed = std::mem::take(&mut self.unreported).into_iter();
        let usage = |uid: Uid| {
            let traffic = self.traffic.get(&uid)?;
            if self.routes.has(&traffic.sandbox, &uid) {
                return Some(traffic.usage(uid, now));
            }
            Some(Usage { sandbox: self.traffic.remove(&uid)?.sandbox, uid, ..Usage::default() })
        };
        changed.filter_map(usage).collect()
    }
}

/// This runs for each request, and most find their Sandbox marked already.
fn mark(unreported: &mut BTreeSet<Uid>, uid: &Uid) {
    if !unreported.contains(uid) {
        unreported.insert(uid.clone());
    }
}
