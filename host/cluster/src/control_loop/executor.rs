//! Carries out the core's requests. Each one's result goes back to the core as an event.

use std::collections::HashMap;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use berm_core::report::Report;
use berm_core::view::{Kind, Namespaces};
use berm_core::{Controller, Event, Request, Ticket, session};
use berm_policy::{Host, Queued};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::event_recorder::EventRecorder;
use super::throttle::Throttle;
use crate::kube_api::call::execute;
use crate::policy_configmaps::Ledgers;
use crate::routers::Term;
use crate::sessions::SessionStore;
use crate::telemetry::{CompletedCall, Telemetry};

/// Dropping it abandons the requests in flight.
pub(super) struct Executor<'a> {
    pub client: &'a kube::Client,
    pub host: &'a Host,
    pub ledgers: &'a Ledgers,
    pub sessions: &'a Option<SessionStore>,
    pub telemetry: &'a Telemetry,
    pub namespaces: Namespaces,
    pub routers: Option<Term>,
    pub throttle: Throttle,
    pub recorder: EventRecorder,
    /// API calls and store requests. One that is still throttled at the stop gives `None`.
    pub requests: JoinSet<Option<Event>>,
    /// The questions that are out. Removing one withdraws it.
    pub questions: HashMap<Ticket, Queued>,
    /// For the plugin host's threads.
    pub answer_sender: mpsc::UnboundedSender<Event>,
}

impl Executor<'_> {
    pub fn start(&mut self, request: Request, core: &Controller) -> Result<()> {
        match request {
            Request::Call(call) => {
                let (client, throttle, telemetry) =
                    (self.client.clone(), self.throttle.clone(), self.telemetry.clone());
                let actor = core.object(&call.actor).cloned();
                self.requests.spawn(async move {
                    throttle.acquire().await?;
                    let (sent, clock) = (SystemTime::now(), Instant::now());
                    let outcome = execute(&client, &call).await;
                    let completed = CompletedCall { call, actor, sent, took: clock.elapsed(), outcome };
                    telemetry.replied(&completed);
                    Some(Event::Replied(completed.call, completed.outcome))
                });
            }
            Request::Ask(ticket, question) => {
                let (answers, telemetry) = (self.answer_sender.clone(), self.telemetry.clone());
                let key = ticket.clone();
                let queued = self.host.ask(*question, move |evaluation| {
                    let _ = answers.send(match evaluation.inspect(|it| telemetry.evaluated(it)) {
                        Some(evaluation) => Event::Answered(ticket, evaluation.into_controller_answer()),
                        None => Event::Dropped(ticket),
                    });
                });
                self.questions.insert(key, queued);
            }
            Request::Withdraw(ticket) => drop(self.questions.remove(&ticket)),
            Request::Charge(ticket, charge) => {
                let (ledgers, throttle) = (self.ledgers.clone(), self.throttle.clone());
                self.requests.spawn(async move {
                    throttle.acquire().await?;
                    let clearance = ledgers.charge(&charge).await;
                    Some(Event::Charged(ticket, charge, clearance))
                });
            }
            Request::Store(request) => {
                let store = self.sessions.clone().context("there is no session store")?;
                let claims = (request == session::Request::Audit).then(|| core.objects(Kind::Claim));
                let claims = claims.into_iter().flatten().map(|claim| claim.meta().uid.clone()).collect();
                let (pending, telemetry) =
                    (store.send(request, self.namespaces.clone(), claims), self.telemetry.clone());
                self.requests.spawn(async move {
                    let (request, reply) = pending.await;
                    telemetry.stored(&request, &reply);
                    Some(Event::Stored(request, reply))
                });
            }
            Request::Router(request) => self.routers.as_mut().context("there are no routers")?.start(request),
            Request::Report(Report::Notice(notice)) => self.recorder.send(notice),
            Request::Report(report) => self.telemetry.reported(&report, core),
        }
        Ok(())
    }

    /// Forgets the questions that these events end.
    pub fn close_questions(&mut self, events: &[Event]) {
        for event in events {
            if let Event::Answered(ticket, _) | Event::Dropped(ticket) = event {
                self.questions.remove(ticket);
            }
        }
    }

    /// Waits for the requests in flight, and the Events that are queued.
    pub async fn finish(self) {
        self.requests.join_all().await;
        self.recorder.finish().await;
    }
}
