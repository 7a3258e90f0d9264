use berm_sdk::lifetime::{Activity, Input, Policy, Port, Verdict};

use super::*;
use crate::lifetime::Rules;

/// Handed out 50 seconds ago, ready for 40, and idle for 30.
fn awake() -> Input {
    let port =
        Port { number: 8888, since_request: seconds(35), since_byte: seconds(30), open_connections: 0 };
    let activity = Some(Activity { observed_for: seconds(45), ports: vec![port] });
    Input { age: seconds(50), ready_for: Some(seconds(40)), activity, ..Input::default() }
}

fn unready() -> Input {
    Input { ready_for: None, ..awake() }
}

fn asleep() -> Input {
    Input { asleep_for: Some(seconds(20)), ..unready() }
}

#[test]
fn each_rule_has_its_own_clock() -> Result<()> {
    let again = |left| Answer::AskAgain(seconds(left));
    for (then, since, after, sandbox, expected) in [
        ("expire", "", "60s", awake(), again(10)),
        ("expire", "", "50s", asleep(), Verdict::expire("rule 1").into()),
        ("keep", "", "60s", unready(), again(10)),
        ("suspend", "", "60s", awake(), again(20)),
        ("suspend", "", "40s", awake(), Verdict::suspend("rule 1").into()),
        ("suspend", "", "40s", unready(), again(40)),
        ("suspend", "", "0s", unready(), again(10)),
        ("suspend", "", "1s", asleep(), Answer::NoOpinion),
        ("suspend", "", "1s", Input { suspended: true, ..unready() }, Answer::NoOpinion),
        ("suspend", "idle", "60s", awake(), again(30)),
        ("suspend", "idle", "30s", Input { activity: None, ..awake() }, again(30)),
        ("expire", "asleep", "60s", asleep(), again(40)),
        ("expire", "asleep", "20s", asleep(), Verdict::expire("rule 1").into()),
        ("expire", "asleep", "1s", awake(), Answer::NoOpinion),
    ] {
        let rule = json!({"if": true, "then": then, "since": since, "after": after});
        assert_eq!(read::<Rules>(rule.clone())?.decide(&sandbox)?, expected, "{rule} {sandbox:?}");
    }
    Ok(())
}

#[test]
fn keep_lasts_until_an_earlier_rule_is_due_and_shields_from_later_ones() -> Result<()> {
    let policy: Rules = read(json!([
        {"if": true, "after": "1m", "then": "expire"},
        {"if": true, "then": "keep"},
        {"if": true, "after": "1s", "then": "suspend"},
    ]))?;
    assert_eq!(policy.decide(&awake())?, Verdict::keep(seconds(10), "rule 2").into());
    Ok(())
}

#[test]
fn booleans_tell_absence_from_zero() -> Result<()> {
    for (condition, sandbox) in [
        ("ready && !asleep && activityKnown && idleFor == duration('30s')", awake()),
        ("activity.ports.exists(p, p.number == 8888 && p.sinceRequest > p.sinceByte)", awake()),
        ("asleep && !ready && !suspended && asleepFor == duration('20s') && readyFor < age", asleep()),
        (
            "!activityKnown && activity.ports == [] && idleFor == duration('0s')",
            Input { activity: None, ..awake() },
        ),
    ] {
        let written = json!({"askAgain": "7s", "rules": {"if": condition, "then": "keep"}});
        let policy: Rules = settings::parse(&written.to_string())?;
        assert_eq!(policy.check()?, []);
        assert_eq!(policy.decide(&sandbox)?, Verdict::keep(seconds(7), "rule 1").into(), "{condition}");
        assert_eq!(
            policy.decide(&Input { activity: Some(Activity::default()), ..unready() })?,
            Answer::AskAgain(seconds(7))
        );
    }
    Ok(())
}

#[test]
fn mistakes_and_doubts_are_named() {
    let check = |rule| read::<Rules>(json!([rule])).and_then(|policy| policy.check());
    for rule in [
        json!({"if": true, "then": "suspend", "since": "asleep", "after": "1m"}),
        json!({"if": true, "then": "suspend", "since": "idle"}),
    ] {
        assert_eq!(check(rule).unwrap_err().path, "/rules/0/since");
    }
    for (rule, words) in [
        (json!({"if": "waitingForRoom > 0", "then": "suspend", "after": "1m"}), "set `askAgain`"),
        (json!({"if": true, "then": "expire"}), "as soon as"),
    ] {
        let found = check(rule);
        assert!(matches!(found.as_deref(), Ok([only]) if only.message.contains(words)), "{found:?}");
    }
}
