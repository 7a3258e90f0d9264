//! The core's one entry: events in, requests out.

mod backlog;
mod lists;
mod questions;
mod replies;
mod requeue;
mod routers;
mod sessions;
mod standby;

use std::collections::{BTreeMap, BTreeSet};

use crate::cache::Cache;
use crate::memory::Memory;
use crate::plan::{self, PlannerState};
use crate::report::Report;
use crate::view::{Collection, Kind, Object, Ref};
use crate::{Config, Event, Lane, Request, Steps, Time};

/// One leader's term. It writes nothing until every kind is listed.
#[derive(Clone, Debug, Hash)]
pub struct Controller {
    config: Config,
    cache: Cache,
    /// Boxed, since the nodes of the tree are often half empty.
    memories: BTreeMap<Ref, Box<Memory>>,
    state: PlannerState,
    /// Those whose first list has yet to end.
    unlisted: BTreeSet<Collection>,
    is_standby: bool,
    has_seen_restore: bool,
    /// None is all of them.
    actors: Option<BTreeSet<Ref>>,
}

impl Controller {
    pub fn new(config: Config) -> Controller {
        let (state, cache, memories) = (PlannerState::new(&config), Cache::default(), BTreeMap::new());
        let (is_standby, has_seen_restore) = (false, false);
        let unlisted = config.collections().collect();
        Controller { config, cache, memories, state, unlisted, is_standby, has_seen_restore, actors: None }
    }

    /// Keeps its cache up to date, and does nothing else until [`Event::Elected`].
    pub fn standby(config: Config) -> Controller {
        Controller { is_standby: true, ..Controller::new(config) }
    }

    /// From now on it plans only these objects, which is enough to explain them.
    pub fn confine_to(&mut self, actors: BTreeSet<Ref>) {
        self.actors = Some(actors);
    }

    /// Takes one object out of those.
    pub fn stop_planning(&mut self, actor: &Ref) {
        self.actors.iter_mut().for_each(|actors| _ = actors.remove(actor));
    }

    pub fn handle(&mut self, event: Event, now: Time) -> Vec<Request> {
        self.handle_all([event], now)
    }

    /// Takes several events in before it plans, so that a burst plans each object once.
    pub fn handle_all(&mut self, events: impl IntoIterator<Item = Event>, now: Time) -> Vec<Request> {
        for event in events {
            self.observe(event, now);
        }
        if !self.is_working() {
            return Vec::new();
        }
        self.state.queue.requeue_due(now);
        self.requeue_waiting_claims();
        self.plan_due(now);
        self.plan_backlog(now);
        self.requests(now)
    }

    fn plan_due(&mut self, now: Time) {
        let mut plans = 0;
        while let Some(actor) = self.next_actor() {
            plans += 1;
            debug_assert!(plans < 1000 * (self.memories.len() + 1), "{actor:?} is requeued without end");
            if self.actors.as_ref().is_none_or(|actors| actors.contains(&actor)) {
                self.plan_and_withdraw(actor, now);
            }
        }
        self.state.still_starting.clear();
    }

    fn requests(&mut self, now: Time) -> Vec<Request> {
        let mut requests = Vec::new();
        for (call, lane, waited) in self.state.calls.dispatch(now) {
            requests.extend([Request::Call(call), Request::Report(Report::Dispatched { lane, waited })]);
        }
        requests.extend(self.state.sessions.dispatch(now).into_iter().map(Request::Store));
        requests.extend(self.state.outbox.drain(self.state.calls.is_urgent_idle(), now));
        requests
    }

    /// When to send [`Event::Tick`], if no other event comes first.
    pub fn next_wake(&self) -> Option<Time> {
        let PlannerState { queue, calls, outbox, sessions, .. } = &self.state;
        let audit = sessions.next_wake().filter(|_| self.is_working());
        [queue.next_wake(), calls.next_wake(), outbox.next_wake(), audit].into_iter().flatten().min()
    }

    pub fn is_working(&self) -> bool {
        !self.is_standby && !self.has_seen_restore && self.has_listed()
    }

    /// Whether a list showed that resourceVersions went back, as after a restore of etcd. Nothing that this
    /// core knows can be trusted then, so it does no more work, and a new one must take its place.
    pub fn has_seen_restore(&self) -> bool {
        self.has_seen_restore
    }

    /// Whether pools are at work too. See [`Event::Elected`].
    pub fn has_listed_members(&self) -> bool {
        self.is_working() && !self.state.awaits_member_list()
    }

    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.cache.all(kind)
    }

    /// What the cache takes to be there.
    pub fn object(&self, place: &Ref) -> Option<&Object> {
        self.cache.object(place)
    }

    /// How many calls are decided on and not yet settled.
    pub fn open_calls(&self) -> usize {
        self.state.calls.len()
    }

    /// How many of those wait for their turn.
    pub fn queued_calls(&self, lane: Lane) -> usize {
        self.state.calls.queued(lane)
    }

    /// The steps taken since this was last called.
    pub fn take_steps(&mut self) -> Steps {
        std::mem::take(&mut self.state.steps)
    }

    fn observe(&mut self, event: Event, now: Time) {
        match event {
            Event::Paged(page) => self.paged(page, now),
            Event::Listed(page) => self.listed(page, now),
            Event::Watched(place, observation) => {
                if let Some(change) = self.cache.merge_event(place, observation) {
                    self.watched(change, now);
                }
            }
            Event::Bookmark(collection, version) => self.cache.advance(collection, version),
            Event::RevisionsForbidden(collection) => self.revisions_forbidden(collection),
            Event::NodesChanged(nodes) => {
                self.cache.nodes = nodes;
                self.state.claim_queue.mark_all_changed();
                let pools = self.cache.all(Kind::Pool).filter(|_| !self.is_standby);
                self.state.queue.pools_with_new_members.extend(pools.map(|pool| pool.meta().key.clone()));
            }
            Event::NodesLabeled(changed) => self.nodes_labeled(changed),
            Event::Replied(call, outcome) => {
                self.claim_checked(&call, &outcome);
                self.replied(&call, outcome, now);
            }
            Event::Answered(ticket, answer) => self.answered(ticket, answer, now),
            Event::Charged(ticket, charge, clearance) => self.charged(ticket, &charge, clearance, now),
            Event::Dropped(ticket) => self.dropped(ticket),
            Event::PoliciesChanged(policies) => self.policies_changed(policies),
            Event::Stored(request, reply) => self.stored(request, reply, now),
            Event::Router(event) => self.heard_of_routers(event, now),
            Event::Elected => self.take_over(),
            Event::Tick => {}
        }
    }

    fn next_actor(&mut self) -> Option<Ref> {
        plan::requeue_heads(&self.cache, &mut self.state);
        self.state.queue.pop()
    }

    fn plan(&mut self, actor: Ref, now: Time) {
        // What Berm has deleted is gone, unless the watch then says that something holds it.
        let is_there = |object: &&Object| !object.meta().terminating || object.meta().deletion.is_some();
        let Some(object) = self.cache.object(&actor).filter(is_there) else {
            self.state.withdraw_all(&actor);
            self.state.queue.set_timer(&actor, None);
            plan::forget_claim(&mut self.state, &actor);
            if let Some(memory) = self.memories.remove(&actor) {
                self.state.leave_quota_waiters(&actor, memory.first_seen, now);
            }
            return;
        };
        let meta = object.meta();
        let memory = self.memories.entry(actor.clone()).or_insert_with(|| Memory::new(meta, now).into());
        if memory.uid != meta.uid {
            self.state.leave_quota_waiters(&actor, memory.first_seen, now);
            plan::forget_claim(&mut self.state, &actor);
            **memory = Memory::new(meta, now);
        }
        plan::run(object, &self.cache, &self.config, &mut self.state, memory, now);
    }
}
