//! A claim that was never Ready gives up a stuck Sandbox: for a Ready member, or when its template is fixed.
//!
//! The member is taken first, so that of several stuck claims only the one that gets it gives anything up.

use smol_str::format_smolstr;

use super::admission::Grant;
use super::status::Next;
use super::{ClaimContext, acquire, candidates, size};
use crate::Step;
use crate::keys::annotation;
use crate::plan::source::Source;
use crate::plan::{Obstacle, Plan, Planner};
use crate::report::Report;
use crate::status::{Cause, CauseKind, ClaimState, Operation, Progress, Reason};
use crate::view::{Claim, Pool, Sandbox};

/// Whether a new Ready member may matter to this claim.
pub(crate) fn may_take_member(claim: &Claim) -> bool {
    let state = claim.state();
    let record = || Progress::read(&claim.status.conditions);
    match claim.status.sandbox {
        None => state.awaits_sandbox(),
        Some(_) => is_replaceable(&state) && record().is_some_and(|it| is_stuck(&it.cause, Some(&it))),
    }
}

/// None if the claim keeps this Sandbox.
pub(super) fn plan<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    sandbox: &'a Sandbox,
    obstacle: &Obstacle,
) -> Plan<Option<Next<'a>>> {
    // The work has run, and must not run twice unless a policy says so.
    if obstacle.reason.is_pod_end() {
        return Ok(None);
    }
    if let Some(successor) = successor(planner, ctx) {
        let message =
            format_smolstr!("The Sandbox {} takes the place of a stuck one", successor.meta.key.name);
        let open = ctx.open_record(planner);
        let record = Progress { since: open.since.min(planner.now), inputs: None, slow: false, ..open };
        let record = record.because(&Cause::new(CauseKind::Starting, message));
        return Ok(Some(discard(planner, ctx, sandbox, Step::SwitchToMember, record)));
    }
    if !is_stuck(&obstacle.cause, ctx.record.as_ref()) {
        return Ok(None);
    }
    // The claim's policy might reject every member in turn.
    if obstacle.cause.kind != CauseKind::SnapshotRejected
        && let Some((pool, member)) = suitable_member(planner, ctx, sandbox)
    {
        acquire::take(planner, ctx, pool, member, &Grant::recorded_on(sandbox))?;
    }
    if !is_outdated(ctx, sandbox, obstacle) {
        return Ok(None);
    }
    // The Sandbox may have been made from a newer template than the cached one.
    planner.confirm(ctx.references())?;
    ctx.confirm_revision(planner)?;
    let record = Progress::begin(Operation::Provision, planner.now).because(&Cause::starting());
    let report =
        Report::normal(ctx.claim, "Restarting", "The claim or its template has changed, so it starts again");
    Ok(Some(discard(planner, ctx, sandbox, Step::RestartClaim, record).reporting(report)))
}

/// Whether the claim lets go of its Sandbox for a Ready one, rather than wait for a finalizer or a lost node.
pub(super) fn leaves_terminating<'a>(
    planner: &Planner<'a>,
    ctx: &ClaimContext<'a>,
    sandbox: &Sandbox,
) -> bool {
    sandbox.meta.deletion.is_some()
        && is_replaceable(&ctx.state)
        && (successor(planner, ctx).is_some() || suitable_member(planner, ctx, sandbox).is_some())
}

fn suitable_member<'a>(
    planner: &Planner<'a>,
    ctx: &ClaimContext<'a>,
    stuck: &Sandbox,
) -> Option<(&'a Pool, &'a Sandbox)> {
    let grant = &Grant::recorded_on(stuck);
    let pool = ctx.usable_pool().filter(|_| acquire::may_start_warm(planner, ctx, grant))?;
    Some((pool, candidates::ready_member(planner, ctx, pool, grant)?))
}

/// Whether the claim is about to switch to this Sandbox, which it owns beside the one that it reports.
pub(super) fn is_awaited(planner: &Planner, ctx: &ClaimContext, sandbox: &Sandbox) -> bool {
    let is_served = ctx.bound(planner).is_some_and(|it| is_serving(planner, ctx, it));
    is_replaceable(&ctx.state)
        && !is_served
        && successor(planner, ctx).is_some_and(|it| it.meta.uid == sandbox.meta.uid)
}

fn successor<'a>(planner: &Planner<'a>, ctx: &ClaimContext) -> Option<&'a Sandbox> {
    let mut owned = planner.cache.sandboxes_of(&ctx.claim.meta).map(AsRef::as_ref);
    owned.find(|it| {
        Some(&it.meta.key.name) != ctx.claim.status.sandbox.as_ref() && is_serving(planner, ctx, it)
    })
}

fn is_serving(planner: &Planner, ctx: &ClaimContext, sandbox: &Sandbox) -> bool {
    !sandbox.meta.terminating && !ctx.discards(sandbox) && planner.cache.serving_pod(sandbox).is_some()
}

fn is_replaceable(state: &ClaimState) -> bool {
    match state {
        ClaimState::Waiting(reason) => *reason == Reason::InvalidConfiguration || !reason.waits_for_user(),
        ClaimState::RolledBack
        | ClaimState::Ready
        | ClaimState::NotReady(_)
        | ClaimState::Expired { .. }
        | ClaimState::Refused { .. } => false,
    }
}

fn is_stuck(cause: &Cause, record: Option<&Progress>) -> bool {
    cause.is_trouble()
        || cause.kind == CauseKind::Terminating
        || record.is_some_and(|it| it.attempt > 1 || it.slow)
}

/// A Sandbox never follows its template, so a fix there takes a new Sandbox.
fn is_outdated(ctx: &ClaimContext, sandbox: &Sandbox, obstacle: &Obstacle) -> bool {
    let source = match ctx.usable_source() {
        Some((Source::Template(template), _)) if template.meta.terminating => return false,
        Some((source, _)) => source,
        None => return false,
    };
    match sandbox.meta.annotation(annotation::SOURCE_HASH) {
        Some(hash) => hash != ctx.source_hash().to_string() || sandbox.meta.key.name != ctx.cold_name(),
        None => {
            obstacle.is_invalid() || source.matcher_at(size::recorded_on(sandbox).as_ref()).is_stale(sandbox)
        }
    }
}

fn discard<'a>(
    planner: &Planner,
    ctx: &ClaimContext,
    sandbox: &'a Sandbox,
    step: Step,
    record: Progress,
) -> Next<'a> {
    let record = Progress { discarded_sandbox: Some(sandbox.meta.uid.clone()), ..record };
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Next::new(step, conditions, Some(sandbox))
}
