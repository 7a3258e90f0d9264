//! A claim that has a Sandbox reports on it.

use smol_str::format_smolstr;

use super::status::Next;
use super::{ClaimContext, metadata, replace, restore, session, size, stuck};
use crate::hook::Hook;
use crate::plan::{Obstacle, Plan, Planner, deletion, snapshot, subject};
use crate::report::{Launch, Report};
use crate::status::{Cause, CauseKind, Operation, Progress, Reason, SandboxState};
use crate::view::{Pod, Sandbox, View, type_};
use crate::{Step, Text};

const BEING_DELETED: &str = "The Sandbox is being deleted";

pub(super) fn bound<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>, name: &Text) -> Plan<Next<'a>> {
    if let Some(sandbox) = ctx.bound_once_confirmed(planner)? {
        if replace::leaves_terminating(planner, ctx, sandbox) {
            return Ok(Next::new(Step::LeaveTerminating, ctx.conditions(planner), None));
        }
        return plan(planner, ctx, sandbox);
    }
    // The claim unbinds in a write of its own (G6).
    let mut conditions = ctx.conditions(planner);
    match &ctx.record {
        Some(record) if record.discarded_sandbox.is_some() => {}
        _ if ctx.is_rolled_back() => {}
        _ => {
            let cause = Cause::new(CauseKind::Starting, format_smolstr!("The Sandbox {name} is gone"));
            let record = Progress::begin(ctx.fresh_operation(), planner.now).because(&cause);
            conditions.waiting(Reason::DependenciesNotReady, &record);
        }
    }
    let next = Next::new(Step::Unbind, conditions, None);
    let message =
        format_smolstr!("The Sandbox {name} is gone, with all that it held. The claim gets a new one");
    Ok(if ctx.is_handed_out() && restore::candidate(planner, ctx).is_none() {
        next.reporting(Report::warning(ctx.claim, "SandboxLost", message))
    } else {
        next
    })
}

pub(super) fn plan<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    sandbox: &'a Sandbox,
) -> Plan<Next<'a>> {
    let held = held(planner, sandbox);
    if (ctx.discards(sandbox) && held.is_none()) || ctx.is_rolled_back() {
        return Ok(Next::unchanged());
    }
    if sandbox.meta.terminating {
        let mut conditions = ctx.conditions(planner);
        let cause = held.unwrap_or_else(|| Cause::new(CauseKind::Terminating, BEING_DELETED));
        conditions.waiting(Reason::DependenciesNotReady, &ctx.open_record(planner).because(&cause));
        return Ok(Next::new(Step::ClaimWaiting, conditions, Some(sandbox)));
    }

    let serving = planner.cache.serving_pod(sandbox).filter(|pod| !is_discarded(ctx, sandbox, pod));
    if let Some(next) = serving.and_then(|pod| size::gate(planner, ctx, sandbox, pod)) {
        return Ok(next);
    }
    let objection = match serving {
        Some(pod) => judge_on_adoption(planner, ctx, sandbox, pod)?,
        None => None,
    };
    // Once both are Ready, it is for the Sandbox's snapshot policy to say when that ends.
    let stays_ready = ctx.stored().is_ready() && sandbox.status.conditions.is_ready();
    if stays_ready || (serving.is_some() && objection.is_none()) {
        return ready(planner, ctx, sandbox, serving);
    }
    match objection {
        Some(cause) => stuck::plan(planner, ctx, Some(sandbox), Obstacle::transient(cause)),
        None if ctx.is_handed_out() => Ok(mirror(planner, ctx, sandbox)),
        None => provisioning(planner, ctx, sandbox),
    }
}

/// What holds up the Sandbox's deletion. An ordinary one ends at once.
pub(super) fn held(planner: &Planner, sandbox: &Sandbox) -> Option<Cause> {
    sandbox.meta.deletion.as_ref().map(|_| deletion::cause(planner.cache, &sandbox.to_ref(), BEING_DELETED))
}

fn ready<'a>(
    planner: &mut Planner,
    ctx: &ClaimContext,
    sandbox: &'a Sandbox,
    pod: Option<&Pod>,
) -> Plan<Next<'a>> {
    if let Some(rejection) = metadata::rejection(planner, ctx, Some(sandbox))? {
        return Ok(rejection);
    }
    if let Some(waiting) = session::gate(planner, ctx, pod.map(|pod| (sandbox, pod)))? {
        return Ok(waiting);
    }
    let mut conditions = ctx.conditions(planner);
    // It was handed out before it asked for a session, or before the store was taken away.
    let no_session = session::obstacle(planner, ctx, planner.cache.pod_of(sandbox));
    match (no_session, &sandbox.status.service_fqdn) {
        (Some(why), _) => conditions.ready_saying(why),
        // An older CRD drops `serviceFQDN`, and then only this shows that it was written.
        (None, Some(host)) => conditions.ready_saying(format_smolstr!("The pod is ready at {host}")),
        (None, None) => conditions.ready(),
    }
    conditions.enter_service(!ctx.is_handed_out() && ctx.has_lifelong_policy(planner));
    let unreported = no_session.filter(|_| conditions.changes(ctx.stored(), type_::READY));
    let next = Next::new(Step::ClaimReady, conditions, Some(sandbox));
    Ok(match unreported {
        Some(why) => next.reporting(Report::warning(ctx.claim, "NoSession", why)),
        None => next,
    })
}

pub(super) fn has_snapshot_policy(planner: &Planner, ctx: &ClaimContext) -> bool {
    planner.state.has_enforced_policy_for(Hook::Snapshot, &ctx.claim.meta)
}

/// The claim's snapshot policies may differ from those that accepted the pod as a pool member.
fn judge_on_adoption(
    planner: &mut Planner,
    ctx: &ClaimContext,
    sandbox: &Sandbox,
    pod: &Pod,
) -> Plan<Option<Cause>> {
    if ctx.is_handed_out() || Launch::of(sandbox) == Launch::Cold || !has_snapshot_policy(planner, ctx) {
        return Ok(None);
    }
    planner.reach(Step::JudgeOnAdoption);
    let subject = subject::of_claim(ctx.claim, subject::template_of(sandbox));
    snapshot::objection(
        planner,
        &subject,
        Operation::Provision,
        pod,
        snapshot::Stake::of(ctx.record.as_ref(), false),
    )
}

pub(super) fn is_discarded(ctx: &ClaimContext, sandbox: &Sandbox, pod: &Pod) -> bool {
    ctx.record.iter().chain(&Progress::read(&sandbox.status.conditions)).any(|record| record.discards(pod))
}

/// After the hand-out, the Sandbox runs its own operations and the claim repeats what it says.
fn mirror<'a>(planner: &Planner, ctx: &ClaimContext, sandbox: &'a Sandbox) -> Next<'a> {
    use SandboxState::*;
    let (theirs, mut conditions) = (&sandbox.status.conditions, ctx.conditions(planner));
    match sandbox.state() {
        Unreported => {
            conditions.waiting(Reason::SandboxNotReady, &ctx.open_record(planner).because(&Cause::starting()))
        }
        // Its pod is no longer healthy, so its status is about to change.
        Ready => {}
        Pending | PodEnded | RolledBack | Suspending | Suspended | Asleep | Expired | Invalid
        | MultiplePods | Foreign => {
            for type_ in [type_::READY, type_::FINISHED, type_::ROLLED_BACK] {
                conditions.mirror(theirs, type_);
            }
            if theirs.is_resize_rolled_back() {
                conditions.remove(type_::ROLLED_BACK);
            }
            let record = Progress::read(theirs).map(|record| Progress {
                operation: if record.operation == Operation::Provision {
                    Operation::Run
                } else {
                    record.operation
                },
                discarded_sandbox: None,
                ..record
            });
            conditions.record(record.as_ref());
        }
    }
    Next::new(Step::ClaimMirror, conditions, Some(sandbox))
}

fn provisioning<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    sandbox: &'a Sandbox,
) -> Plan<Next<'a>> {
    use SandboxState::*;
    let theirs = &sandbox.status.conditions;
    let message = theirs.get(type_::READY).map(|ready| ready.message.clone()).unwrap_or_default();
    let blocked = |reason, message: &str| {
        stuck::blocked(
            planner,
            ctx,
            Some(sandbox),
            Obstacle::new(reason, Cause::new(CauseKind::Unset, message)),
        )
    };
    match sandbox.state() {
        Expired | MultiplePods => return Ok(blocked(theirs.ready_reason(), &message)),
        _ if sandbox.suspended && sandbox.meta.parse_error.is_none() => {
            return Ok(blocked(Reason::SandboxSuspended, "The Sandbox is suspended"));
        }
        Invalid => {
            let obstacle = Obstacle::user_error(Reason::InvalidConfiguration, message);
            let replaced = replace::plan(planner, ctx, sandbox, &obstacle)?;
            return Ok(replaced.unwrap_or_else(|| stuck::blocked(planner, ctx, Some(sandbox), obstacle)));
        }
        Unreported | Pending | Ready | PodEnded | RolledBack | Suspending | Suspended | Asleep | Foreign => {}
    }

    // The Sandbox's status lags behind its pod, so it is used only for what the pod cannot show.
    let recorded = |kinds: &[CauseKind]| {
        Progress::read(theirs).map(|record| record.cause).filter(|cause| kinds.contains(&cause.kind))
    };
    let waiting = |cause: Option<Cause>| Obstacle::transient(cause.unwrap_or_else(Cause::starting));
    let refused = recorded(&[CauseKind::QuotaExceeded, CauseKind::CreateRefused]);
    let refused = refused.map(|cause| Obstacle::new(Reason::ReconcilerError, cause));
    let refused = refused.or_else(|| recorded(&[CauseKind::Terminating]).map(Obstacle::transient));
    let obstacle = match (planner.cache.pod_of(sandbox), refused) {
        (Some(pod), _) if is_discarded(ctx, sandbox, pod) => waiting(deletion::of_overdue_pod(planner, pod)),
        (None, Some(refused)) => refused,
        (Some(pod), Some(refused)) if pod.is_healthy() && sandbox.blueprint.service == Some(true) => refused,
        (Some(pod), _) if pod.is_healthy() => {
            waiting(recorded(&[CauseKind::SnapshotRejected, CauseKind::Starting]))
        }
        (Some(pod), _) => Obstacle::of_pod(pod, false),
        (None, None) => waiting(None),
    };
    if let Some(next) = replace::plan(planner, ctx, sandbox, &obstacle)? {
        return Ok(next);
    }
    if obstacle.reason == Reason::PodSucceeded {
        return Ok(stuck::blocked(planner, ctx, Some(sandbox), obstacle));
    }
    stuck::plan(planner, ctx, Some(sandbox), obstacle)
}
