//! Case files as people and journals write them, and what comes of running them.

use std::mem::discriminant;
use std::time::Duration;

use berm_core::Time;
use berm_core::guard::{Bound, Guard};
use berm_core::hook::{
    Action, Answer, Failure, Hook, Input, Question, Ruling, admit, lifetime, rollback, scale, snapshot,
};
use berm_policy::{Case, CaseFile, CaseRunner, Decision, Expectation, LoadError, Outcome, Revision};
use serde_json::json;

use crate::guest::Guest;
use crate::support::{HEADROOM, Tenant, assert_mentions};

const CLEAN: &str = "\
- name: a bad image
  now: 2027-01-04T09:00:00Z
  subject:
    labels: {tier: '1.10'}
  input:
    cause: ImagePullBackOff
    attempt: 3
    elapsed: 90s
    handedOut: true
  expect: {verdict: retry, after: 10s}
";

const AS_JSON: &str = r#"{"name": "a bad image", "now": "2027-01-04T10:00:00+01:00", "subject": {"labels": {"tier": "1.10"}}, "input": {"cause": "ImagePullBackOff", "attempt": 3, "elapsed": "1m30s", "handedOut": true}, "expect": {"verdict": "retry", "after": "10000ms"}}"#;

fn policy(hook: Hook, yaml: &str) -> Revision {
    Revision::parse(hook, yaml, |_| Some(HEADROOM)).unwrap()
}

fn parse(hook: Hook, name: &str, text: &str) -> Result<CaseFile, LoadError> {
    CaseFile::parse(name, text, &policy(hook, "plugin: plugin.wasm"))
}

fn only(hook: Hook, text: &str) -> Case {
    let CaseFile { cases, warnings, .. } = parse(hook, "cases.yaml", text).unwrap();
    assert_eq!((cases.len(), warnings), (1, vec![]), "{text}");
    cases[0].clone()
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_case() {
    let meaning = |case: Case| (case.name, case.question, case.expectation);
    let clean = meaning(only(Hook::Rollback, CLEAN));
    let Question { now, subject, input: Input::Rollback(input) } = &clean.1 else { panic!() };
    assert_eq!((*now, subject.labels[&"tier".into()].as_str()), (Time(1_799_053_200_000), "1.10"));
    assert_eq!((input.attempt, input.elapsed, input.handed_out), (3, seconds(90), true));

    for variant in [
        format!("\u{feff}# Größe\n{}", CLEAN.replace('\'', "")),
        CLEAN.replace('\n', "\r\n"),
        format!("---\n{}...\n", CLEAN.replace('\n', " # why\n")),
        format!("{CLEAN}---\n"),
        format!("{CLEAN}-\n"),
        CLEAN.replace(": 3", ": \"3\"").replace("true", "'True'"),
        CLEAN.replace("  input:", "    pool:\n  settings:\n  input:\n    podPhase:\n    operation:"),
        CLEAN.replace("  input:", "  input:\n    gracePeriod: null\n    facts: {disruption: null}"),
        CLEAN.replace("10s}", "10s, reason: , veto: }"),
        CLEAN.replace("attempt: 3", "<<: {attempt: 3}"),
        CLEAN.replace("- name", "  name"),
        AS_JSON.into(),
        format!("\u{feff}# one\r\n\r\n{AS_JSON}\r\n"),
        format!("[\r\n\t{}\r\n]", AS_JSON.replace(", ", ",\r\n\t\t")),
    ] {
        assert_eq!(meaning(only(Hook::Rollback, &variant)), clean, "{variant}");
    }
}

#[test]
fn null_means_none_and_an_empty_key_means_the_default() {
    let pool = |value: &str| {
        only(Hook::Rollback, &format!("subject:\n  pool: {value}\nname: x")).question.subject.pool
    };
    assert_eq!(
        [pool(""), pool("null"), pool("~"), pool("'null'")],
        [Some("sample".into()), None, None, Some("null".into())]
    );
}

#[test]
fn mistakes_name_their_line_and_key() {
    let rollback = [
        "expects: wait => line 3: expects: unknown key; did you mean `expect`?",
        "input: {pool-member: true} => input.pool-member: unknown key; did you mean `poolMember`?",
        "input:\n    elapsd: => line 4: input.elapsd: unknown key",
        "input: {operation: provison} => line 3: input.operation: unknown operation `provison`; did",
        "input: {elapsed: 30sek} => line 3: input.elapsed: expected a duration such as `30s` or `1m30s`, not `30sek`",
        "input: {elapsed: 30} => `30` is ambiguous without a unit",
        "input: {elapsed: 5M} => not `5M`",
        "input: {attempt: -1} => input.attempt: expected a whole number",
        "input: {handedOut: yes} => expected true or false, not `yes`",
        "input: {facts: {disrupton: x}} => input.facts.disrupton: unknown key; did you mean `disruption`?",
        "input: {facts: {disruption: [x]}} => input.facts.disruption: expected a single value",
        "subject: {labels: [a]} => subject.labels: expected keys and values",
        "now: 2027-01-04T09:00:00 => line 3: now: expected a time",
        "expect: rollback => expect: unknown verdict `rollback`; did you mean `roll-back`?",
        "expect: accept => expected one of wait, retry, roll-back, no-opinion, error",
        "expect: {verdict: roll-back, after: 1s} => expect.after: does not go with the verdict roll-back",
        "expect: {after: soon} => line 3: expect.after: expected a duration",
        "expect: {target: 1} => expect.target: does not go with the rollback hook",
        "expect: {veto: handedout} => did you mean `handed-out`?",
        "answer: {verdict: wait} => line 3: answer: `after` is missing",
        "name: again => line 3: duplicate mapping key `name`",
        "version: 2\n  novelty: x => line 3: version: this release of Berm reads only version 1",
    ];
    let snapshot =
        ["input: {pod: {conditions: [{status: ok}]}} => input.pod.conditions[0].status: unknown status `ok`"];
    let scale = [
        "input: {claims: [{seconds: 600}, {warm: 1}]} => input.claims: covers 601 seconds",
        "input: {failures: [{at: 3 ago}]} => input.failures[0].at: `3` is ambiguous without a unit",
        "input: {facts: {disruption: x}} => input.facts.disruption: unknown key",
        "expect: {target: -1} => expect.target: expected a whole number from 0",
    ];
    let admit = [
        "expect: {size: {cpus: 2}} => line 3: expect.size.cpus: unknown key; did you mean `cpu`?",
        "expect:\n    limit:\n      maxClaim: 2 => line 5: expect.limit.maxClaim: unknown key; did you mean `maxClaims`?",
        "expect: {limit: {group: a}} => expect.limit: `maxClaims` is missing",
        "expect: {limit: {maxClaims: many}} => expect.limit.maxClaims: expected a whole number from 0",
        "expect: {limit: 3} => expect.limit: expected keys and values",
        "expect: {size: {cpu: [2]}} => expect.size.cpu: expected a single value",
        "expect: {cold: no} => expect.cold: expected true or false",
        "expect: {verdict: refuse, priority: 1} => expect.priority: does not go with the verdict refuse",
        "input: {candidates: [{nod: a}]} => input.candidates[0].nod: unknown key; did you mean `node`?",
    ];
    let lifetime = [
        "input: {activity: {ports: [{sinceBytes: 1m}]}} => input.activity.ports[0].sinceBytes: unknown key",
        "input: {activity: {port: []}} => input.activity.port: unknown key; did you mean `ports`?",
        "expect: {cold: true} => expect.cold: does not go with the lifetime hook",
        "expect: wait => expected one of keep, suspend, expire, no-opinion, error",
    ];
    for (hook, rows) in Hook::ALL.into_iter().zip([&rollback[..], &snapshot, &scale, &admit, &lifetime]) {
        for (yaml, expected) in rows.iter().map(|row| row.split_once(" => ").unwrap()) {
            let cases = format!("- name: first\n- name: second\n  {yaml}");
            assert_mentions(parse(hook, "c.yaml", &cases).unwrap_err(), expected);
        }
    }
    let lines = |second: &str| parse(Hook::Rollback, "j.jsonl", &format!("{{}}\n\n{second}")).unwrap_err();
    assert_mentions(lines(r#"{"input": {"caus": "x"}}"#), "j.jsonl line 3: input.caus: unknown key");
    assert_mentions(lines(r#"{"input": "#), "j.jsonl line 3: not JSON");
}

#[test]
fn an_unknown_cause_is_only_a_warning() {
    let file = parse(Hook::Rollback, "c.yaml", "name: x\ninput: {cause: Evictd}").unwrap();
    assert_eq!(
        file.warnings,
        ["c.yaml line 2: input.cause: Berm does not know the cause `Evictd`; did you mean `Evicted`?"]
    );
    assert!(matches!(&file.cases[0].question.input, Input::Rollback(input) if input.cause == "Evictd"));
}

#[test]
fn size_nesting_and_aliases_are_limited() {
    let error = |name, text: String| parse(Hook::Rollback, name, &text).unwrap_err();
    let long = format!("{{\"name\": \"{}\"}}", "x".repeat(1 << 20));
    assert_mentions(error("c.yaml", format!("- {long}")), "c.yaml is larger than the limit of 1 MiB");
    assert_mentions(error("c.jsonl", long), "line 1: longer than the limit of 1 MiB");
    assert_mentions(error("c.jsonl", "\n".repeat(33 << 20)), "larger than the limit of 32 MiB");
    let deep = format!("{{\"settings\": {}{}}}", "[".repeat(40), "]".repeat(40));
    assert_mentions(
        error("c.yaml", format!("- {deep}")),
        "line 1: nested deeper than the limit of 32 levels",
    );
    assert_mentions(error("c.jsonl", deep), "line 1: nested deeper than the limit of 32 levels");
    let laughs: String =
        (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert_mentions(error("c.yaml", format!("a0: &a0 ha\n{laughs}")), "limit of 200000");
}

#[test]
fn a_pools_history_is_counted_back_from_now() {
    let yaml = "now: 100000\ninput: {replicas: 7, failures: [{at: 30s ago}], claims: [{warm: 2, seconds: 2}, {cold: 1}]}";
    let Input::Scale(pool) = only(Hook::Scale, yaml).question.input else { panic!() };
    let claims = Vec::from_iter(pool.claims[596..].iter().map(|second| (second.warm, second.cold)));
    assert_eq!(claims, [(0, 0), (2, 0), (2, 0), (0, 1)]);
    assert_eq!((pool.failures[0].at, pool.previous_target), (Time(70_000), 7));
}

#[test]
fn a_sandbox_is_as_old_as_its_traffic_unless_the_case_says_otherwise() {
    let sandbox = |input: &str| match only(Hook::Lifetime, &format!("input: {input}")).question.input {
        Input::Lifetime(sandbox) => sandbox,
        other => panic!("{other:?}"),
    };
    let age = seconds(1200);
    let port = lifetime::Port { number: 8888, since_request: age, since_byte: age, open_connections: 0 };
    let activity = Some(lifetime::Activity { observed_for: age, ports: vec![port] });
    let expected = lifetime::Input { age, ready_for: Some(age), activity, ..<_>::default() };
    assert_eq!(sandbox("{activity: {ports: [{sinceByte: 20m}]}}"), expected);

    let watched = sandbox("{age: 1h, activity: {observedFor: 2m}}");
    assert_eq!(
        (watched.ready_for, watched.activity.unwrap().observed_for),
        (Some(seconds(3600)), seconds(120))
    );
    assert_eq!(sandbox("{asleepFor: 20m}"), lifetime::Input { age, asleep_for: Some(age), ..<_>::default() });
}

#[test]
fn a_decision_reads_back_exactly_and_is_a_case() {
    let longest = Duration::from_millis(u64::MAX);
    let verdict =
        |action| Ruling::Verdict { policy: "p".into(), action, reason: "null \u{1f600}\u{7f}".into() };
    let failed = |failure| Ruling::Failed { policy: "p".into(), failure };
    let scaled = |max_create, ask_again| Action::Scale(scale::Action { target: 3, max_create, ask_again });
    let served = |terms| Action::Admit(admit::Action::Serve(Box::new(terms)));
    let busy = "input: {failures: [{cause: Evicted}], warmUps: [{took: 1500ms}], claims: [{warm: 1}, {cold: 2, seconds: 9}]}";
    let mut questions =
        Vec::from_iter(Hook::ALL.map(|hook| only(hook, "subject: {annotations: {a: ''}}").question));
    questions.push(only(Hook::Scale, busy).question);
    let crowded = "input: {queued: true, candidates: [{nodeLabels: {zone: a}}, {node: null}]}";
    questions.push(only(Hook::Admit, crowded).question);
    for input in ["input: {activity: {}}", "input: {activity: {ports: [{sinceByte: 1500ms}, {number: 22}]}}"]
    {
        questions.push(only(Hook::Lifetime, input).question);
    }
    let disrupted = "input: {facts: {disruption: DeletionByTaintManager}}";
    questions.extend([Hook::Rollback, Hook::Snapshot].map(|hook| only(hook, disrupted).question));
    // Nothing in these is a default of the case format, nor a name that Berm knows.
    for input in [
        Input::Rollback(<_>::default()),
        Input::Snapshot(<_>::default()),
        Input::Scale(<_>::default()),
        Input::Admit(<_>::default()),
        Input::Lifetime(<_>::default()),
    ] {
        questions.push(Question { now: Time(u64::MAX), subject: <_>::default(), input });
    }

    for question in questions {
        let hook = question.hook();
        let mut rulings =
            vec![Ruling::NoOpinion, failed(Failure::Error("trapped".into())), failed(Failure::Loading)];
        let extremes = [
            Action::Rollback(rollback::Action::Wait(longest)),
            Action::Snapshot(snapshot::Action::Defer(Duration::from_millis(1001))),
            served(admit::Terms::default()),
            served(admit::Terms {
                priority: i32::MIN,
                limit: Some(admit::Limit { group: None, max_claims: u32::MAX }),
                size: Some(<_>::default()),
                ..<_>::default()
            }),
            scaled(None, None),
            scaled(Some(0), None),
            scaled(None, Some(seconds(5))),
        ];
        let examples = hook.example_actions();
        let of_this_hook = |action: &Action| discriminant(action) == discriminant(&examples[0]);
        rulings.extend(extremes.into_iter().filter(of_this_hook).chain(examples.clone()).map(verdict));
        for ruling in rulings {
            let is_loading = ruling == failed(Failure::Loading);
            let answer = Answer {
                ruling,
                ask_again: Some(seconds(90)),
                passed_over: vec![("q".into(), "oops".into())],
            };
            let decision = Decision {
                revision: Some("012345678901".into()),
                priority: -3,
                question: question.clone(),
                answer,
                veto: Some(Guard::DestructiveRate),
            };
            let line = serde_json::to_string(&decision).unwrap();
            assert_eq!(serde_json::from_str::<Decision>(&line).unwrap(), decision, "{line}");

            let narrow = policy(hook, "plugin: plugin.wasm\nmatch: {matchLabels: {a: b}}");
            let file = CaseFile::parse("journal", &line, &narrow).unwrap();
            let read = file.cases.first().map(|case| &case.question);
            assert_eq!((read, file.skipped), if is_loading { (None, 1) } else { (Some(&question), 0) });
            let other = if hook == Hook::Scale { Hook::Rollback } else { Hook::Scale };
            assert_eq!(parse(other, "journal", &line).unwrap().skipped, 1);
        }
    }
}

#[test]
fn a_journal_line_has_facts_only_if_there_are_any() {
    let facts = |case| {
        let Case { question, .. } = only(Hook::Rollback, case);
        let answer = Ruling::NoOpinion.into();
        let line = json!(Decision { revision: None, priority: 0, question, answer, veto: None });
        line["input"].get("facts").cloned()
    };
    assert_eq!(facts("input: {facts: {}}"), None);
    assert_eq!(facts("input: {facts: {disruption: 1.10}}"), Some(json!({"disruption": "1.10"})));
}

async fn run(hook: Hook, yaml: &str, cases: &str) -> Vec<Outcome> {
    run_on(policy(hook, yaml), cases).await
}

async fn run_on(revision: Revision, cases: &str) -> Vec<Outcome> {
    let host = Tenant::new().await.host;
    let runner = CaseRunner::new(&host, &revision, &host.compile(revision.code()).await.unwrap()).unwrap();
    let mut outcomes = Vec::new();
    for case in CaseFile::parse("c.yaml", cases, &revision).unwrap().cases {
        assert_ne!(case.expectation, Expectation::Any);
        outcomes.push(runner.run(&case).await.unwrap());
    }
    outcomes
}

#[tokio::test]
async fn a_case_passes_only_if_all_that_it_names_is_so() {
    let yaml = "plugin: builtin:rules\nmatch: {namespaces: [a]}\nsettings: {rules: {when: {cause: Evicted}, then: retry, delay: 5s, reason: it was evicted}}";
    let evicted = |rest: &str| format!("- {{input: {{cause: Evicted}}, {rest}}}\n");
    let table = [
        (evicted("expect: retry"), true),
        (evicted("expect: wait"), false),
        (evicted("expect: {after: 5000ms, reason: was evi, veto: null}"), true),
        (evicted("expect: {after: 6s}"), false),
        (evicted("expect: {reason: other}"), false),
        (evicted("expect: {veto: handed-out}"), false),
        (evicted("subject: {namespace: b}, expect: no-opinion"), true),
        (evicted("settings: {rules: {when: {cause: Evicted}, then: roll-back}}, expect: roll-back"), true),
        (evicted("settings: {rulez: []}, expect: {reason: rulez}"), false),
        (
            evicted(
                "settings: {rulez: []}, expect: {verdict: error, reason: 'c.yaml line 10: settings.rulez'}",
            ),
            true,
        ),
        (evicted("answer: {verdict: retry, after: 5s, reason: worded otherwise}"), true),
        (evicted("answer: {verdict: retry, after: 1s}"), false),
        // The default decides this one.
        ("- {input: {operation: publish}, answer: {verdict: retry, after: 1s}}\n".into(), true),
    ];
    let outcomes =
        run(Hook::Rollback, yaml, &String::from_iter(table.iter().map(|(case, _)| case.as_str()))).await;
    assert_eq!(outcomes.len(), table.len());
    for ((case, passes), outcome) in table.iter().zip(&outcomes) {
        assert_eq!(outcome.passed, *passes, "{case}{outcome:?}");
    }
    let fuel = |index: usize| outcomes[index].usage.map(|usage| usage.fuel);
    assert!(fuel(0) > Some(1000) && fuel(0) == fuel(1) && fuel(6).is_none());
}

#[tokio::test]
async fn terms_are_compared_by_what_they_mean() {
    let yaml = "plugin: builtin:gate\nsettings: {coldStart: false, maxClaims: 3, priority: -2, prefer: newest, \
                sizes: {label: size, default: s, values: {s: {cpu: 2}, l: {cpu: 500m, memory: 1Gi}}}}";
    let large = "subject: {labels: {size: l}}";
    let table = [
        ("expect: {cold: false, member: sample, priority: -2, limit: {maxClaims: '3'}}".into(), true),
        ("expect: {cold: true}".into(), false),
        ("expect: {member: other}".into(), false),
        ("input: {candidates: []}, expect: {member: null}".into(), true),
        ("expect: {priority: 2}".into(), false),
        ("expect: {limit: {maxClaims: 3, group: a}}".into(), false),
        ("expect: {limit: null}".into(), false),
        ("expect: {size: {cpu: 2}}".into(), true),
        ("expect: {size: {cpu: '2', memory: null}}".into(), true),
        ("expect: {size: {cpu: 3}}".into(), false),
        (format!("{large}, expect: {{size: {{cpu: 0.5, memory: 1024Mi}}}}"), true),
        (format!("{large}, expect: {{size: {{cpu: 500m}}}}"), false),
    ];
    let cases = String::from_iter(table.iter().map(|(case, _)| format!("- {{{case}}}\n")));
    let outcomes = run(Hook::Admit, yaml, &cases).await;
    assert_eq!(outcomes.len(), table.len());
    for ((case, passes), outcome) in table.iter().zip(&outcomes) {
        assert_eq!(outcome.passed, *passes, "{case}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_hook_without_a_default_reports_none() {
    let case = "{input: {activity: {ports: [{sinceByte: 4m}]}}, expect: {verdict: no-opinion, askAgain: 6m}}";
    let outcomes = run(Hook::Lifetime, "plugin: builtin:idle\nsettings: {suspendAfter: 10m}", case).await;
    assert!(outcomes[0].passed && outcomes[0].with_default.is_none(), "{outcomes:?}");
}

#[tokio::test]
async fn the_guards_have_their_say() {
    let bounds = |outcomes: Vec<Outcome>| {
        assert!(outcomes.iter().all(|outcome| outcome.passed), "{outcomes:#?}");
        Vec::from_iter(outcomes.into_iter().map(|outcome| outcome.bounds))
    };
    let yaml = "plugin: builtin:rules\nsettings: {rules: [{when: {operation: publish}, then: roll-back}, {then: retry, delay: 2h}]}";
    let cases = "
- {input: {operation: publish, handedOut: true}, expect: {verdict: roll-back, veto: handed-out}}
- {input: {operation: publish}, expect: {verdict: roll-back, veto: null}}
- {expect: {after: 2h}}";
    let cut = Bound::Delay { asked: seconds(7200), granted: seconds(3600) };
    assert_eq!(bounds(run(Hook::Rollback, yaml, cases).await), [vec![Bound::HandedOut], vec![], vec![cut]]);

    let cases = "
- {input: {proposed: not-ready}, expect: {verdict: defer, veto: null}}
- {input: {proposed: not-ready}, subject: {kind: Sandbox}, expect: {veto: loss-of-readiness}}
- {input: {proposed: not-ready, pod: {conditions: [{status: False, age: 1m}]}}, expect: {veto: loss-of-readiness}}";
    let outcomes = run(Hook::Snapshot, "plugin: builtin:settle\nsettings: {unreadyGrace: 5m}", cases).await;
    assert_eq!(
        bounds(outcomes),
        [[Bound::LossHeldFor(seconds(59))], [Bound::LossOfReadiness], [Bound::LossOfReadiness]]
    );

    let cases = "
- {input: {replicas: 5, maxReplicas: 6}, expect: {target: 7, veto: pool-size}}
- {input: {replicas: 5, maxReplicas: 7}, expect: {target: 7, veto: null}}";
    let outcomes = run(Hook::Scale, "plugin: plugin.wasm\nsettings: {spare: 2}", cases).await;
    assert_eq!(bounds(outcomes), [vec![Bound::Target(6)], vec![]]);
}

#[tokio::test]
async fn a_failed_call_keeps_its_log_and_shows_who_decides_instead() {
    let chatter = "(call $log (i32.const 0) (i32.const 1024) (i32.const 5))".repeat(20);
    let guest = Guest::deciding(&format!("{chatter} (loop (br 0))"))
        .with(r#"(data (i32.const 1024) "hello")"#)
        .build();
    let revision = Revision::parse(Hook::Scale, "plugin: p\nonFailure: pass", |_| Some(&guest)).unwrap();
    let outcome =
        run_on(revision, "{input: {replicas: 3}, expect: {verdict: error, reason: fuel}}").await.remove(0);

    assert!(outcome.passed, "{outcome:?}");
    assert_eq!((outcome.log, outcome.dropped_log_lines), (vec![("debug", "hello".into()); 16], 4));
    assert_eq!(outcome.usage.unwrap().fuel, berm_policy::Limits::default().fuel);
    assert_mentions(outcome.with_default.unwrap(), "scale, target 3");
}
