//! `examples/tiers` does what its comments say.

use berm_harness::Namespace;
use berm_harness::prelude::*;

use super::{holders, is_queued};
use crate::BERM;
use crate::kubectl::{assert_exit, berm, kubectl};
use crate::support::*;

#[tokio::test]
async fn three_teams_are_served_as_the_example_says() -> Result<()> {
    // Private, since the example names its namespaces.
    let cluster = Cluster::private(BERM).await?;
    let client = cluster.namespace().await?.client();
    let [system, product, free] =
        ["berm-system", "product", "free"].map(|name| Namespace::new(client.clone(), name));
    kubectl(&cluster, &system, "create namespace berm-system").await?;
    let mut apply = crate::kubectl::command(&cluster, cluster.plane().kubectl());
    crate::kubectl::run(apply.args(["apply", "-k", "examples/tiers"])).await?;
    let _berm = cluster.berm(&system).without("--namespace").start().await?;
    assert_exit(berm(&cluster, "policy wait -n berm-system").await?, 0, &[]);
    tokio::try_join!(interactive_goes_before_batch(&product), free_is_limited(&cluster, &free))?;
    batch_is_warm_before_the_hour(&cluster, &system).await
}

async fn interactive_goes_before_batch(product: &Namespace) -> Result<()> {
    let members = full(product, "interactive", 3).await?;
    for number in 0..20 {
        serve(product, CLAIM, claim(&format!("job-{number}"), "batch")).await?;
    }
    let chat = claim("chat", "interactive").with_label("team", "interactive").with_label("size", "medium");
    for claim in [claim("late-job", "batch"), chat] {
        product.wait(CLAIM, product.apply(claim).await?.name(), is_queued).await?;
    }
    product.delete(CLAIM, "job-0").await?;
    let chat = product.wait(CLAIM, "chat", Value::is_ready).await?;
    assert!(members.iter().any(|member| member.name() == bound(&chat)), "it started cold");
    let pod = product.get(POD, bound(&chat)).await?;
    assert_eq!(pod.at("/status/containerStatuses/0/resources/limits"), &json!({"cpu": "1", "memory": "1Gi"}));
    assert!(is_queued(&product.get(CLAIM, "late-job").await?));
    Ok(())
}

async fn free_is_limited(cluster: &Cluster, free: &Namespace) -> Result<()> {
    let sandboxes = free.record(SANDBOX).await?;
    for number in 0..8 {
        free.apply(claim(&format!("trial-{number}"), "python")).await?;
    }
    let is_settled = |all: &[Value]| {
        all.iter().filter(|it| it.is_ready()).count() == 5
            && all.iter().filter(|it| is_queued(it)).count() == 3
    };
    let claims = free.wait_list(CLAIM, is_settled).await?;
    assert_eq!(holders(&sandboxes).await?.1, 5);
    assert!(free.list(SANDBOX).await?.iter().all(|it| it.label(LAUNCH_TYPE) != Some("cold")));
    let served = claims.iter().find(|it| it.is_ready()).map_or("", Value::name);
    let explained =
        berm(cluster, &format!("explain sandboxclaim/{served} -n free --policy-namespace berm-system"))
            .await?;
    assert_exit(explained, 0, &["59m", "The policy free-hour has ended it"]);
    Ok(())
}

/// By cases, since the test cannot choose the time of day.
async fn batch_is_warm_before_the_hour(cluster: &Cluster, system: &Namespace) -> Result<()> {
    let (directory, stored) = (tempfile::tempdir()?, system.get(CONFIG_MAP, "batch-hourly").await?);
    let case = |now, expect| {
        let input = "{warmUps: [{took: 30s}]}";
        format!(
            "- {{now: '2027-01-04T{now}Z', subject: {{namespace: product, labels: {{team: batch}}}}, input: {input}, expect: {expect}}}\n"
        )
    };
    let cases = case("08:59:30", "{verdict: scale, target: 15}") + &case("09:30:00", "no-opinion");
    std::fs::write(directory.path().join("policy.yaml"), stored.text("/data/policy.yaml"))?;
    std::fs::write(directory.path().join("cases.yaml"), cases)?;
    let tested =
        berm(cluster, &format!("policy test {} --plugin-call-time 10m", directory.path().display())).await?;
    assert_exit(tested, 0, &["2 passed"]);
    Ok(())
}
