use berm_sdk::lifetime::{Activity, Port};
use berm_sdk::settings;
use serde_json::{Value, json};

use super::*;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn again(seconds: u64) -> Answer {
    Answer::AskAgain(secs(seconds))
}

/// Ready and observed for 1000 seconds, and last used on port 8888.
fn used(ago: u64, open_connections: u32) -> Input {
    let port = Port { number: 8888, since_request: secs(ago), since_byte: secs(ago), open_connections };
    let activity = Some(Activity { observed_for: secs(1000), ports: vec![port] });
    Input { age: secs(1000), ready_for: Some(secs(1000)), activity, ..Input::default() }
}

fn unready() -> Input {
    Input { ready_for: None, ..used(900, 0) }
}

fn asleep(seconds: u64) -> Input {
    Input { asleep_for: Some(secs(seconds)), ..unready() }
}

fn answer(settings: &Value, sandbox: &Input) -> Answer {
    settings::parse::<Idle>(&settings.to_string()).unwrap().decide(sandbox).unwrap()
}

fn check(settings: &Value) -> Result<Vec<Finding>, Finding> {
    settings::parse::<Idle>(&settings.to_string())?.check()
}

#[test]
fn it_suspends_only_what_is_known_to_be_idle() {
    for (sandbox, expected) in [
        (used(100, 0), again(200)),
        (used(300, 0), Verdict::suspend("it was idle for 5m").into()),
        (used(900, 1), again(300)),
        (Input { ready_for: Some(secs(10)), ..used(900, 0) }, again(290)),
        (Input { activity: None, ..used(900, 0) }, again(300)),
        (unready(), again(300)),
        (asleep(5), Answer::NoOpinion),
        (Input { suspended: true, ..unready() }, Answer::NoOpinion),
    ] {
        assert_eq!(answer(&json!({"suspendAfter": "5m"}), &sandbox), expected, "{sandbox:?}");
    }
}

#[test]
fn ports_and_silent_connections_can_be_left_out() {
    let suspend = Answer::from(Verdict::suspend("it was idle for 5m"));
    for (settings, sandbox, expected) in [
        (json!({"suspendAfter": "5m", "ignorePorts": 8888}), used(1, 1), suspend.clone()),
        (json!({"suspendAfter": "5m", "ignorePorts": [9090]}), used(1, 0), again(299)),
        (json!({"suspendAfter": "5m", "countOpenConnections": false}), used(300, 1), suspend),
        (json!({"suspendAfter": "5m", "countOpenConnections": false}), used(1, 1), again(299)),
    ] {
        assert_eq!(answer(&settings, &sandbox), expected, "{settings}");
    }
}

#[test]
fn once_idle_for_long_enough_it_watches_for_pressure() {
    let settings = json!({"suspendAfter": "10m", "suspendUnderPressureAfter": "1m"});
    for (idle_for, waiting_for_room, expected) in [
        (20, 0, again(40)),
        (20, 1, again(40)),
        (60, 0, again(30)),
        (590, 0, again(10)),
        (60, 1, Verdict::suspend("it was idle for 1m, and claims wait for room").into()),
    ] {
        let sandbox = Input { waiting_for_room, ..used(idle_for, 0) };
        assert_eq!(answer(&settings, &sandbox), expected, "{idle_for} {waiting_for_room}");
    }
    assert_eq!(answer(&settings, &Input { activity: None, waiting_for_room: 1, ..used(0, 0) }), again(60));
    assert_eq!(answer(&json!({"suspendUnderPressureAfter": "2s"}), &used(60, 0)), again(2));
}

#[test]
fn only_a_policys_sleep_counts_towards_expiry() {
    for (sandbox, expected) in [
        (asleep(20), again(40)),
        (asleep(60), Verdict::expire("it slept for 1m").into()),
        (Input { suspended: true, ..unready() }, Answer::NoOpinion),
        (used(900, 0), Answer::NoOpinion),
    ] {
        assert_eq!(answer(&json!({"expireAfterAsleep": "1m"}), &sandbox), expected, "{sandbox:?}");
    }
}

#[test]
fn the_greatest_age_holds_in_every_state() {
    let settings = json!({"suspendAfter": "5m", "expireAfterAsleep": "10m", "maxAge": "1010s"});
    let expire = Answer::from(Verdict::expire("it reached the age of 16m 50s"));
    for sandbox in [used(0, 1), unready(), asleep(5), Input { suspended: true, ..unready() }] {
        assert_eq!(answer(&settings, &sandbox), again(10), "{sandbox:?}");
        assert_eq!(answer(&settings, &Input { age: secs(1010), ..sandbox }), expire);
    }
    assert_eq!(answer(&settings, &Input { age: secs(1010), ..used(900, 0) }), expire, "idle too");
}

#[test]
fn wrong_settings_are_errors_that_say_where() {
    for (settings, path) in [
        (json!({"suspendAfter": 0}), "/suspendAfter"),
        (json!({"suspendAfter": "1m", "maxAge": "0s"}), "/maxAge"),
        (json!({"suspendAfter": "1m", "ignorePorts": [80, 70000]}), "/ignorePorts/1"),
    ] {
        assert_eq!(check(&settings).unwrap_err().path, path);
    }
}

#[test]
fn settings_that_do_nothing_are_warnings() {
    for (settings, path) in [
        (json!({"suspendAfter": "5m", "suspendUnderPressureAfter": "1m", "expireAfterAsleep": "1h"}), None),
        (json!({"maxAge": "1h"}), None),
        (json!({}), Some("")),
        (
            json!({"suspendAfter": "1m", "suspendUnderPressureAfter": "1m"}),
            Some("/suspendUnderPressureAfter"),
        ),
        (json!({"suspendAfter": "2h", "maxAge": "1h"}), Some("/suspendAfter")),
        (json!({"expireAfterAsleep": "1h"}), Some("/expireAfterAsleep")),
        (json!({"maxAge": "1h", "ignorePorts": 80}), Some("/ignorePorts")),
    ] {
        let paths = Vec::from_iter(check(&settings).unwrap().into_iter().map(|it| it.path));
        assert_eq!(paths, path.as_slice(), "{settings}");
    }
}
