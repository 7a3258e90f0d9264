//! The state that all plans share.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::format_smolstr;

use crate::api::{Call, Refusal, Verb};
use crate::cache::{RouterCache, SessionCache};
use crate::guard::RateLimits;
use crate::hook::{Hook, InstalledPolicy, Role};
use crate::memory::{History, PodTimes};
use crate::queue::{ClaimQueue, FairnessKey, Outbox, PendingCalls, Places, QuotaWaiters, WorkQueue};
use crate::report::{Notice, Report};
use crate::view::{Collection, Key, Kind, Meta, Ref, Uid};
use crate::{Config, Lane, Step, Steps, Text, Time};

#[derive(Clone, Debug, Hash)]
pub(crate) struct PlannerState {
    pub calls: PendingCalls,
    pub queue: WorkQueue,
    pub quota_waiters: QuotaWaiters,
    pub claim_queue: ClaimQueue,
    pub places: Places,
    pub outbox: Outbox,
    pub sessions: SessionCache,
    pub routers: RouterCache,
    /// The Sandboxes to plan again when a roll call is answered, or a router comes or goes.
    pub draining: BTreeSet<Ref>,
    pub pod_times: PodTimes,
    pub rate_limits: RateLimits,
    pub policies: Vec<InstalledPolicy>,
    /// Counts policy changes, so that an answer from before one is not taken for an answer from after it.
    pub policy_epoch: u64,
    /// The lists of Sandboxes that a new leader has begun.
    pub awaited_member_lists: BTreeSet<Collection>,
    /// The last object that a new leader has come to, while some are left. Claims come before Sandboxes.
    pub first_look: Option<Ref>,
    /// Pools whose best member has no address yet. It is cleared after each round of plans, and spares
    /// each waiting claim from rating every member again.
    pub still_starting: BTreeSet<Key>,
    /// By pool, what it was seen to do before this core first planned it.
    pub standby_histories: BTreeMap<Uid, History>,
    pub steps: Steps,
}

impl PlannerState {
    pub fn new(config: &Config) -> PlannerState {
        PlannerState {
            calls: PendingCalls::default(),
            queue: WorkQueue::default(),
            quota_waiters: QuotaWaiters::default(),
            claim_queue: ClaimQueue::default(),
            places: Places::default(),
            outbox: Outbox::default(),
            sessions: SessionCache::new(config.sessions && config.extensions),
            routers: RouterCache::default(),
            draining: BTreeSet::new(),
            pod_times: PodTimes::default(),
            rate_limits: RateLimits::new(config.destructive_verdict_rate),
            policies: Vec::new(),
            policy_epoch: 0,
            awaited_member_lists: BTreeSet::new(),
            first_look: None,
            still_starting: BTreeSet::new(),
            standby_histories: BTreeMap::new(),
            steps: Steps::default(),
        }
    }

    /// The cache may lack the last leader's newest members, so no pool can be counted yet.
    pub fn awaits_member_list(&self) -> bool {
        !self.awaited_member_lists.is_empty()
    }

    pub fn has_unseen_claims(&self) -> bool {
        self.first_look.as_ref().is_some_and(|last| last.kind == Kind::Claim)
    }

    /// Whether any policy but the default is asked on this hook.
    pub fn has_policy(&self, hook: Hook) -> bool {
        self.policies.iter().any(|it| it.hook == hook && it.role != Role::Default)
    }

    /// Whether any of those matches this object.
    pub fn has_policy_for(&self, hook: Hook, subject: &Meta) -> bool {
        self.roles_matching(hook, subject).any(|role| role != Role::Default)
    }

    /// Likewise, but a shadow does not count.
    pub fn has_enforced_policy_for(&self, hook: Hook, subject: &Meta) -> bool {
        self.roles_matching(hook, subject).any(|role| role == Role::Enforced)
    }

    fn roles_matching(&self, hook: Hook, Meta { key, labels, .. }: &Meta) -> impl Iterator<Item = Role> {
        let matches = move |it: &&InstalledPolicy| it.hook == hook && it.scope.covers(&key.namespace, labels);
        self.policies.iter().filter(matches).map(|it| it.role)
    }

    /// Reads are always urgent: their actor is blocked meanwhile, and a claim may be waiting for it.
    pub fn read(&mut self, step: Step, actor: &Ref, fairness: FairnessKey, target: Ref, now: Time) {
        self.steps.insert(step);
        let call = Call::new(step, actor.clone(), target, Verb::Read);
        self.calls.add(call, Lane::Urgent, fairness, now);
    }

    /// Requeues the objects that waited for a call that has ended.
    pub fn closed(&mut self, call: &Call) {
        self.queue.push(call.actor.clone());
        self.free_target(&call.target);
    }

    /// A write to it has ended or is withdrawn. If it is a member, a claim can now take it.
    fn free_target(&mut self, target: &Ref) {
        self.queue.release(target);
        if target.kind == Kind::Sandbox {
            self.claim_queue.mark_members_changed(&target.key.namespace);
        }
    }

    /// Warns of a refusal that no status shows. `uid` is that of the call's actor.
    pub fn warn_of(&mut self, call: &Call, refusal: &Refusal, uid: &Uid, now: Time) {
        let Ref { kind, key } = &call.target;
        let verb = match call.verb {
            Verb::Read | Verb::Create(_) | Verb::Resize(..) => return,
            Verb::Edit(..) | Verb::Repair(..) if *kind == Kind::NetworkPolicy => return,
            Verb::Edit(..) | Verb::Repair(..) => "update",
            Verb::SetStatus(..) => "update the status of",
            Verb::Delete(..) => "delete",
        };
        let message =
            format_smolstr!("Berm cannot {verb} the {} {}: {}", kind.noun(), key.name, refusal.message);
        let notice = Notice::warning(call.actor.clone(), uid, "WriteRefused", message);
        self.outbox.report(Report::Notice(notice), now);
    }

    /// A policy may be at fault for thousands of objects, so most of these are dropped.
    pub fn warn_about_policy(&mut self, hook: Hook, policy: &Text, notice: Notice, now: Time) {
        if self.rate_limits.may_warn(hook, policy, now) {
            self.outbox.report(Report::Notice(notice), now);
        }
    }

    pub fn leave_quota_waiters(&mut self, actor: &Ref, first_seen: Time, now: Time) {
        self.quota_waiters.leave(actor, first_seen, &mut self.queue, now);
    }

    /// Cancels the actor's unsent writes, and returns when the oldest was queued.
    pub fn withdraw_all(&mut self, actor: &Ref) -> Option<Time> {
        let unsent =
            self.calls.of_actor(actor).filter_map(|open| Some((open.unsent_since()?, open.call.clone())));
        let unsent: Vec<_> = unsent.collect();
        for (_, call) in &unsent {
            self.steps.insert(Step::Withdraw);
            self.calls.withdraw(&call.target);
            self.free_target(&call.target);
        }
        unsent.into_iter().map(|(since, _)| since).min()
    }
}
