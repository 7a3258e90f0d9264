//! What follows from a reply of the session store.

use super::Controller;
use crate::session::{Reply, Request};
use crate::view::{Kind, Ref, Uid};
use crate::{Step, Time};

impl Controller {
    pub(super) fn stored(&mut self, request: Request, reply: Reply, now: Time) {
        let (audited, is_audit) = (self.desk.sessions.audited(), matches!(reply, Reply::Audited(_)));
        for (id, claim) in self.desk.sessions.replied(request, reply, now) {
            self.desk.agenda.wake(Ref::new(Kind::Claim, claim));
            self.sweep(&id);
        }
        if is_audit {
            self.desk.sessions.ids().iter().for_each(|id| self.sweep(id));
        }
        if self.desk.sessions.audited() != audited {
            self.wake_all(Kind::Claim);
        }
    }

    pub(super) fn sweep(&mut self, id: &Uid) {
        if self.desk.sessions.sweep(id, &self.cache) {
            self.desk.steps.insert(Step::SweepSession);
        }
    }
}
