//! A pool's members, grouped as events arrive, so that no plan has to look at each of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::keys::label;
use crate::status::{CauseKind, Progress, SandboxState};
use crate::util::Digest;
use crate::view::{Sandbox, reason, type_};
use crate::{Text, Time};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Members {
    /// Each group is ordered by age, and then by name.
    groups: BTreeMap<Group, BTreeMap<(Time, Text), Arc<Sandbox>>>,
    /// Those that need a closer look, such as a member that has no status yet or is being deleted.
    ungrouped: BTreeMap<Text, Arc<Sandbox>>,
}

/// Members that a pool can treat alike. Each has a pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Group {
    pub health: Health,
    pub made_from: MadeFrom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Health {
    Ready,
    Starting,
    Unschedulable,
    Failing,
}

/// The revision of a template that a Sandbox was made from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MadeFrom {
    pub name_hash: Option<Text>,
    pub content_hash: Option<Text>,
    pub blueprint: Digest,
}

impl MadeFrom {
    pub fn of(sandbox: &Sandbox) -> MadeFrom {
        let label = |key: &str| sandbox.meta.labels.get(key).cloned();
        MadeFrom {
            name_hash: label(label::TEMPLATE_REF_HASH),
            content_hash: label(label::BLUEPRINT_HASH),
            blueprint: sandbox.blueprint.digest(),
        }
    }
}

impl Group {
    pub fn of(member: &Sandbox) -> Option<Group> {
        Some(Group { health: Health::of(member)?, made_from: MadeFrom::of(member) })
    }

    pub fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }
}

impl Health {
    fn of(member: &Sandbox) -> Option<Health> {
        use SandboxState::*;
        let (meta, conditions) = (&member.meta, &member.status.conditions);
        if meta.terminating || meta.parse_error.is_some() || member.suspended || member.is_canary() {
            return None;
        }
        let record = match member.state() {
            Ready => return Some(Health::Ready),
            Pending => Progress::read(conditions)?,
            Unreported | PodEnded | RolledBack | Suspending | Suspended | Asleep | Expired | Invalid
            | MultiplePods | Foreign => return None,
        };
        let has_pod = conditions.get(type_::POD_SCHEDULED).is_some_and(|it| it.reason != reason::POD_ABSENT);
        let is_leaving = record.discarded_pod.is_some()
            || record.discarded_sandbox.is_some()
            || record.cause.kind == CauseKind::Terminating;
        match record.cause {
            cause if !has_pod || is_leaving || cause.is_refusal() => None,
            cause if cause.is_unschedulable() => Some(Health::Unschedulable),
            cause if cause.is_trouble() => Some(Health::Failing),
            _ => Some(Health::Starting),
        }
    }
}

impl Members {
    pub(super) const NONE: &Members = &Members { groups: BTreeMap::new(), ungrouped: BTreeMap::new() };

    /// Each group, with its members from the oldest on.
    pub fn groups(
        &self,
    ) -> impl Iterator<Item = (&Group, impl DoubleEndedIterator<Item = &Sandbox> + ExactSizeIterator)> {
        self.groups.iter().map(|(group, members)| (group, members.values().map(AsRef::as_ref)))
    }

    pub fn ungrouped(&self) -> impl Iterator<Item = &Sandbox> {
        self.ungrouped.values().map(AsRef::as_ref)
    }

    pub(super) fn insert(&mut self, member: &Arc<Sandbox>) {
        let name = member.meta.key.name.clone();
        match Group::of(member) {
            Some(group) => {
                self.groups.entry(group).or_default().insert((member.meta.created, name), member.clone())
            }
            None => self.ungrouped.insert(name, member.clone()),
        };
    }

    pub(super) fn remove(&mut self, member: &Sandbox) {
        let name = member.meta.key.name.clone();
        if self.ungrouped.remove(&name).is_none()
            && let Some(group) = Group::of(member)
            && let Some(members) = self.groups.get_mut(&group)
        {
            members.remove(&(member.meta.created, name));
            if members.is_empty() {
                self.groups.remove(&group);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.ungrouped.is_empty()
    }
}
