//! What a standby knows of a pool when it takes over, and how much is planned at once.

use std::time::Duration;

use berm_core::hook::Input;
use berm_core::view::*;
use berm_core::{Config, Controller, Event, Overlay, Request, Time};

use crate::world::meta;

#[test]
fn a_failover_forgets_no_claim() {
    let (mut core, mut cluster, began) =
        (Controller::standby(Config::default()), Overlay::default(), Time(1_000_000));
    let empty = |kind| Event::whole_list(kind, Version(0), Vec::new());
    core.handle_all(Kind::ALL.map(empty), began);
    let mut put = |object: Object, now| core.handle_all(cluster.found(&object.to_ref(), Some(object)), now);
    put(Pool { meta: meta("p"), template: "t".into(), replicas: 1, ..Pool::default() }.into(), began);
    let later = began + Duration::from_secs(60);
    for (name, sandbox) in [("a", "p-bqxfz"), ("b", "p-xjwjk"), ("c", "c")] {
        let mut claim = Claim { meta: meta(name), pool: "p".into(), ..Claim::default() };
        put(claim.clone().into(), later);
        claim.status.sandbox = Some(sandbox.into());
        put(claim.clone().into(), later);
        claim.status.pod_ips = vec!["10.0.0.1".into()];
        put(claim.into(), later);
    }

    let asked =
        core.handle_all([Event::Elected, empty(Kind::Sandbox)], later).into_iter().find_map(|request| {
            match request {
                Request::Ask(_, question) => Some(question.input),
                _ => None,
            }
        });
    let Some(Input::Scale(pool)) = asked else { panic!("the pool was not asked about: {asked:?}") };
    let last = pool.claims.last().map(|claims| (claims.warm, claims.cold));
    assert_eq!((pool.history, last), (Duration::from_secs(60), Some((2, 1))));
}

#[test]
fn a_new_leader_plans_waiting_claims_at_once_and_the_rest_in_bounded_rounds() {
    let (mut core, now) =
        (Controller::standby(Config { backlog_per_round: 2, ..Config::default() }), Time(1000));
    let list = |kind| {
        let objects = match kind {
            Kind::Claim => ["x", "y", "z"]
                .map(|name| Claim { meta: meta(name), pool: "p".into(), ..Claim::default() }.into())
                .into(),
            Kind::Sandbox => {
                ["a", "b", "c"].map(|name| Sandbox { meta: meta(name), ..Sandbox::default() }.into()).into()
            }
            _ => Vec::new(),
        };
        Event::whole_list(kind, Version(0), objects)
    };
    core.handle_all(Kind::ALL.map(list), now);
    let mut round = |event| {
        let calls = core
            .handle(event, now)
            .into_iter()
            .filter_map(|it| if let Request::Call(call) = it { Some(call) } else { None });
        (
            String::from_iter(std::collections::BTreeSet::from_iter(
                calls.map(|call| call.actor.key.name.to_string()),
            )),
            core.has_backlog(),
        )
    };
    let rounds = [Event::Elected, Event::Tick, Event::Tick, Event::Tick].map(&mut round);
    assert_eq!(
        rounds,
        [("xyz", true), ("a", true), ("bc", true), ("", false)].map(|(actors, more)| (actors.into(), more))
    );
}

#[test]
fn a_templates_serving_sandboxes_are_planned_in_rounds_and_only_for_a_change_that_concerns_them() {
    let (mut core, now) = (Controller::new(Config { backlog_per_round: 2, ..Config::default() }), Time(1000));
    let mut template = Template { meta: meta("t"), ..Template::default() };
    let serving = |name| {
        let mut sandbox = Sandbox { meta: meta(name), ..Sandbox::default() };
        sandbox.meta.annotations.insert(keys::annotation::TEMPLATE_REF.into(), "t".into());
        let ready = Condition { type_: type_::READY.into(), status: Truth::True, ..Condition::default() };
        sandbox.status.conditions.0.push(ready);
        sandbox.into()
    };
    let list = |kind| match kind {
        Kind::Sandbox => ["a", "b", "c"].map(serving).into(),
        Kind::Template => vec![template.clone().into()],
        _ => Vec::new(),
    };
    core.handle_all(Kind::ALL.map(|kind| Event::whole_list(kind, Version(0), list(kind))), now);
    let mut leaves_backlog = |change: fn(&mut Meta)| {
        change(&mut template.meta);
        template.meta.version.0 += 1;
        core.handle(Event::Watched(template.to_ref(), Object::from(template.clone()).into()), now);
        let after_first_round = core.has_backlog();
        core.handle(Event::Tick, now);
        [after_first_round, core.has_backlog()]
    };
    assert_eq!(leaves_backlog(|meta| drop(meta.labels.insert("a".into(), "b".into()))), [false, false]);
    assert_eq!(leaves_backlog(|meta| drop(meta.annotations.insert("a".into(), "b".into()))), [true, false]);
    assert_eq!(leaves_backlog(|meta| meta.generation += 1), [true, false]);
}
