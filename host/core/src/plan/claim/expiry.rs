//! A claim whose time is up. The status says so first, and the deletes follow from it.

use super::Order;
use super::status::{self, Next};
use crate::Step;
use crate::api::Verb;
use crate::plan::cause::Cause;
use crate::plan::context::Write;
use crate::plan::outlook::stands_expired;
use crate::plan::{Cx, Plan, sandbox};
use crate::progress::{Operation, Progress};
use crate::report::Report;
use crate::view::{Kind, Shutdown, View, reason, type_};

/// Why the claim has expired, if it has.
pub(super) fn grounds(cx: &mut Cx, order: &Order) -> Option<&'static str> {
    let lifecycle = order.claim.lifecycle;
    let finished = order.stored().holding(type_::FINISHED).zip(lifecycle.ttl_after_finished);
    let deadlines = [
        lifecycle.shutdown_time.map(|at| (at, "The claim has reached its shutdownTime")),
        finished.map(|(it, ttl)| (it.since + ttl, "The claim has outlived its ttlSecondsAfterFinished")),
    ];
    let (at, why) = deadlines.into_iter().flatten().min()?;
    (is_recorded(order) || cx.is_due(at)).then_some(why)
}

pub(super) fn is_recorded(order: &Order) -> bool {
    stands_expired(order.stored(), &order.claim.meta, reason::CLAIM_EXPIRED)
}

pub(super) fn plan(cx: &mut Cx, order: &Order, why: &'static str) -> Plan {
    let (claim, policy, sandbox) = (order.claim, order.claim.lifecycle.policy, order.bound(cx));
    if let (Some(name), None) = (&claim.status.sandbox, sandbox) {
        cx.confirm([order.place(Kind::Sandbox, name)])?;
    }
    // A claim that is to be deleted keeps its Sandbox until then, in case the deadline still moves.
    let discarded = sandbox.filter(|it| policy == Shutdown::Retain || order.discards(it));
    let operation = if order.is_handed_out() { Operation::Expire } else { Operation::Provision };
    let since = order.record.as_ref().filter(|_| is_recorded(order)).map_or(cx.now, |record| record.since);
    let record = Progress {
        discarded_sandbox: discarded.map(|it| it.meta.uid.clone()),
        message: why.into(),
        ..Progress::begin(operation, since)
    };
    let mut outlook = order.outlook(cx);
    outlook.not_ready(reason::CLAIM_EXPIRED, why);
    outlook.record(Some(&record).filter(|_| discarded.is_some() || operation == Operation::Provision));
    let next = if sandbox.is_some() {
        Next::as_bound(Step::ExpireClaim, outlook)
    } else {
        Next::new(Step::ExpireClaim, outlook, None)
    };
    let is_news = order.stored().headline() != reason::CLAIM_EXPIRED;
    let notice = |message| Report::normal(claim, reason::CLAIM_EXPIRED, message);
    status::publish(cx, order, if is_news { next.reporting(notice(why)) } else { next })?;

    if policy == Shutdown::Retain || !is_recorded(order) {
        return Ok(());
    }
    if let Some(sandbox) = sandbox
        && !sandbox::spare_volumes(cx, sandbox)?
    {
        return Ok(());
    }
    // The version keeps this from landing once the deadline has moved.
    let delete = Verb::Delete(claim.meta.uid.clone(), Some(claim.meta.version));
    let write = Write::new(Step::DeleteExpiredClaim, claim.to_ref(), delete);
    cx.send(
        write
            .in_foreground(policy == Shutdown::DeleteForeground)
            .reporting([notice("Deleted the claim, by its shutdownPolicy")]),
    )
}

/// A Sandbox that was discarded stays so, since its delete may be on its way.
pub(super) fn revive<'a>(cx: &Cx, order: &Order) -> Next<'a> {
    let record = Progress {
        discarded_sandbox: order.record.as_ref().and_then(|record| record.discarded_sandbox.clone()),
        ..Progress::begin(order.fresh_operation(), cx.now).because(&Cause::starting())
    };
    let mut outlook = order.outlook(cx);
    outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
    Next::as_bound(Step::ReviveClaim, outlook)
}
