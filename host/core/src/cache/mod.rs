//! All that the core knows of the cluster and the session store.

mod members;
mod routers;
mod sessions;
mod store;
mod tally;
mod watches;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use members::{Group, Health, MadeFrom, Members};
pub(crate) use routers::{RouterCache, Uses};
pub(crate) use sessions::{SessionCache, SyncState};
pub(crate) use store::{Change, is_watched};
use store::{Store, former_claim};

use crate::api::Observation;
use crate::keys::annotation;
use crate::util::name_hash;
use crate::view::{
    Claim, Collection, Key, Kind, Meta, NodeLabels, Object, Pod, Pool, Ref, Revision, Sandbox, Template,
    TroubledNodes, Uid, Version, View,
};
use crate::{Page, Text};

#[derive(Clone, Debug, Default, Hash)]
pub struct Cache {
    stores: [Store; Kind::ALL.len()],
    pub(crate) nodes: TroubledNodes,
    /// `None` until Nodes have been listed, or have failed to be.
    pub(crate) node_labels: Option<NodeLabels>,
    /// The ControllerRevisions that Berm may not read now. It keeps those that it has listed before.
    pub(crate) forbidden_revisions: BTreeSet<Collection>,
}

impl Cache {
    pub fn get<T: View>(&self, key: &Key) -> Option<&Arc<T>> {
        self.store(T::KIND).get(key).and_then(T::unwrap)
    }

    pub fn object(&self, place: &Ref) -> Option<&Object> {
        self.store(place.kind).get(&place.key)
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.store(kind).all()
    }

    /// In the order of their [`Ref`]s.
    pub(crate) fn after(&self, Ref { kind, key }: &Ref) -> impl Iterator<Item = &Object> + use<'_> {
        let later_kinds = self.stores[*kind as usize + 1..].iter().flat_map(Store::all);
        self.store(*kind).after(key.clone()).chain(later_kinds)
    }

    pub(crate) fn in_namespace(
        &self,
        kind: Kind,
        namespace: &Text,
    ) -> impl Iterator<Item = &Object> + use<'_> {
        self.store(kind).in_namespace(namespace.clone())
    }

    pub(crate) fn has_watched(&self, kind: Kind, namespace: &Text, up_to: Version) -> bool {
        self.store(kind).has_watched(namespace, up_to)
    }

    /// The controller of `child`, if it is a `T` and still the same one.
    pub(crate) fn controller<T: View>(&self, child: &Meta) -> Option<&Arc<T>> {
        let owner = child.controller_of(T::KIND)?;
        self.get::<T>(&child.key.sibling(&owner.name)).filter(|view| view.meta().uid == owner.uid)
    }

    pub(crate) fn sandboxes_of(&self, owner: &Meta) -> impl Iterator<Item = &Arc<Sandbox>> + use<'_> {
        // A pool label shares the index, and anyone can set one to a UID.
        self.children::<Sandbox>(owner.key.sibling(&owner.uid.0)).filter(|it| it.meta.controller.is_some())
    }

    pub(crate) fn members_of(&self, pool: &Pool) -> &Members {
        self.store(Kind::Sandbox).members(&pool.meta.key.sibling(&pool.meta.uid.0))
    }

    /// Revisions with the pool's label, whoever controls them.
    pub(crate) fn revisions_of(&self, pool: &Key) -> impl Iterator<Item = &Revision> + use<'_> {
        self.children::<Revision>(pool.sibling(&name_hash(&pool.name))).map(AsRef::as_ref)
    }

    /// Sandboxes with the pool's label and no controller.
    pub(crate) fn orphans_of(&self, pool: &Key) -> impl Iterator<Item = &Arc<Sandbox>> + use<'_> {
        self.children::<Sandbox>(pool.sibling(&name_hash(&pool.name)))
            .filter(|it| it.meta.controller.is_none())
    }

    /// Sandboxes with no controller that record this claim's name.
    pub(crate) fn formerly_of(&self, claim: &Key) -> impl Iterator<Item = &Arc<Sandbox>> + use<'_> {
        self.children::<Sandbox>(former_claim(claim)).filter(|it| it.meta.controller.is_none())
    }

    pub(crate) fn template_of(&self, Sandbox { meta, .. }: &Sandbox) -> Option<&Template> {
        self.get(&meta.key.sibling(meta.annotations.get(annotation::TEMPLATE_REF)?)).map(AsRef::as_ref)
    }

    /// Templates seldom change, so this needs no index.
    pub(crate) fn made_from<'a>(&'a self, template: &'a Key) -> impl Iterator<Item = &'a Arc<Sandbox>> {
        let neighbours = self.in_namespace(Kind::Sandbox, &template.namespace).filter_map(Sandbox::unwrap);
        neighbours.filter(|it| it.meta.annotation(annotation::TEMPLATE_REF) == Some(&template.name))
    }

    /// Only one that another controller made can have a name of its own.
    pub(crate) fn pods_of(&self, Sandbox { meta, .. }: &Sandbox) -> impl Iterator<Item = &Pod> + use<'_> {
        let namesake = self.get::<Pod>(&meta.key).filter(|pod| pod.meta.is_controlled_by(meta));
        namesake.into_iter().chain(self.children(meta.key.sibling(&meta.uid.0))).map(AsRef::as_ref)
    }

    pub(crate) fn pod_of(&self, sandbox: &Sandbox) -> Option<&Pod> {
        self.pods_of(sandbox).next()
    }

    /// Where the Sandbox's pod is, or will be.
    pub(crate) fn pod_place(&self, sandbox: &Sandbox) -> Ref {
        Ref::new(Kind::Pod, self.pod_of(sandbox).map_or(&sandbox.meta, |pod| &pod.meta).key.clone())
    }

    /// The pod of a Ready Sandbox, if it is healthy and has the addresses in that status.
    pub(crate) fn serving_pod(&self, sandbox: &Sandbox) -> Option<&Pod> {
        let is_ready = sandbox.status.conditions.is_ready() && !sandbox.suspended;
        self.pod_of(sandbox).filter(|pod| is_ready && pod.is_healthy() && pod.ips == sandbox.status.pod_ips)
    }

    /// Without the expired ones, which may pile up and wait for nothing.
    pub(crate) fn unready_claims_on(&self, pool: &Key) -> impl Iterator<Item = &Arc<Claim>> + use<'_> {
        self.children(pool.clone())
    }

    pub(crate) fn unready_claims(&self) -> impl Iterator<Item = &Arc<Claim>> {
        self.store(Kind::Claim).all_children().filter_map(Claim::unwrap)
    }

    pub(crate) fn waiting_claims(&self, pool: &Key) -> u32 {
        self.store(Kind::Claim).tallies.waiting_claims.get(pool)
    }

    /// How many Sandboxes count towards a limit on this group, or with None on the whole namespace.
    pub(crate) fn claimed_in(&self, namespace: &Text, group: Option<&Text>) -> u32 {
        let tallies = &self.store(Kind::Sandbox).tallies;
        match group {
            Some(group) => {
                tallies.claimed_in_group.get(&Key { namespace: namespace.clone(), name: group.clone() })
            }
            None => tallies.claimed.get(namespace),
        }
    }

    pub(crate) fn claimed_on(&self, node: &Text) -> u32 {
        self.store(Kind::Sandbox).tallies.claimed_on_node.get(node)
    }

    pub(crate) fn pools_of(&self, template: &Key) -> impl Iterator<Item = &Arc<Pool>> + use<'_> {
        self.children(template.clone())
    }

    pub(crate) fn is_listed(&self, kind: Kind, namespace: &Text) -> bool {
        self.has_watched(kind, namespace, Version::default())
    }

    pub(crate) fn is_forbidden(&self, kind: Kind, namespace: &str) -> bool {
        self.forbidden_revisions.iter().any(|it| it.kind == kind && it.covers(namespace))
    }

    pub(crate) fn is_contradicted_by(&self, page: &Page) -> bool {
        self.store(page.collection.kind).is_contradicted_by(page)
    }

    pub(crate) fn merge_page(&mut self, page: Page) -> Vec<Change> {
        self.stores[page.collection.kind as usize].merge_page(page)
    }

    pub(crate) fn end_list(&mut self, collection: &Collection, as_of: Version) -> Vec<Change> {
        self.stores[collection.kind as usize].end_list(collection, as_of)
    }

    pub(crate) fn merge_event(&mut self, place: Ref, observation: Observation) -> Option<Change> {
        self.stores[place.kind as usize].merge_event(place.key, observation)
    }

    pub(crate) fn merge_reply(&mut self, place: Ref, observation: Observation) -> Option<Change> {
        self.stores[place.kind as usize].merge_reply(place.key, observation)
    }

    pub(crate) fn advance(&mut self, Collection { kind, namespace }: Collection, to: Version) {
        self.stores[kind as usize].advance(namespace, to);
    }

    pub(crate) fn mark_deleted(&mut self, place: &Ref, uid: &Uid) -> Option<Change> {
        self.stores[place.kind as usize].mark_deleted(&place.key, uid)
    }

    fn children<T: View + 'static>(&self, parent: Key) -> impl Iterator<Item = &Arc<T>> {
        self.store(T::KIND).children(parent).filter_map(T::unwrap)
    }

    fn store(&self, kind: Kind) -> &Store {
        &self.stores[kind as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;
    use crate::keys::label;
    use crate::status::Reason;
    use crate::view::{Condition, type_};

    fn meta(namespace: &str, name: &str) -> Meta {
        Meta { key: Key { namespace: namespace.into(), name: name.into() }, ..Meta::default() }
    }

    fn listing(kind: Kind, objects: impl IntoIterator<Item: Into<Object>>) -> Cache {
        let mut cache = Cache::default();
        let objects = objects.into_iter().map(Into::into).collect();
        cache.merge_page(Page { collection: kind.into(), as_of: Version(1), objects });
        cache
    }

    #[test]
    fn a_label_cannot_pose_as_an_owner() {
        let owner = Meta { uid: Uid("1234".into()), ..meta("a", "claim") };
        let labels = Labels::from_iter([(label::POOL.into(), "1234".into())]);
        let impostor = Sandbox { meta: Meta { labels, ..meta("a", "impostor") }, ..Sandbox::default() };
        assert_eq!(listing(Kind::Sandbox, [impostor]).sandboxes_of(&owner).count(), 0);
    }

    #[test]
    fn an_expired_claim_does_not_wait_on_its_pool() {
        let claims = [Reason::ClaimExpired, Reason::DependenciesNotReady].map(|reason| {
            let mut claim = Claim { meta: meta("a", reason.name()), pool: "p".into(), ..Claim::default() };
            let ready =
                Condition { type_: type_::READY.into(), reason: reason.into(), ..Condition::default() };
            claim.status.conditions.0.push(ready);
            claim
        });
        let cache = listing(Kind::Claim, claims);
        let waiting =
            Vec::from_iter(cache.unready_claims_on(&meta("a", "p").key).map(|it| &it.meta.key.name));
        assert_eq!(waiting, ["DependenciesNotReady"]);
    }

    #[test]
    fn a_namespace_ends_where_the_next_begins() {
        let pools = [("a", "1"), ("b", "2"), ("b", "3"), ("bb", "4")]
            .map(|(namespace, name)| Pool { meta: meta(namespace, name), ..Pool::default() });
        let cache = listing(Kind::Pool, pools);
        let names = Vec::from_iter(cache.in_namespace(Kind::Pool, &"b".into()).map(|it| &it.meta().key.name));
        assert_eq!(names, ["2", "3"]);
    }
}
