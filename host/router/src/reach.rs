//! Holds a request until there is a connection to its sandbox's pod.

use std::time::Duration;

use berm_cluster::clock::now;
use berm_cluster::kube_api;
use berm_core::router::{Refusal, Route, Target};
use berm_core::view::{Key, Kind, Ref};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Shared;
use crate::backends::Backend;
use crate::destination::Destination;
use crate::error::Error;
use crate::exchange::Exchange;
use crate::table::Change;

pub const MAX_LIVE_READS: usize = 8;
const LIVE_READ_DEADLINE: Duration = Duration::from_secs(2);
/// How long a pod that has been Ready for a while may refuse connections.
const REDIAL_FOR: Duration = Duration::from_millis(1500);
const REDIAL_AFTER: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(250)];

enum Step {
    Dial(Target),
    Wait(Change),
    RefuseUnlessStale(Refusal, Change),
    Refuse(Refusal),
}

/// On success the request counts as open.
pub async fn connect(exchange: &Exchange, destination: &Destination) -> Result<Backend, Error> {
    let step = next_step(exchange);
    if let Step::Dial(target) = &step
        && let Some(pooled) =
            exchange.shared.backends.take(target, destination.port, destination.is_grpc).await
    {
        return Ok(pooled);
    }
    // Boxed, so that this rare path does not enlarge every request's future.
    Box::pin(hold(exchange, destination, step)).await
}

fn next_step(exchange: &Exchange) -> Step {
    let table = &exchange.shared.table;
    let step = exchange.with_visit(|core, visit| match core.route(visit, now()) {
        Route::Forward(target) => Step::Dial(target),
        Route::Hold => Step::Wait(table.next_change(visit.sandbox())),
        Route::Refuse(why) if why.may_be_outdated() && !visit.is_accepted() => {
            Step::RefuseUnlessStale(why, table.next_change(visit.sandbox()))
        }
        Route::Refuse(why) => Step::Refuse(why),
    });
    step.unwrap_or(Step::Refuse(Refusal::Unknown))
}

async fn hold(exchange: &Exchange, destination: &Destination, mut step: Step) -> Result<Backend, Error> {
    let (shared, sandbox) = (&exchange.shared, &destination.sandbox);
    let call_deadline =
        destination.timeout.filter(|it| destination.is_grpc && *it < shared.options.hold_timeout);
    let deadline = exchange.began + call_deadline.unwrap_or(shared.options.hold_timeout);
    let gave_up = || match call_deadline {
        Some(_) => Error::timed_out(sandbox),
        None => not_ready(sandbox, shared.options.hold_timeout),
    };
    let mut dials = None;
    loop {
        match step {
            Step::Refuse(why) => return Err(Error::refused(why, sandbox)),
            Step::RefuseUnlessStale(why, ref change)
                if !is_behind(shared, sandbox).await && !change.has_come() =>
            {
                return Err(Error::refused(why, sandbox));
            }
            Step::Wait(mut change) | Step::RefuseUnlessStale(_, mut change) => {
                timeout_at(deadline, change.wait()).await.map_err(|_| gave_up())?;
            }
            Step::Dial(target) => {
                let first = dials
                    .take()
                    .filter(|(pod, _)| *pod == target.pod)
                    .map_or(Instant::now(), |(_, first)| first);
                match shared.backends.dial(&target, destination.port, destination.is_grpc).await {
                    Ok(backend) if shared.table.with(|core| core.is_current(&target)) => return Ok(backend),
                    Ok(_) => {}
                    Err(_) => pause_before_redial(exchange, sandbox, &target, first, deadline).await?,
                }
                dials = Some((target.pod, first));
            }
        }
        step = next_step(exchange);
    }
}

/// A pod that has just started may not listen yet.
async fn pause_before_redial(
    exchange: &Exchange,
    sandbox: &Key,
    target: &Target,
    first: Instant,
    deadline: Instant,
) -> Result<(), Error> {
    let shared = &exchange.shared;
    let is_starting = now().since(target.ready_since) < shared.options.hold_timeout;
    if Instant::now() >= deadline || !(is_starting || first.elapsed() < REDIAL_FOR) {
        return Err(shared.metrics.failed(Error::bad_gateway("dial", sandbox), sandbox));
    }
    exchange
        .with_visit(|core, visit| core.hold(visit, now()))
        .transpose()
        .map_err(|why| Error::refused(why, sandbox))?;
    shared.metrics.redialled(sandbox);
    sleep((first.elapsed() / 16).clamp(REDIAL_AFTER[0], REDIAL_AFTER[1])).await;
    Ok(())
}

/// An SDK sends its first request the moment that its claim is Ready, and never sends a POST again.
async fn is_behind(shared: &Shared, sandbox: &Key) -> bool {
    if !shared.options.namespaces.contains(&sandbox.namespace) {
        return false;
    }
    let read = async {
        let _turn = shared.live_reads.acquire().await;
        kube_api::read(&shared.client, &Ref::new(Kind::Sandbox, sandbox.clone())).await
    };
    let Ok(Ok(Some(live))) = timeout(LIVE_READ_DEADLINE, read).await else { return false };
    Some(live.meta().version) > shared.table.with(|core| core.version(sandbox))
}

fn not_ready(Key { namespace, name }: &Key, waited: Duration) -> Error {
    let detail = format!(
        "The sandbox {namespace}/{name} was not ready within {}s. `berm explain` says why.",
        waited.as_secs_f32()
    );
    Error::unavailable("not-ready", detail)
}
