use berm_sdk::rollback::FailedPodPolicy;
use berm_sdk::{Cause, Kind, Operation, Phase, Subject};
use serde_json::json;

use super::*;

fn standard() -> Value {
    json!({"standard": true})
}

/// A pool member with a grace period of 300 seconds.
fn member(operation: Operation, elapsed: u64, since_scheduled: Option<u64>) -> Input {
    let since_scheduled = since_scheduled.map(secs);
    Input { pool_member: true, operation, elapsed: secs(elapsed), since_scheduled, ..Input::default() }
}

#[test]
fn it_applies_only_when_asked_for() {
    assert_eq!(answer(&json!({}), &member(Operation::Provision, 999, None)), Answer::NoOpinion);
}

#[test]
fn a_session_record_is_retried_with_back_off() {
    for (attempt, delay) in [(1, 1), (2, 2), (5, 16), (6, 30), (500, 30)] {
        let input = Input { operation: Operation::Publish, attempt, ..Input::default() };
        assert_eq!(action(&standard(), &input), Action::Retry(secs(delay)));
    }
}

#[test]
fn recreate_replaces_a_failed_pod_with_back_off() {
    let recreate = Input { failed_pod_policy: FailedPodPolicy::Recreate, ..Input::default() };
    for (attempt, delay, pool_member) in [(1, 5, false), (2, 10, true), (6, 160, false), (7, 300, false)] {
        let input = Input { pod_phase: Some(Phase::Failed), attempt, pool_member, ..recreate.clone() };
        assert_eq!(action(&standard(), &input), Action::Retry(secs(delay)));
    }
    assert_eq!(
        answer(&standard(), &Input { pod_phase: Some(Phase::Succeeded), ..recreate }),
        Answer::NoOpinion
    );
}

#[test]
fn a_disrupted_pod_counts_as_failed() {
    let disrupted = Input { cause: Cause::Disrupted, pod_phase: Some(Phase::Succeeded), ..Input::default() };
    assert_eq!(answer(&standard(), &disrupted), Answer::NoOpinion);
    let recreate = Input { failed_pod_policy: FailedPodPolicy::Recreate, ..disrupted };
    assert_eq!(action(&standard(), &recreate), Action::Retry(secs(5)));
}

#[test]
fn a_member_whose_pod_ended_is_discarded_at_once() {
    for phase in [Phase::Failed, Phase::Succeeded] {
        let input = Input { pod_phase: Some(phase), ..member(Operation::Run, 0, Some(0)) };
        assert_eq!(action(&standard(), &input), Action::RollBack);
    }
}

#[test]
fn a_member_without_a_node_is_held_past_its_grace_period() {
    for cause in [Cause::Unschedulable, Cause::SchedulingGated] {
        let input = Input { cause, ..member(Operation::Provision, 999, None) };
        assert!(matches!(action(&standard(), &input), Action::Wait(_)));
    }
}

#[test]
fn a_new_members_grace_period_counts_from_scheduling() {
    let provision = |elapsed, since_scheduled| member(Operation::Provision, elapsed, since_scheduled);
    assert_eq!(answer(&standard(), &provision(999, Some(100))), Answer::AskAgain(secs(200)));
    assert_eq!(action(&standard(), &provision(999, Some(300))), Action::RollBack);
    assert_eq!(answer(&standard(), &provision(299, None)), Answer::AskAgain(secs(1)));
    assert_eq!(action(&standard(), &provision(300, None)), Action::RollBack);
}

#[test]
fn an_old_member_gets_a_whole_grace_period_to_recover() {
    assert_eq!(answer(&standard(), &member(Operation::Run, 10, Some(9999))), Answer::AskAgain(secs(290)));
    assert_eq!(action(&standard(), &member(Operation::Run, 300, Some(9999))), Action::RollBack);
}

#[test]
fn everything_else_is_left_alone_without_a_timer() {
    let stuck = Input { cause: Cause::ImagePullBackOff, elapsed: secs(9999), ..Input::default() };
    let failed = Input { pod_phase: Some(Phase::Failed), ..Input::default() };
    for input in [stuck, failed, member(Operation::Resize, 9999, Some(9999))] {
        assert_eq!(answer(&standard(), &input), Answer::NoOpinion);
    }
}

#[test]
fn a_rollout_is_given_up_after_the_grace_period_whatever_holds_its_canary() {
    for cause in [Cause::Starting, Cause::ImagePullBackOff, Cause::Unschedulable, Cause::QuotaExceeded] {
        let after = |elapsed| Input { cause: cause.clone(), ..member(Operation::Rollout, elapsed, Some(1)) };
        assert_eq!(answer(&standard(), &after(280)), Answer::AskAgain(secs(20)));
        assert_eq!(action(&standard(), &after(300)), Action::RollBack);
    }
}

#[test]
fn a_rollout_is_given_up_at_once_when_a_canary_fails() {
    let canary =
        Input { failed_pod_policy: FailedPodPolicy::Recreate, ..member(Operation::Rollout, 1, None) };
    let invalid = Input { cause: Cause::InvalidConfiguration, ..canary.clone() };
    let ended = [Phase::Failed, Phase::Succeeded].map(|it| Input { pod_phase: Some(it), ..canary.clone() });
    for input in ended.iter().chain([&invalid]) {
        assert_eq!(action(&standard(), input), Action::RollBack);
    }
}

#[test]
fn a_canary_that_kubernetes_stopped_gets_two_more_tries() {
    let mut stopped = Input { pod_phase: Some(Phase::Failed), ..member(Operation::Rollout, 1, None) };
    stopped.facts.insert("disruption", "TerminationByKubelet").unwrap();
    let actions = [1, 2, 3].map(|attempt| action(&standard(), &Input { attempt, ..stopped.clone() }));
    assert_eq!(actions, [Action::Retry(secs(1)), Action::Retry(secs(1)), Action::RollBack]);
}

/// A claim that waits for its first size.
fn sizing(cause: Cause, elapsed: u64) -> Input {
    let subject = Subject { kind: Kind::SandboxClaim, ..Subject::default() };
    Input { subject, operation: Operation::Resize, cause, elapsed: secs(elapsed), ..Input::default() }
}

#[test]
fn a_claims_first_size_is_given_up_by_its_cause() {
    for (cause, wait) in [
        (Cause::Infeasible, 0),
        (Cause::ResizeRefused, 0),
        (Cause::ResizeError, 0),
        (Cause::Deferred, 5),
        (Cause::Resizing, 30),
    ] {
        assert_eq!(action(&standard(), &sizing(cause.clone(), wait)), Action::RollBack, "{cause}");
        if wait > 0 {
            assert_eq!(answer(&standard(), &sizing(cause, 1)), Answer::AskAgain(secs(wait - 1)));
        }
    }
}

#[test]
fn any_other_resize_is_left_alone() {
    let stuck = || sizing(Cause::Infeasible, 999);
    for input in [
        Input { handed_out: true, ..stuck() },
        Input { pool_member: true, ..stuck() },
        Input { subject: Subject::default(), ..stuck() },
        Input { operation: Operation::Provision, ..stuck() },
    ] {
        assert_eq!(answer(&standard(), &input), Answer::NoOpinion, "{input:?}");
    }
}

#[test]
fn a_rule_may_give_a_first_size_more_time() {
    let patient = json!({"standard": true, "rules": {"when": {"cause": "Deferred"}, "then": "wait"}});
    assert!(matches!(action(&patient, &sizing(Cause::Deferred, 999)), Action::Wait(_)));
}
