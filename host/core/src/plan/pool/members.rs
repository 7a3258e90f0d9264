//! Which members to create and remove.

use std::cmp::Reverse;
use std::ops::Range;

use super::census::Census;
use super::create::{FIRST_PACE, NewMember};
use super::{scale, successors};
use crate::Step;
use crate::api::{Edit, Verb};
use crate::cache::Group;
use crate::hook::Hook;
use crate::keys::label;
use crate::memory::PoolMemory;
use crate::plan::source::{self, Matcher, Source};
use crate::plan::write::{Submitted, Write};
use crate::plan::{Plan, Planner, Waiting};
use crate::status::SandboxState;
use crate::view::{Kind, Pool, Sandbox, View};

/// The members that a pool is to have.
pub(super) struct Goal<'a> {
    /// Members of anything else are outdated. With None, none is.
    pub source: Option<Source<'a>>,
    /// Whether Sandboxes may start from that.
    pub may_create: bool,
    /// How many. That is the target, unless a member has made way for a rollout.
    pub size: u32,
    /// How many more there may be, as canaries and successors together.
    pub surge: u32,
    /// Whether outdated members that are Ready get successors.
    pub replaces: bool,
}

pub(super) fn adjust(
    planner: &mut Planner,
    pool: &Pool,
    goal: &Goal,
    census: &Census,
    memory: &mut PoolMemory,
) {
    let matcher = goal.source.map(Source::matcher);
    let is_outdated = |group: &Group| matcher.as_ref().is_some_and(|it| it.is_outdated(&group.made_from));
    let is_stale = |member: &Sandbox| matcher.as_ref().is_some_and(|it| it.is_stale(member));
    let awaits_successor = |group: &Group| group.is_ready() && is_outdated(group);
    let successors = if goal.replaces { goal.surge.min(census.count_grouped(awaits_successor)) } else { 0 };
    let room =
        (goal.size + successors).min((goal.size + goal.surge).saturating_sub(census.canaries.occupied()));
    // More members would be refused too, and a huge target would fill etcd with them.
    let may_grow = census.refused == 0;
    withdraw_surplus_creates(planner, census, if may_grow { room } else { 0 });

    let recreates = source::recreates(planner.cache, pool);
    let is_unusable_group = |group: &Group| is_outdated(group) && (recreates || !group.is_ready());
    let (mut unusable, mut kept): (Vec<&Sandbox>, Vec<&Sandbox>) =
        census.ungrouped.iter().partition(|it| is_unusable(it, is_stale(it), recreates));
    unusable.extend(census.grouped(is_unusable_group));
    if confirm_evictions(planner, pool, goal, &unusable).is_err() {
        return;
    }
    for member in unusable {
        delete(planner, member, Step::DeleteStale);
    }
    for member in &census.stranded {
        delete(planner, member, Step::DeleteStranded);
    }
    if adopt_orphans(planner, pool, matcher.as_ref()).is_err() || memory.awaits_answer {
        return;
    }

    if successors == 0 {
        memory.successors.clear();
    }
    let replaced = successors::replaceable(planner, pool, goal.size, census, memory).min(successors);
    let count = kept.len() as u32 + census.count_grouped(|group| !is_unusable_group(group));
    if replaced > 0 {
        for member in census.grouped(awaits_successor).take(replaced as usize) {
            if delete(planner, member, Step::ReplaceMember) {
                successors::replaced(planner, pool, memory);
            }
        }
    } else if count > goal.size + successors {
        kept.extend(census.grouped(|group| !is_unusable_group(group)));
        let is_gradual = matches!(goal.source, Some(Source::Revision(_)));
        kept.sort_by_cached_key(|it| {
            let is_current = !(is_gradual && is_stale(it));
            (it.status.conditions.is_ready(), is_current, Reverse(it.meta.created), &it.meta.key.name)
        });
        shrink(planner, pool, &kept[..(count - goal.size - successors) as usize], memory);
    }
    match goal.source.filter(|_| goal.may_create) {
        Some(source) if may_grow => grow(planner, pool, source, goal.size..room, census, memory),
        Some(_) if census.occupied() < room => planner.reach(Step::StopGrowth),
        Some(_) | None => {}
    }
}

fn is_unusable(member: &Sandbox, is_stale: bool, recreates: bool) -> bool {
    use SandboxState::*;
    match member.state() {
        _ if member.meta.parse_error.is_some() => true,
        Ready => recreates && is_stale,
        Expired => true,
        Unreported | Pending | PodEnded | RolledBack | Suspending | Suspended | Invalid | MultiplePods
        | Asleep | Foreign => member.is_stopped() || is_stale,
    }
}

/// Deleting a Ready member cannot be undone. So the template that asks for it is read live, and so is the
/// pool, which may have turned gradual just before.
fn confirm_evictions(planner: &mut Planner, pool: &Pool, goal: &Goal, unusable: &[&Sandbox]) -> Plan {
    let evicts = unusable.iter().any(|it| it.status.conditions.is_ready() && it.meta.parse_error.is_none());
    let Some(Source::Template(template)) = goal.source.filter(|_| evicts) else { return Ok(()) };
    let outdated = Vec::from_iter(unusable.iter().map(|member| &member.meta.uid));
    [template.to_ref(), pool.to_ref()].map(|it| planner.confirm_after(it, &outdated)).into_iter().collect()
}

/// They come first, so that no member is created in their place.
fn adopt_orphans(planner: &mut Planner, pool: &Pool, matcher: Option<&Matcher>) -> Plan {
    let Some(orphan) = planner.cache.orphans_of(&pool.meta.key).find(|it| !it.meta.terminating) else {
        return Ok(());
    };
    // Deleting a pool with `--cascade=orphan` also leaves such Sandboxes, and they must stay free.
    planner.confirm_after(pool.to_ref(), &orphan.meta.stamp())?;
    let stamp = orphan.meta.stamp();
    // A restore resets the generation, which alone shows that a user has edited a canary.
    let was_canary = orphan.meta.label(label::CANARY).is_some();
    if was_canary || matcher.is_some_and(|matcher| matcher.is_stale(orphan)) {
        let delete = Verb::Delete(stamp.uid, Some(stamp.version));
        return planner.write_or_skip(Write::new(Step::DeleteStale, orphan.to_ref(), delete));
    }
    let edit = Edit { owner: Some(pool.owner()), ..Edit::default() };
    planner.write_or_skip(Write::new(Step::AdoptMember, orphan.to_ref(), Verb::Edit(stamp, edit)))?;
    // If admission removes the owner, each new member would be one more orphan.
    Err(Waiting)
}

/// This does not wait for the scale policy's answer, since the creates would be sent meanwhile.
pub(super) fn withdraw_surplus_creates(planner: &mut Planner, census: &Census, target: u32) {
    for create in census.unsent.iter().take(census.occupied().saturating_sub(target) as usize) {
        planner.reach(Step::Withdraw);
        planner.state.calls.withdraw(create);
        planner.state.queue.release(create);
    }
}

fn shrink(planner: &mut Planner, pool: &Pool, surplus: &[&Sandbox], memory: &PoolMemory) {
    let target = memory.target.size;
    // Shrinking to `spec.replicas` or to the limit is not the policy's choice, so no rate limit applies.
    let policy = memory
        .target
        .chosen_by
        .as_ref()
        .filter(|_| target != pool.replicas && target != scale::limit(planner, pool));
    for member in surplus {
        if planner.state.calls.write_to(&member.to_ref()).is_some() {
            planner.state.queue.wait_for(member.to_ref(), pool.to_ref());
        } else if policy.is_none_or(|(policy, _)| planner.may_destroy(Hook::Scale, policy)) {
            delete(planner, member, Step::DeleteSurplus);
        } else {
            break;
        }
    }
}

/// Returns whether the delete is queued. If not, the pool is requeued for another try.
///
/// A claim keeps the UID, so the version is what protects a member that was just taken (G4).
pub(super) fn delete(planner: &mut Planner, member: &Sandbox, step: Step) -> bool {
    let delete = Verb::Delete(member.meta.uid.clone(), Some(member.meta.version));
    matches!(planner.submit(Write::new(step, member.to_ref(), delete)), Submitted::Queued)
}

/// Creates members until there are `sizes.end`. Those beyond `sizes.start` are successors.
fn grow(
    planner: &mut Planner,
    pool: &Pool,
    source: Source,
    sizes: Range<u32>,
    census: &Census,
    memory: &mut PoolMemory,
) {
    let missing = sizes.end.saturating_sub(census.occupied());
    let count = paced(planner, pool, census, missing.min(memory.budget));
    if count == 0 {
        return;
    }
    let member = NewMember::of(planner, pool, source);
    for occupied in (census.occupied()..).take(count as usize) {
        if !planner.is_due(memory.next_create_at) {
            return;
        }
        let Some(name) = member.create(planner, pool, memory) else { return };
        if sizes.contains(&occupied) && memory.successors.len() < sizes.len() {
            memory.successors.insert(name, memory.taken);
        }
        memory.budget -= 1;
        if !planner.config.refill_interval.is_zero() {
            memory.next_create_at = planner.now + planner.config.refill_interval;
        }
    }
}

/// How many of the `wanted` members may be created now. A refusal shows in a member's status only later, so a
/// pool runs no further ahead than what the API server has accepted.
fn paced(planner: &mut Planner, pool: &Pool, census: &Census, wanted: u32) -> u32 {
    let pace = match planner.memory.backoff.last_refused_create(Kind::Sandbox) {
        Some(_) => 1,
        None => census.accepted.max(FIRST_PACE).min(planner.config.max_batch),
    };
    let room = pace.saturating_sub(census.counts.in_flight + census.untried.len() as u32);
    if room < wanted {
        // The event of a member's pod does not requeue its pool.
        for member in &census.untried {
            for open in planner.state.calls.of_actor(&member.to_ref()) {
                planner.state.queue.wait_for(open.call.target.clone(), pool.to_ref());
            }
        }
    }
    room.min(wanted)
}
