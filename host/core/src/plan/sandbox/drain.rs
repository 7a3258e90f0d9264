//! The leader's side of the handshake with the routers, before a Sandbox is put to sleep (G11).
//!
//! The first write says `Draining`. Every other status write takes that back, so a plan cancels a drain
//! merely by going on. The second write names the version that every router has confirmed.

use std::time::Duration;

use super::status::{self, Next};
use super::{SandboxContext, kept_awake};
use crate::hook::Hook;
use crate::link::Request;
use crate::memory::Drain;
use crate::plan::{Plan, Planner, Waiting};
use crate::util::Backoff;
use crate::view::{View, reason, type_};
use crate::{Step, Text};

/// Requests are held meanwhile, and the Sandbox's status stands still.
const LONGEST_DRAIN: Duration = Duration::from_secs(5);
const AFTER_CANCEL: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };

/// Whether no router stands in the way of a `suspend` verdict.
pub(super) fn is_possible(planner: &mut Planner, ctx: &SandboxContext, policy: &Text) -> bool {
    let routers = &planner.state.routers;
    let has_requests = routers.has_requests(&ctx.sandbox.meta);
    let is_blocked = has_requests || !routers.is_complete();
    let cause =
        if has_requests { Some(kept_awake::BY_REQUEST.into()) } else { kept_awake::by_silence(planner) };
    let Some(sleep) = &mut planner.memory.sleep else { return true };
    sleep.attempt.is_blocked = is_blocked;
    let not_before = sleep.not_before;
    if is_blocked {
        planner.reach(Step::AwaitRouters);
        cause.into_iter().for_each(|cause| kept_awake::veto(planner, policy, cause));
    }
    !is_blocked && planner.is_due(not_before)
}

/// Whether the verdict knew of every use that is known now. If not, its policy is asked again.
pub(super) fn is_verdict_current(planner: &mut Planner, ctx: &SandboxContext) -> bool {
    let uses = planner.state.routers.uses(&ctx.sandbox.meta);
    if planner.memory.sleep.as_ref().is_none_or(|sleep| sleep.attempt.uses == uses) {
        return true;
    }
    planner.defer(Hook::Lifetime);
    planner.renew_if_deferred(Hook::Lifetime).is_ok()
}

/// Whether the pod may be deleted now. It holds the plan up while a drain is under way.
pub(super) fn is_complete(planner: &mut Planner, ctx: &SandboxContext, policy: &Text) -> Plan<bool> {
    let (meta, deadline) = (&ctx.sandbox.meta, planner.now + LONGEST_DRAIN);
    let Some(sleep) = &mut planner.memory.sleep else { return Ok(true) };
    let drain = sleep.attempt.drain.get_or_insert(Drain { deadline, roll_call: None });
    let deadline = drain.deadline;
    if !ctx.stored().is_draining() {
        if !planner.is_due(deadline) {
            let mut conditions = ctx.conditions(planner);
            let message = format!("The policy {policy} puts it to sleep once every router has confirmed");
            conditions.set(type_::SUSPENDED, false, reason::DRAINING, message);
            status::publish(planner, ctx, Next::new(Step::Drain, conditions, ctx.pod()))?;
        }
        return Ok(false);
    }

    // A router that is missing from a list begun now starts later, and so reads that the Sandbox drains.
    let roll_call = match drain.roll_call {
        Some((number, version)) if version == meta.version => number,
        _ => {
            let number = planner.state.routers.next_serial();
            planner.state.outbox.ask_routers(Request::CallRoll(number));
            drain.roll_call.insert((number, meta.version)).0
        }
    };
    if planner.state.routers.has_drained(meta, roll_call) {
        return Ok(true);
    } else if planner.is_due(deadline) {
        return Ok(false);
    }
    planner.state.draining.insert(ctx.sandbox.to_ref());
    Err(Waiting)
}

/// Ends this leader's drain, if it has one. The rest of the plan then writes that.
pub(super) fn cancel(planner: &mut Planner) {
    let Some(sleep) = planner.memory.sleep.as_mut().filter(|it| it.attempt.drain.is_some()) else { return };
    (sleep.attempt.drain, sleep.cancelled) = (None, sleep.cancelled.saturating_add(1));
    // Only every second cancel backs off: the routers have just reported, so a retry at once may well succeed.
    if sleep.cancelled % 2 == 0 {
        sleep.not_before = planner.now + AFTER_CANCEL.after(sleep.cancelled / 2);
    }
    let not_before = sleep.not_before;
    planner.reach(Step::CancelDrain);
    planner.defer(Hook::Lifetime);
    planner.is_due(not_before);
}
