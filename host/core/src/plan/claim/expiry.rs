//! A claim whose time is up. The status says so first, and the deletes follow from it.

use super::status::{self, Next};
use super::{ClaimContext, follow};
use crate::Step;
use crate::api::Verb;
use crate::plan::expiry::{self, Expiry};
use crate::plan::write::Write;
use crate::plan::{Plan, Planner, sandbox};
use crate::report::Report;
use crate::status::{Cause, ClaimState, Operation, Progress, Reason};
use crate::view::{Shutdown, View, type_};

/// Why the claim has expired, if it has.
pub(super) fn why_expired(planner: &mut Planner, ctx: &ClaimContext) -> Option<Expiry> {
    // The Sandbox asks the `lifetime` hook, and records an `expire` first.
    let theirs = ctx.bound(planner).map(|it| (&it.status.conditions, Reason::SandboxExpired));
    let mut records = [(ctx.stored(), Reason::ClaimExpired)].into_iter().chain(theirs);
    if let Some(verdict) =
        records.find_map(|(of, reason)| Expiry::recorded_verdict(of, reason, &ctx.claim.meta))
    {
        return Some(verdict);
    }
    let lifecycle = ctx.claim.lifecycle;
    let finished = ctx.stored().holding(type_::FINISHED).zip(lifecycle.ttl_after_finished);
    let deadlines = [
        lifecycle.shutdown_time.map(|at| (at, "The claim has reached its shutdownTime")),
        finished.map(|(it, ttl)| (it.since + ttl, "The claim has outlived its ttlSecondsAfterFinished")),
    ];
    let (at, why) = deadlines.into_iter().flatten().min()?;
    let is_recorded = expiry::is_deadline_recorded(ctx.stored(), &ctx.claim.meta, Reason::ClaimExpired);
    (is_recorded || planner.is_due(at)).then(|| Expiry::by_deadline(why))
}

pub(super) fn is_recorded(ctx: &ClaimContext) -> bool {
    expiry::is_recorded(ctx.stored(), &ctx.claim.meta, Reason::ClaimExpired)
}

pub(super) fn plan(planner: &mut Planner, ctx: &ClaimContext, Expiry { message, inputs }: Expiry) -> Plan {
    let (claim, sandbox) = (ctx.claim, ctx.bound_once_confirmed(planner)?);
    // While a finalizer keeps the claim, no garbage collector would end its Sandbox.
    let policy = if claim.meta.terminating { Shutdown::Retain } else { claim.lifecycle.policy };
    // A claim that is to be deleted keeps its Sandbox until then, in case the deadline still moves.
    let discarded = sandbox.filter(|it| policy == Shutdown::Retain || ctx.discards(it));
    let operation = if ctx.is_handed_out() { Operation::Expire } else { Operation::Provision };
    let since = ctx.record.as_ref().filter(|_| is_recorded(ctx)).map_or(planner.now, |record| record.since);
    let record = Progress {
        discarded_sandbox: discarded.map(|it| it.meta.uid.clone()),
        inputs,
        ..Progress::begin(operation, since)
    };
    let mut conditions = ctx.conditions(planner);
    conditions.stopping(
        Reason::ClaimExpired,
        &message,
        record,
        sandbox.and_then(|it| follow::held(planner, it)),
    );
    // One that may keep its Sandbox keeps its place and its age too.
    let is_over = ctx.is_handed_out() && (discarded.is_some() || sandbox.is_none());
    if inputs.is_some() || (is_over && ctx.has_lifelong_policy(planner)) {
        conditions.leave_service(&message);
    }
    let next = if sandbox.is_some() {
        Next::as_bound(Step::ExpireClaim, conditions)
    } else {
        Next::new(Step::ExpireClaim, conditions, None)
    };
    let is_new = !matches!(ctx.state, ClaimState::Expired { .. });
    let notice = |message: &str| Report::normal(claim, Reason::ClaimExpired, message);
    status::publish(planner, ctx, if is_new { next.reporting(notice(&message)) } else { next })?;

    if policy == Shutdown::Retain || !is_recorded(ctx) {
        return Ok(());
    }
    if let Some(sandbox) = sandbox
        && !sandbox::release_retained_volumes(planner, sandbox)?
    {
        return Ok(());
    }
    // The version keeps this from landing once the deadline has moved.
    let delete = Verb::Delete(claim.meta.uid.clone(), Some(claim.meta.version));
    let write = Write::new(Step::DeleteExpiredClaim, claim.to_ref(), delete);
    planner.write_or_skip(
        write
            .in_foreground(policy == Shutdown::DeleteForeground)
            .reporting([notice("Deleted the claim, by its shutdownPolicy")]),
    )
}

/// A Sandbox that was discarded stays so, since its delete may be on its way.
pub(super) fn revive<'a>(planner: &Planner, ctx: &ClaimContext) -> Next<'a> {
    let record = Progress {
        discarded_sandbox: ctx.record.as_ref().and_then(|record| record.discarded_sandbox.clone()),
        ..Progress::begin(ctx.fresh_operation(), planner.now).because(&Cause::starting())
    };
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Next::as_bound(Step::ReviveClaim, conditions)
}
