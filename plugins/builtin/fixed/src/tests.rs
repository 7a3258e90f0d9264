use std::time::{Duration, SystemTime};

use berm_sdk::scale::{Failure, Members, WarmUp};
use berm_sdk::{Cause, settings};

use super::*;

fn ago(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(10_000 - seconds)
}

/// An empty pool of 1000 whose members failed this many seconds ago.
fn pool(failures: &[u64]) -> Input {
    let failures = failures.iter().map(|&age| Failure { at: ago(age), cause: Cause::Evicted }).collect();
    Input { now: ago(0), replicas: 1000, failures, ..Input::default() }
}

fn verdict(settings: &str, pool: &Input) -> Verdict {
    match settings::parse::<Fixed>(settings).unwrap().decide(pool).unwrap() {
        Answer::Verdict(verdict) => verdict,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

/// How many to create, and in how many seconds to ask again.
fn pace(pool: &Input) -> (u32, Option<u64>) {
    let verdict = verdict("{}", pool);
    assert_eq!(verdict.target, pool.replicas);
    (verdict.max_create.unwrap(), verdict.ask_again.map(|after| after.as_secs()))
}

#[test]
fn batches_double_up_to_the_limit_without_a_timer() {
    let mut pool = pool(&[]);
    for batch in [4, 4, 8, 16, 32, 64, 128, 256, 300] {
        assert_eq!(pace(&pool), (batch, None));
        pool.members.starting += batch;
    }
}

#[test]
fn creates_in_flight_use_up_the_batch() {
    let with = |members| Input { members, ..pool(&[]) };
    assert_eq!(pace(&with(Members { ready: 6, starting: 4, in_flight: 3, ..Members::default() })).0, 7);
    assert_eq!(pace(&with(Members { in_flight: 9, ..Members::default() })).0, 0);
    assert_eq!(pace(&with(Members { unschedulable: 50, terminating: 50, ..Members::default() })).0, 4);
}

#[test]
fn max_batch_also_caps_the_first_batch() {
    assert_eq!(verdict(r#"{"maxBatch": 2}"#, &pool(&[])).max_create, Some(2));
}

#[test]
fn a_max_batch_of_zero_is_refused() {
    assert_eq!(Fixed { max_batch: 0 }.check().unwrap_err().path, "/maxBatch");
    assert_eq!(Fixed { max_batch: 1 }.check(), Ok(Vec::new()));
}

#[test]
fn the_pause_doubles_with_each_failure_up_to_a_minute() {
    for (streak, pause) in [(1, 1), (2, 2), (3, 4), (6, 32), (7, 60), (64, 60)] {
        assert_eq!(pace(&pool(&vec![0; streak])), (0, Some(pause)));
    }
    assert_eq!(pace(&pool(&[50, 40, 3])), (0, Some(1)));
}

#[test]
fn after_the_pause_each_failure_halves_the_members_on_trial() {
    let members = Members { ready: 500, starting: 20, in_flight: 5, ..Members::default() };
    assert_eq!(pace(&Input { members, ..pool(&[50, 40, 4]) }), (125 - 25, Some(600 - 50)));
    // Slow start still applies.
    assert_eq!(pace(&pool(&[50, 40, 4])).0, 4);
}

#[test]
fn a_long_streak_still_tries_one_member_at_a_time() {
    let mut pool = pool(&[60; 64]);
    assert_eq!(pace(&pool).0, 1);
    pool.members.starting = 1;
    assert_eq!(pace(&pool).0, 0);
}

#[test]
fn a_warm_up_ends_the_streak() {
    let warmed = |age| {
        let warm_ups = [100, age].map(|age| WarmUp { at: ago(age), took: Duration::ZERO }).into();
        Input { warm_ups, ..pool(&[30, 20, 10, 0]) }
    };
    assert_eq!(pace(&warmed(0)), (4, None));
    assert_eq!(pace(&warmed(15)), (0, Some(2)));
}

#[test]
fn the_reason_names_the_newest_cause_and_holds_still() {
    let mut mixed = pool(&[90, 80, 70]);
    mixed.failures[0].cause = Cause::QuotaExceeded;
    for pool in [pool(&[0]), pool(&[5, 1]), mixed] {
        assert_eq!(verdict("{}", &pool).reason, "backing off: members fail with Evicted");
    }
}
