//! The scale hook, and the bounds on its target.

use std::time::Duration;

use smol_str::format_smolstr;

use super::census::Census;
use crate::guard::Guard;
use crate::hook::scale::Input;
use crate::hook::{self, Failure, Hook, PoolFacts, Ruling};
use crate::keys::annotation;
use crate::memory::PoolMemory;
use crate::plan::{Planner, subject};
use crate::status::RolloutRecord;
use crate::util::fingerprint;
use crate::view::Pool;
use crate::{Text, Time, guard};

/// While no member is missing, no refill waits for the policy, so changes within this time share a question.
const COALESCE: Duration = Duration::from_millis(100);
/// Likewise for the default, whose answer changes only with the spec or with a failure.
const COALESCE_FOR_DEFAULT: Duration = Duration::from_secs(1);

/// The pool's own limit, or the text that is not one.
pub(super) fn annotated_limit(pool: &Pool) -> Option<Result<u32, &str>> {
    pool.meta.annotation(annotation::MAX_REPLICAS).map(|text| text.trim().parse().map_err(|_| text))
}

pub(super) fn limit(planner: &Planner, pool: &Pool) -> u32 {
    annotated_limit(pool).and_then(Result::ok).unwrap_or(pool.replicas.max(planner.config.max_pool_size))
}

/// Returns whether the counts changed while the question was pending.
///
/// Such an answer is used all the same, or a busy pool would never get one. Only the host's own
/// count decides how many members are missing.
pub(super) fn update_target(
    planner: &mut Planner,
    pool: &Pool,
    census: &Census,
    memory: &mut PoolMemory,
) -> bool {
    let (limit, now) = (limit(planner, pool), planner.now);
    if pool.replicas == 0 {
        memory.hold_at(planner, 0);
        return false;
    }
    let facts = PoolFacts {
        waiting_claims: planner.cache.waiting_claims(&pool.meta.key),
        refused_members: census.refused,
        rollout: RolloutRecord::read(pool).filter(|_| pool.is_gradual()).map(|it| it.state.name().into()),
        truncated: false,
    };
    // The default ignores these, so it is not asked again when they change.
    let counted =
        planner.state.has_policy(Hook::Scale).then_some((facts.waiting_claims, facts.refused_members));
    let about = fingerprint(&(census.counts, counted, memory.history.latest()));
    let delay = delay_of_next_question(planner, census, memory);
    // A failing policy is asked at the pace of its back-off, whatever changes.
    if !memory.awaits_answer
        && (memory.asked_about != about || memory.has_failed_since)
        && let Some(reply) =
            planner.last_reply(Hook::Scale).filter(|it| !matches!(it.ruling, Ruling::Failed { .. }))
    {
        let due = now + delay;
        reply.until = Some(reply.until.map_or(due, |until| until.min(due)));
    }

    let was_asking = planner.is_asking(Hook::Scale);
    let input = hook::Input::Scale(Input { facts, ..input(pool, limit, census, memory, now) });
    let ruling = planner.ask(&subject::of_pool(pool), &(), input);
    if !was_asking && planner.is_asking(Hook::Scale) {
        (memory.awaits_answer, memory.asked_about, memory.budget) = (true, about, 0);
        memory.has_failed_since = false;
    }
    let Some(ruling) = ruling.ok().filter(|_| memory.awaits_answer) else { return false };
    memory.awaits_answer = false;
    apply(planner, pool, ruling, limit, memory);
    if memory.has_failed_since {
        memory.budget = 0;
    }
    memory.asked_about != about
}

fn delay_of_next_question(planner: &Planner, census: &Census, memory: &PoolMemory) -> Duration {
    let missing = memory.target.size.saturating_sub(census.occupied());
    let is_healthy =
        !memory.has_failed_since && memory.history.trouble().is_none() && census.trouble.is_none();
    match missing {
        _ if is_healthy && missing < memory.budget && !planner.state.has_policy(Hook::Scale) => {
            COALESCE_FOR_DEFAULT
        }
        0 => COALESCE,
        _ => Duration::ZERO,
    }
}

fn apply(planner: &mut Planner, pool: &Pool, ruling: Ruling, limit: u32, memory: &mut PoolMemory) {
    let kept = memory.target.size.min(limit);
    // With no policy to slow it down, a pool whose members fail tries one for each answer.
    memory.budget = if memory.history.trouble().is_some() { 1 } else { u32::MAX };
    memory.target.is_capped = false;
    let (size, chosen_by) = match ruling {
        Ruling::Verdict { policy, action: hook::Action::Scale(action), mut reason } => {
            memory.budget = action.max_create.unwrap_or(u32::MAX);
            let lowered = guard::lowered_target(action.target, limit);
            if lowered.is_some() {
                memory.target.is_capped = true;
                planner.veto(Hook::Scale, &policy, Guard::PoolSize);
                let is_annotated = annotated_limit(pool) == Some(Ok(limit));
                let limited_by = if is_annotated { annotation::MAX_REPLICAS } else { "--max-pool-size" };
                reason = format_smolstr!(
                    "{reason} ({} asked for, but {limited_by} allows {limit})",
                    action.target
                );
            }
            (lowered.unwrap_or(action.target), Some((policy, reason)))
        }
        Ruling::Failed { policy, failure: Failure::Error(error) } => {
            (kept, Some((policy, format_smolstr!("the target is kept, since the policy failed: {error}"))))
        }
        Ruling::Verdict { .. } | Ruling::NoOpinion | Ruling::Failed { .. } => {
            (kept, memory.target.chosen_by.take())
        }
    };
    memory.aim_at(size, chosen_by, planner.now);
}

impl PoolMemory {
    /// Sets the target without asking a policy.
    pub(super) fn hold_at(&mut self, planner: &mut Planner, size: u32) {
        // A cached answer would later be mistaken for one that was already applied.
        planner.memory.verdicts.remove(&Hook::Scale);
        (self.awaits_answer, self.target.is_capped) = (false, false);
        self.aim_at(size, None, planner.now);
    }

    fn aim_at(&mut self, size: u32, chosen_by: Option<(Text, Text)>, now: Time) {
        if std::mem::replace(&mut self.target.size, size) != size {
            self.target.since = now;
        }
        self.target.chosen_by = chosen_by;
    }
}

fn input(pool: &Pool, limit: u32, census: &Census, memory: &PoolMemory, now: Time) -> Input {
    Input {
        replicas: pool.replicas,
        max_replicas: limit,
        members: census.counts,
        failures: memory.history.failures(now),
        warm_ups: memory.history.warm_ups(),
        claims: memory.history.claims(now),
        history: memory.history.covers(now),
        previous_target: memory.target.size,
        previous_target_at: memory.target.since,
        facts: PoolFacts::default(),
    }
}
