//! A shadow changes no answer, whatever its plugin does.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use berm_core::hook::{DEFAULT_POLICY, Hook, Role};
use berm_policy::Comparison;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use crate::guest::{Guest, provoking};
use crate::support::{Tenant, start, target, unhurried, verdict};

#[tokio::test]
async fn a_shadow_that_is_loading_holds_nothing_and_vets_no_claim() {
    let tenant = Tenant::new().await;
    let scale = tenant.revision(Hook::Scale, "plugin: builtin:fixed\nmode: shadow", &[]);
    let snapshot = tenant.revision(Hook::Snapshot, "plugin: builtin:settle\nmode: shadow", &[]);
    tenant.host.reserve(&tenant.name("loading"), &[scale]);
    tenant.install("wary", &snapshot).await;

    assert_eq!(verdict(&tenant.ask(tenant.pool_of(3)).await).0, DEFAULT_POLICY);
    let subject = tenant.pool_of(3).subject;
    let policies = tenant.host.policies().borrow().clone();
    assert!(!policies.iter().any(|policy| policy.role == Role::Enforced && policy.scope.matches(&subject)));
}

#[tokio::test]
async fn a_shadow_that_fails_and_falls_behind_misses_questions() {
    let tenant = Tenant::on(start(unhurried()).await);
    let (report, mut outcomes) = unbounded_channel();
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    tenant.host.observe_shadows(move |_, _, outcome| {
        let _ = report.send(outcome);
        // Stalls the shadows' thread, as a slow plugin would.
        if outcome == Comparison::Failed {
            let _ = gate.lock().unwrap().recv();
        }
    });
    let plugin = Guest::when_provoked("unreachable").build();
    tenant.install("stalled", &tenant.scale_revision("mode: shadow", &plugin)).await;

    assert_eq!(target(&tenant.ask(provoking(tenant.pool_of(3))).await), 3);
    assert_eq!(outcomes.recv().await, Some(Comparison::Failed));
    for _ in 0..256 + 4 {
        assert_eq!(target(&tenant.ask(tenant.pool_of(3)).await), 3);
    }
    for _ in 0..4 {
        assert_eq!(outcomes.recv().await, Some(Comparison::Skipped));
    }
    drop(release);
    for _ in 0..256 {
        assert_eq!(outcomes.recv().await, Some(Comparison::Different));
    }
}

#[tokio::test]
async fn a_shadow_of_admit_or_lifetime_is_compared_with_no_opinion_and_asked_again() {
    let tenant = Tenant::on(start(unhurried()).await);
    let (report, mut outcomes) = unbounded_channel();
    tenant.host.observe_shadows(move |_, _, outcome| report.send(outcome).unwrap());
    let keeper = Guest { hook: Some(Hook::Lifetime), ..Guest::default() }.build();
    for (hook, yaml, expected, recheck) in [
        (Hook::Admit, "plugin: builtin:gate\nsettings: {prefer: newest}", Comparison::Same, 5),
        (Hook::Admit, "plugin: builtin:gate\nsettings: {maxClaims: 1}", Comparison::Different, 5),
        (Hook::Lifetime, "plugin: plugin.wasm", Comparison::Same, 60),
        (Hook::Lifetime, "plugin: builtin:idle\nsettings: {maxAge: 1m}", Comparison::Different, 60),
        (Hook::Lifetime, "plugin: builtin:idle\nsettings: {maxAge: 1h}", Comparison::NoOpinion, 60),
    ] {
        tenant.install("shadow", &tenant.revision(hook, &format!("{yaml}\nmode: shadow"), &keeper)).await;
        let (reply, evaluation) = oneshot::channel();
        let _queued = tenant.host.ask(tenant.question(hook.sample()), |it| drop(reply.send(it)));
        let answer = evaluation.await.unwrap().unwrap().into_controller_answer();
        assert_eq!((answer.ruling.action(), answer.ask_again), (None, Some(Duration::from_secs(recheck))));
        assert_eq!(outcomes.recv().await, Some(expected), "{yaml}");
    }
}
