//! The core's one entry: events in, requests out.

mod replies;
mod sessions;
mod wake;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{Call, Outcome, Sighting};
use crate::cache::Cache;
use crate::hook::{Answer, Question, Scope};
use crate::memory::Memory;
use crate::plan::{self, Desk};
use crate::report::Report;
use crate::view::{Kind, Object, Ref, Version};
use crate::{Config, Lane, Steps, Ticket, Time, session};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// Every object of a kind, as of one version. Only a standby may be given one that is not current.
    Listed { kind: Kind, as_of: Version, objects: Vec<Object> },
    /// The next event of the watch that follows that list.
    Watched(Ref, Sighting),
    /// The watch has nothing more to tell up to this version.
    Bookmark(Kind, Version),
    /// Every [`Request::Call`] must get exactly one.
    Replied(Arc<Call>, Outcome),
    /// Every [`Request::Ask`] must get exactly one.
    Answered(Ticket, Answer),
    /// Every [`Request::Store`] must get exactly one.
    Stored(session::Request, session::Reply),
    /// Some policy changed. The scopes are those of the snapshot policies other than the default.
    PoliciesChanged { snapshot_scopes: Vec<Scope> },
    /// A [standby](Controller::standby) now leads. Claims and Sandboxes are served from the cache at
    /// once. Pools wait for the next list of Sandboxes, which must be begun after this.
    Elected,
    /// Nothing but time has passed: see [`Controller::next_wake`].
    Tick,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Call(Arc<Call>),
    Ask(Ticket, Box<Question>),
    Store(session::Request),
    Report(Report),
}

/// One leader's term. It writes nothing until every kind is listed.
#[derive(Clone, Debug, Hash)]
pub struct Controller {
    config: Config,
    cache: Cache,
    /// Boxed, since the nodes of the tree are often half empty.
    memories: BTreeMap<Ref, Box<Memory>>,
    desk: Desk,
    is_standby: bool,
    /// None is all of them.
    actors: Option<Vec<Ref>>,
}

impl Controller {
    pub fn new(config: Config) -> Controller {
        let (desk, cache, memories) = (Desk::new(&config), Cache::default(), BTreeMap::new());
        Controller { config, cache, memories, desk, is_standby: false, actors: None }
    }

    /// Keeps its cache up to date, and does nothing else until [`Event::Elected`].
    pub fn standby(config: Config) -> Controller {
        Controller { is_standby: true, ..Controller::new(config) }
    }

    /// From now on it plans only these objects, which is enough to explain them.
    pub fn confine_to(&mut self, actors: Vec<Ref>) {
        self.actors = Some(actors);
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
        self.desk.agenda.ring(now);
        self.wake_takers();
        while let Some(actor) = self.desk.agenda.pop() {
            if self.actors.as_ref().is_none_or(|actors| actors.contains(&actor)) {
                self.plan(actor, now);
            }
        }
        self.desk.still_starting.clear();
        let mut requests = Vec::new();
        for (call, lane, waited) in self.desk.ledger.dispatch(now) {
            requests.extend([Request::Call(call), Request::Report(Report::Dispatched { lane, waited })]);
        }
        requests.extend(self.desk.sessions.dispatch(now).into_iter().map(Request::Store));
        requests.extend(self.desk.outbox.drain(self.desk.ledger.is_calm(), now));
        requests
    }

    /// When to send [`Event::Tick`], if no other event comes first.
    pub fn next_wake(&self) -> Option<Time> {
        let Desk { agenda, ledger, outbox, sessions, .. } = &self.desk;
        let audit = sessions.next_wake().filter(|_| self.is_working());
        [agenda.next_wake(), ledger.next_wake(), outbox.next_wake(), audit].into_iter().flatten().min()
    }

    /// The kinds that must be listed and watched.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        let extensions = self.config.extensions;
        Kind::ALL.into_iter().filter(move |kind| extensions || !kind.is_extension())
    }

    pub fn has_listed(&self) -> bool {
        self.kinds().all(|kind| self.cache.is_listed(kind))
    }

    pub fn is_working(&self) -> bool {
        !self.is_standby && self.has_listed()
    }

    /// Whether pools are at work too. See [`Event::Elected`].
    pub fn has_listed_members(&self) -> bool {
        self.is_working() && !self.desk.awaits_member_list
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
        self.desk.ledger.len()
    }

    /// How many of those wait for their turn.
    pub fn queued_calls(&self, lane: Lane) -> usize {
        self.desk.ledger.queued(lane)
    }

    /// The steps taken since this was last called.
    pub fn take_steps(&mut self) -> Steps {
        std::mem::take(&mut self.desk.steps)
    }

    fn observe(&mut self, event: Event, now: Time) {
        match event {
            Event::Listed { kind, as_of, objects } => {
                for change in self.cache.merge_list(kind, as_of, objects) {
                    self.watched(change, now);
                }
                if kind == Kind::Sandbox && std::mem::take(&mut self.desk.awaits_member_list) {
                    self.wake_all(Kind::Pool);
                }
            }
            Event::Watched(place, sighting) => {
                if let Some(change) = self.cache.merge_event(place, sighting) {
                    self.watched(change, now);
                }
            }
            Event::Bookmark(kind, version) => self.cache.advance(kind, version),
            Event::Replied(call, outcome) => self.replied(&call, outcome, now),
            Event::Answered(ticket, answer) => self.answered(ticket, answer, now),
            Event::PoliciesChanged { snapshot_scopes } => {
                self.desk.snapshot_scopes = snapshot_scopes;
                self.desk.policy_epoch += 1;
                for (actor, _) in self.memories.iter().filter(|(_, memory)| !memory.inquiries.is_empty()) {
                    self.desk.agenda.wake(actor.clone());
                }
                // The scopes decide whether a claim may take a member.
                let is_unbound =
                    |it: &&Object| matches!(it, Object::Claim(claim) if claim.status.sandbox.is_none());
                self.cache
                    .all(Kind::Claim)
                    .filter(is_unbound)
                    .for_each(|claim| self.desk.agenda.wake(claim.to_ref()));
            }
            Event::Stored(request, reply) => self.stored(request, reply, now),
            Event::Elected => {
                (self.is_standby, self.desk.awaits_member_list) = (false, true);
                Kind::ALL.into_iter().filter(|kind| kind.is_planned()).for_each(|kind| self.wake_all(kind));
            }
            Event::Tick => {}
        }
    }

    fn plan(&mut self, actor: Ref, now: Time) {
        let Some(object) = self.cache.object(&actor).filter(|object| !object.meta().terminating) else {
            self.desk.withdraw_all(&actor);
            self.desk.agenda.set_timer(&actor, None);
            self.memories.remove(&actor);
            return;
        };
        let meta = object.meta();
        let memory = self.memories.entry(actor).or_insert_with(|| Memory::new(meta, now).into());
        if memory.uid != meta.uid {
            **memory = Memory::new(meta, now);
        }
        plan::run(object, &self.cache, &self.config, &mut self.desk, memory, now);
    }
}
