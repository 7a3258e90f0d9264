//! Whom a Sandbox serves.

use std::time::Duration;

use crate::hook::Subject;
use crate::plan::{Planner, subject};
use crate::status::Progress;
use crate::util::Digest;
use crate::view::{Claim, Kind, Pool, Sandbox};

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Direct,
    Member(&'a Pool),
    Claimed(&'a Claim),
}

impl<'a> Role<'a> {
    /// None for a Sandbox to leave alone: its owner is not in the cache, or is about to delete it.
    /// One that is being deleted may outlast its owner, and then stands alone.
    pub fn of(planner: &Planner<'a>, sandbox: &Sandbox) -> Option<Role<'a>> {
        Role::by_owner(planner, sandbox).or(sandbox.meta.terminating.then_some(Role::Direct))
    }

    fn by_owner(planner: &Planner<'a>, sandbox: &Sandbox) -> Option<Role<'a>> {
        let meta = &sandbox.meta;
        let is_owned_by = |kind| planner.config.extensions && meta.controller_of(kind).is_some();
        if is_owned_by(Kind::Pool) {
            return planner.cache.controller::<Pool>(meta).map(|pool| Role::Member(pool));
        }
        if !is_owned_by(Kind::Claim) {
            return Some(Role::Direct);
        }
        let claim = planner.cache.controller::<Claim>(meta)?;
        let conditions = &claim.status.conditions;
        let unwanted = claim.status.sandbox.as_ref().is_some_and(|bound| *bound != meta.key.name)
            || claim.state().is_rolled_back()
            || Progress::read(conditions).is_some_and(|record| record.discards_sandbox(sandbox));
        (!unwanted).then_some(Role::Claimed(claim))
    }

    pub fn is_member(self) -> bool {
        matches!(self, Role::Member(_))
    }

    pub fn claim(self) -> Option<&'a Claim> {
        if let Role::Claimed(claim) = self { Some(claim) } else { None }
    }

    /// A claim that is not served yet. It asks the rollback hook itself, and the Sandbox follows.
    pub fn waiting_claim(self) -> Option<&'a Claim> {
        self.claim().filter(|claim| !claim.state().is_handed_out())
    }

    pub fn subject(self, sandbox: &Sandbox) -> Subject {
        match self {
            Role::Direct => subject::of_sandbox(sandbox, None),
            Role::Member(pool) => subject::of_sandbox(sandbox, Some(pool.meta.key.name.clone())),
            Role::Claimed(claim) => subject::of_claim(claim, subject::template_of(sandbox)),
        }
    }

    pub fn grace_period(self) -> Option<Duration> {
        if let Role::Member(pool) = self { pool.grace_period } else { None }
    }

    /// A hash of what lifts a roll-back when it changes.
    pub fn inputs(self, sandbox: &Sandbox) -> Digest {
        let own = sandbox.blueprint.pod_spec.digest().and(sandbox.meta.retry_token());
        self.claim().map_or(own, |claim| own.and(&claim.pool).and(claim.meta.retry_token()))
    }
}
