use berm_sdk::rollback::Verdict;
use berm_sdk::{Cause, Operation};
use serde_json::json;

use super::*;
use crate::UNTIL_THE_CAUSE_CHANGES;

fn pulling_for(seconds: u64) -> Input {
    Input { cause: Cause::ImagePullBackOff, elapsed: secs(seconds), ..Input::default() }
}

#[test]
fn each_condition_narrows_a_rule() {
    let input = Input { operation: Operation::Run, attempt: 3, handed_out: true, ..pulling_for(0) };
    let cases = [
        ("operation", json!(["resume", "run"]), json!("provision")),
        ("cause", json!("ErrImagePull"), json!(["Evicted", "NodeLost"])),
        ("minAttempt", json!(3), json!(4)),
        ("maxAttempt", json!(3), json!(2)),
        ("handedOut", json!(true), json!(false)),
        ("poolMember", json!(false), json!(true)),
    ];
    for (key, matching, other) in cases {
        let rule = |value| json!({"rules": [{"when": {key: value}, "then": "roll-back"}]});
        assert_eq!(action(&rule(matching), &input), Action::RollBack, "{key}");
        assert_eq!(answer(&rule(other), &input), Answer::NoOpinion, "{key}");
    }
}

#[test]
fn the_first_match_wins() {
    let settings = json!({"rules": [
        {"when": {"cause": "Evicted"}, "then": "retry"},
        {"when": {"operation": "provision"}, "then": "wait"},
        {"then": "roll-back"},
    ]});
    assert_eq!(action(&settings, &pulling_for(0)), Action::Wait(UNTIL_THE_CAUSE_CHANGES));
}

#[test]
fn a_rule_names_its_time_and_then_fires() {
    let settings =
        json!({"rules": [{"when": {"cause": "ImagePullBackOff", "after": "30s"}, "then": "roll-back"}]});
    assert_eq!(answer(&settings, &Input::default()), Answer::NoOpinion);
    assert_eq!(answer(&settings, &pulling_for(12)), Answer::AskAgain(secs(18)));
    let fired = Verdict::roll_back("rule 1: ImagePullBackOff during provision, after 30s");
    assert_eq!(answer(&settings, &pulling_for(30)), fired.clone().into());
    assert_eq!(answer(&settings, &pulling_for(45)), fired.into());
}

#[test]
fn the_earliest_pending_rule_sets_the_timer() {
    let rules = ["60s", "20s", "40s"].map(|after| json!({"when": {"after": after}, "then": "roll-back"}));
    assert_eq!(answer(&json!({"rules": rules}), &pulling_for(5)), Answer::AskAgain(secs(15)));
}

#[test]
fn a_later_wait_does_not_delay_an_earlier_rule() {
    let settings = json!({"rules": [{"when": {"after": "30s"}, "then": "roll-back"}, {"then": "wait"}]});
    assert_eq!(action(&settings, &pulling_for(10)), Action::Wait(secs(20)));
    assert_eq!(action(&settings, &pulling_for(30)), Action::RollBack);
}

#[test]
fn rules_come_before_the_standard_behaviour_and_share_its_timer() {
    let settings = json!({"standard": true, "rules": [{"when": {"after": "30s"}, "then": "retry"}]});
    let member =
        |grace, elapsed| Input { pool_member: true, grace_period: secs(grace), ..pulling_for(elapsed) };
    assert_eq!(answer(&settings, &member(300, 10)), Answer::AskAgain(secs(20)));
    assert_eq!(answer(&settings, &member(15, 10)), Answer::AskAgain(secs(5)));
    assert_eq!(action(&settings, &member(15, 30)), Action::Retry(secs(1)));
    let held = Input { cause: Cause::Unschedulable, ..member(300, 10) };
    assert_eq!(action(&settings, &held), Action::Wait(secs(20)));
}

#[test]
fn a_retry_delay_doubles_only_with_a_max_delay() {
    let cases = [
        (json!({"then": "retry", "delay": "10s"}), [10, 10, 10, 10]),
        (json!({"then": "retry", "delay": "10s", "maxDelay": "1m"}), [10, 20, 40, 60]),
        (json!({"then": "retry", "maxDelay": "1m"}), [1, 2, 4, 60]),
    ];
    for (rule, delays) in cases {
        let settings = json!({"rules": rule});
        let actions =
            [1, 2, 3, u32::MAX].map(|attempt| action(&settings, &Input { attempt, ..Input::default() }));
        assert_eq!(actions, delays.map(secs).map(Action::Retry));
    }
}

#[test]
fn a_rule_may_give_its_own_reason() {
    let settings = json!({"rules": [{"then": "roll-back", "reason": "ask the platform team"}]});
    assert_eq!(answer(&settings, &Input::default()), Verdict::roll_back("ask the platform team").into());
}
