use berm_sdk::Finding;
use serde_json::json;

use super::*;

fn check(rules: Value) -> Result<Vec<Finding>, Finding> {
    settings::parse::<Rules>(&json!({"rules": rules}).to_string())?.check()
}

fn warned_at(rules: Value) -> Vec<String> {
    check(rules).unwrap().into_iter().map(|warning| warning.path).collect()
}

#[test]
fn sound_rules_draw_no_comment() {
    let rules = json!([
        {"when": {"operation": "provision", "cause": "ErrImagePull", "after": "30s"}, "then": "roll-back"},
        {"when": {"cause": ["Evicted", "OOMKilled"], "maxAttempt": 3}, "then": "retry", "maxDelay": "1h"},
        {"when": {"cause": ["Evicted", "OOMKilled"]}, "then": "roll-back"},
        {"when": {"operation": "publish", "after": "1m"}, "then": "roll-back"},
        {"when": {"operation": "publish"}, "then": "retry"},
        {"when": {"after": "10m"}, "then": "roll-back"},
        {"then": "wait"},
    ]);
    assert_eq!(check(rules), Ok(Vec::new()));
}

#[test]
fn misspellings_and_contradictions_are_errors() {
    let cases = [
        (json!({"then": "rollback"}), "/then", "did you mean `roll-back`?"),
        (json!({"when": {"operation": "provison"}, "then": "wait"}), "/when/operation", "`provision`?"),
        (json!({"when": {"afer": "1s"}, "then": "wait"}), "/when/afer", "did you mean `after`?"),
        (json!({"when": {"cause": []}, "then": "wait"}), "/when/cause", "all or none"),
        (json!({"when": {"operation": []}, "then": "wait"}), "/when/operation", "all or none"),
        (json!({"after": "1s", "then": "wait"}), "/after", "unknown key `after`"),
        (json!({"when": {"after": "1s"}}), "", "`then` is required"),
        (json!({"then": "roll-back", "delay": "5s"}), "/delay", "only with `then: retry`"),
        (json!({"then": "wait", "maxDelay": "5s"}), "/maxDelay", "only with `then: retry`"),
        (json!({"then": "retry", "delay": "5s", "maxDelay": "2s"}), "/maxDelay", "shorter"),
        (
            json!({"when": {"minAttempt": 3, "maxAttempt": 2}, "then": "wait"}),
            "/when/maxAttempt",
            "no attempt",
        ),
        (json!({"when": {"maxAttempt": 0}, "then": "wait"}), "/when/maxAttempt", "no attempt"),
        (
            json!({"when": {"handedOut": true, "poolMember": true}, "then": "wait"}),
            "/when/handedOut",
            "nothing",
        ),
    ];
    for (rule, path, words) in cases {
        let error = check(json!([{"when": {"cause": "Evicted"}, "then": "wait"}, rule])).unwrap_err();
        assert_eq!(error.path, format!("/rules/1{path}"));
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn an_unknown_cause_is_a_warning_with_a_guess() {
    let warnings =
        check(json!([{"when": {"cause": ["Evicted", "ImagePullBackoff", "NodeLost"]}, "then": "wait"}]));
    let expected = vec![
        Finding::new(
            "/rules/0/when/cause/1",
            "unknown cause `ImagePullBackoff`: did you mean `ImagePullBackOff`?",
        ),
        Finding::new(
            "/rules/0/when/cause/2",
            "unknown cause `NodeLost`: it matches only if Kubernetes reports exactly that",
        ),
    ];
    assert_eq!(warnings, Ok(expected));
}

#[test]
fn a_rule_that_would_end_every_start_up_is_a_warning() {
    for when in [json!(null), json!({"operation": "provision"}), json!({"cause": ["Starting", "Evicted"]})] {
        for then in ["roll-back", "retry"] {
            assert_eq!(warned_at(json!([{"when": when, "then": then}])), ["/rules/0"], "{when} {then}");
        }
    }
}

#[test]
fn a_rule_that_would_end_every_resize_is_a_warning() {
    let rule = |cause| json!([{"when": {"operation": "resize", "cause": cause}, "then": "roll-back"}]);
    assert_eq!(warned_at(rule(json!("Resizing"))), ["/rules/0"]);
    assert!(warned_at(rule(json!(["Infeasible", "Deferred", "ResizeError", "ResizeRefused"]))).is_empty());
}

#[test]
fn a_rule_that_can_never_fire_is_a_warning() {
    let narrow =
        json!({"when": {"operation": "run", "cause": "Evicted", "after": "1m"}, "then": "roll-back"});
    let wide = |then| json!({"when": {"cause": ["Evicted", "OOMKilled"]}, "then": then});
    assert_eq!(warned_at(json!([wide("wait"), narrow])), ["/rules/1"]);
    assert_eq!(warned_at(json!([narrow, wide("retry")])), ["/rules/0"]);
    assert!(warned_at(json!([narrow, wide("wait")])).is_empty());
}

#[test]
fn a_delay_beyond_berms_limit_is_a_warning() {
    let rule = json!({"when": {"cause": "Evicted"}, "then": "retry", "maxDelay": "2h"});
    assert_eq!(warned_at(json!([rule])), ["/rules/0/maxDelay"]);
}

#[test]
fn a_policy_that_decides_nothing_is_a_warning() {
    assert_eq!(warned_at(json!(null)), [""]);
    assert_eq!(Rules { rules: Vec::new(), standard: true }.check(), Ok(Vec::new()));
}

#[test]
fn a_rule_that_looks_meant_as_a_lifetime_points_to_idle() {
    for (when, then, is_warned) in [
        (json!({"operation": "run", "after": "8h"}), "roll-back", true),
        (json!({"operation": "run", "after": "8h", "handedOut": true}), "retry", true),
        (json!({"operation": "run", "after": "8h"}), "wait", false),
        (json!({"operation": "run", "after": "8h", "cause": "NotReady"}), "roll-back", false),
        (json!({"operation": "run", "after": "8h", "minAttempt": 3}), "roll-back", false),
        (json!({"operation": "run", "after": "8h", "poolMember": true}), "roll-back", false),
        (json!({"operation": ["provision", "run"], "after": "8h"}), "roll-back", false),
        (json!({"operation": "run"}), "roll-back", false),
    ] {
        let warnings = check(json!([{"when": when, "then": then}])).unwrap();
        let points_to_idle =
            |it: &Finding| it.path == "/rules/0/when/operation" && it.message.contains("`builtin:idle`");
        assert_eq!(warnings.iter().any(points_to_idle), is_warned, "{when} {then}");
    }
}
