use super::*;
use crate::Page;
use crate::api::Observation;
use crate::view::{Condition, Conditions, Meta, Object, Phase, Pod, Sandbox, Truth, View, reason, type_};

const NOW: Time = Time(1_000_000);

fn key(name: &str) -> Key {
    Key { namespace: "team".into(), name: name.into() }
}

fn meta(name: &str, uid: &str) -> Meta {
    Meta { key: key(name), uid: Uid(uid.into()), version: Version(1), ..Meta::default() }
}

fn ready(name: &str, address: &str) -> Sandbox {
    let mut sandbox = Sandbox { meta: meta(name, name), ..Sandbox::default() };
    let ready = Condition { type_: type_::READY.into(), status: Truth::True, ..Condition::default() };
    (sandbox.status.conditions, sandbox.status.pod_ips) = (Conditions(vec![ready]), vec![address.into()]);
    sandbox
}

fn draining(mut sandbox: Sandbox, version: u64) -> Sandbox {
    let (type_, reason) = (type_::SUSPENDED.into(), reason::DRAINING.into());
    sandbox.status.conditions.put(Condition { type_, reason, status: Truth::False, ..Condition::default() });
    sandbox.meta.version = Version(version);
    sandbox
}

fn pod_of(sandbox: &Sandbox, uid: &str) -> Pod {
    let meta = Meta { controller: Some(sandbox.owner()), ..meta(&sandbox.meta.key.name, uid) };
    Pod { meta, phase: Phase::Running, ips: sandbox.status.pod_ips.clone(), ..Pod::default() }
}

fn see(router: &mut Router, object: impl Into<Object>) -> Affected {
    let object = object.into();
    router.observe(Event::Watched(object.to_ref(), object.into()))
}

fn see_gone(router: &mut Router, view: &impl View) -> Affected {
    router.observe(Event::Watched(view.to_ref(), Observation { as_of: Version(9), object: None }))
}

fn serving(sandbox: &Sandbox) -> Router {
    let mut router = Router::new(&Namespaces::ALL, HoldLimits { in_all: 3, per_sandbox: 2 });
    see(&mut router, sandbox.clone());
    see(&mut router, pod_of(sandbox, "pod"));
    router
}

fn route(router: &mut Router, name: &str) -> Route {
    router.route(&mut Visit::new(key(name), 8888), NOW)
}

#[test]
fn an_address_that_two_pods_claim_gets_no_request_until_one_is_gone() {
    let (old, new) = (ready("old", "10.0.0.1"), ready("new", "10.0.0.1"));
    let mut router = serving(&old);
    let Route::Forward(target) = route(&mut router, "old") else { panic!() };
    see(&mut router, new.clone());
    see(&mut router, pod_of(&new, "new-pod"));
    assert!(!router.is_current(&target));
    assert_eq!([route(&mut router, "old"), route(&mut router, "new")], [Route::Hold, Route::Hold]);

    let affected = see_gone(&mut router, &pod_of(&old, "pod"));
    assert_eq!(affected, Affected::Sandboxes(vec![(new.meta.uid, key("new"))]));
    assert_eq!(route(&mut router, "old"), Route::Hold, "its status still names the address");
    assert!(matches!(route(&mut router, "new"), Route::Forward(target) if target.pod.0 == "new-pod"));
}

#[test]
fn a_held_request_never_reaches_a_later_sandbox_of_its_name() {
    let mut router = serving(&draining(ready("a", "10.0.0.1"), 2));
    let mut visit = Visit::new(key("a"), 8888);
    assert_eq!(router.route(&mut visit, NOW), Route::Hold);
    let namesake = Sandbox { meta: meta("a", "other"), ..ready("a", "10.0.0.2") };
    see(&mut router, pod_of(&namesake, "other-pod"));
    see(&mut router, namesake);
    assert_eq!(router.route(&mut visit, NOW), Route::Refuse(Refusal::Unknown));
    assert_eq!(router.held(), 0);
}

#[test]
fn a_drain_is_confirmed_once_no_request_is_open_whatever_the_tunnels() {
    let sandbox = ready("a", "10.0.0.1");
    let mut router = serving(&sandbox);
    let [mut request, mut tunnel] = [8888, 80].map(|port| Visit::new(key("a"), port));
    router.route(&mut request, NOW);
    router.route(&mut tunnel, NOW);
    router.upgrade(&mut tunnel, NOW);
    assert!(!router.is_urgent());

    see(&mut router, draining(sandbox.clone(), 2));
    assert_eq!(router.report(NOW)[0].drained, None);
    router.finish(&mut request, NOW);
    assert!(router.is_urgent());
    assert_eq!(router.report(NOW)[0].drained, Some(Version(2)));

    see_gone(&mut router, &sandbox);
    assert!(router.report(NOW)[0].is_empty());
    router.finish(&mut tunnel, NOW);
    router.report_afresh();
    assert_eq!(router.report(NOW), []);
}

#[test]
fn held_requests_are_bounded_for_each_sandbox_and_in_all() {
    let mut router = serving(&draining(ready("a", "10.0.0.1"), 2));
    see(&mut router, draining(ready("b", "10.0.0.2"), 2));
    let full = || Route::Refuse(Refusal::TooManyHeld);
    let routes = ["a", "a", "a", "b", "b"].map(|name| route(&mut router, name));
    assert_eq!(routes, [Route::Hold, Route::Hold, full(), Route::Hold, full()]);
}

#[test]
fn a_scan_of_ports_is_remembered_only_in_part_and_displaces_no_open_one() {
    let mut router = serving(&ready("a", "10.0.0.1"));
    route(&mut router, "a");
    for port in 1..1000 {
        let mut visit = Visit::new(key("a"), port);
        router.route(&mut visit, Time(NOW.0 + u64::from(port)));
        router.finish(&mut visit, Time(NOW.0 + u64::from(port)));
    }
    let ports = router.report(Time(NOW.0 + 1000)).remove(0).ports;
    assert_eq!(ports.len(), traffic::MAX_IDLE_PORTS);
    assert_eq!([ports[0].number, ports[1].number], [8888, 999]);
}

#[test]
fn a_list_counts_once_it_is_whole_and_replaces_only_its_own_namespace() {
    let mut router =
        Router::new(&Namespaces::from_iter(["other", "team"]), HoldLimits { in_all: 1, per_sandbox: 1 });
    let page = |kind, namespace: &str, as_of, objects| Page {
        collection: Collection { kind, namespace: Some(namespace.into()) },
        as_of: Version(as_of),
        objects,
    };
    let (gone, sandbox) = (ready("gone", "10.0.0.2"), ready("s", "10.0.0.1"));
    router.observe(Event::Paged(page(Kind::Sandbox, "team", 1, vec![gone.into()])));
    router.observe(Event::Paged(page(Kind::Sandbox, "team", 2, vec![sandbox.clone().into()])));
    router.observe(Event::Listed(page(Kind::Pod, "team", 2, vec![pod_of(&sandbox, "pod").into()])));
    assert_eq!(router.target(&key("s")), None);

    router.observe(Event::Listed(page(Kind::Sandbox, "team", 2, Vec::new())));
    for kind in Router::KINDS {
        assert!(!router.has_listed());
        router.observe(Event::Listed(page(kind, "other", 3, Vec::new())));
    }
    assert!(router.has_listed() && router.target(&key("s")).is_some());
    assert_eq!(route(&mut router, "gone"), Route::Refuse(Refusal::Unknown));
}
