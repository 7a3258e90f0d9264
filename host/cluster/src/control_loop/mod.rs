//! Feeds the core what happens, and does what it asks. No choice is made here.

mod execute;
mod mirror;
#[cfg(test)]
mod model_test;
mod notices;
mod throttle;
mod transport;
mod watch;

use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use berm_core::report::Report;
use berm_core::view::Kind;
use berm_core::{Event, Request, Time};
use berm_policy::Host;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use execute::read;
pub use mirror::Mirror;
use notices::Notices;
pub use throttle::RateLimit;
use throttle::Throttle;
pub(crate) use watch::{Age, list};

use crate::SessionStore;
use crate::telemetry::{Exchange, Telemetry};

/// What a leader works with.
pub struct ControlLoop {
    pub client: kube::Client,
    pub rate_limit: Option<RateLimit>,
    /// The kinds that get no Events.
    pub muted: Vec<Kind>,
    pub host: Host,
    pub sessions: Option<SessionStore>,
    pub telemetry: Telemetry,
}

/// One leader's requests, while they are out. Each ends as an event for the core.
struct Errands<'a> {
    means: &'a ControlLoop,
    throttle: Throttle,
    notices: Notices,
    requests: JoinSet<Option<Event>>,
    answers: mpsc::UnboundedSender<Event>,
}

impl ControlLoop {
    /// One term. After `stop` it sends nothing new, and returns once all that it sent is answered.
    /// Dropping the future abandons those requests.
    pub async fn run(&self, mut mirror: Mirror, stop: CancellationToken) -> Result<()> {
        let Telemetry { metrics, health, .. } = self.telemetry.clone();
        let (to_answers, mut answers) = mpsc::unbounded_channel();
        let throttle = Throttle::new(self.rate_limit, stop.clone());
        let notices =
            Notices::start(self.client.clone(), throttle.clone(), self.muted.clone(), metrics.clone());
        let mut errands =
            Errands { means: self, throttle, notices, requests: JoinSet::new(), answers: to_answers };
        let observer = metrics.clone();
        self.host.observe_shadows(move |hook, policy, outcome| observer.compared(hook, policy, outcome));
        let mut scopes = self.host.snapshot_scopes();
        scopes.mark_changed();

        health.begin_term();
        let mut events = mirror.elect().await?;
        loop {
            let pause = mirror.core.next_wake().map(|at| at.since(now()));
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                changed = scopes.changed() => {
                    changed.context("the plugin host has stopped")?;
                    events.push(Event::PoliciesChanged { snapshot_scopes: scopes.borrow_and_update().clone() });
                }
                () = metrics.census_wanted() => metrics.take_census(&mirror.core),
                Some(reply) = errands.requests.join_next() => events.extend(reply?),
                Some(answer) = answers.recv() => events.push(answer),
                event = mirror.next() => events.push(event?),
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
            while let Some(reply) = errands.requests.try_join_next() {
                events.extend(reply?);
            }
            events.extend(std::iter::from_fn(|| answers.try_recv().ok()));
            events.extend(mirror.waiting());

            for request in mirror.core.handle_all(events.drain(..), now()) {
                errands.begin(request, &mirror)?;
            }
            if mirror.core.has_listed_members() {
                health.finish_starting();
            }
        }
        errands.requests.join_all().await;
        errands.notices.finish().await;
        Ok(())
    }
}

impl Errands<'_> {
    fn begin(&mut self, request: Request, mirror: &Mirror) -> Result<()> {
        let ControlLoop { client, host, sessions, telemetry, .. } = self.means;
        match request {
            Request::Call(call) => {
                let (client, throttle, telemetry) =
                    (client.clone(), self.throttle.clone(), telemetry.clone());
                let actor = mirror.core.object(&call.actor).cloned();
                self.requests.spawn(async move {
                    throttle.turn().await?;
                    let (sent, clock) = (SystemTime::now(), Instant::now());
                    let outcome = execute::call(&client, &call).await;
                    let exchange = Exchange { call, actor, sent, took: clock.elapsed(), outcome };
                    telemetry.replied(&exchange);
                    Some(Event::Replied(exchange.call, exchange.outcome))
                });
            }
            Request::Ask(ticket, question) => {
                let (answers, telemetry) = (self.answers.clone(), telemetry.clone());
                host.ask(*question, move |consultation| {
                    telemetry.consulted(&consultation);
                    let _ = answers.send(Event::Answered(ticket, consultation.for_the_controller()));
                });
            }
            Request::Store(request) => {
                let store = sessions.clone().context("there is no session store")?;
                let (trip, telemetry) = (store.send(request, mirror.namespace.clone()), telemetry.clone());
                self.requests.spawn(async move {
                    let (request, reply) = trip.await;
                    telemetry.stored(&request, &reply);
                    Some(Event::Stored(request, reply))
                });
            }
            Request::Report(Report::Notice(notice)) => self.notices.send(notice),
            Request::Report(report) => telemetry.reported(&report, &mirror.core),
        }
        Ok(())
    }
}

pub(crate) fn now() -> Time {
    crate::wire::time(jiff::Timestamp::now())
}
