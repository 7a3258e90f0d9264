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

fn page(namespace: Option<&str>, as_of: u64, listed: impl IntoIterator<Item = Observation>) -> Page {
    let collection = Collection { kind: Kind::Sandbox, namespace: namespace.map(Text::from) };
    Page {
        collection,
        as_of: Version(as_of),
        objects: listed.into_iter().filter_map(|it| it.object).collect(),
    }
}

fn relist<const N: usize>(store: &mut Store, namespace: Option<&str>, as_of: u64, listed: [Observation; N]) {
    let page = page(namespace, as_of, listed);
    store.merge_page(page.clone());
    store.end_list(&page.collection, page.as_of);
}

fn listed_at(version: u64) -> Store {
    let mut store = Store::default();
    relist(&mut store, None, version, []);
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
    assert!(store.entries.is_empty() && store.watches.of(None).tombstones.is_empty());
}

#[test]
fn a_relist_removes_only_what_it_could_have_seen() {
    let mut store = listed_at(1);
    store.merge_reply(key(), sandbox("x", 5));
    relist(&mut store, None, 4, []);
    assert_eq!(version(&store), Some(5));
    relist(&mut store, None, 6, []);
    assert_eq!(version(&store), None);
}

#[test]
fn a_list_shows_a_restore_even_once_etcd_has_caught_up_and_never_a_lag() {
    let shows_restore = |store: &Store, as_of, version: Option<u64>| {
        store.is_contradicted_by(&page(None, as_of, version.map(|it| sandbox("x", it))))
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

#[test]
fn a_relist_keeps_what_an_earlier_page_had_but_not_what_a_broken_list_had() {
    let mut store = listed_at(1);
    store.merge_page(page(None, 4, [sandbox("x", 2)]));
    assert!(!store.has_watched(&key().namespace, Version(2)), "a later page may have an older object");
    assert!(store.is_contradicted_by(&page(None, 3, [])));
    relist(&mut store, None, 4, []);
    assert_eq!(version(&store), Some(2));

    store.merge_page(page(None, 5, [sandbox("x", 2)]));
    relist(&mut store, None, 6, []);
    assert_eq!(version(&store), None);
}

#[test]
fn the_watch_of_one_namespace_says_nothing_of_another() {
    let mut store = Store::default();
    relist(&mut store, Some("default"), 2, [sandbox("x", 2)]);
    for other in ["a", "default-2"] {
        relist(&mut store, Some(other), 9, []);
    }
    assert_eq!(version(&store), Some(2));
    assert!(!store.is_contradicted_by(&page(Some("default"), 3, [sandbox("x", 3)])));

    store.merge_reply(key(), sandbox("x", 4));
    assert_eq!(version(&store), Some(4), "only its own watch can overtake a reply");
    store.merge_reply(key(), gone(6));
    store.advance(Some("a".into()), Version(10));
    store.merge_event(key(), sandbox("x", 5));
    assert_eq!(version(&store), None);
}
