//! Limits, and the order and cost of the queue (G10).

use berm_harness::prelude::*;
use futures::future::try_join_all;

use super::{calls, gate, holders, inspect, is_queued};
use crate::BERM;
use crate::kubectl::assert_exit;
use crate::policies::enforce;
use crate::support::*;

fn count(claims: &[Value], is_counted: fn(&Value) -> bool) -> usize {
    claims.iter().filter(|claim| is_counted(claim)).count()
}

async fn queue(test: &Test, claim: Value) -> Result<Value> {
    let applied = test.apply(claim).await?;
    test.wait(CLAIM, applied.name(), is_queued).await
}

/// Both share five places.
async fn two_classes(test: &Test) -> Result<()> {
    let urgent = "plugin: builtin:gate\npriority: 1\nmatch: {matchLabels: {urgent: 'yes'}}\nsettings: {maxClaims: 5, priority: 1}";
    enforce(test, policy("urgent", "admit", urgent)).await?;
    enforce(test, gate("others", "maxClaims: 5")).await.map(drop)
}

/// The highest priority first, then the oldest. Within a second, Berm goes by when it first saw a claim.
fn rank(claim: &Value) -> (bool, String, Option<u64>, String) {
    let since =
        claim.message("Progressing").split(' ').find_map(|it| it.strip_prefix("since=")?.parse().ok());
    (
        claim.label("urgent").is_none(),
        claim.text("/metadata/creationTimestamp").into(),
        since,
        claim.name().into(),
    )
}

#[tokio::test]
async fn a_burst_never_holds_more_than_the_limit_and_is_served_in_order() -> Result<()> {
    const BURST: usize = 200;
    let mut test = Test::start(BERM).await?;
    two_classes(&test).await?;
    warm_pool(&test, "p", 3).await?;
    let (sandboxes, claims) = (test.record(SANDBOX).await?, test.record(CLAIM).await?);
    let burst = (0..BURST).map(|number| {
        let claim = claim(&format!("c{number}"), "p");
        test.create(if number % 4 == 3 { claim.with_label("urgent", "yes") } else { claim })
    });
    try_join_all(burst).await?;
    let is_settled = |all: &[Value]| (count(all, Value::is_ready), count(all, is_queued)) == (5, BURST - 5);
    let (first, mut queued): (Vec<_>, Vec<_>) =
        test.wait_list(CLAIM, is_settled).await?.into_iter().partition(Value::is_ready);
    queued.sort_by_key(rank);
    let metrics = test.berm.metrics_once(|it| it.sum("berm_claims_queued", &[]) == Some(195.0)).await?;
    assert_eq!(metrics.sum("berm_claims_waiting", &[]), Some(0.0));

    // One at a time, since two Sandboxes that are asked for together may be stored in either order.
    let holding = first.iter().chain(&queued).map(Value::name);
    for (served, (leaving, next)) in holding.zip(&queued).enumerate() {
        if served == 10 {
            let asked = calls(&test.berm.metrics().await?, "admit") - calls(&metrics, "admit");
            assert_eq!(asked, 10.0, "each place that comes free costs one call");
            // The place comes free while nobody leads, and the next leader must find the order again.
            test.berm.kill().await?;
        }
        test.delete(CLAIM, leaving).await?;
        if served == 10 {
            test.berm.restart().await?;
        }
        test.wait(CLAIM, next.name(), |claim| !is_queued(claim)).await?;
    }

    let (order, most) = holders(&sandboxes).await?;
    assert_eq!(most, 5);
    assert_eq!(order[5..], Vec::from_iter(queued.iter().map(Value::name)));
    let written =
        claims.changes().await?.into_iter().filter(|it| it.seen == Seen::Modified && is_queued(&it.object));
    assert_eq!(written.count(), BURST - 5, "a claim is written once while it is queued");
    Ok(())
}

#[tokio::test]
async fn each_group_has_its_places_and_a_sandbox_holds_one_until_it_is_gone() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("teams", "maxClaims: 1, groupBy: team")).await?;
    warm_pool(&test, "p", 1).await?;
    let of = |team, name| claim(name, "p").with_label("team", team);
    let first = serve(&test, CLAIM, of("red", "first")).await?;
    assert_eq!(test.get(SANDBOX, bound(&first)).await?.annotation("berm.dev/group"), Some("team=red"));
    let waiting = queue(&test, of("red", "second")).await?;
    assert_eq!(state(&waiting, "Ready"), ("False", "DependenciesNotReady"));
    assert_mentions(waiting.message("Ready"), &["policy teams", "group team=red"]);
    test.wait_event(CLAIM, "second", |event| event["reason"] == "Queued").await?;
    serve(&test, CLAIM, of("blue", "other")).await?;
    assert_exit(inspect(&test, "explain sandboxclaim/second").await?, 0, &["Queued", "teams", "in its turn"]);
    assert_exit(inspect(&test, "status").await?, 0, &["Queued"]);

    // A claim that loses its Sandbox keeps its place.
    test.delete(SANDBOX, bound(&first)).await?;
    let first = test.wait(CLAIM, "first", |it| it.is_ready() && bound(it) != bound(&first)).await?;
    // So does a Sandbox that a finalizer keeps after its claim.
    test.patch(SANDBOX, bound(&first), json!({"metadata": {"finalizers": ["example.com/hold"]}})).await?;
    test.delete(CLAIM, "first").await?;
    witness(&test).await?;
    assert_eq!(test.get(CLAIM, "second").await?, waiting);
    test.patch(SANDBOX, bound(&first), json!({"metadata": {"finalizers": null}})).await?;
    test.wait(CLAIM, "second", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_limit_on_the_namespace_counts_earlier_claims_and_orphans() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 0).await?;
    serve(&test, CLAIM, claim("early", "p")).await?;
    enforce(&test, gate("one", "maxClaims: 1")).await?;
    queue(&test, claim("late", "p")).await?;
    test.delete_with(CLAIM, "early", &kube::api::DeleteParams::orphan()).await?;
    test.wait_gone(CLAIM, "early").await?;
    witness(&test).await?;
    assert!(is_queued(&test.get(CLAIM, "late").await?));

    test.delete(CONFIG_MAP, "one").await?;
    test.wait(CLAIM, "late", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn claims_that_may_not_start_cold_wait_for_members_under_a_quota_and_a_webhook() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("warm", "coldStart: false")).await?;
    forbid_pods(&test, "pods").await?;
    test.apply(template("p")).await?;
    test.apply(pool("p", "p", 1)).await?;
    let (sandboxes, names) = (test.record(SANDBOX).await?, ["c", "b", "a"]);
    for name in names {
        queue(&test, claim(name, "p")).await?;
    }

    let is_take = |request: &Value| request["object"].controller()["kind"] == CLAIM.name;
    let deny = move |request: &Value| {
        if is_take(request) { Admission::Deny(403, "frozen") } else { Admission::Allow }
    };
    let webhook = Webhook::start(&test, "sandboxes", &["UPDATE"], deny).await?;
    test.delete(QUOTA, "pods").await?;
    test.wait(CLAIM, "c", |claim| claim.message("Ready").contains("frozen")).await?;
    webhook.lift();
    for name in names {
        let claim = test.wait(CLAIM, name, Value::is_ready).await?;
        assert_eq!(test.get(SANDBOX, bound(&claim)).await?.label(LAUNCH_TYPE), Some("warm"));
    }
    assert_eq!(holders(&sandboxes).await?.0.len(), names.len());
    Ok(())
}

#[tokio::test]
async fn a_claim_that_a_quota_holds_up_keeps_its_turn() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("one", "maxClaims: 1")).await?;
    warm_pool(&test, "p", 0).await?;
    let webhook = Webhook::start(&test, "sandboxes", &["CREATE"], |_| {
        Admission::Deny(403, "exceeded quota: sandboxes")
    })
    .await?;
    test.apply(claim("first", "p")).await?;
    test.wait(CLAIM, "first", |claim| claim.message("Ready").contains("exceeded quota")).await?;
    let second = queue(&test, claim("second", "p")).await?;
    webhook.lift();
    test.wait(CLAIM, "first", Value::is_ready).await?;
    assert_eq!(test.get(CLAIM, "second").await?, second);
    Ok(())
}
