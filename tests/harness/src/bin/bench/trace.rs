//! Plays one trace on `berm local` and in `berm policy simulate`, for two policies.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use berm_harness::prelude::*;
use berm_harness::{Namespace, Output};
use berm_local::Process;
use futures::future::try_join_all;

use crate::claims::Claims;

const WARM_UP: &str = "4s";
const SECONDS: f64 = 120.0;
/// Each with its `spec.replicas`.
const POLICIES: [(&str, u32); 2] = [("fixed:10", 10), ("demand", 1)];

pub async fn run(berm: &Path) -> Result<()> {
    // One claim a second, then three.
    let mut rng = fastrand::Rng::with_seed(1);
    let next = |at: &f64| Some(at - (1.0 - rng.f64()).ln() / if *at < SECONDS / 2.0 { 1.0 } else { 3.0 });
    let times = Vec::from_iter(std::iter::successors(Some(0.0), next).take_while(|at| *at < SECONDS));
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, String::from_iter(times.iter().map(|at| format!("{at:.3}\n"))))?;
    let mut simulate = Command::new(berm);
    simulate.args(["policy", "simulate", "-o", "json", "--warm-up", WARM_UP, "--trace"]).arg(file.path());
    let simulated = simulate.args(POLICIES.map(|(policy, _)| policy)).output()?;
    ensure!(simulated.status.success(), "{}", String::from_utf8_lossy(&simulated.stderr));
    let simulated: Value = serde_json::from_slice(&simulated.stdout)?;

    let ((printed, pipe), mut local) = (Output::capture()?, Command::new(berm));
    local.arg("local").stdout(pipe.try_clone()?).stderr(pipe);
    let _local = Process::spawn(local)?;
    let client = berm_local::connect(printed.wait_for("export KUBECONFIG=").await?.as_ref()).await?;
    let (own, tenant) = (Namespace::new(client.clone(), "berm-system"), Namespace::new(client, "default"));
    own.apply(policy("demand", "scale", "{plugin: builtin:demand, match: {matchLabels: {policy: demand}}}"))
        .await?;
    own.wait(CONFIG_MAP, "demand", |policy| policy.annotation("berm.dev/state") == Some("Active")).await?;
    tenant.apply(template("t").with_pod_annotation(START_DELAY, WARM_UP)).await?;

    let claims = Claims::new(&tenant);
    let play = async |(policy, replicas): (&str, u32)| {
        let name = policy.replace(':', "-");
        tenant.apply(pool(&name, "t", replicas).with_label("policy", &name)).await?;
        tenant.wait(POOL, &name, |pool| pool["status"]["readyReplicas"] == replicas).await?;
        claims.at(&name, times.iter().map(|at| Duration::from_secs_f64(*at))).await
    };
    let played = try_join_all(POLICIES.map(&play)).await?;

    // A claim that waited for no member takes a few writes.
    const WARM_MS: f64 = 100.0;
    for (latencies, predicted) in played.iter().zip(simulated.items("")) {
        let warm =
            latencies.iter().filter(|latency| **latency < WARM_MS).count() as f64 / latencies.len() as f64;
        let (policy, rate) = (predicted.text("/policy"), predicted["hitRate"].as_f64().unwrap_or(f64::NAN));
        println!(
            "{policy}: {:.1}% of {} claims were warm, and {:.1}% in the simulation",
            warm * 100.0,
            latencies.len(),
            rate * 100.0
        );
    }
    Ok(())
}
