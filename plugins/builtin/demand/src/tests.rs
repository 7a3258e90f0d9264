use std::time::SystemTime;

use berm_sdk::scale::{Claims, Failure, WarmUp};
use berm_sdk::{Cause, settings};

use super::*;

fn ago(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(10_000 - seconds)
}

/// A pool with a warm-up of 20 s, and `claims(age)` claims in each second.
fn pool(previous_target: u32, claims: impl Fn(u32) -> u32) -> Input {
    Input {
        now: ago(0),
        claims: (0..600).rev().map(|age| Claims { warm: claims(age), cold: 0 }).collect(),
        warm_ups: vec![WarmUp { at: ago(30), took: Duration::from_secs(20) }],
        history: Duration::from_mins(10),
        previous_target,
        previous_target_at: ago(600),
        ..Input::default()
    }
}

fn verdict(settings: &str, pool: &Input) -> Verdict {
    match settings::parse::<Demand>(settings).unwrap().decide(pool).unwrap() {
        Answer::Verdict(verdict) => verdict,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

fn target(pool: &Input) -> u32 {
    verdict("{}", pool).target
}

/// The chance that a Poisson count of this mean is below `members`.
fn chance_of_a_hit(mean: f64, members: u32) -> f64 {
    let terms = (1..members).scan((-mean).exp(), |term, count| {
        *term *= mean / f64::from(count);
        Some(*term)
    });
    (-mean).exp() + terms.sum::<f64>()
}

#[test]
fn a_steady_rate_gets_its_hit_rate_and_little_more() {
    for rate in [1, 3, 10] {
        let (mean, members) = (f64::from(rate * 20), target(&pool(0, |_| rate)));
        assert!((0.99..0.998).contains(&chance_of_a_hit(mean, members)), "{members} for {rate} a second");
    }
}

#[test]
fn a_jump_is_followed_within_seconds() {
    assert!(target(&pool(33, |age| if age < 5 { 6 } else { 1 })) > 120);
}

#[test]
fn claims_that_come_in_bunches_get_more_than_their_rate_would() {
    assert!(target(&pool(0, |age| if age % 30 == 29 { 30 } else { 0 })) > 2 * target(&pool(0, |_| 1)));
}

#[test]
fn it_shrinks_by_half_the_gap_and_only_once_the_target_has_stood() {
    assert_eq!(target(&pool(101, |_| 0)), 51);
    assert_eq!(target(&Input { previous_target_at: ago(119), ..pool(101, |_| 0) }), 101);
    let needed = target(&pool(0, |_| 3));
    assert_eq!(target(&pool(needed + 3, |_| 3)), needed + 3, "a small surplus is not worth a change");
}

#[test]
fn a_new_leader_keeps_what_it_found() {
    let fresh =
        |history| Input { history: Duration::from_secs(history), warm_ups: Vec::new(), ..pool(80, |_| 0) };
    assert_eq!(
        [0, 299].map(|history| verdict(r#"{"scaleDownAfter": "1s"}"#, &fresh(history)).target),
        [80, 80]
    );
}

#[test]
fn an_idle_pool_comes_to_rest_at_its_minimum() {
    let at_rest = verdict("{}", &Input { replicas: 4, ..pool(5, |_| 0) });
    assert_eq!((at_rest.target, at_rest.ask_again), (4, None));
    assert_eq!(verdict(r#"{"min": 0}"#, &pool(1, |_| 0)).target, 0);
    assert_eq!(verdict(r#"{"min": 0}"#, &pool(0, |age| (age == 0).into())).target, 2);
}

#[test]
fn max_holds_against_any_rate_and_says_so() {
    let capped = verdict(r#"{"max": "10"}"#, &Input { replicas: 50, ..pool(70, |_| u32::MAX) });
    assert!(capped.target == 10 && capped.reason.contains("`max`"), "{capped:?}");
}

#[test]
fn it_backs_off_while_members_fail() {
    let failing = Input { failures: vec![Failure { at: ago(0), cause: Cause::Evicted }], ..pool(0, |_| 1) };
    assert_eq!(verdict("{}", &failing).max_create, Some(0));
}

#[test]
fn settings_that_cannot_be_met_are_refused_by_name() {
    for (text, path) in [(r#"{"hitRate": 99}"#, "/hitRate"), (r#"{"min": 3, "max": 2}"#, "/min")] {
        assert_eq!(settings::parse::<Demand>(text).unwrap().check().unwrap_err().path, path);
    }
}
