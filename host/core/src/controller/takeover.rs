//! A new leader's first look at each object.
//!
//! What a user waits for is planned at once. The rest is planned in bounded rounds, since the control loop
//! shares its thread with the renewal of the Lease.

use super::Controller;
use crate::Time;
use crate::view::{Key, Kind, Object, Ref, View};

impl Controller {
    /// Whether to send [`Event::Tick`](crate::Event::Tick) at once, having let other work run.
    pub fn has_backlog(&self) -> bool {
        self.is_working() && self.state.first_look.is_some()
    }

    pub(super) fn take_over(&mut self) {
        (self.is_standby, self.state.awaits_member_list) = (false, true);
        self.state.first_look = Some(Ref::new(Kind::Claim, Key::default()));
        self.requeue_all(Kind::Pool);
        self.requeue_all(Kind::Template);
        for claim in self.cache.unready_claims() {
            let sandboxes = self.cache.sandboxes_of(&claim.meta).map(|it| it.to_ref());
            sandboxes.chain([claim.to_ref()]).for_each(|actor| self.state.queue.push(actor));
        }
    }

    /// Plans the next few of the objects that no event has had planned yet.
    pub(super) fn look_further(&mut self, now: Time) {
        let Some(last) = self.state.first_look.clone() else { return };
        let claims = (last.kind == Kind::Claim).then(|| self.cache.after(Kind::Claim, &last.key));
        let sandboxes = self
            .cache
            .after(Kind::Sandbox, &if claims.is_some() { Key::default() } else { last.key.clone() });
        let next = claims.into_iter().flatten().chain(sandboxes).take(self.config.first_looks_per_round);
        let next = Vec::from_iter(next.map(Object::to_ref));
        let position = next.last().filter(|_| next.len() == self.config.first_looks_per_round).cloned();
        let was_at_claims = last.kind == Kind::Claim;
        next.into_iter()
            .filter(|it| !self.memories.contains_key(it))
            .for_each(|actor| self.state.queue.push(actor));
        self.plan_due(now);
        // Only now does each of those hold the place that it must keep.
        self.state.first_look = position;
        if was_at_claims && !self.state.has_unseen_claims() {
            self.state.claim_queue.mark_all_changed();
            self.plan_due(now);
        }
    }
}
