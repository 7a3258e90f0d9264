//! Policy over a sandbox's whole life: the hooks `admit` and `lifetime`.

mod expire;
mod queue;
mod size;
mod sleep;
mod tiers;
mod verdicts;

use berm_harness::prelude::*;
use berm_harness::{History, Metrics};

use crate::kubectl::berm;
use crate::support::*;

const LIFETIME: &str = "berm.dev/lifetime";
const RETRY: &str = "berm.dev/retry";

/// `settings` is in YAML's flow style, without the braces.
fn gate(name: &str, settings: &str) -> Value {
    policy(name, "admit", &format!("plugin: builtin:gate\nsettings: {{{settings}}}"))
}

/// Gives this verdict on each claim or Sandbox that has it as its annotation `then`.
pub fn on_request(more: &str) -> Value {
    let rule =
        |then| format!("  - if: subject.annotations[?'then'].orValue('') == '{then}'\n    then: {then}\n");
    let rules = ["suspend", "expire"].map(rule).concat();
    policy("on-request", "lifetime", &format!("plugin: builtin:cel\n{more}\nsettings:\n  rules:\n{rules}"))
}

fn is_queued(claim: &Value) -> bool {
    has_cause("Queued")(claim)
}

pub fn is_asleep(sandbox: &Value) -> bool {
    state(sandbox, "Suspended") == ("True", "AutoSuspended")
}

fn is_veto(event: &Value) -> bool {
    event["reason"] == "VerdictVetoed"
}

fn calls(metrics: &Metrics, hook: &str) -> f64 {
    metrics.sum("berm_policy_call_duration_seconds_count", &[("hook", hook)]).unwrap_or(0.0)
}

/// The claims in the order in which they got a Sandbox, and the most Sandboxes that they held at once.
async fn holders(sandboxes: &History) -> Result<(Vec<String>, usize)> {
    let (mut order, mut held, mut most) = (Vec::new(), std::collections::BTreeSet::new(), 0);
    for change in sandboxes.changes().await? {
        let (uid, owner) = (change.object.uid().to_owned(), change.object.controller());
        if change.seen == Seen::Deleted {
            held.remove(&uid);
        } else if owner["kind"] == CLAIM.name && held.insert(uid) {
            order.push(owner.text("/name").to_owned());
        }
        most = most.max(held.len());
    }
    Ok((order, most))
}

/// Runs `berm COMMAND` on the test's namespace and policies.
pub async fn inspect(test: &Test, command: &str) -> Result<(i32, String)> {
    let namespace = test.name();
    let scope = match command.split(' ').next() {
        Some("policy") => format!("--namespace {namespace} -n {namespace} --plugin-call-time 10m"),
        _ => format!("-n {namespace} --policy-namespace {namespace}"),
    };
    berm(&test.cluster, &format!("{command} {scope}")).await
}

async fn plan(test: &Test, hook: &str, yaml: &str, flags: &str) -> Result<(i32, String)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, yaml)?;
    inspect(test, format!("policy plan {} --name mine --hook {hook} {flags}", file.path().display()).trim())
        .await
}
