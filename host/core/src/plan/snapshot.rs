//! The snapshot hook, and the bound on holding back a loss of readiness.

use std::time::Duration;

use smol_str::format_smolstr;

use super::{Plan, Planner, budget, facts};
use crate::guard::Guard;
use crate::hook::snapshot::{self, Action, NOT_READY as NOT_READY_STATE, READY as READY_STATE, RESIZED};
use crate::hook::{self, Failure, Hook, Ruling, Subject};
use crate::status::{Cause, CauseKind, Operation, Progress};
use crate::view::{Conditions, Pod, Sandbox, Truth, type_};
use crate::{Step, guard};

/// What a rejection would take away.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stake {
    /// The pod is rejected already. A new leader asks again, and must not count it again.
    Nothing,
    UnusedSandbox,
    HandedOutSandbox,
}

impl Stake {
    pub fn of(record: Option<&Progress>, handed_out: bool) -> Stake {
        match record.is_some_and(|it| it.cause.kind == CauseKind::SnapshotRejected) {
            true => Stake::Nothing,
            false if handed_out => Stake::HandedOutSandbox,
            false => Stake::UnusedSandbox,
        }
    }
}

/// What keeps a healthy pod from counting as ready, if anything does.
pub(super) fn objection(
    planner: &mut Planner,
    subject: &Subject,
    operation: Operation,
    pod: &Pod,
    stake: Stake,
) -> Plan<Option<Cause>> {
    let waiting = if operation == Operation::Run { CauseKind::NotReady } else { CauseKind::Starting };
    let ruling = ask(planner, subject, [NOT_READY_STATE, READY_STATE], Some(operation), pod)?;
    let ruling = within_budget(planner, ruling, subject, pod, stake);
    Ok(object(ruling, waiting, "readiness"))
}

/// What keeps a resize that is in effect from counting as complete, if anything does.
pub(super) fn objection_to_resize(
    planner: &mut Planner,
    stored: &Conditions,
    subject: &Subject,
    pod: &Pod,
    stake: Stake,
) -> Plan<Option<Cause>> {
    // The hook takes one question at a time, and readiness comes first.
    if !(stored.is_ready() && pod.is_healthy()) {
        return Ok(Some(Cause::new(CauseKind::Resizing, "The resize ends once the Sandbox is ready")));
    }
    let ruling = ask(planner, subject, [READY_STATE, RESIZED], Some(Operation::Resize), pod)?;
    let ruling = within_budget(planner, ruling, subject, pod, stake);
    Ok(object(ruling, CauseKind::Resizing, "the end of the resize"))
}

/// A rejection that may not be carried out defers instead. To accept would let a tenant past a policy
/// by using up its budget.
fn within_budget(
    planner: &mut Planner,
    mut ruling: Ruling,
    subject: &Subject,
    pod: &Pod,
    stake: Stake,
) -> Ruling {
    let target = &budget::Target {
        subject,
        pod: Some(pod),
        attempt: 0,
        is_disruption: stake == Stake::HandedOutSandbox,
    };
    if let Ruling::Verdict { policy, action: hook::Action::Snapshot(action @ Action::Reject), .. } =
        &mut ruling
        && stake != Stake::Nothing
        && !matches!(budget::allows(planner, Hook::Snapshot, policy, target), Ok(true))
    {
        *action = Action::Defer(Duration::MAX);
    }
    ruling
}

fn object(ruling: Ruling, waiting: CauseKind, what: &str) -> Option<Cause> {
    let (kind, message) = match ruling {
        Ruling::Verdict { policy, action: hook::Action::Snapshot(Action::Defer(_)), reason } => {
            (waiting, format_smolstr!("The policy {policy} holds back {what}: {reason}"))
        }
        Ruling::Verdict { policy, action: hook::Action::Snapshot(Action::Reject), reason } => {
            (CauseKind::SnapshotRejected, format_smolstr!("The policy {policy} rejects the pod: {reason}"))
        }
        Ruling::Failed { policy, failure: Failure::Loading } => {
            (waiting, format_smolstr!("The policy {policy} is loading, and {what} waits for it"))
        }
        Ruling::Failed { policy, failure: Failure::Error(error) } => {
            (waiting, format_smolstr!("The policy {policy} failed, and {what} waits for it: {error}"))
        }
        Ruling::Verdict { .. } | Ruling::NoOpinion => return None,
    };
    Some(Cause::new(kind, message))
}

/// Whether a Sandbox stays Ready for now, though its pod is not healthy.
pub(super) fn defers_loss(
    planner: &mut Planner,
    subject: &Subject,
    pod: &Pod,
    pool_member: bool,
) -> Plan<bool> {
    let noticed = *planner.memory.loss_noticed.get_or_insert(planner.now);
    let lapse = pod.conditions.get(type_::READY).filter(|ready| ready.status != Truth::True);
    let lapsed = lapse.map(|ready| planner.state.pod_times.since(pod, ready));
    let overdue = planner.is_due(guard::loss_deadline(lapsed, noticed));
    let ruling = match overdue {
        true => planner.last_reply(Hook::Snapshot).map(|reply| reply.ruling.clone()),
        false => Some(ask(planner, subject, [READY_STATE, NOT_READY_STATE], None, pod)?),
    };
    let Some(policy) = ruling.as_ref().and_then(Ruling::deferring_policy) else { return Ok(false) };
    if guard::forbids_deferral(overdue, pool_member) {
        planner.veto(Hook::Snapshot, policy, Guard::LossOfReadiness);
        return Ok(false);
    }
    planner.reach(Step::DeferLoss);
    Ok(true)
}

fn ask(
    planner: &mut Planner,
    subject: &Subject,
    [settled, proposed]: [&str; 2],
    operation: Option<Operation>,
    pod: &Pod,
) -> Plan<Ruling> {
    let sandbox = planner.cache.controller::<Sandbox>(&pod.meta).map(AsRef::as_ref);
    let input = snapshot::Input {
        settled: settled.into(),
        proposed: proposed.into(),
        operation: operation.map(Operation::name),
        pod: describe(planner, pod),
        facts: facts::of_pod(planner, Hook::Snapshot, sandbox, Some(pod))?,
    };
    planner.ask(subject, &pod.meta.stamp(), hook::Input::Snapshot(input))
}

fn describe(planner: &Planner, pod: &Pod) -> snapshot::Pod {
    let conditions = pod.conditions.0.iter().map(|condition| snapshot::Condition {
        name: condition.type_.clone(),
        status: condition.status.name().into(),
        reason: condition.reason.clone(),
        message: condition.message.clone(),
        age: planner.now.since(planner.state.pod_times.since(pod, condition)),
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
