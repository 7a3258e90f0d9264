//! Whose plan a change in the cache can alter.

use super::Controller;
use crate::cache::Change;
use crate::keys::annotation;
use crate::memory::Setbacks;
use crate::view::{Claim, Key, Kind, Meta, Object, Ref, Sandbox, View};

impl Controller {
    pub(super) fn changed(&mut self, Change { old, new }: Change) {
        let Some(object) = new.as_ref().or(old.as_ref()) else { return };
        let place = object.to_ref();
        if let Some(open) = self.desk.ledger.settle_by_sight(&place, new.as_ref()) {
            self.desk.closed(&open.call);
        }

        let spec =
            |object: &Option<Object>| object.as_ref().map(|it| (it.meta().uid.clone(), it.meta().generation));
        let spec_changed = spec(&old) != spec(&new);
        if spec_changed && let Some(memory) = self.memories.get_mut(&place) {
            memory.setbacks = Setbacks::default();
        }

        let mut woken = self.dependants(object, spec_changed);
        if let Some(Object::Claim(claim)) = &old {
            self.sweep(&claim.meta.uid);
        }
        let resizes = |object: &Option<Object>| {
            object.as_ref().is_some_and(|it| it.meta().annotation(annotation::RESIZE).is_some())
        };
        if place.kind == Kind::Template && resizes(&new) {
            let is_made_from_it =
                |it: &&Object| it.meta().annotation(annotation::TEMPLATE_REF) == Some(&place.key.name);
            woken.extend(self.cache.all(Kind::Sandbox).filter(is_made_from_it).map(Object::to_ref));
        }
        if let Some(Object::Sandbox(old)) = &old {
            woken.extend(self.controller_of(&old.meta));
        }
        woken.extend((place.kind != Kind::Pod).then_some(place));
        woken.into_iter().for_each(|actor| self.desk.agenda.wake(actor));
    }

    fn dependants(&self, object: &Object, spec_changed: bool) -> Vec<Ref> {
        let (meta, cache) = (object.meta(), &self.cache);
        let sandboxes = || cache.sandboxes_of(meta).map(|sandbox| sandbox.to_ref());
        match object {
            Object::Pod(_) => {
                let Some(sandbox) = cache.get::<Sandbox>(&meta.key) else { return Vec::new() };
                let claim = self.controller_of(&sandbox.meta).filter(|owner| owner.kind == Kind::Claim);
                claim.into_iter().chain([sandbox.to_ref()]).chain(self.takers(sandbox)).collect()
            }
            Object::Sandbox(sandbox) => {
                let namesake = cache.get::<Claim>(&meta.key).map(|claim| claim.to_ref());
                self.controller_of(meta).into_iter().chain(namesake).chain(self.takers(sandbox)).collect()
            }
            Object::Claim(_) => sandboxes().collect(),
            Object::Pool(_) if spec_changed => self.unserved_claims(&meta.key).chain(sandboxes()).collect(),
            Object::Template(_) if spec_changed => cache
                .pools_of(&meta.key)
                .flat_map(|pool| self.unserved_claims(&pool.meta.key).chain([pool.to_ref()]))
                .collect(),
            Object::Pool(_) | Object::Template(_) => Vec::new(),
        }
    }

    fn controller_of(&self, sandbox: &Meta) -> Option<Ref> {
        [Kind::Claim, Kind::Pool]
            .into_iter()
            .find_map(|kind| Some(Ref::new(kind, sandbox.key.sibling(&sandbox.controller_of(kind)?.name))))
    }

    fn unserved_claims(&self, pool: &Key) -> impl Iterator<Item = Ref> + use<'_> {
        self.cache.unready_claims_on(pool).map(|claim| claim.to_ref())
    }

    /// A claim that cannot start cold has nothing else to tell it that a member is ready.
    fn takers(&self, member: &Sandbox) -> impl Iterator<Item = Ref> + use<'_> {
        let pool = member.meta.controller_of(Kind::Pool).filter(|_| member.status.conditions.is_ready());
        let pool = pool.map(|pool| member.meta.key.sibling(&pool.name));
        let claims = pool.into_iter().flat_map(|pool| self.cache.unready_claims_on(&pool));
        claims.filter(|claim| claim.status.sandbox.is_none()).map(|claim| claim.to_ref())
    }

    /// To a watch, a pod that loses its label looks deleted. So an earlier read does not confirm this absence.
    pub(super) fn watched(&mut self, change: Change) {
        if let (Some(pod @ Object::Pod(_)), None) = (&change.old, &change.new) {
            for actor in self.dependants(pod, false) {
                self.memories.get_mut(&actor).and_then(|memory| memory.readings.remove(&pod.to_ref()));
            }
        }
        self.changed(change);
    }
}
