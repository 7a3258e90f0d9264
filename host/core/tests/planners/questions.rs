//! What a change of policies does to a question that is still out.

use berm_core::hook::{Hook, InstalledPolicy, Role, Scope};
use berm_core::view::{Kind, Object, Pool, Version};
use berm_core::{Config, Controller, Event, Request, Time};

use crate::world::meta;

#[test]
fn an_edit_withdraws_the_questions_that_it_supersedes_and_no_others() {
    let (mut core, now) = (Controller::new(Config::default()), Time(1));
    let pool = Object::from(Pool { meta: meta("p"), template: "t".into(), replicas: 1, ..Pool::default() });
    let listed = Kind::ALL.map(|kind| {
        let objects = Vec::from_iter((kind == Kind::Pool).then(|| pool.clone()));
        Event::whole_list(kind, Version(1), objects)
    });
    assert!(core.handle_all(listed, now).iter().any(|it| matches!(it, Request::Ask(..))));

    let mut installed = Vec::new();
    let edits = [(Hook::Rollback, "default"), (Hook::Scale, "other"), (Hook::Scale, "default")];
    let withdraws = edits.map(|(hook, namespace)| {
        let scope = Scope { namespaces: Some(vec![namespace.into()]), requirements: Vec::new() };
        installed.push(InstalledPolicy {
            serial: installed.len() as u64,
            hook,
            role: Role::Enforced,
            scope,
            budget: None,
        });
        let requests = core.handle_all([Event::PoliciesChanged(installed.clone())], now);
        requests.iter().any(|it| matches!(it, Request::Withdraw(_)))
    });
    assert_eq!(withdraws, [false, false, true]);
}
