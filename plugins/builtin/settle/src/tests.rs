use berm_sdk::snapshot::{Action, Container};
use berm_sdk::{Phase, settings};
use serde_json::{Value, json};

use super::*;

fn policy(settings: Value) -> Result<Settle, Finding> {
    settings::parse(&settings.to_string())
}

fn verdict(settings: &Value, input: &Input) -> Verdict {
    match policy(settings.clone()).unwrap().decide(input).unwrap() {
        Answer::Verdict(verdict) => verdict,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

fn condition(name: &str, status: Option<bool>, age_in_millis: u64) -> Condition {
    Condition { name: name.into(), status, age: Duration::from_millis(age_in_millis), ..Condition::default() }
}

fn ready_for(millis: u64) -> Input {
    let pod = Pod { conditions: vec![condition("Ready", Some(true), millis)], ..Pod::default() };
    Input { pod, ..Input::default() }
}

fn unready_for(millis: u64) -> Input {
    let pod = Pod { conditions: vec![condition("Ready", Some(false), millis)], ..Pod::default() };
    Input { settled: State::Ready, proposed: State::NotReady, pod, ..Input::default() }
}

fn with_containers(containers: impl Into<Vec<Container>>) -> Input {
    let mut input = ready_for(0);
    input.pod.containers = containers.into();
    input
}

fn defer(millis: u64) -> Action {
    Action::Defer(Duration::from_millis(millis))
}

#[test]
fn without_settings_everything_is_accepted_at_once() {
    let restarted = with_containers([Container { restart_count: 9, ..Container::default() }]);
    for input in [ready_for(0), unready_for(0), restarted] {
        assert_eq!(verdict(&json!({}), &input).action, Action::Accept);
    }
}

#[test]
fn min_ready_allows_for_a_rounded_transition_time() {
    let settings = json!({"minReady": "5s"});
    let verdicts = [900, 5_000, 6_000].map(|age| verdict(&settings, &ready_for(age)));
    assert_eq!(
        verdicts.each_ref().map(|verdict| verdict.action),
        [defer(5_100), defer(1_000), Action::Accept]
    );
    assert_eq!(verdicts[0].reason, verdicts[1].reason);
    assert_eq!(verdict(&settings, &unready_for(0)).action, Action::Accept);
}

#[test]
fn unready_grace_hides_a_blip() {
    let settings = json!({"unreadyGrace": "10s"});
    let verdicts = [0, 10_500, 11_000].map(|age| verdict(&settings, &unready_for(age)));
    assert_eq!(
        verdicts.each_ref().map(|verdict| verdict.action),
        [defer(11_000), defer(500), Action::Accept]
    );
    assert_eq!(verdicts[0].reason, verdicts[1].reason);
    assert_eq!(verdict(&settings, &ready_for(0)).action, Action::Accept);
}

#[test]
fn there_is_no_grace_for_a_loss_that_is_no_blip() {
    let mut failed = unready_for(0);
    failed.pod.phase = Phase::Failed;
    let lost_while_ready = Input { proposed: State::NotReady, ..ready_for(0) };
    for input in [failed, lost_while_ready] {
        assert_eq!(verdict(&json!({"unreadyGrace": "10s"}), &input).action, Action::Accept);
    }
}

#[test]
fn a_grace_beyond_berms_limit_is_a_warning() {
    assert_eq!(policy(json!({"unreadyGrace": "60s"})).unwrap().check(), Ok(Vec::new()));
    assert_eq!(policy(json!({"unreadyGrace": "61s"})).unwrap().check().unwrap()[0].path, "/unreadyGrace");
}

#[test]
fn every_required_condition_must_be_true() {
    let settings = json!({"requireConditions": ["Ready", "example.com/scanned"]});
    let with = |status| {
        let mut input = ready_for(0);
        input.pod.conditions.push(condition("example.com/scanned", status, 0));
        input
    };
    let waiting =
        Verdict::defer(UNTIL_THE_POD_CHANGES, "the pod's condition example.com/scanned is not True yet");
    for input in [ready_for(0), with(None), with(Some(false))] {
        assert_eq!(verdict(&settings, &input), waiting);
    }
    assert_eq!(verdict(&settings, &with(Some(true))).action, Action::Accept);
}

#[test]
fn too_many_restarts_are_rejected_without_waiting_for_min_ready() {
    let settings = json!({"maxRestarts": 2, "minReady": "5s"});
    let restarted = |restart_count| {
        with_containers([
            Container::default(),
            Container { name: "proxy".into(), restart_count, ..Container::default() },
        ])
    };
    assert_eq!(verdict(&settings, &restarted(2)).action, defer(6_000));
    let rejected = Verdict::reject("container proxy has restarted more often than maxRestarts (2)");
    assert_eq!(verdict(&settings, &restarted(3)), rejected);
}

#[test]
fn every_container_must_run_a_listed_digest() {
    let [a, b, c] = ["a", "b", "c"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let settings = json!({"imageDigests": [a, format!("example.com/tool:1@{b}")]});
    let action = |images: [&str; 2]| {
        let containers = images.map(|image| Container { image_id: image.into(), ..Container::default() });
        verdict(&settings, &with_containers(containers)).action
    };
    assert_eq!(action([&format!("mirror.example/app@{a}"), &b]), Action::Accept);
    assert_eq!(action([&a, &format!("example.com/tool@{c}")]), Action::Reject);
    assert_eq!(action([&a, ""]), Action::Defer(UNTIL_THE_POD_CHANGES));
}

#[test]
fn a_tag_or_a_short_digest_is_refused() {
    for bad in ["busybox:1.36", "sha256:abc", &format!("sha256:{}", "x".repeat(64))] {
        assert_eq!(policy(json!({"imageDigests": [bad]})).unwrap_err().path, "/imageDigests/0");
    }
}

#[test]
fn an_empty_list_of_digests_is_refused() {
    assert_eq!(policy(json!({"imageDigests": []})).unwrap().check().unwrap_err().path, "/imageDigests");
}

#[test]
fn a_resize_is_accepted_and_an_unknown_proposal_passed_on() {
    let settle = policy(json!({"minReady": "5s"})).unwrap();
    let answer = |proposed| settle.decide(&Input { proposed, ..ready_for(0) }).unwrap();
    assert_eq!(answer(State::Resized), Verdict::accept("the pod has settled").into());
    assert_eq!(answer("migrated".into()), Answer::NoOpinion);
}
