//! Holds a policy's destructive verdicts to its budget.

use super::{Plan, Planner, Waiting};
use crate::guard::{Charge, Clearance, Guard};
use crate::hook::{Hook, PolicyBudget, Subject};
use crate::keys::annotation;
use crate::report::Report;
use crate::util::Digest;
use crate::view::Pod;
use crate::{Step, Text, Ticket};

/// What a destructive verdict would fall on.
pub(super) struct Target<'a> {
    pub subject: &'a Subject,
    pub pod: Option<&'a Pod>,
    pub attempt: u32,
    /// Whether it destroys a handed-out sandbox, and so is entered in the ledger. The actor is then that Sandbox.
    pub is_disruption: bool,
}

/// Whether the verdict that `policy` has just given on this hook may be carried out. It reports a veto.
pub(super) fn allows(planner: &mut Planner, hook: Hook, policy: &Text, target: &Target) -> Plan<bool> {
    let mut budgets =
        planner.state.policies.iter().filter(|it| it.hook == hook).filter_map(|it| it.budget.as_ref());
    let Some(budget) = budgets.find(|it| it.policy == *policy) else { return Ok(true) };
    // For a handed-out sandbox only the ledger can tell: the disruption that pauses a policy still happens.
    let is_allowed = match target.is_disruption {
        true => clear(planner, hook, charge(budget, &planner.memory.uid.0, target))?,
        false => !budget.paused_in.contains(&target.subject.namespace),
    };
    if !is_allowed {
        planner.veto(hook, policy, Guard::Budget);
    }
    Ok(is_allowed)
}

/// Likewise, and it waits for its turn under the policy's rate limit.
pub(super) fn allows_at_rate(
    planner: &mut Planner,
    hook: Hook,
    policy: &Text,
    target: &Target,
) -> Plan<bool> {
    if !allows(planner, hook, policy, target)? {
        return Ok(false);
    }
    if planner.last_reply(hook).is_some_and(|reply| reply.charged) {
        return Ok(true);
    } else if !planner.may_destroy(hook, policy) {
        return Err(Waiting);
    }
    planner.last_reply(hook).into_iter().for_each(|reply| reply.charged = true);
    if target.is_disruption {
        planner.state.outbox.report(Report::Disruption { policy: policy.clone() }, planner.now);
    }
    Ok(true)
}

fn charge(PolicyBudget { policy, revision, limit, .. }: &PolicyBudget, uid: &str, target: &Target) -> Charge {
    let retry = target.subject.annotations.get(annotation::RETRY).map_or("", Text::as_str);
    let pod = target.pod.map_or("", |pod| &pod.meta.uid.0);
    Charge {
        policy: policy.clone(),
        revision: revision.clone(),
        limit: *limit,
        namespace: target.subject.namespace.clone(),
        sandbox: Digest::EMPTY.and(uid),
        attempt: Digest::EMPTY.and(pod).and(&target.attempt.to_string()).and(retry),
    }
}

fn clear(planner: &mut Planner, hook: Hook, charge: Charge) -> Plan<bool> {
    let cached = planner.memory.verdicts.get_mut(&hook).ok_or(Waiting)?;
    let ticket = Ticket { actor: planner.actor.to_ref(), hook, situation: cached.situation };
    let reply = cached.reply.as_mut().ok_or(Waiting)?;
    match reply.budget.as_deref().filter(|(asked, _)| *asked == charge) {
        Some((_, Some(Clearance::Granted))) => Ok(true),
        Some((_, Some(Clearance::Paused))) => Ok(false),
        // A failure has made the verdict expire, and the next one asks again.
        Some((_, Some(Clearance::Failed(_)) | None)) => Err(Waiting),
        None => {
            reply.budget = Some(Box::new((charge.clone(), None)));
            planner.state.outbox.charge(ticket, charge);
            planner.reach(Step::ChargeBudget);
            Err(Waiting)
        }
    }
}
