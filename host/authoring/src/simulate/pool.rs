//! One simulated pool, run by the real core. API calls take no time, and a pod takes the warm-up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use berm_core::api::{Call, Verb};
use berm_core::hook::{Action, Answer, Failure, Input, Question, Ruling};
use berm_core::report::Report;
use berm_core::view::{
    Claim, Condition, Key, Kind, Meta, Object, Phase, Pod, Pool, Ref, Sandbox, Template, Truth, Uid, Version,
    View, type_,
};
use berm_core::{Config, Controller, Event, Overlay, Request, Text, Time};
use berm_policy::CandidateEvaluator;
use indicatif::ProgressBar;

use super::trace::Trace;

/// The trace is plotted in this many slices.
pub const SLICES: usize = 480;
const NAME: Text = Text::new_static("simulated");

#[derive(Default)]
pub struct Run {
    pub claims: usize,
    /// How long each claim waited that found no Ready member.
    pub waits: Vec<Duration>,
    /// The total time that members spent Ready and unclaimed.
    pub idle: Duration,
    pub target_changes: u64,
    pub failed_calls: u64,
    pub first_failure: Option<Text>,
    pub slices: Vec<Slice>,
}

/// The target and the ready members are means over the slice.
#[derive(Clone, Default)]
pub struct Slice {
    pub target: f64,
    pub ready: f64,
    pub misses: u32,
}

struct Simulation<'a> {
    policy: &'a CandidateEvaluator<'a>,
    warm_up: Duration,
    core: Controller,
    cluster: Overlay,
    now: Time,
    /// When the trace begins, and how long it lasts. Only that time is counted.
    measured: (Time, Duration),
    events: Vec<Event>,
    /// The pods that are starting, each with the time at which it is ready.
    starting: VecDeque<(Time, Key, Uid)>,
    waiting_claims: usize,
    target: u32,
    ready: u32,
    run: Run,
}

/// The pool has had time to fill when the trace begins. A claim is deleted once it is served.
pub fn run(
    policy: &CandidateEvaluator,
    replicas: u32,
    warm_up: Duration,
    trace: &Trace,
    progress: &ProgressBar,
) -> Run {
    let (core, start) = (Controller::new(Config::default()), trace.start);
    let mut simulation = Simulation {
        policy,
        warm_up,
        events: Kind::ALL.map(|kind| Event::whole_list(kind, Version(0), Vec::new())).into(),
        core,
        cluster: Overlay::default(),
        now: start - 2 * warm_up - Duration::from_secs(5),
        measured: (start, trace.length),
        starting: VecDeque::new(),
        waiting_claims: 0,
        target: 0,
        ready: 0,
        run: Run { claims: trace.claims.len(), slices: vec![Slice::default(); SLICES], ..Run::default() },
    };
    simulation.put(Template { meta: simulation.meta(NAME), ..Template::default() });
    simulation.put(Pool { meta: simulation.meta(NAME), replicas, template: NAME, ..Pool::default() });
    for (number, at) in trace.claims.iter().enumerate() {
        simulation.run_until(start + *at);
        simulation.put(Claim {
            meta: simulation.meta(format!("claim-{number}").into()),
            pool: NAME,
            ..Claim::default()
        });
        simulation.waiting_claims += 1;
        progress.inc(1);
    }
    simulation.run_until(start + trace.length);
    while simulation.waiting_claims > 0 {
        simulation.run_until(simulation.now + warm_up);
    }
    progress.finish();
    simulation.run
}

impl Simulation<'_> {
    fn meta(&self, name: Text) -> Meta {
        let key = Key { namespace: "default".into(), name: name.clone() };
        // Unlike a real creationTimestamp, this keeps milliseconds, since a claim's wait is counted from it.
        Meta { key, uid: Uid(name), generation: 1, created: self.now, ..Meta::default() }
    }

    fn put(&mut self, object: impl Into<Object>) {
        let object = object.into();
        self.events.extend(self.cluster.found(&object.to_ref(), Some(object)));
    }

    fn run_until(&mut self, end: Time) {
        loop {
            self.settle();
            let pod = self.starting.front().map(|(at, ..)| *at);
            let next = self.core.next_wake().into_iter().chain(pod).min().filter(|at| *at <= end);
            self.advance_clock(next.map_or(end, |at| at.max(self.now)));
            if next.is_none() {
                return;
            }
            while let Some((_, key, uid)) = self.starting.pop_front_if(|(at, ..)| *at <= self.now) {
                self.turn_ready(key, &uid);
            }
            self.events.push(Event::Tick);
        }
    }

    /// Runs the core until it is idle. Policies answer only after every API call, as if plugins were slow.
    fn settle(&mut self) {
        let mut questions = Vec::new();
        while !self.events.is_empty() {
            for request in self.core.handle_all(std::mem::take(&mut self.events), self.now) {
                match request {
                    Request::Call(call) => self.serve(call),
                    Request::Ask(ticket, question) => questions.push((ticket, question)),
                    Request::Report(Report::Served { claim, .. }) => self.served(claim),
                    Request::Charge(..)
                    | Request::Report(_)
                    | Request::Store(_)
                    | Request::Withdraw(_)
                    | Request::Router(_) => {}
                }
            }
            if self.events.is_empty() {
                for (ticket, question) in questions.drain(..) {
                    let answer = self.answer(*question);
                    self.events.push(Event::Answered(ticket, answer));
                }
            }
        }
    }

    /// No pod fails here, so the other hooks need no plugin: their defaults are to wait and to accept.
    fn answer(&mut self, question: Question) -> Answer {
        let Input::Scale(pool) = &question.input else { return Ruling::NoOpinion.into() };
        let (limit, answer) = (pool.max_replicas, self.policy.ask(question));
        let mut errors = Vec::from_iter(answer.passed_over.iter().map(|(_, error)| error));
        match &answer.ruling {
            Ruling::Verdict { action: Action::Scale(action), .. } => {
                let has_moved = std::mem::replace(&mut self.target, action.target.min(limit)) != self.target;
                self.run.target_changes += u64::from(has_moved && self.now >= self.measured.0);
            }
            Ruling::Failed { failure: Failure::Error(error), .. } => errors.push(error),
            _ => {}
        }
        for error in errors {
            self.run.failed_calls += 1;
            self.run.first_failure.get_or_insert_with(|| error.clone());
        }
        answer
    }

    fn serve(&mut self, call: Arc<Call>) {
        let is_idle = |cluster: &Overlay| {
            let sandbox = cluster.get(&call.target).and_then(Sandbox::unwrap);
            u32::from(sandbox.is_some_and(|it| {
                it.status.conditions.is_ready() && it.meta.controller_of(Kind::Pool).is_some()
            }))
        };
        self.ready -= is_idle(&self.cluster);
        let (outcome, watched) = self.cluster.serve(&call, self.now);
        self.ready += is_idle(&self.cluster);
        self.events.push(Event::Replied(call.clone(), outcome));
        self.events.extend(watched);
        match (&call.verb, self.cluster.get(&call.target)) {
            // It has an address at once, so a claim that finds no Ready member may take one that is starting.
            (Verb::Create(_), Some(Object::Pod(pod))) => {
                self.starting.push_back((
                    self.now + self.warm_up,
                    pod.meta.key.clone(),
                    pod.meta.uid.clone(),
                ));
                self.put(Pod { ips: vec![NAME], ..Pod::clone(pod) });
            }
            (Verb::Delete(..), None) => self.remove([Kind::Sandbox, Kind::Pod], &call.target.key),
            _ => {}
        }
    }

    fn turn_ready(&mut self, key: Key, uid: &Uid) {
        let pod = self.cluster.get(&Ref::new(Kind::Pod, key)).and_then(Pod::unwrap);
        let Some(mut pod) = pod.filter(|pod| pod.meta.uid == *uid).map(|pod| Pod::clone(pod)) else { return };
        pod.phase = Phase::Running;
        pod.conditions.0.push(Condition {
            type_: type_::READY.into(),
            status: Truth::True,
            ..Condition::default()
        });
        self.put(pod);
    }

    fn served(&mut self, key: Key) {
        let Some(claim) =
            self.cluster.get(&Ref::new(Kind::Claim, key.clone())).and_then(Claim::unwrap).cloned()
        else {
            return;
        };
        self.waiting_claims -= 1;
        if claim.meta.created < self.now {
            self.run.waits.push(self.now.since(claim.meta.created));
            let slice = self.slice_at(claim.meta.created);
            self.run.slices[slice].misses += 1;
        }
        self.remove([Kind::Claim], &key);
        claim
            .status
            .sandbox
            .iter()
            .for_each(|name| self.remove([Kind::Sandbox, Kind::Pod], &key.sibling(name)));
    }

    fn remove<const N: usize>(&mut self, kinds: [Kind; N], key: &Key) {
        self.events
            .extend(kinds.into_iter().filter_map(|kind| self.cluster.forget(&Ref::new(kind, key.clone()))));
    }

    fn advance_clock(&mut self, until: Time) {
        let (start, length) = self.measured;
        let (mut from, to) = (self.now.max(start), until.min(start + length));
        self.run.idle += to.since(from) * self.ready;
        let width = length.as_secs_f64() / SLICES as f64;
        while from < to {
            let index = self.slice_at(from);
            let end = (start + Duration::from_secs_f64(width * (index + 1) as f64))
                .clamp(from + Duration::from_millis(1), to);
            let (slice, share) = (&mut self.run.slices[index], end.since(from).as_secs_f64() / width);
            slice.target += share * f64::from(self.target);
            slice.ready += share * f64::from(self.ready);
            from = end;
        }
        self.now = until;
    }

    fn slice_at(&self, time: Time) -> usize {
        slice_of(time.since(self.measured.0), self.measured.1)
    }
}

pub fn slice_of(offset: Duration, length: Duration) -> usize {
    ((offset.div_duration_f64(length) * SLICES as f64) as usize).min(SLICES - 1)
}
