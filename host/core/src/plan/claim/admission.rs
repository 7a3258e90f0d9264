//! The `admit` hook: whether a claim without a Sandbox gets one now, and on what terms.

use std::cmp::Reverse;

use smol_str::format_smolstr;

use super::status::Next;
use super::{ClaimContext, acquire, candidates, queue, size};
use crate::guard::Guard;
use crate::hook::admit::{self, Action, Terms};
use crate::hook::{self, Failure, Hook, Ruling};
use crate::keys::annotation;
use crate::plan::{Plan, Planner, subject};
use crate::queue::{Awaits, LimitGroup, Position};
use crate::report::Report;
use crate::status::{Cause, CauseKind, Progress, REFUSED_BY, Reason};
use crate::view::{Amounts, Pool, Sandbox};
use crate::{Step, Text, Time};

pub(super) enum Admission<'a> {
    Granted(Grant),
    Withheld(Next<'a>),
}

/// The terms that the guards leave standing. The default has none.
#[derive(Default)]
pub(super) struct Grant {
    pub is_warm_only: bool,
    pub priority: i32,
    pub member: Option<Text>,
    pub group: Option<Text>,
    pub size: Option<Amounts>,
}

impl Grant {
    /// As far as it matters to another Sandbox that takes this one's place.
    pub fn recorded_on(sandbox: &Sandbox) -> Grant {
        Grant { group: sandbox.group().cloned(), size: size::recorded_on(sandbox), ..Grant::default() }
    }

    /// The write that takes or creates the Sandbox records these on it.
    pub fn annotations(&self) -> impl Iterator<Item = (Text, Text)> + use<> {
        let size = self.size.as_ref().map(|size| format_smolstr!("{size}"));
        let both = [(annotation::GROUP, self.group.clone()), (annotation::CLAIM_SIZE, size)];
        both.into_iter().filter_map(|(key, value)| Some((key.into(), value?)))
    }
}

/// A claim that is granted a Sandbox holds a place from then on.
pub(super) fn plan<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    pool: &Pool,
) -> Plan<Admission<'a>> {
    let meta = &ctx.claim.meta;
    let admission = match planner.state.has_policy_for(Hook::Admit, meta) {
        true => ask(planner, ctx, pool).and_then(|ruling| follow(planner, ctx, pool, ruling))?,
        false => Admission::Granted(Grant::default()),
    };
    if let Admission::Granted(grant) = &admission {
        planner.state.claim_queue.leave(&meta.key);
        planner.state.places.hold(meta, LimitGroup::Known(grant.group.clone()));
    }
    Ok(admission)
}

pub(super) fn position(planner: &Planner, ctx: &ClaimContext, priority: i32) -> Position {
    let (meta, since) = (&ctx.claim.meta, waiting_since(planner, ctx));
    Position { priority: Reverse(priority), created: meta.created, since, name: meta.key.name.clone() }
}

fn waiting_since(planner: &Planner, ctx: &ClaimContext) -> Time {
    ctx.record.as_ref().map_or(planner.memory.first_seen, |record| record.since)
}

fn ask(planner: &mut Planner, ctx: &ClaimContext, pool: &Pool) -> Plan<Ruling> {
    let (key, queued) = (&ctx.claim.meta.key, ctx.claim.is_queued());
    let had_answer = planner
        .last_reply(Hook::Admit)
        .is_some_and(|it| !matches!(it.ruling, Ruling::Failed { failure: Failure::Loading, .. }));
    let input = admit::Input {
        waited: planner.now.since(waiting_since(planner, ctx)),
        queued,
        can_start_warm: acquire::may_start_warm(planner, ctx, &Grant::default()),
        lost_sandbox: ctx.has_lost_sandbox(),
        ..admit::Input::default()
    };
    let complete = |planner: &Planner, input: &mut hook::Input| {
        if let hook::Input::Admit(input) = input {
            input.waiting_ahead = planner.state.claim_queue.ahead_of(key) as u32;
            (input.pool, input.candidates) = candidates::describe(planner, pool);
        }
    };
    let subject = subject::of_claim(ctx.claim, Some(pool.template.clone()));
    let is_first = queued && !had_answer && !planner.is_asking(Hook::Admit);
    let ruling = planner.ask_lazily(&subject, &(), hook::Input::Admit(input), complete);
    if is_first && ruling.is_err() {
        let position = position(planner, ctx, 0);
        planner.state.claim_queue.join(&key.namespace, Awaits::FirstAnswer, position);
    }
    ruling
}

fn follow<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    pool: &Pool,
    ruling: Ruling,
) -> Plan<Admission<'a>> {
    let message = match ruling {
        Ruling::Verdict { policy, action: hook::Action::Admit(action), reason } => match action {
            Action::Serve(terms) => return serve(planner, ctx, pool, &policy, &reason, *terms),
            Action::Wait(_) => format_smolstr!("The policy {policy} holds the claim back: {reason}"),
            Action::Refuse if ctx.has_lost_sandbox() => return Ok(keep_serving(planner, ctx, &policy)),
            Action::Refuse => return Ok(Admission::Withheld(refuse(planner, ctx, &policy, &reason))),
        },
        Ruling::Verdict { .. } | Ruling::NoOpinion => return Ok(Admission::Granted(Grant::default())),
        Ruling::Failed { policy, failure: Failure::Error(error) } => {
            format_smolstr!("The policy {policy} failed, and the claim waits for it: {error}")
        }
        // Each new leader loads its policies, and must not rewrite every queued claim for that.
        Ruling::Failed { policy, failure: Failure::Loading } => match &ctx.record {
            Some(record) if ctx.claim.is_queued() => record.cause.message.clone(),
            _ => format_smolstr!("The policy {policy} is loading, and the claim waits for it"),
        },
    };
    Ok(hold_back(planner, ctx, Awaits::Policy, 0, message))
}

fn serve<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    pool: &Pool,
    policy: &Text,
    reason: &str,
    Terms { cold, member, priority, limit, size, .. }: Terms,
) -> Plan<Admission<'a>> {
    let (meta, group) = (&ctx.claim.meta, limit.as_ref().and_then(|it| it.group.clone()));
    let allowed = size.as_ref().map(|asked| size::allowed(ctx, asked)).unwrap_or_default();
    let mut grant = Grant { is_warm_only: !cold, priority, member, group, size: allowed.size };
    let may_start_warm = acquire::may_start_warm(planner, ctx, &grant);
    // What keeps a claim from starting warm after its hand-out is Berm's own caution, and no fault of the claim's.
    grant.is_warm_only &= !ctx.has_lost_sandbox() && (may_start_warm || !ctx.is_handed_out());
    let limit = limit.filter(|_| !ctx.has_lost_sandbox());

    // It names no count, so a claim's status is written once however long it waits.
    let queued = |what: &str| format_smolstr!("The policy {policy} queues the claim: {reason}. {what}");
    if grant.is_warm_only && !may_start_warm {
        let message = queued("It may not start cold, and no member can serve it");
        return Ok(hold_back(planner, ctx, Awaits::Policy, priority, message));
    }
    let needs = queue::needs(planner, ctx.claim, limit.as_ref(), !grant.is_warm_only);
    let is_turn = queue::is_turn_of(planner, meta, &position(planner, ctx, priority), &needs);
    if !is_turn || (grant.is_warm_only && candidates::ready_member(planner, ctx, pool, &grant).is_none()) {
        let is_misfit =
            |size: &Amounts| ctx.source().is_some_and(|it| !size.keeps_qos_class(&it.blueprint().pod_spec));
        let hint = match grant.is_warm_only && grant.size.as_ref().is_some_and(is_misfit) {
            true => ". Its size would change the QoS class of the template's pods, so none of those will do",
            false => "",
        };
        let message = queued(&(waits_for(limit.as_ref(), needs.member.as_ref()) + hint));
        let withheld = hold_back(planner, ctx, Awaits::Turn(needs), priority, message);
        if is_turn {
            planner.state.claim_queue.pass(&meta.key);
        }
        planner.defer(Hook::Admit);
        return Ok(withheld);
    }
    planner.renew_if_deferred(Hook::Admit)?;
    if let Some(objection) = allowed.objection {
        planner.veto_because(Hook::Admit, policy, Guard::Size, Some(&objection));
    }
    Ok(Admission::Granted(grant))
}

fn waits_for(limit: Option<&admit::Limit>, pool: Option<&Text>) -> String {
    let place = limit.map(|admit::Limit { group, max_claims }| match group {
        Some(group) => format!("one of the {max_claims} places of the group {group}"),
        None => format!("one of the {max_claims} places of its namespace"),
    });
    let member = pool.map(|pool| format!("a Ready member of the pool {pool}"));
    format!("It waits for {}", Vec::from_iter(place.into_iter().chain(member)).join(", together with "))
}

fn hold_back<'a>(
    planner: &mut Planner,
    ctx: &ClaimContext,
    awaits: Awaits,
    priority: i32,
    message: Text,
) -> Admission<'a> {
    let (meta, position) = (&ctx.claim.meta, position(planner, ctx, priority));
    let cause = Cause::new(CauseKind::Queued, message);
    let record = Progress { since: position.since, ..ctx.record_for(planner, cause) };
    planner.is_queued = true;
    planner.state.claim_queue.join(&meta.key.namespace, awaits, position);
    if !ctx.has_lost_sandbox() {
        queue::release_place(planner.state, meta);
    }
    let mut conditions = ctx.conditions(planner);
    conditions.waiting(Reason::DependenciesNotReady, &record);
    let next = Next::new(Step::QueueClaim, conditions, None);
    Admission::Withheld(match ctx.claim.is_queued() {
        true => next,
        false => next.reporting(Report::normal(ctx.claim, CauseKind::Queued, record.cause.message)),
    })
}

fn keep_serving<'a>(planner: &mut Planner, ctx: &ClaimContext, policy: &Text) -> Admission<'a> {
    planner.veto(Hook::Admit, policy, Guard::KeptPlace);
    let group = match planner.state.places.group_of(&ctx.claim.meta) {
        Some(LimitGroup::Known(group)) => group.clone(),
        Some(LimitGroup::Unknown) | None => None,
    };
    Admission::Granted(Grant { group, ..Grant::default() })
}

fn refuse<'a>(planner: &mut Planner, ctx: &ClaimContext, policy: &str, reason: &str) -> Next<'a> {
    let cause = Cause::new(CauseKind::Refused, format_smolstr!("{REFUSED_BY} {policy}: {reason}"));
    let record =
        Progress { inputs: Some(ctx.inputs()), ..Progress::begin(ctx.fresh_operation(), planner.now) };
    let mut conditions = ctx.conditions(planner);
    conditions.refused(&record.because(&cause));
    Next::new(Step::RefuseClaim, conditions, None).reporting(cause.warning(ctx.claim))
}
