//! Which objects to requeue when the cache changes.

use std::sync::Arc;

use super::Controller;
use crate::cache::Change;
use crate::hook::Hook;
use crate::keys::{NETWORK_POLICY_SUFFIX, annotation, label};
use crate::memory::WriteBackoff;
use crate::status::RolloutRecord;
use crate::util::name_hash;
use crate::view::{Claim, Deletion, Key, Kind, Meta, Object, Pool, Ref, Revision, Sandbox, View};
use crate::{Labels, Time, plan};

impl Controller {
    pub(super) fn changed(&mut self, Change { old, new }: Change, now: Time) {
        let Some(object) = new.as_ref().or(old.as_ref()) else { return };
        let place = object.to_ref();
        if let Some(open) = self.state.calls.settle_by_observation(&place, new.as_ref()) {
            self.state.closed(&open.call);
            if new.as_ref().and_then(Sandbox::unwrap).is_some_and(|it| plan::is_discarded_member(it)) {
                self.note_failure(&open.call, now);
            }
        }

        let spec =
            |object: &Option<Object>| object.as_ref().map(|it| (it.meta().uid.clone(), it.meta().generation));
        let spec_changed = spec(&old) != spec(&new);
        let [was_retried, is_retried] =
            [&old, &new].map(|object| object.as_ref().and_then(|it| it.meta().annotation(annotation::RETRY)));
        if spec_changed || was_retried != is_retried {
            let sandboxes = self.cache.sandboxes_of(object.meta()).filter(|_| was_retried != is_retried);
            for actor in sandboxes.map(|it| it.to_ref()).chain([place.clone()]) {
                self.memories.get_mut(&actor).into_iter().for_each(|it| it.backoff = WriteBackoff::default());
            }
        }
        if uses_quota(&old) && !uses_quota(&new) {
            self.room_came_free(&place.key, now);
        }

        if let (Some(Object::Sandbox(sandbox)), false) = (&old, is_same(&old, &new)) {
            plan::keep_place(&self.cache, &mut self.state, sandbox);
        }
        if matches!(place.kind, Kind::Sandbox | Kind::Pod | Kind::Pool | Kind::Template) {
            self.state.claim_queue.mark_members_changed(&place.key.namespace);
        }

        let mut affected = self.dependants(object, spec_changed);
        if let Some(Object::Claim(claim)) = &old {
            self.sweep(&claim.meta.uid);
        }
        if let Some(old @ Object::Revision(_)) = &old {
            affected.extend(self.dependants(old, false));
        }
        if place.kind == Kind::Template && (spec_changed || template_terms(&old) != template_terms(&new)) {
            self.template_changed(&place.key);
        }
        let good_revision = |pool: &Option<Object>| {
            let pool = pool.as_ref().and_then(Pool::unwrap).filter(|it| it.is_gradual())?;
            Some(RolloutRecord::read(pool).map(|record| record.good))
        };
        if good_revision(&old) != good_revision(&new) {
            affected.extend(self.pool_and_claims(&place.key));
        }
        if let Some(old) = old.as_ref().filter(|old| old.kind().is_part() && new.is_some()) {
            affected.extend(
                old.meta()
                    .controller_of(Kind::Sandbox)
                    .map(|it| Ref::new(Kind::Sandbox, place.key.sibling(&it.name))),
            );
        }
        if let Some(Object::Sandbox(old)) = &old {
            affected.extend(self.controller_of(&old.meta));
        }
        // Only a scale policy's question counts a pool's waiting claims.
        if place.kind == Kind::Claim && self.state.has_policy(Hook::Scale) {
            let [before, after] = [&old, &new].map(awaited_pool);
            affected.extend((before != after).then_some([before, after]).into_iter().flatten().flatten());
        }
        affected.extend(place.kind.is_planned().then_some(place));
        for actor in affected {
            let sandbox = self.cache.object(&actor).and_then(Sandbox::unwrap);
            let pool = sandbox
                .filter(|it| it.status.conditions.is_ready())
                .and_then(|it| it.meta.controller_of(Kind::Pool));
            self.state.queue.pools_with_new_members.extend(pool.map(|pool| actor.key.sibling(&pool.name)));
            self.state.queue.push(actor);
        }
    }

    /// It may have made thousands of Sandboxes. Those that serve already can wait their turn.
    fn template_changed(&mut self, template: &Key) {
        for sandbox in self.cache.made_from(template) {
            for actor in self.controller_of(&sandbox.meta).into_iter().chain([sandbox.to_ref()]) {
                match sandbox.status.conditions.is_ready() && actor.kind != Kind::Pool {
                    true => self.state.queue.defer(actor),
                    false => self.state.queue.push(actor),
                }
            }
        }
        let pools = self.cache.pools_of(template).map(|pool| pool.meta.key.clone());
        self.state.queue.pools_with_new_members.extend(pools);
    }

    fn room_came_free(&mut self, Key { namespace, .. }: &Key, now: Time) {
        let Some(waiter) = self.state.quota_waiters.oldest(namespace) else { return };
        self.memories.get_mut(waiter).into_iter().for_each(|memory| memory.backoff.expect_room(now));
        self.state.queue.push(waiter.clone());
    }

    pub(super) fn requeue_all(&mut self, kind: Kind) {
        self.cache.all(kind).for_each(|object| self.state.queue.push(object.to_ref()));
    }

    fn dependants(&self, object: &Object, spec_changed: bool) -> Vec<Ref> {
        let (meta, cache) = (object.meta(), &self.cache);
        let sandboxes = || cache.sandboxes_of(meta).map(|sandbox| sandbox.to_ref());
        match object {
            Object::Pod(_) => {
                let owner = cache.controller::<Sandbox>(meta).filter(|owner| owner.meta.key != meta.key);
                cache
                    .get::<Sandbox>(&meta.key)
                    .into_iter()
                    .chain(owner)
                    .flat_map(|it| self.around(it))
                    .collect()
            }
            Object::Service(_) => {
                cache.get::<Sandbox>(&meta.key).into_iter().flat_map(|it| self.around(it)).collect()
            }
            // Its name is that of an entry, a dash, and that of a Sandbox.
            Object::Volume(_) => {
                let name = &meta.key.name;
                let endings =
                    name.match_indices('-').map(|(dash, _)| meta.key.sibling(&name[dash + 1..].into()));
                endings.filter_map(|key| cache.get::<Sandbox>(&key)).flat_map(|it| self.around(it)).collect()
            }
            Object::NetworkPolicy(_) => {
                let owner = meta
                    .key
                    .name
                    .strip_suffix(NETWORK_POLICY_SUFFIX)
                    .map(|name| meta.key.sibling(&name.into()));
                let owners =
                    Vec::from_iter(owner.iter().flat_map(|key| {
                        [Kind::Template, Kind::Claim].map(|kind| Ref::new(kind, key.clone()))
                    }));
                // What waits on a template's deletion names what holds the policy.
                let template = owners.first().and_then(|it| cache.object(it));
                let waiting = template.map(|it| self.dependants(it, false)).unwrap_or_default();
                [owners, waiting].concat()
            }
            Object::Sandbox(sandbox) => {
                let names = [Some(&meta.key.name), sandbox.recorded_claim()].into_iter().flatten();
                let claims =
                    names.filter_map(|name| Some(cache.get::<Claim>(&meta.key.sibling(name))?.to_ref()));
                let orphaned_from = meta.controller.is_none().then(|| self.pools_named_by_label(meta));
                let pools = orphaned_from.into_iter().flatten().map(Object::to_ref);
                self.controller_of(meta).into_iter().chain(claims).chain(pools).collect()
            }
            Object::Claim(_) => sandboxes().collect(),
            Object::Pool(_) if spec_changed => self.unserved_claims(&meta.key).chain(sandboxes()).collect(),
            Object::Template(_) if spec_changed || meta.terminating => {
                // A pool that names another template may still be served from a revision of this one.
                let revisions =
                    cache.in_namespace(Kind::Revision, &meta.key.namespace).filter_map(Revision::unwrap);
                let revisions = revisions.filter(|it| it.template.name == meta.key.name);
                let served = revisions.flat_map(|it| self.pools_named_by_label(&it.meta)).map(Object::meta);
                let pools = cache.pools_of(&meta.key).map(|pool| &pool.meta).chain(served);
                pools
                    .flat_map(|it| {
                        self.unserved_claims(&it.key).chain([Ref::new(Kind::Pool, it.key.clone())])
                    })
                    .collect()
            }
            Object::Revision(_) => {
                self.pools_named_by_label(meta).flat_map(|it| self.pool_and_claims(&it.meta().key)).collect()
            }
            Object::Pool(_) | Object::Template(_) => Vec::new(),
        }
    }

    fn pools_named_by_label<'a>(&'a self, meta: &'a Meta) -> impl Iterator<Item = &'a Object> {
        meta.label(label::POOL).into_iter().flat_map(move |hash| {
            let pools = self.cache.in_namespace(Kind::Pool, &meta.key.namespace);
            pools.filter(move |pool| name_hash(&pool.meta().key.name) == hash)
        })
    }

    /// Served claims too, since their pods' metadata follows the pool's good revision.
    fn pool_and_claims<'a>(&'a self, pool: &'a Key) -> impl Iterator<Item = Ref> {
        let claims = self.cache.in_namespace(Kind::Claim, &pool.namespace).filter_map(Claim::unwrap);
        let claims = claims.filter(|claim| claim.pool == pool.name).map(|claim| claim.to_ref());
        claims.chain([Ref::new(Kind::Pool, pool.clone())])
    }

    pub(super) fn requeue_gradual_pools(&mut self) {
        let pools = self.cache.all(Kind::Pool).filter_map(Pool::unwrap).filter(|it| it.is_gradual());
        let affected = Vec::from_iter(pools.flat_map(|pool| self.pool_and_claims(&pool.meta.key)));
        affected.into_iter().for_each(|actor| self.state.queue.push(actor));
    }

    /// The Sandbox, and the claim that has it or the pool that tries it out.
    fn around(&self, sandbox: &Sandbox) -> impl Iterator<Item = Ref> + use<'_> {
        let owner =
            self.controller_of(&sandbox.meta).filter(|it| it.kind == Kind::Claim || sandbox.is_canary());
        owner.into_iter().chain([sandbox.to_ref()])
    }

    fn controller_of(&self, sandbox: &Meta) -> Option<Ref> {
        [Kind::Claim, Kind::Pool]
            .into_iter()
            .find_map(|kind| Some(Ref::new(kind, sandbox.key.sibling(&sandbox.controller_of(kind)?.name))))
    }

    fn unserved_claims(&self, pool: &Key) -> impl Iterator<Item = Ref> + use<'_> {
        self.cache.unready_claims_on(pool).map(|claim| claim.to_ref())
    }

    /// A claim that cannot start cold, or is stuck, must be requeued when a member turns Ready. One with a
    /// pending call is skipped, since it is requeued when that ends. Under load, that is most of them. One that
    /// admission holds back waits for its turn.
    pub(super) fn requeue_waiting_claims(&mut self) {
        for pool in std::mem::take(&mut self.state.queue.pools_with_new_members) {
            let is_waiting = |claim: &&Arc<Claim>| {
                !self.state.claim_queue.contains(&claim.meta.key) && plan::may_take_member(claim)
            };
            for claim in self.cache.unready_claims_on(&pool).filter(is_waiting) {
                if self.state.calls.of_actor(&claim.to_ref()).next().is_none() {
                    self.state.queue.push(claim.to_ref());
                }
            }
        }
    }

    /// To a watch, a part that loses its label looks deleted. So it must be read again before it counts as
    /// gone.
    pub(super) fn watched(&mut self, change: Change, now: Time) {
        self.state.pod_times.observe(change.old.as_ref(), change.new.as_ref(), now);
        if self.is_standby {
            return self.note_as_standby(&change, now);
        }
        // Only the leader that sees the deletion warns of it, since a restart must write nothing.
        let deletes_dependants =
            |it: &Object| it.meta().deletion.as_ref().is_some_and(|it| it.has(Deletion::FOREGROUND));
        if let Some(Object::Template(template)) = &change.old
            && !template.meta.is_being_collected()
            && change.new.as_ref().is_none_or(deletes_dependants)
        {
            for warning in plan::warnings_of_loss(&self.cache, template) {
                self.state.outbox.report(warning, now);
            }
        }
        if let (Some(part), None) = (&change.old, &change.new)
            && part.kind().is_part()
        {
            for actor in self.dependants(part, false) {
                self.memories.get_mut(&actor).and_then(|memory| memory.live_reads.remove(&part.to_ref()));
            }
        }
        self.changed(change, now);
    }
}

/// What its Sandboxes go by, besides its spec.
fn template_terms(template: &Option<Object>) -> Option<(&Labels, bool)> {
    template.as_ref().map(|it| (&it.meta().annotations, it.meta().terminating))
}

fn is_same(old: &Option<Object>, new: &Option<Object>) -> bool {
    old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.meta().uid == new.meta().uid)
}

fn awaited_pool(object: &Option<Object>) -> Option<Ref> {
    Some(Ref::new(Kind::Pool, object.as_ref().and_then(Claim::unwrap)?.awaited_pool()?))
}

fn uses_quota(object: &Option<Object>) -> bool {
    match object {
        Some(Object::Pod(pod)) => !pod.phase.is_finished(),
        other => other.is_some(),
    }
}
