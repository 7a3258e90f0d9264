use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::{Cause, Operation};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Sample {
    count: u32,
    hit_rate: f64,
    enabled: bool,
    name: String,
    timeout: Option<Duration>,
    operations: Vec<Operation>,
    causes: Vec<Cause>,
    steps: Vec<Step>,
    limits: BTreeMap<String, u8>,
    mode: Option<Mode>,
    extra: Value,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Step {
    size: u32,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    AllAtOnce,
    Every(Duration),
}

fn sample(settings: Value) -> Sample {
    parse(&settings.to_string()).unwrap()
}

fn error(settings: Value) -> Finding {
    parse::<Sample>(&settings.to_string()).unwrap_err()
}

#[test]
fn durations_read_as_people_write_them() {
    let cases = [
        (json!("30s"), 30_000),
        (json!("1m30s"), 90_000),
        (json!(" 1m 30s "), 90_000),
        (json!("500ms"), 500),
        (json!("1.5h"), 5_400_000),
        (json!("0"), 0),
        (json!(0), 0),
    ];
    for (text, millis) in cases {
        assert_eq!(sample(json!({"timeout": text})).timeout, Some(Duration::from_millis(millis)), "{text}");
    }
}

#[test]
fn a_bare_number_is_an_ambiguous_duration() {
    let expected = Finding::new("/timeout", "`30` is ambiguous without a unit: write `30s` for seconds");
    assert_eq!(error(json!({"timeout": 30})), expected);
    assert_eq!(error(json!({"timeout": "30"})), expected);
}

#[test]
fn other_bad_durations_are_refused() {
    let texts = ["soon", "-5s", "1m30", "30 sek", "99999999999999999999h", ".", "1.2.3", "5M"];
    for bad in texts.map(Value::from).into_iter().chain([json!(true), json!(["1s"])]) {
        let finding = error(json!({"timeout": bad}));
        assert_eq!(finding.path, "/timeout");
        assert!(finding.message.starts_with("expected a duration such as `30s`"), "{finding}");
    }
}

#[test]
fn quoting_changes_nothing() {
    let plain = sample(json!({"count": 5, "hitRate": 0.9, "enabled": true, "name": 404}));
    assert_eq!(
        plain,
        Sample { count: 5, hit_rate: 0.9, enabled: true, name: "404".into(), ..Sample::default() }
    );
    assert_eq!(sample(json!({"count": " 5", "hitRate": "0.9", "enabled": "True", "name": "404"})), plain);
}

#[test]
fn one_value_stands_for_a_list_of_one() {
    let single = sample(json!({"operations": "run", "steps": {"size": 2}}));
    assert_eq!(single.operations, [Operation::Run]);
    assert_eq!(single, sample(json!({"operations": ["run"], "steps": [{"size": 2}]})));
}

#[test]
fn empty_keys_are_absent() {
    let empty = json!({"count": null, "timeout": "", "steps": null, "limits": {"a": null}, "mode": null});
    assert_eq!(sample(empty), Sample::default());
    assert_eq!(sample(Value::Null), Sample::default());
    assert_eq!(error(json!({"steps": [{"size": null}]})), Finding::new("/steps/0", "`size` is required"));
}

#[test]
fn enums_and_free_form_values_are_read() {
    assert_eq!(sample(json!({"mode": "all-at-once"})).mode, Some(Mode::AllAtOnce));
    assert_eq!(sample(json!({"mode": {"every": "2s"}})).mode, Some(Mode::Every(Duration::from_secs(2))));
    let extra = json!({"list": [1, -2, 0.5, "3", true, null], "nothing": null});
    assert_eq!(sample(json!({"extra": extra})).extra, json!({"list": extra["list"]}));
}

#[test]
fn any_cause_is_accepted_and_pull_errors_are_one() {
    let causes = sample(json!({"causes": ["ErrImagePull", "OOMKilled", "NodeLost"]})).causes;
    assert_eq!(causes, [Cause::ImagePullBackOff, Cause::OomKilled, Cause::Other("NodeLost".into())]);
}

#[test]
fn errors_say_where_and_what() {
    let cases = [
        (json!({"hit_rate": 1}), "/hit_rate", "unknown key `hit_rate`: did you mean `hitRate`?"),
        (json!({"cuont": null}), "/cuont", "unknown key `cuont`: did you mean `count`?"),
        (json!({"steps": [{"size": 1}, {"x": 1}]}), "/steps/1/x", "unknown key `x`: expected one of `size`"),
        (json!({"steps": {"sise": 1}}), "/steps/sise", "unknown key `sise`: did you mean `size`?"),
        (json!({"operations": "resum"}), "/operations", "unknown operation `resum`: did you mean `resume`?"),
        (json!({"mode": "allAtOnce"}), "/mode", "unknown value `allAtOnce`: did you mean `all-at-once`?"),
        (json!({"mode": 3}), "/mode", "expected one of `all-at-once`, `every`, found `3`"),
        (
            json!({"limits": {"a/b~": 256}}),
            "/limits/a~1b~0",
            "expected a whole number from 0 to 255, found `256`",
        ),
        (json!({"count": -1}), "/count", "expected a whole number from 0 to 4294967295, found `-1`"),
        (json!({"hitRate": "NaN"}), "/hitRate", "expected a number, found `NaN`"),
        (json!({"enabled": "maybe"}), "/enabled", "expected `true` or `false`, found `maybe`"),
        (json!({"name": 1.1}), "/name", "a decimal number may lose digits as text: put it in quotes"),
        (json!({"name": {}}), "/name", "expected text, found a mapping"),
        (json!([]), "", "expected a mapping, found a list"),
    ];
    for (settings, path, message) in cases {
        assert_eq!(error(settings), Finding::new(path, message));
    }
}

#[test]
fn a_plugin_without_settings_refuses_any() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Bare;
    assert_eq!(parse("{}"), Ok(Bare));
    assert_eq!(parse::<Bare>(r#"{"a": 1}"#), Err(Finding::new("", "unknown key `a`: none is expected here")));
}

#[test]
fn broken_or_bottomless_json_is_an_error() {
    for json in [String::new(), "{".into(), "[".repeat(100_000)] {
        assert!(parse::<Sample>(&json).unwrap_err().message.starts_with("the settings are not JSON"));
    }
}

#[test]
fn a_plugins_findings_point_at_what_was_written() {
    let warn = |_: &Sample| Ok(vec![Finding::new("/steps/0/size", "small")]);
    assert_eq!(check(r#"{"steps": [{"size": 1}]}"#, warn).unwrap()[0].path, "/steps/0/size");
    assert_eq!(check(r#"{"steps": {"size": 1}}"#, warn).unwrap()[0].path, "/steps/size");
    let refuse = |_: &Sample| Err(Finding::new("/steps/0/size", "small"));
    assert_eq!(check(r#"{"steps": {"size": 1}}"#, refuse).unwrap_err().path, "/steps/size");
}
