//! Feeds the core what happens, and does what it asks. No choice is made here.

mod execute;
mod metrics;
#[cfg(test)]
mod model_test;
mod notices;
mod throttle;
mod watch;

use std::sync::Arc;

use anyhow::{Context, Result};
use berm_core::api::{Call, Outcome};
use berm_core::hook::{Answer, Ruling};
use berm_core::report::Report;
use berm_core::view::Kind;
use berm_core::{Config, Controller, Event, Request, Ticket, Time, session};
use berm_policy::Host;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use execute::read;
pub use metrics::Metrics;
use notices::Notices;
pub use throttle::RateLimit;
use throttle::Throttle;
pub(crate) use watch::list;

use crate::SessionStore;

/// How many events wait before the watches are slowed, and so the most that share one round of plans.
const INBOX: usize = 1024;

/// One leader's term.
pub struct ControlLoop {
    pub client: kube::Client,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub config: Config,
    pub rate_limit: Option<RateLimit>,
    /// The kinds that get no Events.
    pub muted: Vec<Kind>,
    pub host: Host,
    pub sessions: Option<SessionStore>,
    pub metrics: Metrics,
    /// Turns true once every kind is listed.
    pub working: tokio::sync::watch::Sender<bool>,
}

impl ControlLoop {
    /// After `stop` it sends nothing new, and returns once all that it sent is answered. Dropping the
    /// future abandons those requests.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut core = Controller::new(Config { sessions: self.sessions.is_some(), ..self.config.clone() });
        let (to_inbox, mut inbox) = mpsc::channel(INBOX);
        let (to_answers, mut answers) = mpsc::unbounded_channel();
        let follow =
            |kind| watch::follow(self.client.clone(), kind, self.namespace.clone(), to_inbox.clone());
        let mut watches: JoinSet<()> = core.kinds().map(follow).collect();
        let (mut calls, mut stores) = (JoinSet::<Option<_>>::new(), JoinSet::new());
        let throttle = Throttle::new(self.rate_limit, stop.clone());
        let notices = Notices::start(self.client.clone(), throttle.clone(), self.muted.clone());
        let metrics = self.metrics.clone();
        self.host.observe_shadows(move |hook, policy, outcome| metrics.compared(hook, policy, outcome));
        let mut scopes = self.host.snapshot_scopes();
        scopes.mark_changed();

        let mut events = Vec::new();
        loop {
            let pause = core.next_wake().map(|at| at.since(now()));
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                changed = scopes.changed() => {
                    changed.context("the plugin host has stopped")?;
                    events.push(Event::PoliciesChanged { snapshot_scopes: scopes.borrow_and_update().clone() });
                }
                Some(ended) = watches.join_next() => return ended.context("a watch has stopped"),
                Some(reply) = calls.join_next() => events.extend(reply?.map(|reply| self.replied(reply))),
                Some(reply) = stores.join_next() => events.push(self.stored(reply?)),
                Some(answer) = answers.recv() => events.push(self.answered(answer)),
                Some(event) = inbox.recv() => events.push(event),
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => events.push(Event::Tick),
            }
            while let Some(reply) = calls.try_join_next() {
                events.extend(reply?.map(|reply| self.replied(reply)));
            }
            while let Some(reply) = stores.try_join_next() {
                events.push(self.stored(reply?));
            }
            events.extend(std::iter::from_fn(|| answers.try_recv().ok()).map(|answer| self.answered(answer)));
            events.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(INBOX));

            for request in core.handle_all(events.drain(..), now()) {
                match request {
                    Request::Call(call) => {
                        let (client, throttle) = (self.client.clone(), throttle.clone());
                        calls.spawn(async move {
                            throttle.turn().await?;
                            Some(execute::call(client, call).await)
                        });
                    }
                    Request::Ask(ticket, question) => {
                        let answers = to_answers.clone();
                        self.host.ask(*question, move |answer| drop(answers.send((ticket, answer))));
                    }
                    Request::Store(request) => {
                        let store = self.sessions.clone().context("there is no session store")?;
                        stores.spawn(store.send(request, self.namespace.clone()));
                    }
                    Request::Report(Report::Notice(notice)) => notices.send(notice),
                    Request::Report(report) => self.metrics.reported(&report),
                }
            }
            self.metrics.open_requests(core.open_calls());
            if core.has_listed() {
                self.working.send_if_modified(|working| !std::mem::replace(working, true));
            }
        }
        calls.join_all().await;
        stores.join_all().await;
        notices.finish().await;
        Ok(())
    }

    fn replied(&self, (call, outcome): (Arc<Call>, Outcome)) -> Event {
        self.metrics.replied(&call, &outcome);
        let (verb, target, step) = (call.verb.name(), &call.target, call.step);
        match &outcome {
            Outcome::Refused(refusal) => {
                tracing::warn!(?step, error = %refusal.message, "Cannot {verb} {target}")
            }
            Outcome::Unknown(error) => tracing::warn!(?step, %error, "No answer to {verb} {target}"),
            other => tracing::debug!(?step, outcome = other.name(), "Sent {verb} {target}"),
        }
        Event::Replied(call, outcome)
    }

    fn stored(&self, (request, reply): (session::Request, session::Reply)) -> Event {
        // An outage fails every write, and the log needs it only once for each audit.
        let was_up = self.metrics.stored(&request, &reply);
        match &reply {
            session::Reply::Failed(error) if was_up || request == session::Request::Audit => {
                tracing::warn!(%error, "The session store fails");
            }
            session::Reply::Failed(_) => {}
            _ if was_up => {}
            _ => tracing::info!("The session store answers"),
        }
        Event::Stored(request, reply)
    }

    fn answered(&self, (ticket, answer): (Ticket, Answer)) -> Event {
        self.metrics.answered(ticket.hook, &answer);
        if let Ruling::Verdict { policy, action, reason } = &answer.ruling {
            tracing::debug!(hook = %ticket.hook, %policy, verdict = action.name(), %reason, "Asked about {}", ticket.actor);
        }
        Event::Answered(ticket, answer)
    }
}

pub(crate) fn now() -> Time {
    crate::wire::time(jiff::Timestamp::now())
}
