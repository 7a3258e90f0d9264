use berm_sdk::admit::{Action, Size};
use berm_sdk::settings;
use serde_json::{Value, json};

use super::*;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn labelled(labels: &[(&str, &str)]) -> Input {
    let mut claim = Input::default();
    claim.subject.labels.extend(labels.iter().map(|&(key, value)| (key.into(), value.into())));
    claim
}

fn verdict(settings: &Value, claim: &Input) -> Verdict {
    match settings::parse::<Gate>(&settings.to_string()).unwrap().decide(claim).unwrap() {
        Answer::Verdict(verdict) => verdict,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

fn terms(settings: &Value, claim: &Input) -> Terms {
    match verdict(settings, claim).action {
        Action::Serve(terms) => terms,
        other => panic!("expected terms, got {other:?}"),
    }
}

fn check(settings: &Value) -> Result<Vec<Finding>, Finding> {
    settings::parse::<Gate>(&settings.to_string())?.check()
}

fn sizes(default: Option<&str>) -> Value {
    let values = json!({"small": {"cpu": 0.5, "memory": "1Gi"}, "large": {"cpu": "4"}, "plain": {}});
    json!({"label": "size", "values": values, "default": default})
}

#[test]
fn each_setting_becomes_a_term() {
    let plain = Terms::default;
    for (settings, expected) in [
        (json!({}), plain()),
        (json!({"coldStart": false}), plain().warm_only()),
        (json!({"priority": "-3"}), plain().with_priority(-3)),
        (json!({"maxClaims": 5}), plain().with_limit(Limit::of_namespace(5))),
        (json!({"maxClaims": 5, "groupBy": "team"}), plain().with_limit(Limit::of_group("team=a", 5))),
        (json!({"maxClaims": 5, "groupBy": "user"}), plain().with_limit(Limit::of_group("user=", 5))),
        (json!({"maxWait": "1m"}), plain().with_ask_again(secs(60))),
    ] {
        assert_eq!(terms(&settings, &labelled(&[("team", "a")])), expected, "{settings}");
    }
}

#[test]
fn the_longest_label_still_tells_its_values_apart() {
    let label = format!("{}/{}", "d".repeat(253), "n".repeat(63));
    let settings = json!({"maxClaims": 1, "groupBy": label});
    assert_eq!(check(&settings), Ok(Vec::new()));
    let [one, other] =
        ["a", "b"].map(|value| terms(&settings, &labelled(&[(&label, value)])).limit.unwrap().group.unwrap());
    assert!(one != other && one.len() == 253, "{one}");
}

#[test]
fn only_a_queued_claim_runs_out_of_time() {
    let settings = json!({"maxWait": "30s", "coldStart": false});
    let serve = |left| Action::Serve(Terms::default().warm_only().with_ask_again(secs(left)));
    for (waited, queued, expected) in [
        (10_000, true, serve(20)),
        (29_999, true, serve(1)),
        (30_000, true, Action::Refuse),
        (99_000, false, serve(1)),
    ] {
        let claim = Input { waited: Duration::from_millis(waited), queued, ..Input::default() };
        assert_eq!(verdict(&settings, &claim).action, expected, "{waited} {queued}");
    }
}

#[test]
fn a_claim_that_could_only_start_cold_is_refused_at_once_if_it_may_not() {
    let claim = Input { can_start_warm: false, ..Input::default() };
    let refused = verdict(&json!({"coldStart": false}), &claim);
    assert!(refused.action == Action::Refuse && refused.reason.contains("cold"), "{refused:?}");
    assert_eq!(terms(&json!({}), &claim), Terms::default());
}

#[test]
fn a_claim_that_lost_its_sandbox_is_never_refused() {
    let settings = json!({"coldStart": false, "maxWait": "1s", "sizes": sizes(Some("small"))});
    let claim = Input {
        lost_sandbox: true,
        can_start_warm: false,
        queued: true,
        waited: secs(99),
        ..labelled(&[("size", "huge")])
    };
    assert_eq!(terms(&settings, &claim), Terms::default().with_size(Size::new("0.5", "1Gi")));
}

#[test]
fn the_reason_stays_while_a_claim_waits() {
    let settings = json!({"coldStart": false, "maxWait": "1m", "maxClaims": 2, "groupBy": "team"});
    let later = Input { waited: secs(9), queued: true, waiting_ahead: 4, ..Input::default() };
    assert_eq!(verdict(&settings, &later).reason, verdict(&settings, &Input::default()).reason);
}

#[test]
fn a_preference_picks_a_member_and_ties_go_to_the_oldest() {
    let members = [("a", 2), ("b", 7), ("c", 0), ("d", 7), ("e", 0), ("f", 2)];
    let candidates = Vec::from(members.map(|(name, claims_on_node)| Candidate {
        name: name.into(),
        claims_on_node,
        ..Candidate::default()
    }));
    let claim = Input { candidates, ..Input::default() };
    for (prefer, member) in
        [("", None), ("oldest", None), ("newest", Some("f")), ("pack", Some("b")), ("spread", Some("c"))]
    {
        assert_eq!(terms(&json!({"prefer": prefer}), &claim).member.as_deref(), member, "{prefer}");
    }
}

#[test]
fn a_label_chooses_the_size() {
    let small = Some(Size::new("0.5", "1Gi"));
    for (label, default, expected) in [
        (Some("small"), None, small.clone()),
        (Some("large"), Some("small"), Some(Size { cpu: Some("4".into()), memory: None })),
        (Some("plain"), Some("small"), None),
        (None, Some("small"), small),
        (None, None, None),
    ] {
        let claim = labelled(label.map(|value| ("size", value)).as_slice());
        assert_eq!(terms(&json!({"sizes": sizes(default)}), &claim).size, expected, "{label:?} {default:?}");
    }
}

#[test]
fn an_unlisted_size_is_refused_with_the_list() {
    assert_eq!(
        verdict(&json!({"sizes": sizes(Some("small"))}), &labelled(&[("size", "huge")])),
        Verdict::refuse("the label `size` must be one of `large`, `plain`, `small`")
    );
}

#[test]
fn wrong_settings_are_errors_that_say_where() {
    let sized = |values| json!({"sizes": {"label": "size", "values": values}});
    for (settings, path, words) in [
        (json!({"prefer": "spred"}), "/prefer", "did you mean `spread`?"),
        (json!({"groupBy": "team=a"}), "/groupBy", "a label's key"),
        (json!({"sizes": {"label": "Big.com/size", "values": {}}}), "/sizes/label", "a label's key"),
        (json!({"sizes": sizes(Some("tiny"))}), "/sizes/default", "`large`, `plain`, `small`"),
        (sized(json!({})), "/sizes/values", "at least one"),
        (sized(json!({"x large": {}})), "/sizes/values", "`x large`"),
        (sized(json!({"s": {"memory": "1GB"}})), "/sizes/values/s/memory", "found `1GB`"),
        (sized(json!({"s": {"cpu": 0}})), "/sizes/values/s/cpu", "out of range"),
        (sized(json!({"s": {"gpu": 1}})), "/sizes/values/s/gpu", "unknown key"),
    ] {
        let error = check(&settings).unwrap_err();
        assert!(error.path == path && error.message.contains(words), "{settings}: {error}");
    }
}

#[test]
fn doubtful_settings_are_warnings() {
    let sized = |amounts| json!({"sizes": {"label": "size", "values": {"s": amounts}}});
    for (settings, path) in [
        (json!({"maxClaims": 1, "groupBy": "a.io/b", "maxWait": "1m", "sizes": sizes(None)}), None),
        (json!({"coldStart": false, "maxWait": "1m"}), None),
        (json!({"groupBy": "team"}), Some("/groupBy")),
        (json!({"maxClaims": 0}), Some("/maxClaims")),
        (json!({"maxWait": "1m"}), Some("/maxWait")),
        (sized(json!({"cpu": 500})), Some("/sizes/values/s/cpu")),
        (sized(json!({"memory": "512m"})), Some("/sizes/values/s/memory")),
    ] {
        let paths = Vec::from_iter(check(&settings).unwrap().into_iter().map(|it| it.path));
        assert_eq!(paths, path.as_slice(), "{settings}");
    }
}
