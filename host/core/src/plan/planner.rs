//! One run of a plan, and how it reads live and sets a timer.

use std::collections::BTreeSet;
use std::time::Duration;

use super::write::Write;
use super::{Plan, PlannerState, Waiting};
use crate::api::{Edit, Verb};
use crate::cache::{Cache, is_watched};
use crate::hook::Hook;
use crate::memory::{AFTER_FUTILE, Memory};
use crate::queue::FairnessKey;
use crate::util::fingerprint;
use crate::view::{Claim, Conditions, Kind, Object, Ref};
use crate::{Config, Step, Text, Time};

const UNWATCHED_POLL: Duration = Duration::from_secs(15);

pub(super) struct Planner<'a> {
    pub cache: &'a Cache,
    pub config: &'a Config,
    pub now: Time,
    pub actor: &'a Object,
    pub state: &'a mut PlannerState,
    pub memory: &'a mut Memory,
    /// The hooks whose answers this plan still needs.
    pub consulted: BTreeSet<Hook>,
    /// A write that replaces a withdrawn one keeps its place in the queue.
    pub queued_since: Time,
    /// A quota holds back a create that a user waits for.
    pub waits_for_quota: bool,
    /// Admission holds the claim back.
    pub is_queued: bool,
    /// It has queued a create that nobody waits for.
    pub has_refilled: bool,
    wake: Option<Time>,
    awaits_read: bool,
}

impl<'a> Planner<'a> {
    pub fn new(
        actor: &'a Object,
        cache: &'a Cache,
        config: &'a Config,
        state: &'a mut PlannerState,
        memory: &'a mut Memory,
        now: Time,
        queued_since: Time,
    ) -> Planner<'a> {
        let consulted = BTreeSet::new();
        Planner {
            cache,
            config,
            now,
            actor,
            state,
            memory,
            consulted,
            queued_since,
            waits_for_quota: false,
            is_queued: false,
            has_refilled: false,
            wake: None,
            awaits_read: false,
        }
    }

    pub fn finish(self, complete: bool) {
        self.state.queue.set_timer(&self.actor.to_ref(), self.wake);
        self.memory.gives_way_since.take_if(|_| self.has_refilled);
        if complete && !self.waits_for_quota {
            self.state.leave_quota_waiters(&self.actor.to_ref(), self.memory.first_seen, self.now);
        }
        if complete && !self.is_queued && self.actor.kind() == Kind::Claim {
            self.state.claim_queue.leave(&self.actor.meta().key);
        }
        // A pool's plan goes on while a read is pending. It must keep its finished reads, or it would
        // repeat them for ever.
        if complete && !self.awaits_read {
            self.memory.live_reads.retain(|_, reads| reads.open.is_some());
            self.memory.live_reads.iter_mut().for_each(|(_, reads)| reads.done.clear());
            self.memory.verdicts.retain(|hook, it| it.reply.is_none() || self.consulted.contains(hook));
            let unneeded = self.memory.verdicts.iter_mut().filter(|(hook, _)| !self.consulted.contains(hook));
            unneeded.for_each(|(_, question)| question.withdraw());
            self.memory.shrink();
        }
    }

    /// Whether a step of this plan waits for a live read.
    pub fn awaits_read(&self) -> bool {
        self.awaits_read
    }

    pub fn reach(&mut self, step: Step) {
        self.state.steps.insert(step);
    }

    pub fn requeue_at(&mut self, at: Time) {
        self.wake = Some(self.wake.map_or(at, |earlier| earlier.min(at)));
    }

    /// Whether that time has come. If not, the object is requeued for then.
    pub fn is_due(&mut self, at: Time) -> bool {
        if at > self.now {
            self.requeue_at(at);
        }
        at <= self.now
    }

    /// When the actor was created, to the millisecond if this process saw it happen.
    pub fn created_at(&self) -> Time {
        self.memory.first_seen.min(self.actor.meta().created + Duration::from_secs(1))
    }

    /// Whether a create that the stored status calls invalid may be sent again. A new leader has no back-off
    /// to go by, and must not send all of those at once.
    pub fn may_retry_invalid(&mut self) -> bool {
        self.is_due(self.memory.first_seen + AFTER_FUTILE.first)
    }

    pub fn fairness(&self) -> FairnessKey {
        let meta = self.actor.meta();
        // After a template's edit, every Ready claim reads it live. Waiting claims get a flow of their own.
        let awaited = |claim: &'a Claim| (!claim.status.conditions.is_ready()).then_some(&claim.pool);
        let pool = match self.actor {
            Object::Claim(claim) => awaited(claim),
            Object::Pool(_) => Some(&meta.key.name),
            _ => (meta.controller_of(Kind::Pool).map(|pool| &pool.name))
                .or_else(|| awaited(self.cache.controller::<Claim>(meta)?)),
        };
        FairnessKey {
            flow: meta.key.sibling(pool.unwrap_or(&Text::default())),
            arrived: self.memory.first_seen,
        }
    }

    /// Whether a write to `target`, or the actor's own read of it, is open.
    pub fn has_open_call_to(&self, target: &Ref) -> bool {
        self.state.calls.write_to(target).is_some()
            || self.state.calls.is_reading(&self.actor.to_ref(), target)
    }

    /// Passes once the cache's view of each target is at least as new as its view of the actor.
    pub fn confirm(&mut self, targets: impl IntoIterator<Item = Ref>) -> Plan {
        let confirmed: Vec<_> = targets.into_iter().map(|target| self.confirm_after(target, &())).collect();
        confirmed.into_iter().collect()
    }

    /// Passes once `target` was read live, later than the actor and `known` were seen.
    pub fn confirm_after(&mut self, target: Ref, known: &impl std::hash::Hash) -> Plan {
        let actor = self.actor.to_ref();
        let basis = fingerprint(&(self.actor.meta().version, known));
        if self.memory.live_reads.get(&target).is_some_and(|reads| reads.done.contains(&basis)) {
            return Ok(());
        }
        if !self.state.calls.is_reading(&actor, &target) {
            self.memory.live_reads.entry(target.clone()).or_default().open = Some(basis);
            self.state.read(Step::Confirm, &actor, self.fairness(), target, self.now);
        }
        self.awaits_read = true;
        Err(Waiting)
    }

    /// Without this, what an older controller made would outlive its owner.
    pub fn renew_owner(&mut self, object: &Object) -> Plan {
        let meta = object.meta();
        if !meta.has_dated_owner || meta.terminating {
            return Ok(());
        }
        let edit = Edit { owner: meta.controller.clone(), ..Edit::default() };
        self.write_or_skip(Write::new(Step::RenewOwner, object.to_ref(), Verb::Edit(meta.stamp(), edit)))
    }

    /// An object that the watch's label selector misses is read live in each plan, and polled.
    pub fn poll_if_unwatched(&mut self, place: Ref) -> Plan {
        if self.cache.object(&place).is_some_and(|object| !is_watched(object)) {
            self.requeue_at(self.now + UNWATCHED_POLL);
            self.confirm([place])?;
        }
        Ok(())
    }

    /// Passes once the cached `evidence` is at least as new as what the actor's status was computed from
    /// (G2).
    ///
    /// Another leader may have written that status from a cache that was ahead of this one.
    pub fn catch_up(&mut self, status: &Conditions, evidence: impl IntoIterator<Item = Ref>) -> Plan {
        let version = Some(self.actor.meta().version);
        if self.memory.caught_up != version && !status.is_empty() {
            self.confirm(evidence)?;
        }
        self.memory.caught_up = version;
        Ok(())
    }
}
