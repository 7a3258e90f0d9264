//! The objects of one kind, merged from a watch and from replies. An older version never replaces a newer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use smol_str::format_smolstr;

use super::Members;
use super::tally::Tallies;
use crate::Text;
use crate::api::Observation;
use crate::keys::label;
use crate::status::ClaimState;
use crate::view::{Key, Kind, Meta, Object, Sandbox, Uid, Version, View};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Store {
    entries: BTreeMap<Key, Entry>,
    /// How far the watch has come. None until the first list.
    watched: Option<Version>,
    /// Deletions that a reply showed, and that the watch has yet to reach.
    tombstones: BTreeSet<(Version, Key)>,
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
    pub fn is_listed(&self) -> bool {
        self.watched.is_some()
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.entries.get(key)?.object.as_ref()
    }

    pub fn has_watched(&self, up_to: Version) -> bool {
        self.watched >= Some(up_to)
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
        let from_there = self.entries.range(Key { namespace: namespace.clone(), name: Text::default() }..);
        let within = from_there.take_while(move |(key, _)| key.namespace == namespace);
        within.filter_map(|(_, entry)| entry.object.as_ref())
    }

    pub fn children(&self, parent: Key) -> impl Iterator<Item = &Object> {
        self.children.get(&parent).into_iter().flat_map(BTreeMap::values)
    }

    pub fn members(&self, pool: &Key) -> &Members {
        self.members.get(pool).unwrap_or(Members::NONE)
    }

    /// Whether a consistent list cannot have followed from what the watch delivered: it is older, or it has
    /// a version of an object that the watch has passed, and that is not the cached one.
    pub fn is_contradicted_by(&self, as_of: Version, list: &[Object]) -> bool {
        let is_expected = |listed: &Meta| {
            self.entries.get(&listed.key).is_some_and(|known| {
                known.as_of > as_of
                    || known.object.as_ref().is_some_and(|it| it.meta().version == listed.version)
            })
        };
        self.watched > Some(as_of)
            || list
                .iter()
                .map(Object::meta)
                .any(|listed| self.has_watched(listed.version) && !is_expected(listed))
    }

    pub fn merge_list(&mut self, as_of: Version, mut objects: Vec<Object>) -> Vec<Change> {
        objects.sort_by(|one, other| one.meta().key.cmp(&other.meta().key));
        let (mut listed, mut news) = (objects.into_iter().peekable(), Vec::new());
        // A relist finds nearly everything as it is cached, so the two are walked side by side.
        for (key, entry) in &mut self.entries {
            let earlier = std::iter::from_fn(|| listed.next_if(|it| it.meta().key < *key));
            news.extend(earlier.map(|it| (it.meta().key.clone(), Some(it))));
            match (listed.next_if(|it| it.meta().key == *key), &entry.object) {
                (Some(new), Some(old))
                    if (new.meta().version, &new.meta().uid) == (old.meta().version, &old.meta().uid) =>
                {
                    entry.as_of = entry.as_of.max(as_of)
                }
                (new, _) => news.push((key.clone(), new)),
            }
        }
        let news = news.into_iter().chain(listed.map(|it| (it.meta().key.clone(), Some(it))));
        let changes =
            news.filter_map(|(key, object)| self.merge(key, Observation { as_of, object })).collect();
        self.advance(as_of);
        changes
    }

    pub fn merge_event(&mut self, key: Key, observation: Observation) -> Option<Change> {
        let as_of = observation.as_of;
        let change = self.merge(key, observation);
        self.advance(as_of);
        change
    }

    pub fn merge_reply(&mut self, key: Key, observation: Observation) -> Option<Change> {
        // The watch has passed this resourceVersion, so the reply is stale.
        let overtaken = self.has_watched(observation.as_of);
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
        let deleted = deleted.filter(|uid| object.as_ref().is_some_and(|object| object.meta().uid == *uid));
        match &mut object {
            Some(object) if deleted.is_some() => object.meta_mut().terminating = true,
            Some(_) => {}
            None => drop(self.tombstones.insert((as_of, key.clone()))),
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

    pub fn advance(&mut self, to: Version) {
        self.watched = self.watched.max(Some(to));
        while self.tombstones.first().is_some_and(|(as_of, _)| *as_of <= to) {
            if let Some((as_of, key)) = self.tombstones.pop_first()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::{Pod, Sandbox};

    fn key() -> Key {
        Key { namespace: "default".into(), name: "a".into() }
    }

    fn meta(uid: &str, version: u64) -> Meta {
        Meta { key: key(), uid: Uid(uid.into()), version: Version(version), ..Meta::default() }
    }

    fn sandbox(uid: &str, version: u64) -> Observation {
        Object::from(Sandbox { meta: meta(uid, version), ..Sandbox::default() }).into()
    }

    fn gone(version: u64) -> Observation {
        Observation { as_of: Version(version), object: None }
    }

    fn listed_at(version: u64) -> Store {
        let mut store = Store::default();
        store.merge_list(Version(version), Vec::new());
        store
    }

    fn version(store: &Store) -> Option<u64> {
        store.get(&key()).map(|object| object.meta().version.0)
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_reply() {
        let mut store = listed_at(1);
        store.merge_reply(key(), sandbox("x", 5));
        assert!(store.merge_event(key(), sandbox("x", 3)).is_none());
        assert_eq!(version(&store), Some(5));
    }

    #[test]
    fn a_late_reply_does_not_revive_a_deleted_object() {
        let mut store = listed_at(1);
        store.merge_event(key(), sandbox("x", 2));
        store.merge_event(key(), gone(3));
        store.merge_reply(key(), sandbox("x", 2));
        assert_eq!(version(&store), None);
    }

    #[test]
    fn an_absence_holds_until_the_watch_reaches_it_and_then_takes_no_room() {
        let mut store = listed_at(1);
        store.merge_reply(key(), gone(4));
        store.merge_event(key(), sandbox("x", 2));
        assert_eq!(version(&store), None);
        store.merge_event(key(), gone(4));
        assert!(store.entries.is_empty() && store.tombstones.is_empty());
    }

    #[test]
    fn a_relist_removes_only_what_it_could_have_seen() {
        let mut store = listed_at(1);
        store.merge_reply(key(), sandbox("x", 5));
        store.merge_list(Version(4), Vec::new());
        assert_eq!(version(&store), Some(5));
        store.merge_list(Version(6), Vec::new());
        assert_eq!(version(&store), None);
    }

    #[test]
    fn a_list_shows_a_restore_even_once_etcd_has_caught_up_and_never_a_lag() {
        let shows_restore = |store: &Store, as_of, version: Option<u64>| {
            let list = Vec::from_iter(version.and_then(|version| sandbox("x", version).object));
            store.is_contradicted_by(Version(as_of), &list)
        };
        assert!(!shows_restore(&Store::default(), 4, Some(3)));
        let mut store = listed_at(1);
        store.merge_event(key(), sandbox("x", 5));
        assert!(shows_restore(&store, 4, None) && shows_restore(&store, 9, Some(3)));
        assert!([None, Some(5), Some(7)].into_iter().all(|version| !shows_restore(&store, 9, version)));

        store.merge_reply(key(), sandbox("x", 8));
        assert!(!shows_restore(&store, 6, Some(5)), "a reply may overtake a list");
        store.merge_event(key(), gone(10));
        assert!(shows_restore(&store, 12, Some(5)), "a deleted object is back");
    }

    #[test]
    fn a_deleted_object_stays_terminating_but_its_namesake_does_not() {
        let terminating = |store: &Store| store.get(&key()).unwrap().meta().terminating;
        let mut store = listed_at(1);
        store.merge_event(key(), sandbox("x", 2));
        store.mark_deleted(&key(), &Uid("x".into()));
        store.merge_event(key(), sandbox("x", 3));
        assert!(terminating(&store));
        store.merge_event(key(), sandbox("y", 6));
        assert!(!terminating(&store));
    }

    #[test]
    fn a_pod_outside_the_watch_comes_and_goes_by_reads() {
        let mut store = listed_at(9);
        let stranger = Object::from(Pod { meta: meta("x", 2), ..Pod::default() });
        store.merge_reply(key(), Observation { as_of: Version(9), object: Some(stranger) });
        assert_eq!(version(&store), Some(2));
        store.merge_reply(key(), gone(9));
        assert_eq!(version(&store), None);
    }
}
