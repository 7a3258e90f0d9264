//! Which objects to plan, and when.

use std::collections::{BTreeMap, BTreeSet};

use crate::Time;
use crate::view::{Key, Ref};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct WorkQueue {
    /// Ordered by kind, so claims are planned first.
    due: BTreeSet<Ref>,
    /// Due as well, but so many that they are planned a few at a time.
    deferred: BTreeSet<Ref>,
    timers: BTreeSet<(Time, Ref)>,
    timer_of: BTreeMap<Ref, Time>,
    /// By target: the actors that wait for another's write to it to settle.
    waiters: BTreeMap<Ref, BTreeSet<Ref>>,
    /// Pools that gained a Ready member since their waiting claims were last requeued.
    pub pools_with_new_members: BTreeSet<Key>,
}

impl WorkQueue {
    pub fn push(&mut self, actor: Ref) {
        self.due.insert(actor);
    }

    pub fn defer(&mut self, actor: Ref) {
        self.deferred.insert(actor);
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub fn requeue_deferred(&mut self, count: usize) {
        self.due.extend(std::iter::from_fn(|| self.deferred.pop_first()).take(count));
    }

    /// Replaces the actor's one timer.
    pub fn set_timer(&mut self, actor: &Ref, at: Option<Time>) {
        if let Some(old) = self.timer_of.remove(actor) {
            self.timers.remove(&(old, actor.clone()));
        }
        if let Some(at) = at {
            self.timer_of.insert(actor.clone(), at);
            self.timers.insert((at, actor.clone()));
        }
    }

    pub fn wait_for(&mut self, target: Ref, actor: Ref) {
        self.waiters.entry(target).or_default().insert(actor);
    }

    pub fn release(&mut self, target: &Ref) {
        self.due.extend(self.waiters.remove(target).into_iter().flatten());
    }

    pub fn requeue_due(&mut self, now: Time) {
        while let Some((_, actor)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_timer(&actor, None);
            self.push(actor);
        }
    }

    pub fn pop(&mut self) -> Option<Ref> {
        self.due.pop_first().inspect(|actor| _ = self.deferred.remove(actor))
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.timers.first().map(|(at, _)| *at)
    }
}
