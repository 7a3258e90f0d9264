mod admit;
mod lifetime;

use std::time::{Duration, SystemTime};

use berm_sdk::{Answer, Cause, Facts, Finding, Operation, Result, rollback, scale, settings, snapshot};
use rollback::Policy as _;
use scale::Policy as _;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use snapshot::Policy as _;

fn read<T: DeserializeOwned>(rules: Value) -> Result<T, Finding> {
    settings::parse(&json!({ "rules": rules }).to_string())
}

/// The error or the warnings about a rollback rule with this condition.
fn findings(condition: &str) -> Result<Vec<String>, String> {
    let policy = read::<crate::rollback::Rules>(json!({"if": condition, "then": "roll-back"}));
    let checked = policy.and_then(|policy| policy.check());
    checked.map(|warnings| warnings.into_iter().map(|it| it.message).collect()).map_err(|it| it.message)
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn a_rule_reads_the_input_and_its_facts() -> Result<()> {
    let condition =
        "operation == 'run' && facts.containers.exists(c, c.lastReason == 'OOMKilled') && attempt > 2";
    let policy: crate::rollback::Rules =
        read(json!({"if": condition, "then": "roll-back", "reason": "memory"}))?;
    let mut facts = Facts::default();
    facts.insert("containers", json!([{"name": "proxy"}, {"name": "main", "lastReason": "OOMKilled"}]))?;
    let third = rollback::Input { operation: Operation::Run, attempt: 3, facts, ..Default::default() };

    assert_eq!(policy.decide(&third)?, rollback::Verdict::roll_back("memory").into());
    assert_eq!(policy.decide(&rollback::Input { attempt: 2, ..third.clone() })?, Answer::NoOpinion);
    assert_eq!(policy.decide(&rollback::Input { facts: Facts::default(), ..third })?, Answer::NoOpinion);
    Ok(())
}

#[test]
fn a_rule_fires_on_time_even_behind_a_wait() -> Result<()> {
    let late = json!({"if": "cause == 'NotReady'", "after": "2m", "then": "retry", "delay": "5s"});
    let alone: crate::rollback::Rules = read(json!([late]))?;
    let with_wait: crate::rollback::Rules = read(json!([late, {"if": true, "then": "wait"}]))?;
    let at =
        |elapsed| rollback::Input { cause: Cause::NotReady, elapsed: seconds(elapsed), ..Default::default() };

    assert_eq!(alone.decide(&at(30))?, Answer::AskAgain(seconds(90)));
    assert_eq!(with_wait.decide(&at(30))?, rollback::Verdict::wait(seconds(90), "rule 2").into());
    assert_eq!(with_wait.decide(&at(120))?, rollback::Verdict::retry(seconds(5), "rule 1").into());
    Ok(())
}

#[test]
fn sound_conditions_get_no_finding() {
    for condition in [
        "cause in ['Evicted', 'OOMKilled'] && !handedOut",
        "subject.labels[?'tier'].orValue('') == 'batch'",
        "'tier' in subject.labels && int(subject.labels.tier) > 2",
        "has(subject.labels.tier) && subject.labels.exists(key, key.startsWith('a'))",
        "facts.containers.filter(c, c.restartCount > 3).exists(c, c.memoryLimit < 1e9)",
        "message.lowerAscii().matches('no such (host|image)')",
        "now.getHours('Europe/Berlin') > 20 && gracePeriod > duration('1m30s')",
        "podPhase == '' && max(attempt, 2) == 3.0",
    ] {
        assert_eq!(findings(condition), Ok(Vec::new()), "{condition}");
    }
}

#[test]
fn a_mistake_is_found_even_where_no_call_would_reach_it() {
    for (mistake, message) in [
        ("attempt >", "at column"),
        ("atempt > 2", "unknown variable `atempt`: did you mean `attempt`?"),
        ("facts.containers.exists(c, d.name == '')", "unknown variable `d`"),
        ("facts.containers.exists(c, c.lastreason == '')", "did you mean `lastReason`?"),
        ("facts.zone == 'a'", "unknown field `zone`: expected one of `containers`, "),
        ("cause.name == 'a'", "the type string has no field `name`"),
        ("has(facts.disruption)", "always true"),
        ("message.begins('a')", "unknown function `begins`"),
        ("gracePeriod > 30", "Duration, int"),
        ("gracePeriod > duration('soon')", "duration"),
        ("message.matches('(')", "matches"),
        ("attempt == '2'", "the types int and string are never equal"),
        ("'running' == operation", "`operation` is never `running`"),
        ("podPhase in ['Failed', 'failed']", "`podPhase` is never `failed`"),
    ] {
        let found = findings(&format!("false && ({mistake})"));
        assert!(found.as_ref().is_err_and(|it| it.contains(message)), "{mistake}: {found:?}");
    }
    assert_eq!(findings("attempt"), Err("expected true or false, but this is of type int".into()));
    assert!(findings(&format!("{}true{}", "[".repeat(500), "]".repeat(500))).is_err());
}

#[test]
fn doubtful_conditions_get_a_warning() {
    for (condition, message) in [
        ("cause == 'ImagePullBackoff'", "did you mean `ImagePullBackOff`?"),
        ("elapsed > duration('2m')", "use `after`"),
        ("operation == 'provision'", "ordinary start-up"),
    ] {
        let found = findings(condition);
        assert!(matches!(found.as_deref(), Ok([only]) if only.contains(message)), "{condition}: {found:?}");
    }
}

#[test]
fn a_rule_that_looks_meant_as_a_lifetime_points_to_idle() -> Result<()> {
    for (condition, then, is_warned) in [
        ("operation == 'run'", "roll-back", true),
        ("subject.labels[?'tier'].orValue('') == 'free' && 'run' == operation", "retry", true),
        ("operation == 'run'", "wait", false),
        ("operation == 'run' && !podHealthy", "roll-back", false),
        ("operation == 'run' || handedOut", "roll-back", false),
        ("operation == 'resume' && subject.name == 'run'", "roll-back", false),
    ] {
        let policy: crate::rollback::Rules = read(json!({"if": condition, "after": "8h", "then": then}))?;
        let points_to_idle = policy.check()?.iter().any(|it| it.message.contains("`builtin:idle`"));
        assert_eq!(points_to_idle, is_warned, "{condition}");
    }
    Ok(())
}

#[test]
fn a_rule_without_a_condition_is_refused() {
    let found = read::<crate::rollback::Rules>(json!([{"if": null, "then": "roll-back"}])).unwrap_err();
    assert!(found.path == "/rules/0" && found.message.contains("`if`"), "{found}");
}

#[test]
fn a_missing_label_fails_the_call_and_says_what_to_write() -> Result<()> {
    let policy: crate::rollback::Rules = read(json!({"if": "subject.labels.tier == 'a'", "then": "wait"}))?;
    let error = policy.decide(&rollback::Input::default()).unwrap_err().to_string();
    assert!(error.starts_with("rule 1: ") && error.contains("[?'tier'].orValue('')"), "{error}");
    Ok(())
}

#[test]
fn a_snapshot_rule_counts_from_the_pods_readiness() -> Result<()> {
    let policy: crate::snapshot::Rules = read(json!([
        {"if": "pod.containers.exists(c, c.restartCount > 2)", "then": "reject"},
        {"if": "pod.conditions.all(c, c.status == 'True')", "after": "5s", "then": "accept"},
        {"if": "proposed == 'ready'", "then": "defer"},
    ]))?;
    let ready_for = |age| {
        let ready =
            snapshot::Condition { name: "Ready".into(), status: Some(true), age, ..Default::default() };
        snapshot::Input {
            pod: snapshot::Pod { conditions: vec![ready], ..Default::default() },
            ..Default::default()
        }
    };
    assert_eq!(policy.check()?, []);
    assert_eq!(policy.decide(&ready_for(seconds(2)))?, snapshot::Verdict::defer(seconds(3), "rule 3").into());
    assert_eq!(policy.decide(&ready_for(seconds(5)))?, snapshot::Verdict::accept("rule 2").into());
    Ok(())
}

#[test]
fn a_target_is_an_expression() -> Result<()> {
    let mut pool = scale::Input {
        replicas: 4,
        claims: vec![scale::Claims { warm: 2, cold: 1 }; 60],
        ..Default::default()
    };
    pool.facts.insert("waitingClaims", 3)?;
    for (target, expected) in [
        (json!(7), 7),
        (json!("replicas + facts.waitingClaims"), 7),
        (json!("double(claimsWithin(duration('10s'))) / 4.0"), 8),
        (json!("claims[0].seconds - 100"), 0),
        (json!("max(warmUps.map(w, w.took.getSeconds())) + min(2, replicas)"), 2),
    ] {
        let policy: crate::scale::Rules =
            read(json!({"if": true, "target": target, "maxCreate": "replicas / 2"}))?;
        let verdict = scale::Verdict { max_create: Some(2), ..scale::Verdict::new(expected, "rule 1") };
        assert_eq!(policy.decide(&pool)?, verdict.into(), "{target}");
        policy.check()?;
    }
    Ok(())
}

#[test]
fn a_scale_rule_keeps_the_target_until_its_time_and_its_own_change_stands() -> Result<()> {
    let policy: crate::scale::Rules =
        read(json!([{"if": true, "after": "1m", "target": 0}, {"if": true, "target": 9}]))?;
    for (previous_target, age, target, ask_again) in
        [(4, 20, 4, Some(seconds(40))), (4, 60, 0, None), (0, 1, 0, None)]
    {
        let pool = scale::Input {
            now: SystemTime::UNIX_EPOCH + seconds(age),
            previous_target,
            ..Default::default()
        };
        assert_eq!(
            policy.decide(&pool)?,
            scale::Verdict { ask_again, ..scale::Verdict::new(target, "rule 1") }.into()
        );
    }
    Ok(())
}

#[test]
fn a_scale_rule_on_the_time_needs_to_be_asked_again() -> Result<()> {
    let mut written = json!({"rules": {"if": "now.getHours() > 8", "target": 9}});
    let policy: crate::scale::Rules = settings::parse(&written.to_string())?;
    assert!(policy.check()?[0].message.contains("askAgain"));

    written["askAgain"] = "1m".into();
    let policy: crate::scale::Rules = settings::parse(&written.to_string())?;
    assert_eq!(policy.check()?, []);
    assert_eq!(policy.decide(&scale::Input::default())?, Answer::AskAgain(seconds(60)));
    let wrong: crate::scale::Rules = read(json!({"if": true, "target": "'many'"}))?;
    assert_eq!(wrong.check().unwrap_err().path, "/rules/0/target");
    Ok(())
}
