//! Counting a pool's members, and the requests that may yet change the count (G3).

use std::collections::BTreeMap;
use std::time::Duration;

use crate::api::Verb;
use crate::cache::{Cache, Group, Health, Members};
use crate::hook::scale;
use crate::plan::source::Matcher;
use crate::plan::{Planner, deletion, sandbox};
use crate::status::{Cause, Progress, SandboxState};
use crate::view::{Key, Kind, Pool, Ref, Sandbox, Service, View};
use crate::{Step, Text};

/// How long a member still counts, once it and its pod should have gone.
const DELETION_PATIENCE: Duration = Duration::from_secs(15);

/// A pool's members. Canaries are counted in `canaries`, and in no other field.
#[derive(Default)]
pub(super) struct Census<'a> {
    pub counts: scale::Members,
    /// The members outside the cache's groups that nothing is about to take or remove.
    pub ungrouped: Vec<&'a Sandbox>,
    /// Members that get no new pod, because the deletion of their last one is overdue.
    pub stranded: Vec<&'a Sandbox>,
    /// Creates that can still be cancelled.
    pub unsent: Vec<Ref>,
    /// What keeps a member from being Ready, unless it is just starting.
    pub trouble: Option<Cause>,
    /// Members that the API server refuses a pod, a volume or a Service.
    pub refused: u32,
    /// Members whose pod and Service the API server has accepted.
    pub accepted: u32,
    /// New members whose pod or Service has yet to be accepted or refused.
    pub untried: Vec<&'a Sandbox>,
    /// A member that still counts, though something holds up its deletion.
    pub held: Option<Ref>,
    pub canaries: Canaries<'a>,
    grouped: Option<&'a Members>,
    /// By name, the members of groups that are being taken or deleted.
    leaving: BTreeMap<Text, Group>,
}

#[derive(Default)]
pub(super) struct Canaries<'a> {
    pub staying: Vec<&'a Sandbox>,
    pub terminating: u32,
    pub in_flight: u32,
}

impl Canaries<'_> {
    pub fn occupied(&self) -> u32 {
        self.staying.len() as u32 + self.terminating + self.in_flight
    }
}

impl<'a> Census<'a> {
    pub fn take(planner: &mut Planner<'a>, pool: &Pool) -> Census<'a> {
        let members = planner.cache.members_of(pool);
        let mut census = Census { grouped: Some(members), ..Census::default() };
        for member in members.ungrouped() {
            census.add_ungrouped(planner, pool, member);
        }
        for (group, members) in members.groups() {
            *census.count_of(group.health) += members.len() as u32;
            census.accepted += members.len() as u32;
        }
        census.add_calls(planner, pool);
        let troubled =
            census.grouped(|it| matches!(it.health, Health::Unschedulable | Health::Failing)).next();
        let trouble = troubled.and_then(|it| Progress::read(&it.status.conditions)).map(|it| it.cause);
        census.trouble = census.trouble.take().or(trouble);
        census
    }

    fn add_calls(&mut self, planner: &Planner, pool: &Pool) {
        let grouped = |key: &Key| {
            let member =
                planner.cache.get::<Sandbox>(key).filter(|it| it.meta.is_controlled_by(&pool.meta))?;
            Some((key.name.clone(), Group::of(member)?))
        };
        self.leaving.extend(planner.state.calls.members_taken(&pool.meta.key.namespace).filter_map(grouped));
        for open in
            planner.state.calls.of_actor(&pool.to_ref()).filter(|it| it.call.target.kind == Kind::Sandbox)
        {
            let (target, step) = (&open.call.target, open.call.step);
            if planner.cache.object(target).is_none() {
                // A create that met a conflict counts as both, while a read finds out whose Sandbox that is.
                self.canaries.in_flight += u32::from(step != Step::CreateMember && pool.is_gradual());
                if step != Step::CreateCanary {
                    self.counts.in_flight += 1;
                    self.unsent.extend(open.unsent_since().map(|_| target.clone()));
                }
            } else if let (Verb::Delete(..), Some((name, group))) = (&open.call.verb, grouped(&target.key)) {
                *self.count_of(group.health) -= 1;
                self.accepted -= 1;
                self.counts.terminating += 1;
                self.leaving.insert(name, group);
            }
        }
    }

    fn count_of(&mut self, health: Health) -> &mut u32 {
        match health {
            Health::Ready => &mut self.counts.ready,
            Health::Starting | Health::Failing => &mut self.counts.starting,
            Health::Unschedulable => &mut self.counts.unschedulable,
        }
    }

    fn add_ungrouped(&mut self, planner: &mut Planner<'a>, pool: &Pool, member: &'a Sandbox) {
        if is_overdue(planner, pool, member) {
            return planner.reach(Step::MemberOverdue);
        }
        let write = planner.state.calls.write_to(&member.to_ref()).map(|open| &open.call);
        let is_terminating =
            member.meta.terminating || write.is_some_and(|it| matches!(it.verb, Verb::Delete(..)));
        match (member.is_canary(), is_terminating) {
            (true, true) => return self.canaries.terminating += 1,
            (true, false) => return self.canaries.staying.push(member),
            (false, true) => {
                self.counts.terminating += 1;
                self.held = self.held.take().or(member.meta.deletion.as_ref().map(|_| member.to_ref()));
                return;
            }
            (false, false) => self.count(member),
        }
        if member.status.conditions.is_ready() || has_parts(planner.cache, member) {
            self.accepted += 1;
        } else if member.status.conditions.is_empty() {
            self.untried.push(member);
        }
        let is_being_taken = write.is_some_and(|call| call.actor.kind == Kind::Claim);
        match (is_being_taken, member.status.conditions.is_ready()) {
            (false, true) => self.ungrouped.push(member),
            (false, false) if !sandbox::is_discarded_member(member) => self.add_unready(planner, member),
            _ => {}
        }
    }

    fn add_unready(&mut self, planner: &mut Planner, member: &'a Sandbox) {
        let pod = planner.cache.pod_of(member);
        let held = pod.and_then(|pod| deletion::of_overdue_pod(planner, pod));
        self.trouble = self.trouble.take().or(held);
        match pod.and_then(|pod| pod.meta.deletion.as_ref()) {
            Some(deletion) if planner.is_due(deletion.due + DELETION_PATIENCE) => self.stranded.push(member),
            Some(_) | None => self.ungrouped.push(member),
        }
    }

    fn count(&mut self, member: &Sandbox) {
        use SandboxState::*;
        let record = match member.state() {
            Ready => {
                self.counts.ready += 1;
                return;
            }
            // It takes up room until it is Ready or deleted.
            Unreported | Pending | PodEnded | RolledBack | Suspending | Suspended | Asleep | Expired
            | Invalid | MultiplePods | Foreign => Progress::read(&member.status.conditions),
        };
        let cause = record.map(|record| record.cause).filter(Cause::is_trouble);
        match cause.as_ref().is_some_and(Cause::is_unschedulable) {
            true => self.counts.unschedulable += 1,
            false => self.counts.starting += 1,
        }
        self.refused += u32::from(cause.as_ref().is_some_and(Cause::is_refusal));
        self.trouble = self.trouble.take().or(cause);
    }

    /// The members of the `wanted` groups that nothing is about to take or remove.
    pub fn grouped(&self, wanted: impl Fn(&Group) -> bool) -> impl Iterator<Item = &'a Sandbox> {
        let groups =
            self.grouped.into_iter().flat_map(Members::groups).filter(move |(group, _)| wanted(group));
        groups.flat_map(|(_, members)| members).filter(|it| !self.leaving.contains_key(&it.meta.key.name))
    }

    /// How many those are.
    pub fn count_grouped(&self, wanted: impl Fn(&Group) -> bool) -> u32 {
        let groups = self.grouped.into_iter().flat_map(Members::groups).filter(|(group, _)| wanted(group));
        let all: usize = groups.map(|(_, members)| members.len()).sum();
        (all - self.leaving.values().filter(|group| wanted(group)).count()) as u32
    }

    /// Whether any member is from another revision, even one that is on its way out.
    pub fn has_outdated(&self, matcher: &Matcher) -> bool {
        let mut groups = self.grouped.into_iter().flat_map(Members::groups);
        groups.any(|(group, _)| matcher.is_outdated(&group.made_from))
            || self.ungrouped.iter().any(|member| matcher.is_stale(member))
    }

    /// The members that exist and are not being deleted.
    pub fn staying(&self) -> u32 {
        self.counts.ready + self.counts.starting + self.counts.unschedulable
    }

    /// All that takes up room under the target.
    pub fn occupied(&self) -> u32 {
        self.staying() + self.counts.terminating + self.counts.in_flight
    }
}

fn has_parts(cache: &Cache, member: &Sandbox) -> bool {
    cache.pod_of(member).is_some()
        && (member.blueprint.service != Some(true) || cache.get::<Service>(&member.meta.key).is_some())
}

/// A lost node or a finalizer may hold a deletion for ever. A pod's own grace period is waited out, but
/// for no longer than the pool waits for a member to start.
fn is_overdue(planner: &mut Planner, pool: &Pool, member: &Sandbox) -> bool {
    let Some(deletion) = &member.meta.deletion else { return false };
    let pod_due = planner.cache.pod_of(member).and_then(|pod| Some(pod.meta.deletion.as_ref()?.due));
    let latest = deletion.due + pool.grace_period.unwrap_or(planner.config.grace_period);
    planner.is_due(pod_due.unwrap_or_default().clamp(deletion.due, latest) + DELETION_PATIENCE)
}
