//! The states in which a Sandbox has no pod on purpose: suspended, asleep, and rolled back.

use super::SandboxContext;
use super::pod::{self, Occupant};
use super::status::Next;
use crate::Step;
use crate::keys::annotation;
use crate::plan::{Plan, Planner, deletion};
use crate::report::Report;
use crate::status::{Cause, Operation, Progress, Reason, SandboxState};
use crate::util::Digest;
use crate::view::{View, reason, type_};

const SUSPENDED: &str = "The Sandbox is suspended";

/// None unless the Sandbox is suspended, asleep or rolled back, or starts again after that or an expiry.
pub(super) fn plan<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Option<Next<'a>>> {
    use SandboxState::*;
    let next = match ctx.state {
        _ if ctx.sandbox.suspended => suspend(planner, ctx)?,
        Asleep => asleep(planner, ctx)?,
        // The condition outlasts an expiry or an error that came during the suspension.
        _ if ctx.stored().is_true(type_::SUSPENDED) => {
            restart(planner, ctx, Step::Resume, Operation::Resume)?
        }
        Suspending | Suspended => restart(planner, ctx, Step::Resume, Operation::Resume)?,
        Expired => {
            confirm_claim(planner, ctx)?;
            restart(planner, ctx, Step::ReviveSandbox, Operation::Resume)?
        }
        RolledBack => rolled_back(planner, ctx)?,
        Unreported | Pending | Ready | PodEnded | Invalid | MultiplePods | Foreign => return Ok(None),
    };
    Ok(Some(next))
}

pub(super) fn suspend<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Next<'a>> {
    stop(planner, ctx, None)
}

/// `why` names the policy and its reason.
pub(super) fn sleep<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>, why: &str) -> Plan<Next<'a>> {
    stop(planner, ctx, Some(why))
}

fn asleep<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Next<'a>> {
    // Two edits since the last status may have been a suspension and a return to `Running`.
    let observed = ctx.stored().get(type_::READY).map_or(0, |ready| ready.observed_generation);
    let may_have_resumed = ctx.sandbox.meta.generation > observed.saturating_add(1);
    let is_unchanged =
        ctx.record.as_ref().and_then(|record| record.inputs) == Some(wake_hash(ctx)) && !may_have_resumed;
    let step = if planner.state.routers.is_wanted(&ctx.sandbox.meta) {
        Step::WakeForRequest
    } else if is_unchanged {
        return sleep(planner, ctx, ctx.stored().get(type_::SUSPENDED).map_or("", |it| &it.message));
    } else {
        confirm_claim(planner, ctx)?;
        Step::Wake
    };
    let woke = ctx.stored().holding(type_::SUSPENDED).map(|it| Report::Woke { asleep_since: it.since });
    Ok(restart(planner, ctx, step, Operation::Resume)?.reporting(woke))
}

/// A sleep lasts until this changes.
fn wake_hash(ctx: &SandboxContext) -> Digest {
    let both =
        [ctx.subject_meta(), &ctx.sandbox.meta].map(|it| it.annotation(annotation::WAKE).unwrap_or(""));
    both.into_iter().fold(Digest::EMPTY, Digest::and)
}

/// A record that holds until the claim changes may have been written from a newer claim than the cached one.
fn confirm_claim(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let depends_on_claim = ctx.record.as_ref().is_some_and(|record| record.inputs.is_some());
    planner.confirm(ctx.role.claim().filter(|_| depends_on_claim).map(View::to_ref))
}

/// Removes the pod, because a user has suspended the Sandbox, or with `sleep` because a policy has.
fn stop<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>, sleep: Option<&str>) -> Plan<Next<'a>> {
    let settled = ctx.stored().is_true(type_::SUSPENDED);
    if settled {
        pod::delete_late(planner, ctx)?;
    }
    let pod = ctx.pod().filter(|_| !settled);
    let operation = ctx.operation(Operation::Suspend);
    let since = ctx
        .record
        .as_ref()
        .filter(|it| it.operation == operation)
        .map_or(planner.now, |it| it.since.min(planner.now));
    let (discarded_pod, inputs) = (pod.map(|pod| pod.meta.uid.clone()), sleep.map(|_| wake_hash(ctx)));
    let record = Progress { discarded_pod, inputs, ..Progress::begin(operation, since) };

    let mut conditions = ctx.conditions(planner);
    let held = pod.and_then(|pod| deletion::of_overdue_pod(planner, pod));
    let (ready_reason, settled_reason, [stopping, stopped]) = match sleep {
        Some(_) => (Reason::SandboxAutoSuspended, reason::AUTO_SUSPENDED, [Step::Sleep, Step::Asleep]),
        None => (Reason::SandboxSuspended, reason::POD_TERMINATED, [Step::Suspend, Step::Suspended]),
    };
    conditions.stopping(ready_reason, sleep.unwrap_or(SUSPENDED), record, held);
    // It keeps the policy's words, which Ready may add to.
    let mut set = |holds: bool, reason, message| {
        conditions.set(type_::SUSPENDED, holds, reason, sleep.unwrap_or(message))
    };
    let step = match ctx.occupant {
        Occupant::Own(_) if !settled => {
            set(false, reason::POD_TERMINATING, "The pod is being deleted");
            stopping
        }
        Occupant::Foreign(_) | Occupant::Adoptable(_) => {
            set(false, reason::POD_NOT_OWNED, "A pod that this Sandbox does not control has its name");
            Step::PodNameTaken
        }
        Occupant::Own(_) | Occupant::Vacant | Occupant::Leftover => {
            if !settled {
                planner.confirm([ctx.pod_ref()])?;
            }
            set(true, settled_reason, "The pod is gone");
            stopped
        }
    };
    Ok(Next::new(step, conditions, pod))
}

fn rolled_back<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Next<'a>> {
    let record = ctx.record.as_ref();
    if record.and_then(|record| record.inputs) == Some(ctx.role.inputs(ctx.sandbox)) {
        // To the watch, a pod that lost its labels looks deleted.
        if ctx.pod().is_none() {
            planner.confirm([ctx.pod_ref()])?;
        }
        pod::delete_late(planner, ctx)?;
        return Ok(Next::new(
            Step::HoldRollBack,
            ctx.conditions(planner),
            ctx.pod().filter(|pod| ctx.discards(pod)),
        ));
    }
    // The record may have been written from a newer claim than the cached one.
    planner.confirm(ctx.role.claim().map(View::to_ref))?;
    restart(planner, ctx, Step::LiftRollBack, record.map_or(Operation::Run, |record| record.operation))
}

/// Any pod that exists is from before the hold, and a delete of it may be in flight. So it is discarded (G2).
fn restart<'a>(
    planner: &mut Planner,
    ctx: &SandboxContext<'a>,
    step: Step,
    operation: Operation,
) -> Plan<Next<'a>> {
    planner.confirm([ctx.pod_ref()])?;
    let operation = if operation == Operation::Provision { Operation::Run } else { operation };
    let record = Progress {
        discarded_pod: ctx.pod().map(|pod| pod.meta.uid.clone()),
        ..Progress::begin(ctx.operation(operation), planner.now).because(&Cause::starting())
    };
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Ok(Next::new(step, conditions, ctx.pod()))
}
