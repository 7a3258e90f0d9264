//! A claim that cannot be served now waits, tries again, or is rolled back.

use super::status::Next;
use super::{Order, follow};
use crate::Step;
use crate::plan::cause::Cause;
use crate::plan::rollback::{self, Case, Decision, Grounds};
use crate::plan::{Cx, Plan, subject};
use crate::progress::Progress;
use crate::report::Launch;
use crate::view::{Ref, Sandbox, reason};

/// Only a user can change this, so no policy is asked.
pub(super) fn blocked<'a>(
    cx: &Cx,
    order: &Order,
    sandbox: Option<&'a Sandbox>,
    headline: &str,
    cause: &Cause,
) -> Next<'a> {
    let mut outlook = order.outlook(cx);
    outlook
        .waiting(headline, &Progress { inputs: None, slow: false, ..order.open_record(cx).because(cause) });
    Next::new(Step::ClaimBlocked, outlook, sandbox)
}

/// The claim asks for what it may not have. Clients give up on that, so the grounds are read live.
pub(super) fn rejected<'a>(
    cx: &mut Cx,
    order: &Order,
    sandbox: Option<&'a Sandbox>,
    evidence: Option<Ref>,
    cause: &Cause,
) -> Plan<Next<'a>> {
    cx.reach(Step::RejectClaim);
    if order.record.as_ref().is_none_or(|record| Cause::recorded(record) != *cause) {
        cx.confirm(order.references().chain(evidence))?;
    }
    Ok(blocked(cx, order, sandbox, &cause.name, cause))
}

/// The API server finds the claim's Sandbox invalid. The record keeps it from being sent again.
pub(super) fn refused_for_good<'a>(cx: &Cx, order: &Order, cause: &Cause) -> Next<'a> {
    let record =
        Progress { inputs: Some(order.recipe()), slow: false, ..order.open_record(cx).because(cause) };
    let mut outlook = order.outlook(cx);
    outlook.waiting(reason::INVALID_CONFIGURATION, &record);
    Next::new(Step::ClaimBlocked, outlook, None)
}

pub(super) fn plan<'a>(
    cx: &mut Cx,
    order: &Order,
    sandbox: Option<&'a Sandbox>,
    headline: &str,
    cause: &Cause,
) -> Plan<Next<'a>> {
    let pod = sandbox.and_then(|sandbox| cx.cache.pod_of(sandbox));
    let mut record =
        order.open_record(cx).continued(order.stored(), headline, cx.now).timed_from(pod, cx.now);
    let is_replacing =
        sandbox.zip(pod).is_some_and(|(sandbox, pod)| follow::is_discarded(order, sandbox, pod));
    let is_due = cx.is_due(record.since);
    if is_due && !pod.is_some_and(|pod| record.discards(pod)) {
        record = record.because(cause);
    }
    let decision = match is_due && !is_replacing && !order.is_handed_out() {
        true => decide(cx, order, sandbox, &record, headline)?,
        false => Decision::Wait,
    };

    let mut outlook = order.outlook(cx);
    let whole_sandbox = sandbox.map(|sandbox| sandbox.meta.uid.clone());
    let next = match decision {
        Decision::Wait | Decision::Postponed => {
            let is_settled = is_due && matches!(decision, Decision::Wait);
            outlook.waiting(
                if is_settled { headline } else { reason::DEPENDENCIES_NOT_READY },
                &record.timed(cx),
            );
            return Ok(Next::new(Step::ClaimWaiting, outlook, sandbox));
        }
        Decision::Retry { at, by } => {
            let mut next = by.next_attempt(&record, at);
            match sandbox.map(Launch::of) {
                Some(Launch::Cold) => next.discarded_pod = pod.map(|pod| pod.meta.uid.clone()),
                Some(Launch::Warm) | None => next.discarded_sandbox = whole_sandbox,
            }
            outlook.waiting(reason::DEPENDENCIES_NOT_READY, &next);
            Next::new(Step::RetryClaim, outlook, sandbox).reporting(by.retrying(
                order.claim,
                "Retrying",
                &record,
            ))
        }
        Decision::RollBack { by } => roll_back(cx, order, sandbox, record, &by),
    };
    // The pod may have recovered since the cache last heard of it.
    cx.confirm(sandbox.map(|sandbox| cx.cache.pod_place(sandbox)))?;
    Ok(next)
}

pub(super) fn roll_back<'a>(
    cx: &Cx,
    order: &Order,
    sandbox: Option<&'a Sandbox>,
    failed: Progress,
    by: &Grounds,
) -> Next<'a> {
    let discarded_sandbox = sandbox.map(|sandbox| sandbox.meta.uid.clone());
    let record = Progress { discarded_sandbox, inputs: Some(order.inputs()), ..failed };
    let mut outlook = order.outlook(cx);
    outlook.rolled_back(&record, by.explain_roll_back(&record));
    Next::new(Step::RollBackClaim, outlook, sandbox).reporting(by.rolled_back(order.claim, &record))
}

pub(super) fn decide(
    cx: &mut Cx,
    order: &Order,
    sandbox: Option<&Sandbox>,
    record: &Progress,
    headline: &str,
) -> Plan<Decision> {
    let template = sandbox.and_then(subject::template_of).or_else(|| Some(order.pool?.template.clone()));
    let blueprint = sandbox.map(|it| &it.blueprint).or(order.template.map(|it| &it.blueprint));
    let case = Case {
        subject: subject::of_claim(order.claim, template),
        handed_out: order.is_handed_out(),
        pool_member: false,
        grace_period: order.pool.and_then(|pool| pool.grace_period).unwrap_or(cx.config.grace_period),
        failed_pod_policy: blueprint.map(|it| it.failed_pod_policy).unwrap_or_default(),
        cause: &Cause::recorded(record),
    };
    let pod = sandbox.and_then(|sandbox| cx.cache.pod_of(sandbox));
    rollback::decide(cx, &case, record, pod, headline)
}
