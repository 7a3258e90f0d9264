//! What the controller would do, found by running it on a copy of the cluster. It only reads.

mod change;
mod fields;
mod overlay;
mod sessions;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berm_core::api::{Call, Outcome, Verb};
use berm_core::hook::Question;
use berm_core::report::{Notice, Report};
use berm_core::view::Ref;
use berm_core::{Config, Controller, Event, Request, Ticket, Time};
use berm_policy::Host;
use futures::future::try_join_all;
use tokio::sync::oneshot;

pub use self::change::Change;
use self::overlay::Overlay;
use self::sessions::Sessions;
use crate::control_loop::{list, now, read};

/// How far the clock is wound on. That covers the writes that the core merely defers. Further on, it
/// would give up on pods for no better reason than that no node runs them here.
pub const HORIZON: Duration = Duration::from_secs(5);
/// Far more than any object takes to settle.
const MAX_CALLS_PER_OBJECT: u32 = 100;

/// One thing that the controller would do.
#[derive(Debug)]
pub enum Effect {
    Write(Box<Change>),
    Event(Notice),
}

/// The real core and policies, over one listing of the cluster. Every write is taken to succeed.
pub struct Rehearsal {
    client: kube::Client,
    host: Host,
    core: Controller,
    overlay: Overlay,
    sessions: Sessions,
    began: Time,
    now: Time,
    /// What the core has yet to hear.
    events: Vec<Event>,
    effects: VecDeque<Effect>,
    calls: HashMap<Ref, u32>,
}

impl Rehearsal {
    /// Lists every kind. `host` must have its policies loaded. A `namespace` of `None` is all of them.
    pub async fn start(
        client: kube::Client,
        namespace: Option<&str>,
        config: Config,
        host: Host,
    ) -> Result<Rehearsal> {
        // Pacing changes only when a thing is done, and would push it beyond the horizon.
        let core = Controller::new(Config {
            destructive_verdict_rate: f64::INFINITY,
            refill_interval: Duration::ZERO,
            replenish_delay: Duration::ZERO,
            ..config
        });
        let mut overlay = Overlay::default();
        let mut events =
            vec![Event::PoliciesChanged { snapshot_scopes: host.snapshot_scopes().borrow().clone() }];
        for kind in core.kinds() {
            let listed = list(&client, kind, namespace).await;
            let (as_of, objects) = listed.with_context(|| format!("cannot list the kind {}", kind.name()))?;
            overlay.listed(as_of, &objects);
            events.push(Event::Listed { kind, as_of, objects });
        }
        let (now, (sessions, effects, calls)) = (now(), Default::default());
        Ok(Rehearsal { client, host, core, overlay, sessions, began: now, now, events, effects, calls })
    }

    /// The next thing that would happen, or `None` once nothing more follows.
    pub async fn next(&mut self) -> Result<Option<Effect>> {
        while self.effects.is_empty() {
            if self.events.is_empty() {
                let Some(wake) = self.core.next_wake() else { break };
                let wake = wake.max(self.now + Duration::from_millis(1));
                if wake > self.began + HORIZON {
                    break;
                }
                self.now = wake;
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
                Request::Store(request) => {
                    let reply = self.sessions.serve(&request);
                    self.events.push(Event::Stored(request, reply));
                }
                Request::Report(Report::Notice(notice)) => self.effects.push_back(Effect::Event(notice)),
                Request::Report(_) => {}
            }
        }
        let answers = questions.into_iter().map(|(ticket, question)| ask(&self.host, ticket, question));
        self.events.extend(try_join_all(answers).await?);
        Ok(())
    }

    async fn call(&mut self, call: Arc<Call>) -> Result<()> {
        let (target, count) = (&call.target, self.calls.entry(call.target.clone()).or_default());
        if call.verb != Verb::Read {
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
            let delay = self.now.since(self.began);
            self.effects.push_back(Effect::Write(Box::new(Change { call, before, after, collected, delay })));
        }
        Ok(())
    }
}

async fn ask(host: &Host, ticket: Ticket, question: Question) -> Result<Event> {
    let (reply, answer) = oneshot::channel();
    host.ask(question, move |asked| drop(reply.send(asked.answer)));
    Ok(Event::Answered(ticket, answer.await.context("the plugin host has stopped")?))
}
