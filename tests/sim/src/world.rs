//! The whole simulated state, and what each move does to it.

use std::collections::VecDeque;
use std::time::Duration;

use berm_core::api::{Outcome, Refusal};
use berm_core::hook::Hook;
use berm_core::report::Report;
use berm_core::view::{Kind, Object};
use berm_core::{Config, Event, Request, Routers, Time, session};

use crate::Move;
use crate::budget::{ChargeFate, Ledgers};
use crate::invariants::{Guarantee, Judge, Scene, Violation};
use crate::leader::{Flight, Leader, Sent};
use crate::moves::{Kinds, Seat, Which};
use crate::plugins::Plugins;
use crate::routers::RouterPod;
use crate::server::{Change, Server};
use crate::store::{self, Store, StoreMove};
use crate::story::{self, Story};

const DAWN: Time = Time(1_800_000_000_000);
/// A leader that takes this many steps within one instant is going in circles.
const MAX_FLOW: usize = 1000;

#[derive(Clone, Debug, Hash)]
pub struct World {
    pub(crate) now: Time,
    pub(crate) server: Server,
    pub(crate) store: Option<Store>,
    /// None unless the controller expects some.
    pub(crate) routers: Option<Vec<RouterPod>>,
    pub(crate) leaders: Vec<Leader>,
    /// Writes that nobody waits for any more, and that may still land.
    pub(crate) strays: Vec<Sent>,
    pub(crate) plugins: Plugins,
    pub(crate) ledgers: Ledgers,
    /// When a request last failed, and so may have begun a back-off.
    pub(crate) last_failure: Option<Time>,
    /// Admission may have begun one of the long back-offs.
    pub(crate) had_admission: bool,
    /// What is yet to be restored.
    pub(crate) backup: VecDeque<Object>,
    pub(crate) judge: Judge,
    has_upstream_annotations: bool,
    terms: u32,
}

/// Whether the move could be made.
pub(crate) type Made = Result<bool, Violation>;

impl World {
    /// An empty cluster with one leader. With `only`, other guarantees may break unnoticed.
    pub fn new(only: Option<Guarantee>) -> World {
        let server = Server::default();
        let (leaders, judge) = (vec![Leader::new(1, &server, Config::default(), false)], Judge::new(only));
        World {
            now: DAWN,
            server,
            store: None,
            routers: None,
            leaders,
            strays: Vec::new(),
            plugins: Plugins::Calm,
            ledgers: Ledgers::default(),
            last_failure: None,
            had_admission: false,
            backup: VecDeque::new(),
            judge,
            has_upstream_annotations: false,
            terms: 1,
        }
    }

    pub(crate) fn make(&mut self, next: &Move, story: &mut Story) -> Made {
        let told = story.lines.as_ref().map_or(0, Vec::len);
        story.tell(|| format!("- {next}"));
        let made = self.apply(next, story)?;
        match made {
            true => story.coverage.iter_mut().for_each(|coverage| coverage.made(next)),
            false => story.lines.iter_mut().for_each(|lines| lines.truncate(told)),
        }
        Ok(made)
    }

    pub(crate) fn apply(&mut self, next: &Move, story: &mut Story) -> Made {
        let unknown = || Outcome::Unknown("timeout".into());
        let change = match next {
            Move::Flow(seat, lagging) => return self.flow(*seat, *lagging, story),
            Move::Batch(seat, lagging) => return self.batch(*seat, *lagging, story),
            Move::Cluster(next) => return self.move_cluster(next, story),
            Move::Deliver(seat, kind) => return self.deliver(*seat, *kind, story),
            Move::Bookmark(seat, kind) | Move::Relist(seat, kind) => {
                let Some(leader) = self.leaders.get_mut(*seat) else { return Ok(false) };
                match next {
                    Move::Relist(..) => leader.relist(*kind, &self.server),
                    _ => leader.watches[*kind as usize]
                        .push_back(Event::Bookmark((*kind).into(), self.server.version(*kind))),
                }
                return Ok(true);
            }
            Move::Serve(seat, which) => {
                let index = self.find(*seat, which, false);
                let Some(index) = index.filter(|it| self.can_move(&self.leaders[*seat].flights[*it])) else {
                    return Ok(false);
                };
                return self.serve(*seat, index, story).map(|()| true);
            }
            Move::Reply(seat, which) => {
                let Some(index) = self.find(*seat, which, true) else { return Ok(false) };
                return self.reply(*seat, index, story).map(|()| true);
            }
            Move::Refuse(seat, which, grounds) => {
                let refusal = Outcome::Refused(Refusal { kind: *grounds, message: "refused".into() });
                return self.fail(*seat, self.find(*seat, which, false), refusal, story);
            }
            Move::LoseRequest(seat, which) => {
                return self.fail(*seat, self.find(*seat, which, false), unknown(), story);
            }
            Move::LoseReply(seat, which) => {
                return self.fail(*seat, self.find(*seat, which, true), unknown(), story);
            }
            Move::TimeOut(seat, which) => {
                let index = self.find(*seat, which, false);
                self.strays.extend(
                    index.map(|index| self.leaders[*seat].flights[index].sent.clone()).filter(Sent::is_write),
                );
                return self.fail(*seat, index, unknown(), story);
            }
            Move::LandLate(which) => {
                let Some(index) = self.strays.iter().position(|stray| stray.which() == *which) else {
                    return Ok(false);
                };
                let stray = self.strays.remove(index);
                return self.land(&stray, story).map(|_| true);
            }
            Move::Answer(seat, actor) => {
                let questions = self.leaders.get(*seat).map_or(&[][..], |leader| &leader.questions);
                let Some(index) = questions.iter().position(|(ticket, _)| ticket.actor == *actor) else {
                    return Ok(false);
                };
                let answered = self.answer(*seat, index);
                return self.tell(*seat, answered, story).map(|()| true);
            }
            Move::Charge(seat, fate) => return self.charge(*seat, *fate, story),
            Move::Kill(seat) if *seat < self.leaders.len() => {
                let leader = self.leaders.remove(*seat);
                self.strays.extend(leader.unserved().filter(|sent| sent.is_write()).cloned());
                if let Some(store) = &mut self.store {
                    let unserved = leader.trips.into_iter().filter(|(_, reply)| reply.is_none());
                    store
                        .strays
                        .extend(unserved.map(|trip| trip.0).filter(|it| *it != session::Request::Audit));
                }
                if self.leaders.is_empty() {
                    return self.start(false, story);
                }
                return self.elect(0, story).map(|_| true);
            }
            Move::Overlap | Move::StandBy if self.leaders.len() == 1 => {
                return self.start(*next == Move::StandBy, story);
            }
            Move::Kill(_) | Move::Overlap | Move::StandBy => return Ok(false),
            Move::UseUpstreamAnnotations => {
                self.has_upstream_annotations = true;
                return self.apply(&Move::Kill(0), story);
            }
            Move::Elect(seat) => return self.elect(*seat, story),
            Move::Store(next) => return self.move_store(next, story),
            Move::Router(next) => return self.move_router(next, story),
            Move::SwapPolicy(plugins) => {
                self.plugins = *plugins;
                return self.tell_all(&Event::PoliciesChanged(plugins.installed(&self.ledgers)), story);
            }
            Move::Wait(millis) => {
                self.now = self.now + Duration::from_millis(*millis);
                return self.tell_all(&Event::Tick, story);
            }
            Move::DoChores => {
                let chores: Vec<_> = self.chores().collect();
                chores.iter().try_for_each(|chore| self.apply(chore, story).map(drop))?;
                return Ok(!chores.is_empty());
            }
            Move::CollectGarbage(place) => self.server.collect(place, self.now),
            Move::Node(name, fate) => fate.befall(name, &mut self.server, self.now),
            Move::User(user) => user.apply(&mut self.server, self.now),
        };
        change.map_or(Ok(false), |change| self.commit(&change, None, story).map(|()| true))
    }

    fn flow(&mut self, seat: Seat, lagging: Kinds, story: &mut Story) -> Made {
        for steps in 0..MAX_FLOW {
            let Some(leader) = self.leaders.get(seat) else { return Ok(false) };
            if let Some(index) = leader.flights.iter().position(|flight| self.can_move(flight)) {
                if leader.flights[index].outcome.is_none() {
                    self.serve(seat, index, story)?;
                }
                self.reply(seat, index, story)?;
            } else if let Some(next) = self.prompt_move(seat, lagging) {
                self.apply(&next, story)?;
            } else {
                return Ok(steps > 0);
            }
        }
        Err(Violation::new(Guarantee::G8, "the leader never comes to rest, though no time passes"))
    }

    fn batch(&mut self, seat: Seat, lagging: Kinds, story: &mut Story) -> Made {
        let Some(leader) = self.leaders.get(seat) else { return Ok(false) };
        for index in 0..leader.flights.len() {
            let flight = &self.leaders[seat].flights[index];
            if flight.outcome.is_none() && self.can_move(flight) {
                self.serve(seat, index, story)?;
            }
        }
        let served = self.leaders[seat].flights.extract_if(.., |flight| flight.outcome.is_some());
        let mut events =
            Vec::from_iter(served.filter_map(|it| Some(Event::Replied(it.sent.call, it.outcome?))));
        while !self.leaders[seat].questions.is_empty() {
            events.push(self.answer(seat, 0));
        }
        for kind in Kind::ALL.into_iter().filter(|kind| !lagging.has(*kind)) {
            events.extend(self.leaders[seat].watches[kind as usize].drain(..));
        }
        let is_batch = !events.is_empty();
        self.tell_many(seat, events, story).map(|()| is_batch)
    }

    fn can_move(&self, flight: &Flight) -> bool {
        flight.outcome.is_some() || !self.server.hangs(&flight.sent.call)
    }

    /// An answer to a question, or else a step of the store or an event of a watch, unless they lag.
    pub(crate) fn prompt_move(&self, seat: Seat, lagging: Kinds) -> Option<Move> {
        let leader = &self.leaders[seat];
        let answer = leader.questions.first().map(|(ticket, _)| Move::Answer(seat, ticket.actor.clone()));
        let trip = leader.trips.first().filter(|_| !lagging.has_store());
        let trip = trip.map(|(request, _)| Move::Store(StoreMove::Advance(seat, store::name(request))));
        answer
            .or((!leader.charges.is_empty()).then_some(Move::Charge(seat, ChargeFate::Served)))
            .or(trip)
            .or(leader.core.has_backlog().then_some(Move::Wait(0)))
            .or_else(|| Some(Move::Deliver(seat, leader.behind().find(|kind| !lagging.has(*kind))?)))
    }

    fn find(&self, seat: Seat, which: &Which, served: bool) -> Option<usize> {
        self.leaders.get(seat)?.find(which, served)
    }

    fn deliver(&mut self, seat: Seat, kind: Kind, story: &mut Story) -> Made {
        let event = self.leaders.get_mut(seat).and_then(|leader| leader.watches[kind as usize].pop_front());
        event.map_or(Ok(false), |event| self.tell(seat, event, story).map(|()| true))
    }

    fn serve(&mut self, seat: Seat, index: usize, story: &mut Story) -> Result<(), Violation> {
        let sent = self.leaders[seat].flights[index].sent.clone();
        self.leaders[seat].flights[index].outcome = Some(self.land(&sent, story)?);
        Ok(())
    }

    fn reply(&mut self, seat: Seat, index: usize, story: &mut Story) -> Result<(), Violation> {
        let flight = self.leaders[seat].flights.remove(index);
        flight
            .outcome
            .map_or(Ok(()), |outcome| self.tell(seat, Event::Replied(flight.sent.call, outcome), story))
    }

    fn fail(&mut self, seat: Seat, index: Option<usize>, outcome: Outcome, story: &mut Story) -> Made {
        let Some(index) = index else { return Ok(false) };
        self.last_failure = Some(self.now);
        self.leaders[seat].flights[index].outcome = Some(outcome);
        self.reply(seat, index, story).map(|()| true)
    }

    fn answer(&mut self, seat: Seat, index: usize) -> Event {
        let (ticket, question) = self.leaders[seat].questions.remove(index);
        let answer = self.plugins.answer(&question);
        self.judge.answered(self.leaders[seat].term, &question, &answer);
        Event::Answered(ticket, answer)
    }

    fn land(&mut self, sent: &Sent, story: &mut Story) -> Result<Outcome, Violation> {
        let (outcome, change) = self.server.serve(&sent.call, self.now);
        if matches!(outcome, Outcome::Refused(_)) {
            self.last_failure = Some(self.now);
        }
        let is_undone = self.server.mutates(&sent.call) && sent.call.preconditions().0.is_some();
        story.futile_writes += usize::from(is_undone || matches!(outcome, Outcome::Refused(_)));
        story.accepted_writes += usize::from(sent.is_write() && matches!(outcome, Outcome::Done(_)));
        match change {
            Some(change) => self.commit(&change, Some(sent), story)?,
            None => story.tell(|| {
                format!("    [{} {:?}] {}: {}", sent.term, sent.call.step, sent.which(), outcome.name())
            }),
        }
        Ok(outcome)
    }

    pub(crate) fn commit(
        &mut self,
        change: &Change,
        by: Option<&Sent>,
        story: &mut Story,
    ) -> Result<(), Violation> {
        if let Some(sent) = by {
            story.tell(|| format!("    [{} {:?}] {}", sent.term, sent.call.step, story::describe(change)));
        }
        if let Some(observation) = change.observation() {
            let (kind, event) = (change.place.kind, Event::Watched(change.place.clone(), observation));
            self.leaders.iter_mut().for_each(|leader| leader.watches[kind as usize].push_back(event.clone()));
            self.routers.iter_mut().flatten().for_each(|router| router.notify(kind, &event));
        }
        let (judge, scene) = self.judge_and_scene();
        judge.changed(&scene, change, by)
    }

    pub(crate) fn judge_and_scene(&mut self) -> (&mut Judge, Scene<'_>) {
        let World { judge, server, leaders, strays, store, routers, now, .. } = self;
        let (expects_routers, routers) = (routers.is_some(), routers.as_deref().unwrap_or_default());
        (judge, Scene { server, leaders, strays, store: store.as_ref(), expects_routers, routers, now: *now })
    }

    pub(crate) fn start(&mut self, as_standby: bool, story: &mut Story) -> Made {
        self.terms += 1;
        let routers = if self.routers.is_some() { Routers::Attached } else { Routers::Off };
        let (sessions, upstream_annotations) = (self.store.is_some(), self.has_upstream_annotations);
        let options = Config { sessions, routers, upstream_annotations, ..Config::default() };
        self.leaders.push(Leader::new(self.terms, &self.server, options, as_standby));
        let policies = Event::PoliciesChanged(self.plugins.installed(&self.ledgers));
        self.tell(self.leaders.len() - 1, policies, story).map(|()| true)
    }

    fn elect(&mut self, seat: Seat, story: &mut Story) -> Made {
        let Some(leader) = self.leaders.get_mut(seat).filter(|leader| leader.is_standby) else {
            return Ok(false);
        };
        leader.is_standby = false;
        leader.relist(Kind::Sandbox, &self.server);
        // It answers for the members in that list from now on, however late the list arrives.
        leader.watches[Kind::Sandbox as usize].iter().for_each(|list| self.judge.heard(leader.term, list));
        self.tell(seat, Event::Elected, story).map(|()| true)
    }

    fn tell_all(&mut self, event: &Event, story: &mut Story) -> Made {
        (0..self.leaders.len()).try_for_each(|seat| self.tell(seat, event.clone(), story)).map(|()| true)
    }

    pub(crate) fn tell(&mut self, seat: Seat, event: Event, story: &mut Story) -> Result<(), Violation> {
        self.tell_many(seat, vec![event], story)
    }

    /// The one place where the core runs.
    fn tell_many(&mut self, seat: Seat, events: Vec<Event>, story: &mut Story) -> Result<(), Violation> {
        events.iter().for_each(|event| self.judge.heard(self.leaders[seat].term, event));
        let core = &mut self.leaders[seat].core;
        let requests = core.handle_all(events, self.now);
        let steps = core.take_steps();
        story.coverage.iter_mut().for_each(|coverage| coverage.took(steps));
        if core.is_working() && core.next_wake().is_some_and(|at| at <= self.now) {
            return Err(Violation::new(
                Guarantee::G8,
                "the leader asks to be woken in the past, so it would spin",
            ));
        }
        for request in requests {
            match request {
                Request::Call(call) => {
                    let sent = self.leaders[seat].send(call);
                    story.writes += usize::from(sent.is_write());
                    let (judge, scene) = self.judge_and_scene();
                    judge.sent(&scene, &sent)?;
                }
                Request::Store(request) => {
                    story.writes += usize::from(request != session::Request::Audit);
                    self.leaders[seat].trips.push((request, None));
                }
                Request::Ask(ticket, question) => {
                    let requests = self.routers.iter_mut().flatten().flat_map(|router| &mut router.requests);
                    for request in requests.filter(|it| *it.visit.sandbox() == ticket.actor.key) {
                        request.precedes_question |= ticket.hook == Hook::Lifetime;
                    }
                    self.leaders[seat].questions.push((ticket, question));
                }
                Request::Router(request) => self.ask_routers(seat, request),
                Request::Charge(ticket, charge) => self.leaders[seat].charges.push_back((ticket, charge)),
                Request::Report(Report::Notice(notice)) => {
                    story.tell(|| format!("    Event {} on {}", notice.reason, notice.uid.0));
                    (story.writes, story.accepted_writes) = (story.writes + 1, story.accepted_writes + 1);
                }
                Request::Report(_) | Request::Withdraw(_) => {}
            }
        }
        Ok(())
    }
}
