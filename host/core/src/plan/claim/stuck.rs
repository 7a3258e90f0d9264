//! A claim that cannot be served now: it waits, tries again, or is rolled back.

use super::status::Next;
use super::{ClaimContext, follow};
use crate::Step;
use crate::plan::rollback::{self, DecidedBy, Decision, Situation};
use crate::plan::{Obstacle, Plan, Planner, subject};
use crate::report::Launch;
use crate::status::{Cause, CauseKind, Progress, Reason};
use crate::view::{Ref, Sandbox};

/// Only a user can change this, so no policy is asked.
pub(super) fn blocked<'a>(
    planner: &Planner,
    ctx: &ClaimContext,
    sandbox: Option<&'a Sandbox>,
    Obstacle { reason, cause, .. }: Obstacle,
) -> Next<'a> {
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(reason, &ctx.record_for(planner, cause));
    Next::new(Step::ClaimBlocked, conditions, sandbox)
}

/// Clients give up on a user's error, so the pool, the template and `evidence` are first read live.
pub(super) fn blocked_once_confirmed<'a>(
    planner: &mut Planner,
    ctx: &ClaimContext,
    sandbox: Option<&'a Sandbox>,
    evidence: Option<Ref>,
    obstacle: Obstacle,
) -> Plan<Next<'a>> {
    if ctx.record.as_ref().is_none_or(|record| record.cause != obstacle.cause) {
        planner.confirm(ctx.references().chain(evidence))?;
    }
    Ok(blocked(planner, ctx, sandbox, obstacle))
}

/// The API server finds the claim's Sandbox invalid. The record keeps a new leader from sending it at once.
pub(super) fn refused_as_invalid<'a>(planner: &Planner, ctx: &ClaimContext, cause: Cause) -> Next<'a> {
    let record = Progress { inputs: Some(ctx.source_hash()), ..ctx.record_for(planner, cause) };
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(Reason::InvalidConfiguration, &record);
    Next::new(Step::ClaimBlocked, conditions, None)
}

pub(super) fn plan<'a>(
    planner: &mut Planner,
    ctx: &ClaimContext,
    sandbox: Option<&'a Sandbox>,
    Obstacle { reason, cause, .. }: Obstacle,
) -> Plan<Next<'a>> {
    let pod = sandbox.and_then(|sandbox| planner.cache.pod_of(sandbox));
    let mut record =
        ctx.open_record(planner).continued(ctx.stored(), &reason, planner.now).timed_from(pod, planner.now);
    let is_replacing = sandbox.zip(pod).is_some_and(|(sandbox, pod)| follow::is_discarded(ctx, sandbox, pod));
    let is_due = planner.is_due(record.since);
    if is_due && (cause.kind == CauseKind::Terminating || !pod.is_some_and(|pod| record.discards(pod))) {
        record.cause = cause;
    }
    let decision = match is_due && !is_replacing && !ctx.is_handed_out() {
        true => decide(planner, ctx, sandbox, &record, Some(&reason))?,
        false => Decision::Wait,
    };

    let mut conditions = ctx.conditions(planner);
    let whole_sandbox = sandbox.map(|sandbox| sandbox.meta.uid.clone());
    let next = match decision {
        Decision::Wait | Decision::Postponed => {
            let is_settled = is_due && matches!(decision, Decision::Wait);
            conditions.waiting(
                if is_settled { reason } else { Reason::DependenciesNotReady },
                &record.timed(planner),
            );
            return Ok(Next::new(Step::ClaimWaiting, conditions, sandbox));
        }
        Decision::Retry { at, by } => {
            let mut next = by.next_attempt(&record, at);
            match sandbox.map(Launch::of) {
                Some(Launch::Cold) => next.discarded_pod = pod.map(|pod| pod.meta.uid.clone()),
                Some(Launch::Warm) | None => next.discarded_sandbox = whole_sandbox,
            }
            conditions.waiting(Reason::DependenciesNotReady, &next);
            Next::new(Step::RetryClaim, conditions, sandbox)
                .reporting(by.retrying(ctx.claim, "Retrying", &record))
        }
        Decision::RollBack { by } => roll_back(planner, ctx, sandbox, record, &by),
    };
    // The pod may have recovered since the cache last heard of it.
    planner.confirm(sandbox.map(|sandbox| planner.cache.pod_place(sandbox)))?;
    Ok(next)
}

pub(super) fn roll_back<'a>(
    planner: &Planner,
    ctx: &ClaimContext,
    sandbox: Option<&'a Sandbox>,
    failed: Progress,
    by: &DecidedBy,
) -> Next<'a> {
    let discarded_sandbox = sandbox.map(|sandbox| sandbox.meta.uid.clone());
    let record = Progress { discarded_sandbox, inputs: Some(ctx.inputs()), ..failed };
    let mut conditions = ctx.conditions(planner);
    conditions.rolled_back(&record, by.explain_roll_back(&record));
    Next::new(Step::RollBackClaim, conditions, sandbox).reporting(by.rolled_back(ctx.claim, &record))
}

pub(super) fn decide(
    planner: &mut Planner,
    ctx: &ClaimContext,
    sandbox: Option<&Sandbox>,
    record: &Progress,
    reason: Option<&Reason>,
) -> Plan<Decision> {
    let template = sandbox.and_then(subject::template_of).or_else(|| Some(ctx.pool?.template.clone()));
    let blueprint = sandbox.map(|it| &it.blueprint).or(ctx.source().map(|it| it.blueprint()));
    let case = Situation {
        subject: subject::of_claim(ctx.claim, template),
        sandbox,
        handed_out: ctx.is_handed_out(),
        pool_member: false,
        grace_period: ctx.pool.and_then(|pool| pool.grace_period).unwrap_or(planner.config.grace_period),
        failed_pod_policy: blueprint.map(|it| it.failed_pod_policy).unwrap_or_default(),
        cause: &record.cause,
    };
    let pod = sandbox.and_then(|sandbox| planner.cache.pod_of(sandbox));
    rollback::decide(planner, &case, record, pod, reason)
}
