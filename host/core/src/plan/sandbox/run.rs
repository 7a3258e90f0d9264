//! A Sandbox that should be running: is it ready, and if not, what now?

use std::time::Duration;

use smol_str::format_smolstr;

use super::pod::{self, Occupant};
use super::role::Role;
use super::status::{Next, QUIET_START};
use super::{SandboxContext, parts};
use crate::Step;
use crate::hook::Hook;
use crate::keys::annotation;
use crate::plan::rollback::{self, Decision, Situation};
use crate::plan::{Obstacle, Plan, Planner, deletion, snapshot};
use crate::report::Report;
use crate::status::{Cause, CauseKind, Operation, Progress, Reason, was_ever_ready};
use crate::view::{Kind, Pod};

/// A pod that lasts this long ends a run of failed attempts.
const ATTEMPTS_RESET_AFTER: Duration = Duration::from_secs(600);

/// What keeps the Sandbox from having its other parts.
pub(super) struct MissingParts {
    pub volume: Option<Obstacle>,
    pub service: Option<Obstacle>,
}

pub(super) fn plan<'a>(
    planner: &mut Planner,
    ctx: &SandboxContext<'a>,
    missing: MissingParts,
) -> Plan<Next<'a>> {
    let record = open_record(planner, ctx);
    if let Some(next) = follow_claim_verdict(planner, ctx, &record) {
        return Ok(next);
    }
    if ctx.stored().is_ready() && keeps_readiness(planner, ctx)? {
        return Ok(Next::unchanged());
    }
    let mut conditions = ctx.conditions(planner);
    let Some(obstacle) = obstacle(planner, ctx, &record, missing)? else {
        conditions.ready();
        let is_first = matches!(ctx.role, Role::Direct) && !ctx.is_handed_out();
        conditions.enter_service(is_first && planner.state.has_policy_for(Hook::Lifetime, &ctx.sandbox.meta));
        return Ok(Next::new(Step::SandboxReady, conditions, ctx.pod()));
    };

    let record = Progress {
        cause: obstacle.cause.clone(),
        inputs: obstacle.is_invalid().then(|| ctx.invalid_inputs()),
        ..record.continued(ctx.stored(), &obstacle.reason, planner.now).timed_from(ctx.pod(), planner.now)
    };
    let is_done = obstacle.reason == Reason::PodSucceeded && !ctx.role.is_member();
    let next = if obstacle.is_invalid() || is_done {
        conditions.waiting(obstacle.reason, &record);
        if is_done && record.operation != Operation::Provision {
            conditions.record(None);
        }
        Next::new(if is_done { Step::SandboxFinished } else { Step::SandboxInvalid }, conditions, ctx.pod())
    } else {
        wait_or_give_up(planner, ctx, obstacle.reason, &record)?
    };
    Ok(next.after_refusal(obstacle.refused))
}

/// The stored operation, or the one that begins if the Sandbox is not ready.
fn open_record(planner: &Planner, ctx: &SandboxContext) -> Progress {
    let operation = ctx.operation(Operation::Run);
    match ctx.record.clone().filter(|_| !ctx.stored().is_ready()) {
        Some(record) if record.operation == Operation::Resume => record,
        Some(record) => Progress { operation, ..record },
        None => {
            let since = if ctx.stored().is_empty() { planner.memory.first_seen } else { planner.now };
            let young = ctx.pod().filter(|pod| planner.now.since(pod.meta.created) < ATTEMPTS_RESET_AFTER);
            let attempt = young.and_then(|pod| pod.meta.annotation(annotation::ATTEMPT)?.parse().ok());
            Progress { attempt: attempt.unwrap_or(1), ..Progress::begin(operation, since) }
        }
    }
}

fn follow_claim_verdict<'a>(planner: &Planner, ctx: &SandboxContext<'a>, own: &Progress) -> Option<Next<'a>> {
    let verdict = Progress::read(&ctx.role.waiting_claim()?.status.conditions)?;
    let pod = ctx.pod().filter(|pod| verdict.discards(pod) && !ctx.discards(pod))?;
    let mut conditions = ctx.conditions(planner);
    let record = Progress { operation: own.operation, discarded_sandbox: None, inputs: None, ..verdict };
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Some(Next::new(Step::FollowClaimVerdict, conditions, Some(pod)))
}

/// Whether a policy holds back the loss of readiness that the pod reports.
fn keeps_readiness(planner: &mut Planner, ctx: &SandboxContext) -> Plan<bool> {
    match ctx.pod().filter(|pod| !pod.is_healthy() && !pod.meta.terminating) {
        Some(pod) => {
            snapshot::defers_loss(planner, &ctx.role.subject(ctx.sandbox), pod, ctx.role.is_member())
        }
        None => {
            planner.memory.loss_noticed = None;
            Ok(false)
        }
    }
}

fn obstacle(
    planner: &mut Planner,
    ctx: &SandboxContext,
    record: &Progress,
    missing: MissingParts,
) -> Plan<Option<Obstacle>> {
    let MissingParts { volume, service } = missing;
    Ok(Some(match ctx.occupant {
        Occupant::Own(pod) if ctx.discards(pod) => {
            let held = deletion::of_overdue_pod(planner, pod).filter(|_| planner.is_due(record.since));
            Obstacle::transient(held.unwrap_or_else(|| record.cause.clone()))
        }
        Occupant::Own(pod) if pod.is_healthy() => match service {
            Some(obstacle) => obstacle,
            None => return Ok(objection(planner, ctx, record, pod)?.map(Obstacle::transient)),
        },
        // A pod's end is reported before any other obstacle, since the TTL counts from it.
        Occupant::Own(pod) => {
            match volume.or(service).filter(|_| !pod.phase.is_finished() && !pod.meta.terminating) {
                Some(obstacle) => obstacle,
                None => Obstacle::of_pod(pod, record.operation == Operation::Run),
            }
        }
        Occupant::Vacant => {
            without_pod(planner, ctx, record, volume.or(service.filter(Obstacle::is_invalid)))?
        }
        Occupant::Leftover => parts::leftover(planner, &ctx.pod_ref()),
        Occupant::Adoptable(pod) => {
            pod::adopt(planner, ctx, pod)?;
            parts::name_taken(planner, Kind::Pod, &pod.meta)
        }
        Occupant::Foreign(pod) => parts::name_taken(planner, Kind::Pod, &pod.meta),
    }))
}

fn objection(
    planner: &mut Planner,
    ctx: &SandboxContext,
    record: &Progress,
    pod: &Pod,
) -> Plan<Option<Cause>> {
    if ctx.stored().is_ready() && ctx.sandbox.status.pod_ips == pod.ips {
        return Ok(None);
    }
    planner.memory.loss_noticed = None;
    let stake = snapshot::Stake::of(Some(record), ctx.is_handed_out());
    snapshot::objection(planner, &ctx.role.subject(ctx.sandbox), record.operation, pod, stake)
}

fn without_pod(
    planner: &mut Planner,
    ctx: &SandboxContext,
    record: &Progress,
    missing: Option<Obstacle>,
) -> Plan<Obstacle> {
    let stored = ctx.stored();
    // Ready turns False before a new pod is created, so one period of Ready never spans two pods.
    if stored.is_ready() {
        planner.confirm([ctx.pod_ref()])?;
        return Ok(Obstacle::transient(Cause::new(CauseKind::Starting, "The pod is gone")));
    }
    if let Some(obstacle) = ctx.known_to_be_invalid(planner) {
        return Ok(obstacle);
    }
    if ctx.record.is_some() && !planner.is_due(record.since) {
        return Ok(Obstacle::transient(record.cause.clone()));
    }
    if let Some(obstacle) = missing {
        // No create is sent, so only a live read can find a pod that the watch misses.
        planner.confirm([ctx.pod_ref()])?;
        return Ok(obstacle);
    }
    let claim_record = ctx.role.waiting_claim().and_then(|claim| Progress::read(&claim.status.conditions));
    let refusal = match claim_record.is_none_or(|record| planner.is_due(record.since)) {
        true => pod::create(planner, ctx, record)?,
        false => None,
    };
    parts::held_back(planner, ctx.pod_ref(), refusal)
}

fn wait_or_give_up<'a>(
    planner: &mut Planner,
    ctx: &SandboxContext<'a>,
    reason: Reason,
    record: &Progress,
) -> Plan<Next<'a>> {
    let decision = decide(planner, ctx, record, &reason)?;
    let mut conditions = ctx.conditions(planner);
    let discarded_pod = ctx.pod().map(|pod| pod.meta.uid.clone());
    let failed = Progress { discarded_pod, ..record.clone() };
    let (step, report) = match decision {
        Decision::Wait | Decision::Postponed => {
            let is_settled = matches!(decision, Decision::Wait);
            let record = if ctx.role.is_member() { record.clone() } else { record.clone().timed(planner) };
            conditions.waiting(if is_settled { reason } else { Reason::DependenciesNotReady }, &record);
            return Ok(Next::new(Step::SandboxWaiting, conditions, ctx.pod()));
        }
        Decision::Retry { at, by } if ctx.role.is_member() && !was_ever_ready(ctx.stored()) => {
            let discarded_sandbox = Some(ctx.sandbox.meta.uid.clone());
            let record = Progress { discarded_sandbox, ..by.next_attempt(&failed, at) };
            conditions.waiting(Reason::DependenciesNotReady, &record);
            (Step::RetryMember, member_failure(ctx, &failed, &by.policy))
        }
        Decision::Retry { at, by } => {
            conditions.waiting(Reason::DependenciesNotReady, &by.next_attempt(&failed, at));
            let has_failed = ctx.pod().is_some_and(Pod::has_failed);
            let reason = if has_failed { "SandboxPodRecreateBackoff" } else { "Retrying" };
            (Step::RetryPod, (!ctx.role.is_member()).then(|| by.retrying(ctx.sandbox, reason, &failed)))
        }
        Decision::RollBack { by } => {
            let record = Progress { inputs: Some(ctx.role.inputs(ctx.sandbox)), ..failed };
            conditions.rolled_back(&record, by.explain_roll_back(&record));
            let report = member_failure(ctx, &record, &by.policy)
                .unwrap_or_else(|| by.rolled_back(ctx.sandbox, &record));
            (Step::RollBackPod, Some(report))
        }
    };
    // The pod may have recovered since the cache last heard of it.
    planner.confirm([ctx.pod_ref()])?;
    Ok(Next::verdict(step, conditions, ctx.pod(), report))
}

fn decide(planner: &mut Planner, ctx: &SandboxContext, record: &Progress, reason: &Reason) -> Plan<Decision> {
    let has_begun = planner.is_due(record.since) && !ctx.pod().is_some_and(|pod| ctx.discards(pod));
    // A waiting claim asks about its Sandbox, and a pool about its canaries.
    if ctx.role.waiting_claim().is_some() || ctx.sandbox.is_canary() || !has_begun {
        return Ok(Decision::Wait);
    }
    if starts_as_usual(planner, ctx, record) {
        return Ok(Decision::Wait);
    }
    rollback::decide(planner, &case(planner, ctx, &record.cause), record, ctx.pod(), Some(reason))
}

/// The default would only wait for such a member, so it is not asked about each step of the start.
fn starts_as_usual(planner: &mut Planner, ctx: &SandboxContext, record: &Progress) -> bool {
    let grace_period = ctx.role.grace_period().unwrap_or(planner.config.grace_period);
    ctx.role.is_member()
        && ctx.stored().is_empty()
        && !record.cause.is_trouble()
        && !planner.state.has_policy(Hook::Rollback)
        && !planner.is_due(planner.created_at() + QUIET_START.min(grace_period))
}

pub(super) fn case<'a>(planner: &Planner, ctx: &SandboxContext<'a>, cause: &'a Cause) -> Situation<'a> {
    Situation {
        subject: ctx.role.subject(ctx.sandbox),
        sandbox: Some(ctx.sandbox),
        handed_out: ctx.is_handed_out(),
        pool_member: ctx.role.is_member(),
        grace_period: ctx.role.grace_period().unwrap_or(planner.config.grace_period),
        failed_pod_policy: ctx.sandbox.blueprint.failed_pod_policy,
        cause,
    }
}

fn member_failure(ctx: &SandboxContext, failed: &Progress, policy: &str) -> Option<Report> {
    let Role::Member(pool) = ctx.role else { return None };
    let message = format_smolstr!("The policy {policy} discards members. {}", failed.cause.message);
    Some(Report::MemberFailed {
        pool: pool.meta.key.clone(),
        cause: Cause::new(failed.cause.kind.clone(), message),
    })
}
