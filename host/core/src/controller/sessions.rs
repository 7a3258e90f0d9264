//! What follows from a reply of the session store.

use super::Controller;
use crate::api::{Call, Outcome, Verb};
use crate::queue::FairnessKey;
use crate::session::{Reply, Request};
use crate::view::{Kind, Object, Ref, Uid};
use crate::{Step, Text, Time};

impl Controller {
    pub(super) fn stored(&mut self, request: Request, reply: Reply, now: Time) {
        let (audited, is_audit) = (self.state.sessions.audited(), matches!(reply, Reply::Audited(_)));
        for (id, claim) in self.state.sessions.replied(request, reply, now) {
            self.state.queue.push(Ref::new(Kind::Claim, claim));
            self.sweep(&id);
            self.check_claim(&id, now);
        }
        if is_audit {
            for id in self.state.sessions.ids() {
                self.sweep(&id);
                self.check_claim(&id, now);
            }
        }
        if self.state.sessions.audited() != audited {
            self.requeue_planned_claims();
        }
    }

    /// Reads a claim live if its entry is ahead of the cache. If that fails, the next audit tries again.
    fn check_claim(&mut self, id: &Uid, now: Time) {
        let Some(key) = self.state.sessions.claim_in_doubt(id, &self.cache) else { return };
        let claim = Ref::new(Kind::Claim, key.clone());
        // A read that is open already may have begun before the entry was written.
        if !self.state.calls.is_reading(&claim, &claim) {
            let fairness = FairnessKey { flow: claim.key.sibling(&Text::default()), arrived: now };
            self.state.sessions.begin_check(id);
            self.state.read(Step::Confirm, &claim, fairness, claim.clone(), now);
        }
    }

    /// Acts on the reply to [`check_claim`](Self::check_claim), and ignores any other.
    pub(super) fn claim_checked(&mut self, Call { verb, actor, target, .. }: &Call, outcome: &Outcome) {
        if let (Verb::Read, Kind::Claim, Outcome::Done(Some(seen))) = (verb, target.kind, outcome)
            && actor == target
            && let Some(id) =
                self.state.sessions.end_check(&target.key, seen.object.as_ref().map(Object::meta))
        {
            self.sweep(&id);
        }
    }

    pub(super) fn sweep(&mut self, id: &Uid) {
        if self.state.sessions.sweep(id, &self.cache) {
            self.state.steps.insert(Step::SweepSession);
        }
    }
}
