//! Which pool member a claim gets.

use std::cell::Cell;

use super::admission::{self, Grant};
use super::{ClaimContext, metadata, queue};
use crate::cache::{Cache, Health, MadeFrom};
use crate::hook::admit::{self, Candidate, MAX_CANDIDATES};
use crate::keys::label;
use crate::plan::source::{self, Matcher, Source};
use crate::plan::{Planner, PlannerState, sandbox};
use crate::queue::Needs;
use crate::status::{Cause, Progress, SandboxState, was_ever_ready};
use crate::view::{Kind, NodeTrouble, Pool, Sandbox, View};
use crate::{Step, Text, Time};

pub(super) enum Choice<'a> {
    Take(&'a Sandbox),
    /// None can be taken yet, but one is about to get its address or its status.
    Soon,
    Nothing,
}

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    Ready,
    Starting,
    Soon,
}

/// How well a member suits a claim. The least is the best, and the fields count in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    must_be_awaited: bool,
    is_cordoned: bool,
    fitness: Fitness,
    /// Neither another controller nor the policy has picked it for the claim.
    is_unassigned: bool,
    /// A gradual pool is about to replace it.
    is_outdated: bool,
    created: Time,
    name: &'a Text,
}

pub(super) fn choose<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext,
    pool: &Pool,
    grant: &Grant,
) -> Choice<'a> {
    let takes_any = ctx.claim.pod_metadata.is_empty() && grant.size.is_none();
    if planner.state.still_starting.contains(&pool.meta.key) && takes_any {
        return Choice::Soon;
    }
    let (position, member) =
        (admission::position(planner, ctx, grant.priority), Some(pool.meta.key.name.clone()));
    if queue::is_behind(planner, &pool.meta.key.namespace, &position, &Needs { place: None, member }) {
        planner.reach(Step::YieldMember);
        return Choice::Soon;
    }
    let choice = best(planner, ctx, pool, grant, Fitness::Soon);
    if matches!(choice, Choice::Soon) && takes_any {
        planner.state.still_starting.insert(pool.meta.key.clone());
    }
    choice
}

/// Whether the pool has a Ready member that suits an ordinary claim.
pub(super) fn has_free_member(cache: &Cache, state: &PlannerState, pool: &Pool) -> bool {
    free_members(cache, state, pool).flatten().next().is_some()
}

/// For each revision, the Ready members that no claim is taking, oldest first.
fn free_members<'a>(
    cache: &'a Cache,
    state: &'a PlannerState,
    pool: &Pool,
) -> impl Iterator<Item = impl DoubleEndedIterator<Item = &'a Sandbox>> {
    let is_free = move |member: &&Sandbox| {
        state.calls.write_to(&member.to_ref()).is_none_or(|open| open.yields())
            && cache.serving_pod(member).is_some()
            && is_on_cordoned_node(cache, member).is_some()
    };
    let ready = cache.members_of(pool).groups().filter(|(group, _)| group.is_ready());
    ready.map(move |(_, members)| members.filter(is_free))
}

/// What the `admit` hook is told of the pool.
pub(super) fn describe(planner: &Planner, pool: &Pool) -> (admit::Pool, Vec<Candidate>) {
    let cache = planner.cache;
    let mut counts = admit::Pool { replicas: pool.replicas, ..admit::Pool::default() };
    for (group, members) in cache.members_of(pool).groups() {
        *if group.is_ready() { &mut counts.ready } else { &mut counts.starting } += members.len() as u32;
    }
    let mut ends = Vec::new();
    for mut members in free_members(cache, planner.state, pool) {
        ends.extend(members.by_ref().take(MAX_CANDIDATES));
        ends.extend(members.rev().take(MAX_CANDIDATES));
    }
    ends.sort_by_key(|member| (member.meta.created, &member.meta.key.name));
    if ends.len() > MAX_CANDIDATES {
        ends.drain(MAX_CANDIDATES / 2..ends.len() - MAX_CANDIDATES / 2);
    }
    let candidates = ends.into_iter().map(|Sandbox { meta, status, .. }| {
        let node = status.node.as_ref();
        Candidate {
            name: meta.key.name.clone(),
            age: planner.now.since(meta.created),
            node: node.cloned(),
            node_labels: node.and_then(|it| cache.node_labels.as_ref()?.get(it)).cloned().unwrap_or_default(),
            claims_on_node: node.map_or(0, |node| cache.claimed_on(node)),
            revision: meta.labels.get(label::BLUEPRINT_HASH).cloned().unwrap_or_default(),
        }
    });
    (counts, candidates.collect())
}

pub(super) fn ready_member<'a>(
    planner: &Planner<'a>,
    ctx: &ClaimContext,
    pool: &Pool,
    grant: &Grant,
) -> Option<&'a Sandbox> {
    match best(planner, ctx, pool, grant, Fitness::Ready) {
        Choice::Take(member) => Some(member),
        Choice::Soon | Choice::Nothing => None,
    }
}

fn best<'a>(
    planner: &Planner<'a>,
    ctx: &ClaimContext,
    pool: &Pool,
    grant: &Grant,
    worst: Fitness,
) -> Choice<'a> {
    let matcher = ctx.good.map(Source::Revision).or(ctx.source()).map(Source::matcher);
    let (recreates, assignment) =
        (source::recreates(planner.cache, pool), ctx.legacy_assignment().or(grant.member.as_deref()));
    // Nearly all members share one spec, so it is parsed once.
    let last = Cell::new(None);
    let is_resizable = |Sandbox { blueprint, .. }: &Sandbox| {
        let (Some(size), spec) = (&grant.size, &blueprint.pod_spec) else { return true };
        let known = last.get().filter(|(digest, _)| *digest == spec.digest());
        let (digest, keeps_class) = known.unwrap_or_else(|| (spec.digest(), size.keeps_qos_class(spec)));
        last.set(Some((digest, keeps_class)));
        keeps_class
    };
    let rank = |member: &'a Sandbox| {
        let is_outdated = (recreates || ctx.good.is_some())
            && matcher.as_ref().is_some_and(|it| it.is_outdated(&MadeFrom::of(member)));
        let suits = ctx.claim.pod_metadata.is_empty() || metadata::suits(planner, ctx, member);
        if !suits || (recreates && is_outdated) {
            return None;
        }
        let fitness =
            fitness(planner, member, matcher.as_ref()).filter(|it| *it <= worst && is_resizable(member))?;
        let (name, created) = (&member.meta.key.name, member.meta.created);
        let (is_cordoned, is_unassigned) =
            (is_on_cordoned_node(planner.cache, member)?, assignment != Some(name));
        let must_be_awaited = fitness == Fitness::Soon;
        Some((
            Rank { must_be_awaited, is_cordoned, fitness, is_unassigned, is_outdated, created, name },
            member,
        ))
    };
    let members = planner.cache.members_of(pool);
    let assigned =
        assignment.and_then(|name| planner.cache.get::<Sandbox>(&pool.meta.key.sibling(&name.into())));
    let assigned = assigned.filter(|it| it.meta.is_controlled_by(&pool.meta));
    let mut ranked = Vec::from_iter(assigned.and_then(|it| rank(it)));

    // A group is ordered by age, so nothing beats its first member that is as fit as the group can be.
    let rank_group = |health, fitness, ranked: &mut Vec<_>| {
        let mut has_flawless = false;
        for (_, group) in members.groups().filter(|(group, _)| group.health == health) {
            for (rank, member) in group.filter_map(rank) {
                ranked.push((rank, member));
                if rank.fitness == fitness && !rank.is_cordoned {
                    has_flawless = true;
                    break;
                }
            }
        }
        has_flawless
    };
    if !rank_group(Health::Ready, Fitness::Ready, &mut ranked) && worst > Fitness::Ready {
        rank_group(Health::Starting, Fitness::Starting, &mut ranked);
        ranked.extend(members.ungrouped().filter_map(rank));
    }
    match ranked.into_iter().min_by_key(|(rank, _)| *rank).map(|(rank, member)| (rank.fitness, member)) {
        Some((Fitness::Ready | Fitness::Starting, member)) => Choice::Take(member),
        Some((Fitness::Soon, _)) => Choice::Soon,
        None => Choice::Nothing,
    }
}

/// None if its pod is about to be stopped or lost.
fn is_on_cordoned_node(cache: &Cache, member: &Sandbox) -> Option<bool> {
    let Some(pod) = cache.pod_of(member) else { return Some(false) };
    match pod.node.as_ref().and_then(|node| cache.nodes.get(node)) {
        _ if pod.disruption().is_some() => None,
        Some(NodeTrouble::NotReady) => None,
        Some(NodeTrouble::Cordoned) => Some(true),
        None => Some(false),
    }
}

fn fitness(planner: &Planner, member: &Sandbox, matcher: Option<&Matcher>) -> Option<Fitness> {
    use SandboxState::*;
    let meta = &member.meta;
    let is_labelled = meta.label(label::POOL).is_some() && meta.label(label::TEMPLATE_REF_HASH).is_some();
    if member.is_canary()
        || meta.terminating
        || meta.parse_error.is_some()
        || member.suspended
        || member.lifecycle.shutdown_time.is_some_and(|at| at <= planner.now)
        || !is_labelled
    {
        return None;
    }
    let fitness = match member.state() {
        Ready => planner.cache.serving_pod(member).map(|_| Fitness::Ready)?,
        // Its status may lag behind its spec, so its record and its pod decide.
        Unreported | Pending | PodEnded | Suspending | Suspended | Asleep | Expired | Invalid
        | MultiplePods | Foreign => fitness_of_unready(planner, member, matcher)?,
        RolledBack => return None,
    };
    match planner.state.calls.write_to(&member.to_ref()).filter(|open| !open.yields()) {
        None => Some(fitness),
        Some(own_status) if own_status.call.actor.kind == Kind::Sandbox => Some(Fitness::Soon),
        Some(_) => None,
    }
}

fn fitness_of_unready(planner: &Planner, member: &Sandbox, matcher: Option<&Matcher>) -> Option<Fitness> {
    let conditions = &member.status.conditions;
    let record = Progress::read(conditions);
    if was_ever_ready(conditions)
        || sandbox::is_discarded_member(member)
        || record.as_ref().is_some_and(|record| record.cause.is_trouble())
        || matcher.is_some_and(|matcher| matcher.is_stale(member))
    {
        return None;
    }
    let Some(pod) = planner.cache.pod_of(member) else { return Some(Fitness::Soon) };
    let is_failing = !pod.is_healthy() && Cause::of_pod(pod, false).is_trouble();
    if is_failing || pod.meta.terminating || record.is_some_and(|record| record.discards(pod)) {
        return None;
    }
    Some(if pod.ips.is_empty() { Fitness::Soon } else { Fitness::Starting })
}
