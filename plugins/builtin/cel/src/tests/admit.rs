use berm_sdk::admit::{Action, Candidate, Input, Limit, Policy, Pool, Size, Terms, Verdict};

use super::*;
use crate::admit::Rules;

fn action(rules: &Value, claim: &Input) -> Action {
    let policy: Rules = read(rules.clone()).unwrap();
    assert_eq!(policy.check(), Ok(Vec::new()), "{rules}");
    match policy.decide(claim).unwrap() {
        Answer::Verdict(Verdict { action, .. }) => action,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

fn waited(time: u64) -> Input {
    Input { waited: seconds(time), queued: time > 0, ..Input::default() }
}

#[test]
fn each_term_is_an_expression() {
    let candidate =
        |name: &str, claims_on_node| Candidate { name: name.into(), claims_on_node, ..Default::default() };
    let mut claim = Input {
        pool: Pool { replicas: 4, ready: 2, starting: 1 },
        waiting_ahead: 3,
        candidates: vec![candidate("busy", 9), candidate("calm", 0)],
        ..Input::default()
    };
    claim.subject.labels.insert("team".into(), "a".into());
    let plain = Terms::default;
    for (mut rule, expected) in [
        (json!({}), plain()),
        (json!({"cold": false}), plain().warm_only()),
        (json!({"cold": "pool.starting == 0 || !canStartWarm"}), plain().warm_only()),
        (json!({"priority": "-waitingAhead"}), plain().with_priority(-3)),
        (json!({"priority": "-1e12"}), plain().with_priority(i32::MIN)),
        (json!({"maxClaims": "pool.replicas * 2"}), plain().with_limit(Limit::of_namespace(8))),
        (
            json!({"maxClaims": 1, "group": "subject.labels.team"}),
            plain().with_limit(Limit::of_group("a", 1)),
        ),
        (json!({"maxClaims": 1, "group": "''"}), plain().with_limit(Limit::of_namespace(1))),
        (
            json!({"member": "candidates.filter(c, c.claimsOnNode == 0)[?0].?name.orValue('')"}),
            plain().with_member("calm"),
        ),
        (json!({"cpu": 0.5, "memory": "1Gi"}), plain().with_size(Size::new("0.5", "1Gi"))),
        (
            json!({"cpu": "pool.ready", "memory": "string(pool.ready) + 'Gi'"}),
            plain().with_size(Size::new("2", "2Gi")),
        ),
        (json!({"cpu": "subject.labels[?'cpu'].orValue('')"}), plain()),
    ] {
        (rule["if"], rule["then"]) = (true.into(), "serve".into());
        assert_eq!(action(&rule, &claim), Action::Serve(expected), "{rule}");
    }
}

#[test]
fn a_timed_rule_fires_on_time_wherever_it_stands() {
    let refuse = json!({"if": "queued", "after": "30s", "then": "refuse"});
    let warm = json!({"if": true, "then": "serve", "cold": false});
    let wait = json!({"if": true, "then": "wait"});
    for rules in [json!([refuse, warm]), json!([warm, refuse])] {
        assert_eq!(
            action(&rules, &waited(0)),
            Action::Serve(Terms::default().warm_only().with_ask_again(seconds(30)))
        );
        assert_eq!(action(&rules, &waited(30)), Action::Refuse);
    }
    for rules in [json!([refuse, wait]), json!([wait, refuse])] {
        let actions = [0, 28, 30].map(|time| action(&rules, &waited(time)));
        assert_eq!(actions, [Action::Wait(seconds(5)), Action::Wait(seconds(2)), Action::Refuse]);
    }
}

#[test]
fn among_rules_of_one_time_the_first_decides_and_a_refusal_never_gives_way() {
    let rule = |then, after| json!({"if": true, "then": then, "after": after});
    let served = Action::Serve(Terms::default());
    assert_eq!(action(&json!([rule("serve", "5s"), rule("refuse", "5s")]), &waited(9)), served);
    assert_eq!(action(&json!([rule("refuse", "0s"), rule("serve", "5s")]), &waited(9)), Action::Refuse);
    let lost = Input { lost_sandbox: true, ..waited(9) };
    assert_eq!(action(&json!([rule("refuse", "0s"), rule("serve", "5s")]), &lost), served);
}

#[test]
fn without_a_verdict_it_names_its_next_time() -> Result<()> {
    let late = json!({"if": "queued", "after": "30s", "then": "refuse"});
    for (settings, claim, expected) in [
        (json!({"rules": late}), waited(10), Answer::AskAgain(seconds(20))),
        (json!({"rules": late, "askAgain": "3s"}), waited(10), Answer::AskAgain(seconds(3))),
        (json!({"rules": late}), Input { queued: false, ..waited(40) }, Answer::AskAgain(seconds(1))),
        (json!({"rules": {"if": "lostSandbox", "then": "wait"}}), waited(0), Answer::NoOpinion),
    ] {
        assert_eq!(settings::parse::<Rules>(&settings.to_string())?.decide(&claim)?, expected, "{settings}");
    }
    Ok(())
}

#[test]
fn a_wrong_term_is_refused_by_its_key() {
    for (then, key, value, words) in [
        ("wait", "priority", "1", "only with `then: serve`"),
        ("refuse", "cpu", "1", "only with `then: serve`"),
        ("serve", "group", "'a'", "only with `maxClaims`"),
        ("serve", "cold", "1", "expected true or false"),
        ("serve", "member", "candidates[0]", "expected text"),
        ("serve", "maxClaims", "pool.size", "unknown field `size`"),
        ("serve", "memory", "1GB", "expected a quantity"),
        ("serve", "memory", "'lots'", "found `lots`"),
        ("serve", "cpu", "0", "out of range"),
        ("serve", "cpu", "queued", "of type bool"),
    ] {
        let checked =
            read::<Rules>(json!([{"if": true, "then": then, key: value}])).and_then(|it| it.check());
        let error = checked.unwrap_err();
        assert!(error.path == format!("/rules/0/{key}") && error.message.contains(words), "{value}: {error}");
    }
}

#[test]
fn a_size_that_is_no_quantity_fails_the_call() -> Result<()> {
    let policy: Rules = read(json!({"if": true, "then": "serve", "cpu": "subject.name"}))?;
    let error = policy.decide(&Input::default()).unwrap_err().to_string();
    assert!(error.starts_with("rule 1: ") && error.contains("found `example`"), "{error}");
    Ok(())
}

#[test]
fn a_condition_on_the_time_waited_is_a_warning() -> Result<()> {
    let policy: Rules = read(json!({"if": "waited > duration('1m')", "then": "refuse"}))?;
    assert!(policy.check()?[0].message.contains("use `after`"));
    Ok(())
}
