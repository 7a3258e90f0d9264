//! Which questions and answers a change supersedes.

use std::time::Duration;

use smol_str::format_smolstr;

use super::Controller;
use crate::guard::{Charge, Clearance};
use crate::hook::{Hook, InstalledPolicy, Role};
use crate::report::Notice;
use crate::view::{Kind, NodeLabels, Object, Ref};
use crate::{Ticket, Time};

const AFTER_FAILED_CHARGE: Duration = Duration::from_secs(5);

impl Controller {
    /// Asks again about the subjects that an added or removed revision matches, and about no others.
    pub(super) fn policies_changed(&mut self, policies: Vec<InstalledPolicy>) {
        let (old, state) = (std::mem::take(&mut self.state.policies), &mut self.state);
        let added = policies.iter().filter(|policy| !old.contains(policy));
        let removed = old.iter().filter(|policy| policy.role != Role::Shadow && !policies.contains(policy));
        let changed: Vec<_> = added.chain(removed).collect();

        for (actor, memory) in &mut self.memories {
            for (&hook, cached) in memory.verdicts.iter_mut() {
                let subject = self.cache.object(&cached.subject).map(Object::meta);
                let supersedes = |policy: &&InstalledPolicy| {
                    policy.hook == hook
                        // A new shadow alters no answer, and gets a question that is still out anyway.
                        && (policy.role != Role::Shadow || cached.reply.is_some())
                        && subject.is_none_or(|meta| policy.scope.covers(&meta.key.namespace, &meta.labels))
                };
                if changed.iter().any(supersedes) {
                    if cached.is_awaited() {
                        state.outbox.withdraw(Ticket {
                            actor: actor.clone(),
                            hook,
                            situation: cached.situation,
                        });
                    }
                    cached.withdraw();
                    cached.epoch = None;
                    state.queue.push(actor.clone());
                }
            }
        }

        let judges_pods =
            |policy: &InstalledPolicy| policy.hook == Hook::Snapshot && policy.role == Role::Enforced;
        // No question is out about a sandbox that no policy matched.
        if changed.iter().any(|policy| policy.hook == Hook::Lifetime) {
            let planned = self
                .memories
                .keys()
                .filter(|it| it.kind == Kind::Sandbox)
                .filter_map(|it| self.cache.object(it));
            let in_use = planned.filter(|it| it.meta().controller_of(Kind::Pool).is_none());
            in_use.for_each(|sandbox| state.queue.push(sandbox.to_ref()));
        }
        // These scopes decide whether a claim may take a member.
        if changed.into_iter().any(|policy| judges_pods(policy) || policy.hook == Hook::Admit) {
            let is_unbound =
                |it: &&Object| matches!(it, Object::Claim(claim) if claim.status.sandbox.is_none());
            self.cache.all(Kind::Claim).filter(is_unbound).for_each(|claim| state.queue.push(claim.to_ref()));
        }
        state.policies = policies;
        state.policy_epoch += 1;
    }

    pub(super) fn nodes_labeled(&mut self, changed: NodeLabels) {
        let is_first = self.cache.node_labels.is_none();
        let known = self.cache.node_labels.get_or_insert_default();
        for (node, labels) in changed {
            match labels.is_empty() {
                true => known.remove(&node),
                false => known.insert(node, labels),
            };
        }
        // Without a policy, nothing has waited for the labels or has made use of them.
        if self.state.has_policy(Hook::Rollback) || self.state.has_policy(Hook::Snapshot) {
            let affected = self.memories.iter().filter(|(_, memory)| is_first || !memory.verdicts.is_empty());
            affected.for_each(|(actor, _)| self.state.queue.push(actor.clone()));
        }
    }

    pub(super) fn charged(&mut self, ticket: Ticket, charge: &Charge, clearance: Clearance, now: Time) {
        let Ticket { actor, hook, situation } = ticket;
        let Some(memory) = self.memories.get_mut(&actor) else { return };
        let cached = memory.verdicts.get_mut(&hook).filter(|it| it.situation == situation);
        let Some(reply) = cached.and_then(|it| it.reply.as_mut()) else { return };
        let Some((_, slot @ None)) = reply.budget.as_deref_mut().filter(|(asked, _)| asked == charge) else {
            return;
        };
        if let Clearance::Failed(error) = slot.insert(clearance) {
            reply.until = Some(now + AFTER_FAILED_CHARGE);
            let message = format_smolstr!(
                "A verdict of the {hook} policy {} waits, since it cannot be counted against its budget: {error}",
                charge.policy
            );
            let notice = Notice::warning(actor.clone(), &memory.uid, "VerdictVetoed", message);
            self.state.warn_about_policy(hook, &charge.policy, notice, now);
        }
        self.state.queue.push(actor);
    }

    pub(super) fn dropped(&mut self, Ticket { actor, hook, situation }: Ticket) {
        if let Some(memory) = self.memories.get_mut(&actor)
            && memory.verdicts.get(&hook).is_some_and(|it| it.situation == situation && it.reply.is_none())
        {
            memory.verdicts.remove(&hook);
            self.state.queue.push(actor);
        }
    }

    /// Plans the object, and withdraws each of its questions whose answer it then no longer awaits.
    pub(super) fn plan_and_withdraw(&mut self, actor: Ref, now: Time) {
        let before: Vec<_> = self.awaited(&actor).collect();
        self.plan(actor, now);
        for ticket in before {
            if !self.awaited(&ticket.actor).any(|awaited| awaited == ticket) {
                self.state.outbox.withdraw(ticket);
            }
        }
    }

    fn awaited(&self, actor: &Ref) -> impl Iterator<Item = Ticket> {
        let verdicts = self.memories.get(actor).into_iter().flat_map(|memory| &memory.verdicts);
        let awaited = verdicts.filter(|(_, cached)| cached.is_awaited());
        awaited.map(|(&hook, cached)| Ticket { actor: actor.clone(), hook, situation: cached.situation })
    }
}
