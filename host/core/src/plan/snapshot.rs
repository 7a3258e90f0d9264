//! The snapshot hook, and the bound on holding back a loss of readiness.

use smol_str::format_smolstr;

use super::cause::{Cause, NOT_READY, SNAPSHOT_REJECTED, STARTING};
use super::{Cx, Plan};
use crate::guard::LONGEST_FALSE_READINESS;
use crate::hook::snapshot::{self, Action};
use crate::hook::{self, Failure, Hook, Ruling, Subject};
use crate::progress::Operation;
use crate::report::Guard;
use crate::view::{Pod, Truth, type_};
use crate::{Step, Text, Time};

/// What keeps a healthy pod from counting as ready, if anything does.
pub(super) fn objection(
    cx: &mut Cx,
    subject: &Subject,
    operation: Operation,
    pod: &Pod,
) -> Plan<Option<Cause>> {
    let waiting = if operation == Operation::Run { NOT_READY } else { STARTING };
    let (name, message) = match ask(cx, subject, Some(operation), pod)? {
        Ruling::Verdict { policy, action: hook::Action::Snapshot(Action::Defer(_)), reason } => {
            (waiting, format_smolstr!("The policy {policy} holds back readiness: {reason}"))
        }
        Ruling::Verdict { policy, action: hook::Action::Snapshot(Action::Reject), reason } => {
            (SNAPSHOT_REJECTED, format_smolstr!("The policy {policy} rejects the pod: {reason}"))
        }
        Ruling::Failed { policy, failure: Failure::Loading } => {
            (waiting, format_smolstr!("Readiness waits for the policy {policy} to load"))
        }
        Ruling::Failed { policy, failure: Failure::Error(error) } => {
            (waiting, format_smolstr!("Readiness waits for the policy {policy}, which failed: {error}"))
        }
        Ruling::Verdict { .. } | Ruling::NoOpinion => return Ok(None),
    };
    Ok(Some(Cause::new(name, message)))
}

/// Whether a Sandbox stays Ready for now, though its pod is not healthy.
pub(super) fn defers_loss(cx: &mut Cx, subject: &Subject, pod: &Pod, pool_member: bool) -> Plan<bool> {
    let noticed = *cx.memory.loss_noticed.get_or_insert(cx.now);
    let lapse = pod.conditions.get(type_::READY).filter(|ready| ready.status != Truth::True);
    // A node's clock may be ahead.
    let deadline = lapse.map_or(noticed, |ready| ready.since.min(noticed)) + LONGEST_FALSE_READINESS;
    let overdue = cx.is_due(deadline);
    let ruling = match overdue {
        true => cx.last_reply(Hook::Snapshot).map(|reply| reply.ruling.clone()),
        false => Some(ask(cx, subject, None, pod)?),
    };
    let Some(policy) = ruling.and_then(deferring_policy) else { return Ok(false) };
    if overdue || pool_member {
        cx.veto(Hook::Snapshot, &policy, Guard::LossOfReadiness);
        return Ok(false);
    }
    cx.reach(Step::DeferLoss);
    Ok(true)
}

fn deferring_policy(ruling: Ruling) -> Option<Text> {
    match ruling {
        Ruling::Verdict { policy, action: hook::Action::Snapshot(Action::Defer(_)), .. }
        | Ruling::Failed { policy, .. } => Some(policy),
        Ruling::Verdict { .. } | Ruling::NoOpinion => None,
    }
}

fn ask(cx: &mut Cx, subject: &Subject, operation: Option<Operation>, pod: &Pod) -> Plan<Ruling> {
    let state = |ready: bool| if ready { "ready" } else { "not-ready" }.into();
    cx.ask(Hook::Snapshot, subject, &(pod.meta.stamp(), operation), |cx| {
        hook::Input::Snapshot(snapshot::Input {
            settled: state(!pod.is_healthy()),
            proposed: state(pod.is_healthy()),
            operation: operation.map(Operation::name),
            pod: describe(pod, cx.now),
        })
    })
}

fn describe(pod: &Pod, now: Time) -> snapshot::Pod {
    let conditions = pod.conditions.0.iter().map(|condition| snapshot::Condition {
        name: condition.type_.clone(),
        status: condition.status.name().into(),
        reason: condition.reason.clone(),
        message: condition.message.clone(),
        age: now.since(condition.since),
    });
    let containers = pod.containers.iter().map(|container| snapshot::Container {
        name: container.name.clone(),
        init: container.init,
        state: container.state.name().into(),
        reason: container.reason.clone(),
        ready: container.ready,
        restart_count: container.restart_count,
        image: container.image.clone(),
        image_id: container.image_id.clone(),
    });
    snapshot::Pod {
        uid: pod.meta.uid.0.clone(),
        generation: pod.meta.generation,
        phase: pod.phase.name().into(),
        node: pod.node.clone(),
        conditions: conditions.collect(),
        annotations: pod.meta.annotations.clone(),
        containers: containers.collect(),
    }
}
