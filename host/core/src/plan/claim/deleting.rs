//! A claim that is being deleted. It gets nothing new, but its status stays true and its deadline holds.

use super::status::{self, Next};
use super::{ClaimContext, cleanup, expiry};
use crate::Step;
use crate::plan::{Plan, Planner, deletion};
use crate::status::{CauseKind, ClaimState, Reason};
use crate::view::{View, type_};

pub(super) fn plan<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>) -> Plan {
    // A delete by Berm would defeat the propagation policy that the user chose.
    let may_delete = !ctx.claim.meta.is_being_collected();
    if may_delete {
        cleanup::delete_discarded(planner, ctx)?;
    }
    let is_expired = matches!(ctx.state, ClaimState::Expired { .. });
    let names_holder = ctx.record.as_ref().is_some_and(|it| it.cause.kind == CauseKind::Terminating);
    match expiry::why_expired(planner, ctx) {
        Some(why) if may_delete || (is_expired && names_holder) => expiry::plan(planner, ctx, why)?,
        Some(_) if is_expired => {}
        Some(_) | None => {
            let next = next_status(planner, ctx)?;
            status::publish(planner, ctx, next)?;
        }
    }
    if may_delete { cleanup::delete_surplus(planner, ctx) } else { Ok(()) }
}

fn next_status<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>) -> Plan<Next<'a>> {
    let (claim, sandbox) = (ctx.claim, ctx.bound_once_confirmed(planner)?);
    let is_served = sandbox.is_some_and(|it| {
        !it.meta.terminating && it.status.conditions.is_ready() && it.status.pod_ips == claim.status.pod_ips
    });
    if ctx.stored().is_ready() && is_served {
        return Ok(Next::unchanged());
    }
    let mut conditions = ctx.conditions(planner);
    // How the work ended is worth more than that the claim is going, and its TTL counts from then.
    if !ctx.stored().is_true(type_::FINISHED) || matches!(ctx.state, ClaimState::Expired { .. }) {
        let cause = deletion::cause(planner.cache, &claim.to_ref(), "The claim is being deleted");
        let record = ctx.record_for(planner, cause);
        conditions.waiting(Reason::DependenciesNotReady, &record);
    }
    Ok(Next::new(Step::ClaimDeleting, conditions, sandbox))
}
