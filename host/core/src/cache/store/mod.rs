//! The objects of one kind, merged from a watch and from replies. An older version never replaces a newer.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Bound;

use smol_str::format_smolstr;

use super::Members;
use super::tally::Tallies;
use super::watches::{Watch, Watches};
use crate::api::Observation;
use crate::keys::label;
use crate::status::ClaimState;
use crate::view::{Collection, Key, Kind, Meta, Object, Sandbox, Uid, Version, View};
use crate::{Page, Text};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Store {
    entries: BTreeMap<Key, Entry>,
    watches: Watches,
    /// By the key that [`parent`] gives, and then by name.
    children: BTreeMap<Key, BTreeMap<Text, Object>>,
    /// By the UID of their pool.
    members: BTreeMap<Key, Members>,
    pub tallies: Tallies,
}

#[derive(Clone, Debug, Hash)]
struct Entry {
    as_of: Version,
    object: Option<Object>,
    /// An object that Berm deleted here. Every later view of it counts as terminating.
    deleted: Option<Uid>,
}

/// What an entry held before and after a merge.
pub(crate) struct Change {
    pub old: Option<Object>,
    pub new: Option<Object>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.entries.get(key)?.object.as_ref()
    }

    pub fn has_watched(&self, namespace: &Text, up_to: Version) -> bool {
        self.watches.position(namespace) >= Some(up_to)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.entries.values().filter_map(|entry| entry.object.as_ref())
    }

    pub fn after(&self, key: Key) -> impl Iterator<Item = &Object> {
        self.entries
            .range((Bound::Excluded(key), Bound::Unbounded))
            .filter_map(|(_, entry)| entry.object.as_ref())
    }

    pub fn all_children(&self) -> impl Iterator<Item = &Object> {
        self.children.values().flat_map(BTreeMap::values)
    }

    pub fn in_namespace(&self, namespace: Text) -> impl Iterator<Item = &Object> {
        let from_there = self.entries.range(Key::first_in(&namespace)..);
        let within = from_there.take_while(move |(key, _)| key.namespace == namespace);
        within.filter_map(|(_, entry)| entry.object.as_ref())
    }

    pub fn children(&self, parent: Key) -> impl Iterator<Item = &Object> {
        self.children.get(&parent).into_iter().flat_map(BTreeMap::values)
    }

    pub fn members(&self, pool: &Key) -> &Members {
        self.members.get(pool).unwrap_or(Members::NONE)
    }

    /// Whether a consistent list cannot have followed from what came before it: it is older, or it has a
    /// version of an object that the watch has passed, and that is not the cached one.
    pub fn is_contradicted_by(&self, Page { collection, as_of, objects }: &Page) -> bool {
        let Some(&Watch { position, listed, .. }) = self.watches.get(&collection.namespace) else {
            return false;
        };
        let is_expected = |listed: &Meta| {
            self.entries.get(&listed.key).is_some_and(|known| {
                known.as_of > *as_of
                    || known.object.as_ref().is_some_and(|it| it.meta().version == listed.version)
            })
        };
        position.max(Some(listed)) > Some(*as_of)
            || objects.iter().map(Object::meta).any(|it| position >= Some(it.version) && !is_expected(it))
    }

    /// Each object counts as a read of it would. The watch's position stays, until [`Store::end_list`].
    pub fn merge_page(&mut self, Page { collection, as_of, objects }: Page) -> Vec<Change> {
        self.watches.of(collection.namespace).listed = as_of;
        let merge = |it: Object| self.merge(it.meta().key.clone(), Observation { as_of, object: Some(it) });
        objects.into_iter().filter_map(merge).collect()
    }

    /// The pages have brought each listed entry up to `as_of`, so whatever is older is gone.
    pub fn end_list(&mut self, collection: &Collection, as_of: Version) -> Vec<Change> {
        let first = collection.namespace.as_ref().map(Key::first_in).unwrap_or_default();
        let within = self.entries.range(first..).take_while(|(key, _)| collection.covers(&key.namespace));
        let gone = within.filter(|(_, entry)| entry.as_of < as_of && entry.object.is_some());
        let gone = Vec::from_iter(gone.map(|(key, _)| key.clone())).into_iter();
        let changes = gone.filter_map(|key| self.merge(key, Observation { as_of, object: None })).collect();
        self.advance(collection.namespace.clone(), as_of);
        changes
    }

    pub fn merge_event(&mut self, key: Key, observation: Observation) -> Option<Change> {
        let (watch, as_of) = (self.watches.covering(&key.namespace), observation.as_of);
        let change = self.merge(key, observation);
        self.advance(watch, as_of);
        change
    }

    pub fn merge_reply(&mut self, key: Key, observation: Observation) -> Option<Change> {
        // The watch has passed this resourceVersion, so the reply is stale.
        let overtaken = self.has_watched(&key.namespace, observation.as_of);
        if overtaken && observation.object.as_ref().or(self.get(&key)).is_none_or(is_watched) {
            return None;
        }
        self.merge(key, observation)
    }

    pub fn mark_deleted(&mut self, key: &Key, uid: &Uid) -> Option<Change> {
        let entry = self.entries.get_mut(key)?;
        let object = entry.object.as_mut().filter(|object| object.meta().uid == *uid)?;
        let old = object.clone();
        object.meta_mut().terminating = true;
        entry.deleted = Some(uid.clone());
        let change = Change { old: Some(old), new: Some(object.clone()) };
        self.reindex(key, change.old.as_ref(), change.new.as_ref());
        Some(change)
    }

    fn merge(&mut self, key: Key, Observation { as_of, mut object }: Observation) -> Option<Change> {
        let known = self.entries.get(&key);
        if known.is_some_and(|known| known.as_of > as_of) {
            return None;
        }
        let old = known.and_then(|known| known.object.clone());
        let deleted = known.and_then(|known| known.deleted.clone());
        let [was, is] = [&old, &object].map(|it| it.as_ref().map(|it| (it.meta().version, &it.meta().uid)));
        // Each write is seen twice, and a relist finds nearly everything as it is cached.
        if is.is_some() && is == was {
            self.entries.entry(key).and_modify(|entry| entry.as_of = as_of);
            return None;
        }
        let deleted = deleted.filter(|uid| object.as_ref().is_some_and(|object| object.meta().uid == *uid));
        match &mut object {
            Some(object) if deleted.is_some() => object.meta_mut().terminating = true,
            Some(_) => {}
            None => {
                self.watches
                    .of(self.watches.covering(&key.namespace))
                    .tombstones
                    .insert((as_of, key.clone()));
            }
        }
        self.reindex(&key, old.as_ref(), object.as_ref());
        self.entries.insert(key, Entry { as_of, object: object.clone(), deleted });
        let version = |object: &Option<Object>| object.as_ref().map(|object| object.meta().version);
        (version(&old) != version(&object)).then_some(Change { old, new: object })
    }

    fn reindex(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        if let Some(from) = old.and_then(parent)
            && let Some(siblings) = self.children.get_mut(&from)
        {
            siblings.remove(&key.name);
            if siblings.is_empty() {
                self.children.remove(&from);
            }
        }
        if let Some((to, object)) = new.and_then(parent).zip(new) {
            self.children.entry(to).or_default().insert(key.name.clone(), object.clone());
        }
        self.tallies.update([old, new]);
        let pool_of = |it: &Sandbox| Some(key.sibling(&it.meta.controller_of(Kind::Pool)?.uid.0));
        let [old, new] =
            [old, new].map(|it| it.and_then(Sandbox::unwrap).and_then(|it| Some((pool_of(it)?, it))));
        if let Some((pool, member)) = old
            && let Some(members) = self.members.get_mut(&pool)
        {
            members.remove(member);
            if members.is_empty() {
                self.members.remove(&pool);
            }
        }
        if let Some((pool, member)) = new {
            self.members.entry(pool).or_default().insert(member);
        }
    }

    pub fn advance(&mut self, namespace: Option<Text>, to: Version) {
        let Watch { position, tombstones, .. } = self.watches.of(namespace);
        *position = (*position).max(Some(to));
        while tombstones.first().is_some_and(|(as_of, _)| *as_of <= to) {
            if let Some((as_of, key)) = tombstones.pop_first()
                && self.entries.get(&key).is_some_and(|entry| entry.object.is_none() && entry.as_of == as_of)
            {
                self.entries.remove(&key);
            }
        }
    }
}

/// An object without the label that its kind's watch selects is known only from live reads.
pub(crate) fn is_watched(object: &Object) -> bool {
    object.kind().watched_label().is_none_or(|key| object.meta().label(key).is_some())
}

/// No UID or label value has a slash, so this is the parent of nothing else.
pub(super) fn former_claim(claim: &Key) -> Key {
    claim.sibling(&format_smolstr!("claim/{}", claim.name))
}

/// A Sandbox is found by its controller's UID, its pool's hash or else its former claim, a claim that is not
/// Ready by its pool, a pool by its template, a revision by its pool's hash, and a pod that is not named
/// after its controller by that one's UID.
fn parent(object: &Object) -> Option<Key> {
    let meta = object.meta();
    let name = match object {
        Object::Sandbox(sandbox) => match (&meta.controller, meta.labels.get(label::POOL)) {
            (Some(owner), _) => &owner.uid.0,
            (None, Some(pool)) => pool,
            (None, None) => return Some(former_claim(&meta.key.sibling(sandbox.recorded_claim()?))),
        },
        Object::Pod(_) => &meta.controller.as_ref().filter(|it| it.name != meta.key.name)?.uid.0,
        Object::Claim(claim) => match claim.state() {
            ClaimState::Waiting(_)
            | ClaimState::NotReady(_)
            | ClaimState::RolledBack
            | ClaimState::Refused { .. } => &claim.pool,
            ClaimState::Ready | ClaimState::Expired { .. } => return None,
        },
        Object::Pool(pool) => &pool.template,
        Object::Revision(_) => meta.labels.get(label::POOL)?,
        _ => return None,
    };
    Some(meta.key.sibling(name))
}
