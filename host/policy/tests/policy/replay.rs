//! A journal's lines against a candidate, for the hooks that have no default to fall back on.

use berm_core::hook::{Hook, Ruling};
use berm_policy::{Decision, Replayed, Summary};
use serde_json::{Value, json};

use crate::support::Tenant;

/// What the candidate `mine` makes of each input and recorded answer: `same`, or its own answer.
async fn replay(hook: Hook, yaml: &str, lines: &[(Value, Value)]) -> Vec<String> {
    let tenant = Tenant::new().await;
    let decisions = Vec::from_iter(lines.iter().cloned().map(|(input, mut answer)| {
        answer["policy"] = tenant.name("mine").into();
        let subject = json!({ "namespace": tenant.namespace });
        let line =
            json!({"version": 1, "hook": hook.name(), "subject": subject, "input": input, "answer": answer});
        serde_json::from_value::<Decision>(line).unwrap()
    }));
    let candidate = tenant.load("mine", &tenant.revision(hook, yaml, &[])).await.unwrap();
    let replayed = tenant.host.with_evaluator(candidate, move |evaluator| {
        Vec::from_iter(decisions.iter().map(|decision| match evaluator.replay(decision) {
            Replayed::Same => "same".into(),
            Replayed::Changed(mut answer) => {
                let (old, new) = (decision.answer.ruling.action(), answer.ruling.action());
                let mark = if decision.question.input.is_destructive(old, new) { "!" } else { "" };
                if let Ruling::Verdict { reason, .. } = &mut answer.ruling {
                    *reason = "".into();
                }
                format!("{}{mark}", Summary::of_answer(&answer))
            }
            other => format!("{other:?}"),
        }))
    });
    replayed.await.unwrap()
}

#[tokio::test]
async fn other_terms_are_a_change_and_a_new_refusal_is_destructive() {
    let served = |most: u32| json!({"verdict": "serve", "limit": {"maxClaims": most}, "askAgain": "1m"});
    let lines = [
        (json!({"candidates": []}), served(3)),
        (json!({"candidates": []}), served(9)),
        (json!({"queued": true, "waited": "2m"}), served(3)),
    ];
    assert_eq!(
        replay(Hook::Admit, "plugin: builtin:gate\nsettings: {maxClaims: 3, maxWait: 1m}", &lines).await,
        ["same", "serve, askAgain 1m, cold true, priority 0, limit {maxClaims: 3}", "refuse!"]
    );
}

#[tokio::test]
async fn a_new_suspension_is_destructive_and_a_dropped_one_is_not() {
    let idle_for =
        |time: &str| json!({"age": "2h", "activity": {"ports": [{"sinceRequest": time, "sinceByte": time}]}});
    let lines = [
        (idle_for("20m"), json!({"verdict": "suspend"})),
        (idle_for("20m"), json!({"verdict": "keep", "after": "1m"})),
        (idle_for("4m"), json!({"verdict": "suspend"})),
    ];
    assert_eq!(
        replay(Hook::Lifetime, "plugin: builtin:idle\nsettings: {suspendAfter: 10m}", &lines).await,
        ["same", "suspend!", "no-opinion, askAgain 6m"]
    );
}
