//! What follows from each way in which a call or a question can end.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::Controller;
use crate::api::{Call, Observation, Outcome, Refusal, RefusalKind, Verb};
use crate::hook::{Answer, Failure, Ruling};
use crate::memory::{LiveReads, PoolMemory};
use crate::queue::PendingCall;
use crate::report::{Launch, Notice, Report};
use crate::view::{Key, Kind, Ref};
use crate::{Step, Text, Ticket, Time};

/// After this many tries, a write that never gets an answer counts as refused, so that its object's
/// other steps go on. A status write is resent for ever, since all other steps depend on it.
const MAX_UNKNOWN: u32 = 3;
/// A write that conflicts this often, with a live read in between, will go on doing so.
const MAX_CONFLICTS: u32 = 3;

impl Controller {
    pub(super) fn replied(&mut self, call: &Arc<Call>, outcome: Outcome, now: Time) {
        // The watch may have settled it already.
        let open = self.state.calls.settle(call);
        if open.is_some() {
            self.state.closed(call);
        }
        match (outcome, open) {
            (Outcome::Done(observation), open) => {
                if open.is_some() {
                    self.note_failure(call, now);
                }
                self.done(call, observation, now);
            }
            (_, None) => {}
            (Outcome::Refused(Refusal { kind: RefusalKind::Throttled(retry_after), .. }), Some(open)) => {
                self.state.steps.insert(Step::Throttle);
                self.state.calls.throttle(open, retry_after, now);
            }
            (_, Some(_)) if call.verb == Verb::Read && !self.memories.contains_key(&call.actor) => {}
            (_, Some(_))
                if call.verb == Verb::Read
                    && self.cache.is_forbidden(call.target.kind, &call.target.key.namespace) => {}
            (_, Some(open)) if call.verb == Verb::Read => self.resend(open, now),
            (Outcome::Conflict, Some(open)) => self.conflicted(open, now),
            (Outcome::Unknown(error), Some(open)) => self.unknown(open, error, now),
            (Outcome::Refused(refusal), Some(open)) => self.refused(call, refusal, open.failures > 0, now),
        }
    }

    fn done(&mut self, call: &Call, observation: Option<Observation>, now: Time) {
        let version =
            observation.as_ref().and_then(|seen| seen.object.as_ref()).map(|object| object.meta().version);
        let replaced = call.verb.replaces().map(|stamp| stamp.version);
        let no_op = replaced.is_some() && replaced == version;
        let is_disowned = matches!(&call.verb, Verb::Create(draft) if draft.owner.is_some())
            && observation.iter().flat_map(|seen| &seen.object).any(|it| it.meta().controller.is_none());
        if is_disowned {
            let refusal = Refusal::new(call, RefusalKind::Other, "admission removes its owner");
            self.refused(call, refusal, false, now);
        } else if let Some(memory) = self.memories.get_mut(&call.actor) {
            match &call.verb {
                Verb::Read => memory.live_reads.get_mut(&call.target).into_iter().for_each(LiveReads::finish),
                _ => memory.backoff.accepted(call, version),
            }
        }
        // Nobody else wrote between the two versions, so the cache is still as new as the status.
        if let Some(memory) = self.memories.get_mut(&call.target)
            && replaced.is_some()
            && memory.caught_up == replaced
        {
            memory.caught_up = version;
        }

        let change = match (&call.verb, observation) {
            (Verb::Delete(uid, _), _) => self.cache.mark_deleted(&call.target, uid),
            (_, observation) => {
                observation.and_then(|observation| self.cache.merge_reply(call.target.clone(), observation))
            }
        };
        if let Some(change) = change {
            self.state.pod_times.observe(change.old.as_ref(), change.new.as_ref(), now);
            self.changed(change, now);
        }
        for report in call.reports.iter().filter(|_| !no_op) {
            self.note_in_history(report, now);
            self.state.outbox.report(report.clone(), now);
        }
    }

    /// The cache is stale. A live read updates it without waiting for the watch.
    fn conflicted(&mut self, PendingCall { call, fairness, .. }: PendingCall, now: Time) {
        let Some(memory) = self.memories.get_mut(&call.actor) else { return };
        if memory.backoff.conflicted(&call) >= MAX_CONFLICTS {
            let message = format_smolstr!("every {} of {} meets a conflict", call.verb.name(), call.target);
            self.refused(&call, Refusal::new(&call, RefusalKind::Other, &message), false, now);
        }
        self.state.read(Step::RereadAfterConflict, &call.actor, fairness, call.target.clone(), now);
    }

    fn unknown(&mut self, open: PendingCall, message: Text, now: Time) {
        // Unlike a take, it can land even after its resend has, if that Sandbox is deleted in between.
        if open.call.step == Step::CreateColdSandbox {
            self.state.places.doubt(&open.call.actor.key);
        }
        if !matches!(open.call.verb, Verb::SetStatus(..)) && open.failures + 1 >= MAX_UNKNOWN {
            self.state.steps.insert(Step::GiveUpOnWrite);
            self.refused(&open.call, Refusal::new(&open.call, RefusalKind::Other, &message), true, now);
        } else {
            self.resend(open, now);
        }
    }

    fn resend(&mut self, open: PendingCall, now: Time) {
        self.state.steps.insert(Step::Resend);
        self.state.calls.resend(open, now);
    }

    fn refused(&mut self, call: &Call, refusal: Refusal, may_still_land: bool, now: Time) {
        let Some(memory) = self.memories.get_mut(&call.actor) else { return };
        if memory.backoff.refused(call, refusal.clone(), now) {
            self.state.warn_of(call, &refusal, &memory.uid, now);
        }
        if may_still_land && call.step == Step::TakeMember {
            self.state.places.doubt(&call.actor.key);
        }
        if let (Some(pool), Verb::Create(_)) = (&mut memory.pool, &call.verb)
            && may_still_land
        {
            pool.spare_names.insert(call.target.key.name.clone());
        }
    }

    /// A pool must know that a member failed before it sees that member go, or it would refill with no
    /// back-off. So this follows the reply or the watch event, whichever comes first.
    pub(super) fn note_failure(&mut self, call: &Call, now: Time) {
        for report in &call.reports {
            let Report::MemberFailed { pool, cause } = report else { continue };
            self.pool_memory(pool).into_iter().for_each(|memory| memory.member_failed(cause.clone(), now));
            self.state.queue.push(Ref::new(Kind::Pool, pool.clone()));
        }
    }

    fn note_in_history(&mut self, report: &Report, now: Time) {
        let (Report::Launched { pool, .. } | Report::WarmedUp { pool, .. }) = report else { return };
        let delay = self.config.replenish_delay;
        let Some(PoolMemory { history, next_create_at, taken, .. }) = self.pool_memory(pool) else {
            return self.standby_history(pool).into_iter().for_each(|history| history.note(report, now));
        };
        if matches!(report, Report::Launched { launch: Launch::Warm, .. }) {
            *taken += 1;
            // Later claims do not prolong the delay, or a steady stream of them would starve the pool.
            if *next_create_at + delay <= now {
                *next_create_at = now + delay;
            }
        }
        history.note(report, now);
        self.state.queue.push(Ref::new(Kind::Pool, pool.clone()));
    }

    fn pool_memory(&mut self, pool: &Key) -> Option<&mut PoolMemory> {
        self.memories.get_mut(&Ref::new(Kind::Pool, pool.clone()))?.pool.as_deref_mut()
    }

    pub(super) fn answered(&mut self, Ticket { actor, hook, situation }: Ticket, answer: Answer, now: Time) {
        let Some(memory) = self.memories.get_mut(&actor) else { return };
        let Some(cached) = memory.verdicts.get_mut(&hook).filter(|it| it.situation == situation) else {
            return;
        };

        let held = match &answer.ruling {
            Ruling::Failed { policy, failure: Failure::Error(error) } => {
                Some((policy.clone(), error.clone()))
            }
            _ => None,
        };
        for (policy, error) in answer.passed_over.iter().chain(&held) {
            let message = format_smolstr!("The {hook} policy {policy} failed: {error}");
            let notice = Notice::warning(actor.clone(), &memory.uid, "PolicyFailed", message);
            self.state.warn_about_policy(hook, policy, notice, now);
        }
        cached.receive(answer, now);
        self.state.queue.push(actor);
    }
}
