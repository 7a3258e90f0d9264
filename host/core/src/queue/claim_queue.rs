//! The claims that admission holds back, in the order in which they are served.
//!
//! Claims that wait for the same things form a line. Only the head of a line is ever looked at, so a place or
//! a member that comes free costs the same however many claims wait.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::hook::admit::Limit;
use crate::view::Key;
use crate::{Text, Time};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct ClaimQueue {
    namespaces: BTreeMap<Text, Lines>,
    /// The namespaces in which it may be someone's turn now.
    changed: BTreeSet<Text>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Lines {
    lines: BTreeMap<Awaits, Line>,
    by_name: BTreeMap<Text, (Awaits, Position)>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Line {
    claims: BTreeSet<Position>,
    /// The claims up to here have found that none of the Ready members suits them.
    passed: Option<Position>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Awaits {
    /// An earlier leader queued it, and its position is unknown until its policy answers. No turn comes
    /// meanwhile, or the first answer would win.
    FirstAnswer,
    /// Its policy says to wait, fails, or names terms that cannot be met.
    Policy,
    Turn(Needs),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Needs {
    /// A place under this limit.
    pub place: Option<Limit>,
    /// A Ready member of this pool.
    pub member: Option<Text>,
}

/// The least goes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub priority: Reverse<i32>,
    pub created: Time,
    /// It orders the claims of one second.
    pub since: Time,
    pub name: Text,
}

impl ClaimQueue {
    pub fn join(&mut self, namespace: &Text, awaits: Awaits, position: Position) {
        let claim = Key { namespace: namespace.clone(), name: position.name.clone() };
        let entry = (awaits, position);
        if self.entry(&claim) == Some(&entry) {
            return;
        }
        self.leave(&claim);
        let Lines { lines, by_name } = self.namespaces.entry(claim.namespace.clone()).or_default();
        lines.entry(entry.0.clone()).or_default().claims.insert(entry.1.clone());
        by_name.insert(claim.name, entry);
        self.changed.insert(claim.namespace);
    }

    pub fn leave(&mut self, Key { namespace, name }: &Key) {
        let Some(Lines { lines, by_name }) = self.namespaces.get_mut(namespace) else { return };
        let Some((awaits, position)) = by_name.remove(name) else { return };
        if lines.get_mut(&awaits).is_some_and(|it| it.claims.remove(&position) && it.claims.is_empty()) {
            lines.remove(&awaits);
        }
        if lines.is_empty() {
            self.namespaces.remove(namespace);
        }
        self.mark_changed(namespace);
    }

    /// Lets the next in the line try, if this claim is its head and no Ready member suits it.
    pub fn pass(&mut self, Key { namespace, name }: &Key) {
        let Some(Lines { lines, by_name }) = self.namespaces.get_mut(namespace) else { return };
        if let Some((awaits, position)) = by_name.get(name)
            && let Some(line) = lines.get_mut(awaits).filter(|line| line.head() == Some(position))
        {
            line.passed = Some(position.clone());
            self.changed.insert(namespace.clone());
        }
    }

    pub fn contains(&self, claim: &Key) -> bool {
        self.entry(claim).is_some()
    }

    /// How many claims of its namespace go before it. One that is not queued goes last.
    pub fn ahead_of(&self, claim: &Key) -> usize {
        let Some(Lines { lines, by_name }) = self.namespaces.get(&claim.namespace) else { return 0 };
        match by_name.get(&claim.name) {
            Some((_, position)) => lines.values().map(|line| line.claims.range(..position).count()).sum(),
            None => by_name.len(),
        }
    }

    pub fn awaits_first_answers(&self, namespace: &Text) -> bool {
        self.namespaces.get(namespace).is_some_and(|it| it.lines.contains_key(&Awaits::FirstAnswer))
    }

    /// The head of each line that waits for its turn.
    pub fn heads(&self, namespace: &Text) -> impl Iterator<Item = (&Position, &Needs)> + use<'_> {
        let lines = self.namespaces.get(namespace).into_iter().flat_map(|it| &it.lines);
        lines.filter_map(|(awaits, line)| match awaits {
            Awaits::Turn(needs) => Some((line.head()?, needs)),
            Awaits::FirstAnswer | Awaits::Policy => None,
        })
    }

    /// A place may have come free.
    pub fn mark_changed(&mut self, namespace: &Text) {
        self.changed.extend(self.namespaces.contains_key(namespace).then(|| namespace.clone()));
    }

    /// A member may have come free, so the claims that found no suitable one try again.
    pub fn mark_members_changed(&mut self, namespace: &Text) {
        let lines = self.namespaces.get_mut(namespace).into_iter().flat_map(|it| it.lines.values_mut());
        lines.for_each(|line| line.passed = None);
        self.mark_changed(namespace);
    }

    pub fn mark_all_changed(&mut self) {
        Vec::from_iter(self.namespaces.keys().cloned()).iter().for_each(|it| self.mark_members_changed(it));
    }

    pub fn take_changed(&mut self) -> BTreeSet<Text> {
        std::mem::take(&mut self.changed)
    }

    fn entry(&self, claim: &Key) -> Option<&(Awaits, Position)> {
        self.namespaces.get(&claim.namespace)?.by_name.get(&claim.name)
    }
}

impl Line {
    fn head(&self) -> Option<&Position> {
        let after = self.passed.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        self.claims.range((after, Bound::Unbounded)).next()
    }
}
