//! The shipped components, through the adapter for each hook.

use std::time::Duration;

use berm_core::Time;
use berm_core::hook::{
    Action, DEFAULT_POLICY, Definition, Hook, Input, Question, Role, Ruling, admit, lifetime, rollback,
    snapshot,
};
use berm_core::view::{Amounts, Quantity};

use crate::support::{HEADROOM, Tenant, assert_mentions, target, verdict};

fn bad_image_for(seconds: u64) -> rollback::Input {
    rollback::Input {
        operation: "provision".into(),
        cause: "ImagePullBackOff".into(),
        attempt: 1,
        elapsed: Duration::from_secs(seconds),
        grace_period: Duration::from_secs(300),
        failed_pod_policy: "Retain".into(),
        ..rollback::Input::default()
    }
}

fn ready_for(seconds: u64) -> Input {
    let ready = snapshot::Condition {
        name: "Ready".into(),
        status: "True".into(),
        age: Duration::from_secs(seconds),
        ..snapshot::Condition::default()
    };
    Input::Snapshot(snapshot::Input {
        settled: "not-ready".into(),
        proposed: "ready".into(),
        operation: Some("provision".into()),
        pod: snapshot::Pod { phase: "Running".into(), conditions: vec![ready], ..snapshot::Pod::default() },
        ..snapshot::Input::default()
    })
}

#[tokio::test]
async fn a_rule_names_its_time_and_then_fires() {
    let tenant = Tenant::new().await;
    let yaml = "plugin: builtin:rules\nsettings:\n  rules:\n  \
                - when: {operation: provision, cause: ImagePullBackOff, after: 30s}\n    then: roll-back";
    tenant.install("fail-fast", &tenant.revision(Hook::Rollback, yaml, &[])).await;

    let early = tenant.ask(tenant.question(Input::Rollback(bad_image_for(10)))).await;
    assert_eq!((early.ruling, early.ask_again), (Ruling::NoOpinion, Some(Duration::from_secs(20))));

    let late = tenant.ask(tenant.question(Input::Rollback(bad_image_for(30)))).await;
    assert_eq!(verdict(&late), (&*tenant.name("fail-fast"), Action::Rollback(rollback::Action::RollBack)));
}

#[tokio::test]
async fn the_default_gives_up_on_a_pool_member_after_its_grace_period() {
    let tenant = Tenant::new().await;
    let member = rollback::Input { pool_member: true, ..bad_image_for(301) };
    let answer = tenant.ask(tenant.question(Input::Rollback(member))).await;
    assert_eq!(verdict(&answer), (DEFAULT_POLICY, Action::Rollback(rollback::Action::RollBack)));
}

#[tokio::test]
async fn a_misspelt_rule_is_rejected_with_its_line() {
    let tenant = Tenant::new().await;
    let yaml =
        "plugin: builtin:rules\nsettings:\n  rules:\n  - then: roll-back\n    when:\n      after: soon";
    let rejection = tenant.load("typo", &tenant.revision(Hook::Rollback, yaml, &[])).await.err().unwrap();
    assert_mentions(rejection, "policy.yaml line 6: settings.rules[0].when.after: ");
}

#[tokio::test]
async fn a_setting_without_a_value_is_absent_unless_it_is_unknown() {
    let tenant = Tenant::new().await;
    let revision =
        |key| tenant.revision(Hook::Scale, &format!("plugin: builtin:fixed\nsettings:\n  {key}:"), &[]);
    tenant.load("empty", &revision("maxBatch")).await.unwrap();
    let rejection = tenant.load("typo", &revision("maxBach")).await.err().unwrap();
    assert_mentions(rejection, "policy.yaml line 3: settings.maxBach: unknown key");
}

#[tokio::test]
async fn settle_holds_readiness_that_the_default_accepts() {
    let tenant = Tenant::new().await;
    let answer = tenant.ask(tenant.question(ready_for(2))).await;
    assert_eq!(verdict(&answer), (DEFAULT_POLICY, Action::Snapshot(snapshot::Action::Accept)));

    let yaml = "plugin: builtin:settle\nsettings: {minReady: 5s}";
    tenant.install("steady", &tenant.revision(Hook::Snapshot, yaml, &[])).await;
    let answer = tenant.ask(tenant.question(ready_for(2))).await;
    // One second more than is left, since Kubernetes rounds a condition's time down.
    assert_eq!(verdict(&answer).1, Action::Snapshot(snapshot::Action::Defer(Duration::from_secs(4))));
}

#[tokio::test]
async fn a_compiled_rust_plugin_takes_over_from_the_default() {
    let tenant = Tenant::new().await;
    assert_eq!(target(&tenant.ask(tenant.pool_of(3)).await), 3);
    tenant.install("headroom", &tenant.scale_revision("settings: {spare: 2}", HEADROOM)).await;
    let answer = tenant.ask(tenant.pool_of(3)).await;
    assert_eq!((verdict(&answer).0, target(&answer)), (&*tenant.name("headroom"), 5));
}

#[tokio::test]
async fn admit_and_lifetime_have_no_default() {
    let tenant = Tenant::new().await;
    for hook in [Hook::Admit, Hook::Lifetime] {
        assert_eq!(tenant.ask(tenant.question(hook.sample())).await, Ruling::NoOpinion.into());
        let policies = tenant.host.policies().borrow().clone();
        assert!(!policies.iter().any(|policy| policy.hook == hook && policy.role == Role::Default));
    }
}

#[tokio::test]
async fn gate_names_its_terms_and_refuses_a_claim_that_queued_too_long() {
    let tenant = Tenant::new().await;
    let yaml = "plugin: builtin:gate\nsettings: {coldStart: false, maxWait: 1m, maxClaims: 3, groupBy: team, \
                priority: -2, prefer: pack, sizes: {label: size, values: {big: {cpu: 2, memory: 4Gi}}}}";
    tenant.install("gate", &tenant.revision(Hook::Admit, yaml, &[])).await;
    let ask = |seconds| {
        let member = |claims_on_node| admit::Candidate {
            name: format!("member-{claims_on_node}").into(),
            claims_on_node,
            node_labels: (0..8).map(|number| (format!("label-{number}").into(), "value".into())).collect(),
            ..admit::Candidate::default()
        };
        let candidates = (0..).map(member).take(admit::MAX_CANDIDATES).collect();
        let waited = Duration::from_secs(seconds);
        let claim = admit::Input { waited, queued: true, candidates, ..Definition::sample() };
        let mut question = tenant.question(Input::Admit(claim));
        question.subject.labels =
            [("team".into(), "a".into()), ("size".into(), "big".into())].into_iter().collect();
        tenant.ask(question)
    };

    let terms = admit::Terms {
        cold: false,
        member: Some("member-15".into()),
        priority: -2,
        limit: Some(admit::Limit { group: Some("team=a".into()), max_claims: 3 }),
        size: Some(Amounts { cpu: Some(Quantity::new("2")), memory: Some(Quantity::new("4Gi")) }),
        ask_again: Some(Duration::from_secs(40)),
    };
    assert_eq!(verdict(&ask(20).await).1, Action::Admit(admit::Action::Serve(terms.into())));
    assert_eq!(verdict(&ask(60).await).1, Action::Admit(admit::Action::Refuse));
}

#[tokio::test]
async fn idle_names_its_time_then_suspends_and_at_last_expires() {
    let tenant = Tenant::new().await;
    let yaml = "plugin: builtin:idle\nbudget: {disruptions: 5, per: 10m}\n\
                settings: {suspendAfter: 10m, expireAfterAsleep: 1h, ignorePorts: [9090]}";
    tenant.install("idle", &tenant.revision(Hook::Lifetime, yaml, &[])).await;
    let ask = |sandbox| tenant.ask(tenant.question(Input::Lifetime(sandbox)));
    let age = Duration::from_hours(3);
    let quiet_for = |minutes| {
        let since_byte = Duration::from_mins(minutes);
        let used = lifetime::Port { number: 80, since_request: age, since_byte, open_connections: 0 };
        let scraped = lifetime::Port { number: 9090, open_connections: 1, ..lifetime::Port::default() };
        let activity = Some(lifetime::Activity { observed_for: age, ports: vec![used, scraped] });
        lifetime::Input { age, ready_for: Some(age), activity, ..lifetime::Input::default() }
    };

    let early = ask(quiet_for(4)).await;
    assert_eq!((early.ruling, early.ask_again), (Ruling::NoOpinion, Some(Duration::from_mins(6))));
    assert_eq!(verdict(&ask(quiet_for(10)).await).1, Action::Lifetime(lifetime::Action::Suspend));
    assert_eq!(ask(lifetime::Input { activity: None, ..quiet_for(10) }).await.ruling, Ruling::NoOpinion);
    let asleep =
        lifetime::Input { age, asleep_for: Some(Duration::from_hours(1)), ..lifetime::Input::default() };
    assert_eq!(verdict(&ask(asleep).await).1, Action::Lifetime(lifetime::Action::Expire));
}

/// What follows `plugin: builtin:`.
fn schedule(zone: &str, cron: &str) -> String {
    format!(
        "schedule\nsettings:\n  timeZone: {zone}\n  windows:\n  - for: 1h\n    cron: {cron}\n    target: 50"
    )
}

#[tokio::test]
async fn a_schedule_for_29_february_fits_the_fuel_and_opens_on_time() {
    let tenant = Tenant::new().await;
    let yaml = format!("plugin: builtin:{}", schedule("Europe/Berlin", "0 9 29 2 *"));
    tenant.install("leap", &tenant.revision(Hook::Scale, &yaml, &[])).await;
    // 2028-02-29T08:00:00Z
    let opening = Time(1_835_424_000_000);
    let ask = |now| tenant.ask(Question { now, ..tenant.pool_of(3) });

    assert_eq!(target(&ask(opening).await), 50);
    // Just after it closes, the next is furthest away.
    let closed = ask(opening + Duration::from_hours(1)).await;
    assert_eq!((verdict(&closed).0, target(&closed)), (DEFAULT_POLICY, 3));
    assert_eq!(closed.ask_again.map(|delay| delay.as_secs() / 86_400), Some(4 * 365));
}

#[tokio::test]
async fn cel_serves_admit_and_lifetime() {
    let tenant = Tenant::new().await;
    for (hook, rule, outcome) in [
        (
            Hook::Admit,
            "{if: pool.ready > 0, then: serve, priority: candidates.size() + 1}",
            "serve, priority 2",
        ),
        (Hook::Lifetime, "{if: '!activityKnown', after: 1m, then: expire}", "expire"),
    ] {
        let yaml = format!("plugin: builtin:cel\nsettings: {{rules: [{rule}]}}");
        tenant.install(hook.name(), &tenant.revision(hook, &yaml, &[])).await;
        assert_eq!(verdict(&tenant.ask(tenant.question(hook.sample())).await).1.outcome(), outcome);
    }
}

#[tokio::test]
async fn a_wrong_setting_of_a_built_in_is_rejected_with_its_line() {
    let tenant = Tenant::new().await;
    for (hook, yaml, expected) in [
        (Hook::Admit, "gate\nsettings:\n  maxClaims: 3\n  prefer: eldest", "line 4: settings.prefer: "),
        (Hook::Lifetime, "idle\nsettings:\n  suspendAfter: 10", "line 3: settings.suspendAfter: "),
        (
            Hook::Scale,
            &schedule("Europe/Berlim", "0 8 * * *"),
            "line 3: settings.timeZone: unknown time zone",
        ),
        (
            Hook::Scale,
            &schedule("UTC", "0 25 * * *"),
            "line 6: settings.windows[0].cron: `0 25 * * *` is not",
        ),
        (Hook::Scale, &schedule("UTC", "0 8 30 2 *"), "line 6: settings.windows[0].cron: "),
    ] {
        let revision = tenant.revision(hook, &format!("plugin: builtin:{yaml}"), &[]);
        assert_mentions(tenant.load("typo", &revision).await.err().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_question_that_comes_before_the_defaults_waits_for_them() {
    let compiler = berm_policy::Compiler::child_of_current_exe_with(crate::child::ARGUMENTS).unwrap();
    let tenant =
        Tenant::on(berm_policy::Host::without_defaults(crate::support::unhurried(), compiler).unwrap());
    let answer = tenant.ask(tenant.pool_of(3));
    tenant.host.defaults_needed().await;
    tenant.host.load_defaults().await.unwrap();
    assert_eq!(crate::support::target(&answer.await), 3);
}
