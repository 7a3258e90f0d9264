//! A Sandbox that has expired. The status says so first, and the deletes follow from it.

use super::status::{self, Next};
use super::{SandboxContext, pod, service, volumes};
use crate::Step;
use crate::api::Verb;
use crate::plan::expiry::{self, Expiry};
use crate::plan::write::Write;
use crate::plan::{Plan, Planner, deletion};
use crate::status::{Operation, Progress, Reason, SandboxState};
use crate::view::{Sandbox, Shutdown, View, type_};

const EXPIRED: &str = "The Sandbox has reached its shutdownTime";

/// Why the Sandbox has expired, if it has.
pub(super) fn why_expired(planner: &mut Planner, ctx: &SandboxContext) -> Option<Expiry> {
    let (stored, Sandbox { meta, lifecycle, .. }) = (ctx.stored(), ctx.sandbox);
    Expiry::recorded_verdict(stored, Reason::SandboxExpired, ctx.subject_meta()).or_else(|| {
        let at = lifecycle.shutdown_time?;
        let is_due = expiry::is_deadline_recorded(stored, meta, Reason::SandboxExpired) || planner.is_due(at);
        is_due.then(|| Expiry::by_deadline(EXPIRED))
    })
}

fn is_recorded(ctx: &SandboxContext) -> bool {
    expiry::is_recorded(ctx.stored(), &ctx.sandbox.meta, Reason::SandboxExpired)
}

pub(super) fn plan(planner: &mut Planner, ctx: &SandboxContext, Expiry { message, inputs }: Expiry) -> Plan {
    let (sandbox, operation) = (ctx.sandbox, ctx.operation(Operation::Expire));
    let is_known_gone = is_recorded(ctx) && ctx.record.as_ref().is_none_or(|it| it.discarded_pod.is_none());
    if ctx.pod().is_none() && !is_known_gone {
        planner.confirm([ctx.pod_ref()])?;
    }
    // A pod that appears after the expiry is deleted without a change of status.
    let pod = ctx.pod().filter(|pod| !is_recorded(ctx) || ctx.discards(pod));
    let since = ctx.record.as_ref().filter(|_| is_recorded(ctx)).map_or(planner.now, |record| record.since);
    let record = Progress {
        discarded_pod: pod.map(|pod| pod.meta.uid.clone()),
        inputs,
        ..Progress::begin(operation, since)
    };
    let mut conditions = ctx.conditions(planner);
    let held = pod.and_then(|pod| deletion::of_overdue_pod(planner, pod));
    conditions.stopping(Reason::SandboxExpired, &message, record, held);
    conditions.remove(type_::RESIZING);
    if inputs.is_some() {
        conditions.leave_service(&message);
    }
    let is_verdict = inputs.is_some() && !matches!(ctx.state, SandboxState::Expired);
    let step = if is_verdict { Step::EndSandbox } else { Step::ExpireSandbox };
    status::publish(planner, ctx, Next::new(step, conditions, None))?;
    if !is_recorded(ctx) {
        return Ok(());
    }

    // A verdict on a claim goes by the claim's policy.
    let is_kept =
        sandbox.lifecycle.policy == Shutdown::Retain || (inputs.is_some() && ctx.role.claim().is_some());
    // The version keeps this from landing once the deadline has moved.
    if !is_kept && volumes::release_retained(planner, sandbox)? {
        let delete = Verb::Delete(sandbox.meta.uid.clone(), Some(sandbox.meta.version));
        planner.write_or_skip(Write::new(Step::DeleteExpiredSandbox, sandbox.to_ref(), delete))?;
    }
    pod::delete_discarded(planner, ctx)?;
    pod::delete_late(planner, ctx)?;
    service::delete(planner, ctx)?;
    volumes::keep_released(planner, sandbox)
}
