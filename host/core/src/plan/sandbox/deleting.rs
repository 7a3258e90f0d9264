//! A Sandbox that is being deleted. It gets nothing new, but its status stays true and its promises hold.

use super::status::{self, Next};
use super::{SandboxContext, hold, labels, pod, volumes};
use crate::Step;
use crate::plan::{Plan, Planner, deletion};
use crate::status::{Operation, Progress, Reason, SandboxState};
use crate::view::{Kind, Pod, Ref, View, type_};

pub(super) fn plan(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    volumes::keep_released(planner, ctx.sandbox)?;
    pod::delete_discarded(planner, ctx)?;
    let next = if ctx.sandbox.suspended { hold::suspend(planner, ctx)? } else { next_status(planner, ctx)? };
    status::publish(planner, ctx, next)?;
    labels::sync(planner, ctx)
}

fn next_status<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Next<'a>> {
    use SandboxState::*;
    let mut conditions = ctx.conditions(planner);
    if ctx.pod().is_none() {
        planner.confirm([ctx.pod_ref()])?;
    }
    let abandoned = abandoned_pod(planner, ctx)?;
    match ctx.state {
        Ready if abandoned.is_none() && planner.cache.serving_pod(ctx.sandbox).is_some() => {
            return Ok(Next::unchanged());
        }
        // How the work ended is worth more than that the Sandbox is going.
        PodEnded | RolledBack if ctx.pod().is_none() => {
            return Ok(Next::new(Step::SandboxDeleting, conditions, None));
        }
        PodEnded | RolledBack => return Ok(Next::unchanged()),
        Unreported | Pending | Ready | Suspending | Suspended | Asleep | Expired | Invalid | MultiplePods
        | Foreign => {}
    }
    let cause = deletion::cause(planner.cache, &ctx.sandbox.to_ref(), "The Sandbox is being deleted");
    let record =
        ctx.record.clone().unwrap_or_else(|| Progress::begin(ctx.operation(Operation::Run), planner.now));
    let is_stopping = ctx.pod().is_some_and(|pod| pod.meta.terminating);
    let reason = if is_stopping { Reason::PodTerminating } else { Reason::DependenciesNotReady };
    let discarded_pod = abandoned.map(|pod| pod.meta.uid.clone()).or(record.discarded_pod.clone());
    conditions.waiting(reason, &Progress { cause, discarded_pod, inputs: None, slow: false, ..record });
    conditions.remove(type_::RESIZING);
    Ok(Next::new(Step::SandboxDeleting, conditions, ctx.pod()))
}

/// The pod, if the Sandbox's claim is gone or has given it up. The garbage collector leaves that pod alone while
/// a finalizer keeps the Sandbox, so it would outlive the claim's deadline.
fn abandoned_pod<'a>(planner: &mut Planner, ctx: &SandboxContext<'a>) -> Plan<Option<&'a Pod>> {
    let meta = &ctx.sandbox.meta;
    let is_abandoned = planner.config.extensions && ctx.role.claim().is_none() && !meta.is_being_collected();
    let pod = ctx.pod().filter(|pod| is_abandoned && !pod.meta.terminating && !pod.phase.is_finished());
    let Some((claim, pod)) = meta.controller_of(Kind::Claim).zip(pod) else { return Ok(None) };
    if !ctx.discards(pod) {
        planner.confirm_after(Ref::new(Kind::Claim, meta.key.sibling(&claim.name)), &meta.stamp())?;
        planner.reach(Step::AbandonPod);
    }
    Ok(Some(pod))
}
