//! What the controller would do, found by running it on a copy of the cluster. It only reads.

mod budgets;
mod effect;
mod fields;
mod listing;
mod sessions;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berm_cluster::clock::now;
use berm_cluster::kube_api::read;
use berm_core::api::{Call, Outcome, Verb};
use berm_core::diagnosis::Diagnosis;
use berm_core::hook::{Action, Answer, Hook, Question, Ruling, scale};
use berm_core::report::Report;
use berm_core::status::{CauseKind, StatusAnnotation};
use berm_core::view::{Object, Ref};
use berm_core::{Config, Controller, Event, Overlay, Request, Steps, Ticket, Time, session};
use berm_policy::{Evaluation, Host};
use futures::future::try_join_all;
use tokio::sync::oneshot;

use self::budgets::InMemoryBudgets;
pub use self::effect::{Change, Effect};
pub use self::listing::Listing;
use self::sessions::InMemorySessions;

/// How far a dry run advances the clock. That covers the writes that the core merely defers. Any later,
/// it would give up on pods only because no node runs them here.
pub const HORIZON: Duration = Duration::from_secs(5);
/// This ends a run without a horizon whose policy answers `wait` for ever.
const MAX_WAKES: u32 = 500;
/// Far more than any object takes to settle.
const MAX_CALLS_PER_OBJECT: u32 = 100;

/// The real core and policies, over one listing of the cluster. Every write is taken to succeed.
pub struct DryRun {
    client: kube::Client,
    host: Option<Host>,
    core: Controller,
    overlay: Overlay,
    sessions: InMemorySessions,
    budgets: InMemoryBudgets,
    began: Time,
    now: Time,
    /// Queued for the core.
    events: Vec<Event>,
    effects: VecDeque<Effect>,
    calls: HashMap<Ref, u32>,
    /// The objects to plan, as they were listed. Empty is all of them.
    focus: BTreeMap<Ref, Object>,
    /// How far the clock may advance.
    horizon: Option<Duration>,
    wakes: u32,
    /// Whether a pool in focus keeps the target in its status, whatever the policies say here.
    keeps_targets: bool,
}

impl DryRun {
    /// `host` must have its policies loaded. Without one, no policy has an opinion.
    pub fn start(
        client: kube::Client,
        Listing { overlay, mut events, namespaces }: Listing,
        config: Config,
        host: Option<Host>,
    ) -> DryRun {
        // Pacing changes only when a thing is done, and would push it beyond the horizon.
        let core = Controller::new(Config {
            destructive_verdict_rate: f64::INFINITY,
            refill_interval: Duration::ZERO,
            replenish_delay: Duration::ZERO,
            backlog_per_round: usize::MAX,
            routers: berm_core::Routers::Unseen,
            namespaces,
            ..config
        });
        let policies = host.as_ref().map(|host| host.policies().borrow().clone());
        events.extend(policies.clone().map(Event::PoliciesChanged));
        let (now, (sessions, effects, calls, focus)) = (now(), Default::default());
        DryRun {
            client,
            host,
            core,
            overlay,
            sessions,
            budgets: InMemoryBudgets::of(policies.unwrap_or_default()),
            began: now,
            now,
            events,
            effects,
            calls,
            focus,
            horizon: Some(HORIZON),
            wakes: 0,
            keeps_targets: true,
        }
    }

    /// Plans only these, up to a horizon of their own. What only the running controller knows is read from their
    /// status: that a request is refused, that the session store is down, and a pool's target.
    pub(crate) fn focus_on(&mut self, actors: Vec<Object>, horizon: Option<Duration>) {
        self.horizon = horizon;
        self.focus = actors.into_iter().map(|actor| (actor.to_ref(), actor)).collect();
        self.core.confine_to(self.focus.keys().cloned().collect());
    }

    /// Before the first round, so that two runs can be compared.
    pub(crate) fn set_clock(&mut self, now: Time) {
        (self.began, self.now) = (now, now);
    }

    /// Follows the policies' own targets, though they lack the pools' history here.
    pub(crate) fn follow_scale_policies(&mut self) {
        self.keeps_targets = false;
    }

    /// Plans this object no further.
    pub(crate) fn drop_from_focus(&mut self, actor: &Ref) {
        self.core.stop_planning(actor);
    }

    pub(crate) fn object(&self, object_ref: &Ref) -> Option<&Object> {
        self.overlay.get(object_ref)
    }

    /// How far the clock has advanced.
    pub(crate) fn elapsed(&self) -> Duration {
        self.now.since(self.began)
    }

    /// The steps that the planners have taken.
    pub(crate) fn take_steps(&mut self) -> Steps {
        self.core.take_steps()
    }

    /// Whether no timer is left.
    pub(crate) fn is_idle(&self) -> bool {
        self.core.next_wake().is_none()
    }

    /// The next thing that would happen, or `None` once nothing more follows.
    pub async fn next(&mut self) -> Result<Option<Effect>> {
        while self.effects.is_empty() {
            if self.events.is_empty() {
                let Some(wake) = self.core.next_wake() else { break };
                let wake = wake.max(self.now + Duration::from_millis(1));
                if self.horizon.map_or(self.wakes == MAX_WAKES, |horizon| wake > self.began + horizon) {
                    break;
                }
                (self.now, self.wakes) = (wake, self.wakes + 1);
            }
            self.round().await?;
        }
        Ok(self.effects.pop_front())
    }

    async fn round(&mut self) -> Result<()> {
        let mut questions = Vec::new();
        for request in self.core.handle_all(self.events.drain(..), self.now) {
            match request {
                Request::Call(call) => self.call(call).await?,
                Request::Ask(ticket, question) => questions.push((ticket, *question)),
                Request::Store(request) => self.store(request),
                Request::Charge(ticket, charge) => {
                    self.events.extend(self.budgets.serve(ticket, charge, self.now))
                }
                Request::Report(Report::Notice(notice)) => self.effects.push_back(Effect::Event(notice)),
                Request::Report(Report::Veto { actor, hook, policy, guard }) => {
                    self.effects.push_back(Effect::Veto { actor, hook, policy, guard });
                }
                Request::Report(_) | Request::Withdraw(_) | Request::Router(_) => {}
            }
        }
        let Some(host) = &self.host else {
            let no_opinion = |(ticket, _)| Event::Answered(ticket, Ruling::NoOpinion.into());
            self.events.extend(questions.into_iter().map(no_opinion));
            return Ok(());
        };
        let answers = questions.into_iter().map(|(ticket, question)| ask(host, ticket, question));
        for (ticket, evaluation) in try_join_all(answers).await? {
            let Some(evaluation) = evaluation else {
                self.events.push(Event::Dropped(ticket));
                continue;
            };
            let recorded = self
                .focus
                .get(&ticket.actor)
                .filter(|_| ticket.hook == Hook::Scale && self.keeps_targets)
                .and_then(recorded_target);
            self.events
                .push(Event::Answered(ticket.clone(), recorded.unwrap_or_else(|| evaluation.answer.clone())));
            self.effects.push_back(Effect::Asked(ticket.actor, evaluation));
        }
        Ok(())
    }

    fn store(&mut self, request: session::Request) {
        let mut diagnoses = self.focus.values().filter_map(Diagnosis::of);
        let reply = match diagnoses.find_map(|diagnosis| diagnosis.store_failure()) {
            Some(failure) => {
                self.effects.extend((request != session::Request::Audit).then_some(Effect::Refused(None)));
                failure
            }
            None => self.sessions.serve(&request),
        };
        self.events.push(Event::Stored(request, reply));
    }

    async fn call(&mut self, call: Arc<Call>) -> Result<()> {
        if let Some(refusal) = self
            .focus
            .get(&call.actor)
            .and_then(Diagnosis::of)
            .and_then(|it| it.refusal_of(&call, self.elapsed()))
        {
            self.events.push(Event::Replied(call.clone(), Outcome::Refused(refusal)));
            self.effects.push_back(Effect::Refused(Some(call)));
            return Ok(());
        }
        let (target, count) = (&call.target, self.calls.entry(call.target.clone()).or_default());
        // A focused run ends at its first real step, and until then may write any number of attempt counts.
        if call.verb != Verb::Read && self.focus.is_empty() {
            *count += 1;
        }
        ensure!(*count <= MAX_CALLS_PER_OBJECT, "{target} does not settle: Berm would go on writing to it");
        // The lists leave out unlabelled objects, and those made between one list and the next.
        if !self.overlay.knows(target) {
            let found = read(&self.client, target).await.with_context(|| format!("cannot read {target}"))?;
            self.events.extend(self.overlay.found(target, found));
        }
        let before = self.overlay.get(target).cloned();
        let (outcome, watched) = self.overlay.serve(&call, self.now);
        let after = self.overlay.get(target).cloned();
        let is_done = matches!(outcome, Outcome::Done(_));
        self.events.push(Event::Replied(call.clone(), outcome));
        self.events.extend(watched);

        if is_done && before != after {
            let deleted = before.as_ref().filter(|_| after.is_none());
            let gone = deleted.map(|owner| self.overlay.collect_garbage(owner.meta())).unwrap_or_default();
            let (collected, watched): (_, Vec<_>) = gone.into_iter().unzip();
            self.events.extend(watched.into_iter().flatten());
            let delay = self.elapsed();
            self.effects.push_back(Effect::Write(Box::new(Change { call, before, after, collected, delay })));
        }
        Ok(())
    }
}

async fn ask(host: &Host, ticket: Ticket, question: Question) -> Result<(Ticket, Option<Evaluation>)> {
    let (reply, evaluation) = oneshot::channel();
    let _queued = host.ask(question, move |asked| drop(reply.send(asked)));
    Ok((ticket, evaluation.await.context("the plugin host has stopped")?))
}

/// The controller's last target for a pool. It depends on the claim history, which only the controller has.
fn recorded_target(pool: &Object) -> Option<Answer> {
    let StatusAnnotation { cause, message, target, policy, .. } = StatusAnnotation::read(pool.meta())?;
    let action =
        scale::Action { target, max_create: (cause != CauseKind::Policy).then_some(0), ask_again: None };
    Some(Ruling::Verdict { policy: policy?, action: Action::Scale(action), reason: message }.into())
}
