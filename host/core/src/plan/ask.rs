//! Putting a question to a hook, and limiting what comes back.

use std::hash::Hash;

use smol_str::format_smolstr;

use super::{Plan, Planner, Waiting};
use crate::guard::Guard;
use crate::hook::{Hook, Input, Question, Ruling, Subject};
use crate::memory::{CachedVerdict, Reply};
use crate::report::{Notice, Report};
use crate::util::fingerprint;
use crate::view::{Kind, Ref};
use crate::{Step, Text, Ticket};

impl Planner<'_> {
    /// The policies' answer for `input`. It asks them if none is cached, that has expired, a policy
    /// that matches has changed, or the question has: its subject, its facts, its identity, or `also`,
    /// which is whatever else the caller wants to count as a change.
    ///
    /// An object has one question per hook out at a time, so a slow plugin builds no backlog.
    pub fn ask(&mut self, subject: &Subject, also: &impl Hash, input: Input) -> Plan<Ruling> {
        self.ask_lazily(subject, also, input, |_, _| {})
    }

    /// Likewise. `complete` fills in what is costly and no part of the identity, only if the question goes out.
    pub fn ask_lazily(
        &mut self,
        subject: &Subject,
        also: &impl Hash,
        input: Input,
        complete: impl FnOnce(&Self, &mut Input),
    ) -> Plan<Ruling> {
        let hook = input.hook();
        // Only one answer per hook is cached, so two questions in one plan would evict each other for ever.
        if !self.consulted.insert(hook) {
            return Err(Waiting);
        }
        let mut question = Question { now: self.now, subject: subject.clone(), input };
        question.truncate(|key| {
            self.state.policies.iter().any(|it| it.hook == hook && it.scope.names_label(key))
        });
        let asked = fingerprint(&(&self.memory.uid, &question.subject, also, question.input.identity()));
        let situation_in = |epoch: u64| fingerprint(&(epoch, asked));
        let mut failures = 0;
        if let Some(cached) = self.memory.verdicts.get_mut(&hook) {
            let is_current = cached.epoch.map(situation_in) == Some(cached.situation);
            if !is_current {
                cached.withdraw();
            }
            let Reply { ruling, until, .. } = cached.reply.clone().ok_or(Waiting)?;
            failures = cached.failures;
            if is_current && until.is_none_or(|until| !self.is_due(until)) {
                return Ok(ruling);
            }
        }
        complete(self, &mut question.input);
        let (actor, epoch) = (self.actor.to_ref(), self.state.policy_epoch);
        // A claim's Sandbox asks about the claim.
        let kind = if subject.kind == Kind::Claim.name() { Kind::Claim } else { actor.kind };
        let subject = Ref::new(kind, actor.key.sibling(&subject.name));
        let situation = situation_in(epoch);
        self.state.outbox.ask(Ticket { actor, hook, situation }, question);
        self.memory.verdicts.insert(
            hook,
            CachedVerdict {
                situation,
                epoch: Some(epoch),
                subject,
                reply: None,
                is_withdrawn: false,
                failures,
            },
        );
        Err(Waiting)
    }

    /// Whether a question to this hook is out, and not yet answered.
    pub fn is_asking(&self, hook: Hook) -> bool {
        self.memory.verdicts.get(&hook).is_some_and(|cached| cached.reply.is_none())
    }

    /// The last answer from this hook, even if it no longer holds.
    pub fn last_reply(&mut self, hook: Hook) -> Option<&mut Reply> {
        self.memory.verdicts.get_mut(&hook)?.reply.as_mut()
    }

    /// Notes that this hook's verdict cannot be carried out yet.
    pub fn defer(&mut self, hook: Hook) {
        self.last_reply(hook).into_iter().for_each(|reply| reply.deferred = true);
    }

    /// Passes unless the verdict was deferred. Then it may be out of date, and is asked for again.
    pub fn renew_if_deferred(&mut self, hook: Hook) -> Plan {
        let now = self.now;
        let Some(reply) = self.last_reply(hook).filter(|reply| reply.deferred) else { return Ok(()) };
        reply.until = Some(now);
        self.state.queue.push(self.actor.to_ref());
        Err(Waiting)
    }

    /// Whether the policy may destroy one more thing now. If not, the object is planned again
    /// when it may.
    pub fn may_destroy(&mut self, hook: Hook, policy: &Text) -> bool {
        let Err(later) = self.state.rate_limits.destroy(hook, policy, self.now) else { return true };
        self.requeue_at(later);
        self.veto(hook, policy, Guard::DestructiveRate);
        false
    }

    /// Reports, once for each answer, that a guard limited it.
    pub fn veto(&mut self, hook: Hook, policy: &Text, guard: Guard) {
        self.veto_because(hook, policy, guard, None);
    }

    /// Likewise, with a further sentence for the Event.
    pub fn veto_because(&mut self, hook: Hook, policy: &Text, guard: Guard, detail: Option<&str>) {
        self.reach(match guard {
            Guard::DestructiveRate => Step::PostponeVerdict,
            Guard::LossOfReadiness => Step::EndDeferral,
            Guard::PoolSize => Step::ClampTarget,
            Guard::HandedOut => Step::VetoRollBack,
            Guard::Budget => Step::VetoByBudget,
            Guard::Size => Step::VetoSize,
            Guard::KeptPlace => Step::VetoRefusal,
            Guard::Lifetime => Step::VetoLifetime,
            Guard::KeepAwake => Step::KeepAwake,
            Guard::BusyProbe => Step::VetoUnprobed,
        });
        let is_known = match &mut self.memory.vetoed {
            Some((_, last)) if hook == Hook::Lifetime => last.replace(guard) == Some(guard),
            _ => self.last_reply(hook).is_none_or(|reply| std::mem::replace(&mut reply.vetoed, true)),
        };
        if is_known {
            return;
        }
        self.state.outbox.report(
            Report::Veto { actor: self.actor.to_ref(), hook, policy: policy.clone(), guard },
            self.now,
        );
        // A lowered target lasts, and the pool's annotation shows it. Keeping awake is what a user asked for.
        if !matches!(guard, Guard::PoolSize | Guard::KeepAwake) {
            let detail = detail.map(|it| format!(". {it}")).unwrap_or_default();
            let message = format_smolstr!("The {hook} policy {policy} {}{detail}", guard.explanation());
            let notice = Notice::warning(self.actor.to_ref(), &self.memory.uid, "VerdictVetoed", message);
            self.state.warn_about_policy(hook, policy, notice, self.now);
        }
    }
}
