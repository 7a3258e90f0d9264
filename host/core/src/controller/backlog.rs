//! Work on many objects that nobody waits for, such as a new leader's first look at each.
//!
//! It is planned in bounded rounds, since the control loop shares its thread with the renewal of the Lease.

use super::Controller;
use crate::Time;
use crate::view::{Key, Kind, Object, Ref, View};

impl Controller {
    /// Whether to send [`Event::Tick`](crate::Event::Tick) at once, having let other work run.
    pub fn has_backlog(&self) -> bool {
        self.is_working() && (self.state.first_look.is_some() || self.state.queue.has_deferred())
    }

    /// What a user waits for is planned at once.
    pub(super) fn take_over(&mut self) {
        self.is_standby = false;
        self.state.awaited_member_lists = self.config.namespaces.collections(Kind::Sandbox).collect();
        self.state.first_look = Some(Ref::new(Kind::Claim, Key::default()));
        self.requeue_all(Kind::Pool);
        self.requeue_all(Kind::Template);
        for claim in self.cache.unready_claims() {
            let sandboxes = self.cache.sandboxes_of(&claim.meta).map(|it| it.to_ref());
            sandboxes.chain([claim.to_ref()]).for_each(|actor| self.state.queue.push(actor));
        }
    }

    /// The claims that the first look has yet to come to are left to that.
    pub(super) fn requeue_planned_claims(&mut self) {
        self.cache.unready_claims().for_each(|claim| self.state.queue.push(claim.to_ref()));
        let planned = self.memories.keys().take_while(|actor| actor.kind == Kind::Claim);
        planned.for_each(|claim| self.state.queue.defer(claim.clone()));
    }

    pub(super) fn plan_backlog(&mut self, now: Time) {
        if self.state.queue.has_deferred() {
            self.state.queue.requeue_deferred(self.config.backlog_per_round);
            self.plan_due(now);
        }
        if let Some(last) = self.state.first_look.clone() {
            self.continue_first_look(&last, now);
        }
    }

    /// Plans the next few claims and Sandboxes, unless an event has had them planned already.
    fn continue_first_look(&mut self, last: &Ref, now: Time) {
        let (most, had_unseen_claims) = (self.config.backlog_per_round, self.state.has_unseen_claims());
        let rest = self.cache.after(last).take_while(|it| it.kind() <= Kind::Sandbox);
        let next = Vec::from_iter(rest.take(most).map(Object::to_ref));
        let position = next.last().filter(|_| next.len() == most).cloned();
        let unplanned = next.into_iter().filter(|it| !self.memories.contains_key(it));
        unplanned.for_each(|actor| self.state.queue.push(actor));
        self.plan_due(now);
        // Only now does each of those hold the place that it must keep.
        self.state.first_look = position;
        if had_unseen_claims && !self.state.has_unseen_claims() {
            self.state.claim_queue.mark_all_changed();
            self.plan_due(now);
        }
    }
}
