//! A claim's session record (G1).
//!
//! Until the hand-out, the claim waits for its record. Afterwards the record follows the claim.

use std::time::Duration;

use smol_str::format_smolstr;

use super::status::Next;
use super::{Order, stuck};
use crate::keys::annotation;
use crate::plan::cause::{self, Cause};
use crate::plan::rollback::Decision;
use crate::plan::{Cx, Plan, Waiting};
use crate::progress::{Operation, Progress};
use crate::session::{Record, Standing, State};
use crate::view::{Pod, Sandbox, reason};
use crate::{Step, Text};

/// The API's default, for a claim without a `shutdownTime`.
const LIFETIME: Duration = Duration::from_secs(8 * 3600);

/// Removing the annotation does not end a session: only the claim's end does.
fn is_wanted(cx: &Cx, order: &Order) -> bool {
    let meta = &order.claim.meta;
    meta.annotation(annotation::SESSION).is_some_and(|it| it.trim().eq_ignore_ascii_case("true"))
        || cx.desk.sessions.has(&meta.uid)
}

/// Why the claim cannot have the session that it asks for.
pub(super) fn obstacle(cx: &Cx, order: &Order, pod: Option<&Pod>) -> Option<&'static str> {
    match is_wanted(cx, order) {
        true if !cx.config.sessions => Some(cause::NO_STORE),
        true if pod.is_some_and(|pod| pod.host_network) => {
            Some("A pod with hostNetwork cannot have a session")
        }
        _ => None,
    }
}

/// Passes with None once the store has what the next step needs: the placeholder before the claim
/// gets a Sandbox, and the whole record before it is Ready.
pub(super) fn gate<'a>(
    cx: &mut Cx,
    order: &Order,
    serving: Option<(&'a Sandbox, &Pod)>,
) -> Plan<Option<Next<'a>>> {
    if order.is_handed_out() || !is_wanted(cx, order) {
        return Ok(None);
    }
    let sandbox = serving.map(|(sandbox, _)| sandbox);
    if let Some(why) = obstacle(cx, order, serving.map(|(_, pod)| pod)) {
        let cause = Cause::new(reason::INVALID_CONFIGURATION, why);
        return Ok(Some(stuck::blocked(cx, order, sandbox, reason::INVALID_CONFIGURATION, &cause)));
    }
    let record =
        serving.map_or_else(|| without_address(order, State::Creating), |(it, pod)| ready(order, it, pod));
    order.is_gated.set(true);
    let Some((cause, _, is_judged)) = write(cx, order, Some(record))? else { return Ok(None) };

    let open = order.record.clone().filter(|record| record.operation == Operation::Publish);
    let mut record = open.unwrap_or_else(|| Progress::begin(Operation::Publish, cx.now)).because(&cause);
    let decision = if is_judged { Decision::Wait } else { stuck::decide(cx, order, sandbox, &record, "")? };
    match decision {
        Decision::Wait | Decision::Postponed => {}
        // `since` stays, or the default's retries would keep every rule's `after` from being reached.
        Decision::Retry { at, .. } => {
            retry(cx, order, at);
            record.attempt = record.attempt.saturating_add(1);
        }
        Decision::RollBack { by } => return Ok(Some(stuck::roll_back(cx, order, sandbox, record, &by))),
    }
    let mut outlook = order.outlook(cx);
    outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
    Ok(Some(Next::new(Step::PublishWaiting, outlook, sandbox)))
}

/// Brings the record in line with the claim's stored status.
pub(super) fn keep_in_step(cx: &mut Cx, order: &Order) -> Plan {
    if !cx.config.sessions || !is_wanted(cx, order) || order.is_gated.get() {
        return Ok(());
    }
    let (claim, cache) = (order.claim, cx.cache);
    let sandbox = order.bound(cx);
    let pod = sandbox.and_then(|sandbox| cache.pod_of(sandbox));
    let record = match (sandbox, pod) {
        _ if order.is_given_up() || pod.is_some_and(|pod| pod.host_network) => None,
        // Until its first audit, a new leader does not know what needs repair.
        _ if cx.desk.sessions.audited() != Some(true) => return Ok(()),
        (Some(sandbox), Some(pod)) if order.stored().is_ready() && pod.ips == claim.status.pod_ips => {
            Some(ready(order, sandbox, pod))
        }
        _ if order.stored().is_ready() => return Ok(()),
        _ if order.is_handed_out() => Some(without_address(order, State::NotReady)),
        _ => Some(without_address(order, State::Creating)),
    };
    let Some((cause, attempt, false)) = write(cx, order, record)? else { return Ok(()) };
    if order.is_handed_out() {
        let record = Progress { attempt, ..Progress::begin(Operation::Publish, cx.now).because(&cause) };
        if let Decision::Retry { at, .. } = stuck::decide(cx, order, sandbox, &record, "")? {
            retry(cx, order, at);
        }
    }
    Ok(())
}

/// None once the store has it. Else the cause, the failures in a row, and whether a retry is set.
fn write(cx: &mut Cx, order: &Order, record: Option<Record>) -> Plan<Option<(Cause, u32, bool)>> {
    let step = if record.is_some() { Step::WriteSession } else { Step::RemoveSession };
    match cx.desk.sessions.keep(&order.claim.meta, record, cx.now) {
        Standing::InStep => Ok(None),
        Standing::Pending => {
            cx.reach(step);
            Err(Waiting)
        }
        Standing::Failed { message, failures, retry_at } => {
            retry_at.into_iter().for_each(|at| cx.wake_at(at));
            let message = format_smolstr!("The session record {}{message}", cause::NOT_STORED);
            Ok(Some((Cause::new(cause::STORE_UNAVAILABLE, message), failures, retry_at.is_some())))
        }
    }
}

fn retry(cx: &mut Cx, order: &Order, at: crate::Time) {
    cx.reach(Step::RetryPublish);
    cx.desk.sessions.retry_at(&order.claim.meta.uid, at);
    cx.wake_at(at);
}

fn without_address(order: &Order, state: State) -> Record {
    let created = order.claim.meta.created;
    let expires = order.claim.lifecycle.shutdown_time.unwrap_or(created + LIFETIME);
    Record { state, sandbox: None, endpoints: Vec::new(), created, expires }
}

fn ready(order: &Order, sandbox: &Sandbox, pod: &Pod) -> Record {
    let endpoint = |ip: &Text, port| match ip.contains(':') {
        true => format_smolstr!("[{ip}]:{port}"),
        false => format_smolstr!("{ip}:{port}"),
    };
    let endpoints =
        pod.ips.first().into_iter().flat_map(|ip| pod.tcp_ports.iter().map(move |port| endpoint(ip, port)));
    Record {
        sandbox: Some(sandbox.meta.uid.clone()),
        endpoints: endpoints.collect(),
        ..without_address(order, State::Ready)
    }
}
