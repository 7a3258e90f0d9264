//! A pool's status, and the annotation that explains it.

use std::time::Duration;

use smol_str::format_smolstr;

use super::census::Census;
use super::rollout::{Remarks, settings};
use super::scale;
use crate::api::{Edit, Status, Verb};
use crate::keys::{annotation, label};
use crate::memory::PoolMemory;
use crate::plan::write::{Submitted, Write};
use crate::plan::{Plan, Planner, Waiting, deletion};
use crate::report::Report;
use crate::status::{Cause, CauseKind, StatusAnnotation};
use crate::util::name_hash;
use crate::view::{Kind, Pool, PoolStatus, Template, View};
use crate::{Step, Text};

/// Nobody waits for a pool's status, so changes within this time share a write.
const COALESCE: Duration = Duration::from_millis(500);

pub(super) fn publish(
    planner: &mut Planner,
    pool: &Pool,
    template: Option<&Template>,
    census: &Census,
    remarks: &Remarks,
    memory: &mut PoolMemory,
) -> Plan {
    if planner.has_open_call_to(&pool.to_ref()) {
        return Ok(());
    }
    let status = PoolStatus {
        replicas: census.staying(),
        ready_replicas: census.counts.ready,
        selector: format_smolstr!("{}={}", label::POOL, name_hash(&pool.meta.key.name)),
        observed_generation: pool.meta.generation,
    };
    let stored = StatusAnnotation::read(&pool.meta);
    let explanation = explain(planner, pool, template, census, remarks, memory);
    // A new leader knows neither the target nor whether creates succeed until it has tried.
    let is_held = pool.replicas == 0 || pool.meta.parse_error.is_some() || pool.meta.terminating;
    let knows_target = memory.target.chosen_by.is_some() || is_held;
    let size = remarks.size(memory.target.size);
    let is_trying = census.counts.in_flight > 0 || census.occupied() < size && memory.budget > 0;
    // This waits neither for the policy nor for the counts, which may never come to rest.
    let is_new_trouble =
        trouble_in(&explanation).is_some_and(|new| stored.as_ref().is_none_or(|old| old.cause != new.cause));
    let is_changed = explanation != stored
        && knows_target
        && (is_new_trouble || !memory.awaits_answer)
        && !(remarks.is_unsettled && trouble_in(&explanation).is_none())
        && !(is_trying && trouble_in(&stored).is_some() && trouble_in(&explanation).is_none());
    if (status == pool.status && !is_changed) || !planner.is_due(memory.next_status_at) {
        return Ok(());
    }

    let mut writes = Vec::new();
    if status != pool.status {
        let verb = Verb::SetStatus(pool.meta.stamp(), Status::Pool(status));
        writes.push(Write::new(Step::PoolStatus, pool.to_ref(), verb));
    }
    if is_changed {
        if template.is_none() {
            planner.confirm([pool.template_ref()])?;
        }
        let text = explanation.as_ref().and_then(|it| serde_json::to_string(it).ok()).map(Text::from);
        let edit = Edit { annotations: [(annotation::POOL_STATUS.into(), text)].into(), ..Edit::default() };
        let write = Write::new(Step::PoolAnnotation, pool.to_ref(), Verb::Edit(pool.meta.stamp(), edit));
        writes.push(write.reporting(notice(pool, &stored, &explanation)));
        // After a status that is out of date again, it is the annotation's turn.
        if is_new_trouble && pool.status.observed_generation == pool.meta.generation {
            writes.reverse();
        }
    }
    for write in writes {
        if let Submitted::Queued | Submitted::Blocked = planner.submit(write) {
            memory.next_status_at = planner.now + COALESCE;
            return Err(Waiting);
        }
    }
    Ok(())
}

fn explain(
    planner: &Planner,
    pool: &Pool,
    template: Option<&Template>,
    census: &Census,
    remarks: &Remarks,
    memory: &PoolMemory,
) -> Option<StatusAnnotation> {
    let (target, chosen_by) = (memory.target.size, memory.target.chosen_by.as_ref());
    let capped = memory.target.is_capped;
    let by_policy = || {
        let (_, reason) = chosen_by.filter(|_| target != pool.replicas || capped)?;
        Some(Cause::new(CauseKind::Policy, reason.clone()))
    };
    let deleting = (pool.meta.terminating && !pool.meta.is_being_collected())
        .then(|| deletion::cause(planner.cache, &pool.to_ref(), "The pool is being deleted"));
    let trouble = (remarks.blocked.clone())
        .or_else(|| failure(planner, census, remarks.size(target), memory))
        .or_else(|| remarks.trouble.clone());
    // A held pool says so whatever else is wrong, since nothing else would show it.
    let trouble = match (remarks.rolled_back.clone(), trouble) {
        (Some(held), Some(other)) => {
            Some(Cause::new(held.kind, format_smolstr!("{}. Also: {}", held.message, other.message)))
        }
        (held, other) => held.or(other),
    };
    let Cause { kind, message } = deleting
        .or_else(|| misconfiguration(pool, template))
        .or_else(|| deletion::of_template(planner.cache, template?))
        .or(trouble)
        .or_else(|| remarks.progress.clone())
        .or_else(by_policy)?;
    Some(StatusAnnotation {
        cause: kind,
        message,
        target,
        policy: chosen_by.map(|(policy, _)| policy.clone()),
        capped,
    })
}

fn misconfiguration(pool: &Pool, template: Option<&Template>) -> Option<Cause> {
    let invalid = |message| Some(Cause::new(CauseKind::InvalidConfiguration, message));
    if let Some(parse_error) = &pool.meta.parse_error {
        return invalid(format_smolstr!("The spec cannot be read: {parse_error}"));
    }
    let Some(template) = template else {
        let message =
            format_smolstr!("There is no SandboxTemplate named {} in this namespace", pool.template);
        return Some(Cause::new(CauseKind::TemplateNotFound, message));
    };
    if let Some(parse_error) = &template.meta.parse_error {
        return invalid(format_smolstr!("SandboxTemplate {} cannot be read: {parse_error}", pool.template));
    }
    if let Some(error) = settings::error(pool) {
        return invalid(error);
    }
    let text: String = scale::annotated_limit(pool)?.err()?.chars().take(32).collect();
    invalid(format_smolstr!("{} is {text:?}, not a whole number, so it is ignored", annotation::MAX_REPLICAS))
}

fn failure(planner: &Planner, census: &Census, target: u32, memory: &PoolMemory) -> Option<Cause> {
    // A pool that has stopped growing no longer learns whether its creates are still refused.
    let is_creating = census.staying() < target && census.refused == 0;
    let refused = planner.memory.backoff.last_refused_create(Kind::Sandbox).filter(|_| is_creating);
    // A failed member is soon deleted, and its successor has yet to fail.
    let recent = memory.history.trouble().filter(|_| census.counts.ready < target);
    let held = || {
        let member = census.held.as_ref().filter(|_| census.staying() + census.counts.in_flight < target)?;
        Some(deletion::cause(
            planner.cache,
            member,
            &format!("The member {} is being deleted", member.key.name),
        ))
    };
    (refused.map(Cause::refused_create))
        .or_else(|| census.trouble.clone())
        .or_else(held)
        .or_else(|| recent.cloned())
}

fn trouble_in(explanation: &Option<StatusAnnotation>) -> Option<&StatusAnnotation> {
    explanation.as_ref().filter(|it| !matches!(it.cause, CauseKind::Policy | CauseKind::RollingOut))
}

fn notice(pool: &Pool, stored: &Option<StatusAnnotation>, next: &Option<StatusAnnotation>) -> Option<Report> {
    match (trouble_in(stored), trouble_in(next)) {
        // The roll-back had an Event of its own.
        (_, Some(new)) if new.cause == CauseKind::RolledBack => None,
        (old, Some(new)) => (old.is_none_or(|old| old.cause != new.cause))
            .then(|| Report::warning(pool, "WarmPoolNotProgressing", new.message.clone())),
        (Some(_), None) => {
            Some(Report::normal(pool, "WarmPoolProgressing", "Nothing holds the pool up any more"))
        }
        (None, None) => {
            let chosen = next.as_ref().filter(|it| it.cause == CauseKind::Policy);
            let new = chosen.filter(|new| stored.as_ref().is_none_or(|old| old.target != new.target))?;
            let message = format_smolstr!(
                "The policy {} sets the target to {}: {}",
                new.policy.as_ref()?,
                new.target,
                new.message
            );
            Some(Report::normal(pool, "TargetChanged", message))
        }
    }
}
