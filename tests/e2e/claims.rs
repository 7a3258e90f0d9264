//! Claims under the default policies.

use std::collections::BTreeSet;

use berm_harness::prelude::*;
use futures::future::try_join_all;

use crate::BERM;
use crate::support::*;

#[tokio::test]
async fn a_warm_claim_takes_a_member_without_restarting_its_pod() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);
    let warm_pod = test.get(POD, member.name()).await?;

    let claim = serve(&test, CLAIM, claim("c", "p").with_label(CREATED_BY, "python-client")).await?;
    assert_eq!(bound(&claim), member.name());
    assert_eq!(claim["status"]["sandbox"]["podIPs"], member["status"]["podIPs"]);
    assert_eq!(state(&claim, "Ready"), ("True", "DependenciesReady"));
    assert_eq!(claim.items("/status/conditions").len(), 1, "{claim:#}");
    assert_eq!(claim.annotation("agents.x-k8s.io/sandbox-name"), None);

    let sandbox = test.get(SANDBOX, member.name()).await?;
    assert_owned(&sandbox, &claim);
    assert_eq!(sandbox.label(LAUNCH_TYPE), Some("warm"));
    assert_eq!(sandbox.label("agents.x-k8s.io/sandbox-template-hash"), None);

    let pod = test.wait(POD, member.name(), |pod| pod.label(CLAIM_UID).is_some()).await?;
    assert_eq!(pod.uid(), warm_pod.uid());
    assert_eq!(pod.annotation(SAFE_TO_EVICT), None);
    assert_eq!(pod.annotation("agents.x-k8s.io/claim-name"), Some("c"));
    for object in [&sandbox, &pod] {
        assert_eq!(object.label(CLAIM_UID), Some(claim.uid()));
        assert_eq!(object.label(CREATED_BY), Some("python-client"));
        assert_eq!(object.label(TEMPLATE_HASH), Some(hash("p").as_str()));
        assert_eq!(object.label(POOL_HASH), None);
    }
    test.wait_event(CLAIM, "c", |event| event["reason"] == "SandboxAdopted").await.map(drop)
}

#[tokio::test]
async fn a_claim_on_an_empty_pool_starts_cold() -> Result<()> {
    let test = Test::start(BERM).await?;
    let history = test.record(CLAIM).await?;
    // With no pause, so that the claim can overtake what it refers to in Berm's caches.
    test.apply(template("t")).await?;
    test.apply(pool("p", "t", 0)).await?;
    let claim = serve(&test, CLAIM, claim("c", "p")).await?;
    assert_eq!(bound(&claim), "c");
    assert_never_failed_fast(&history.versions("c").await?);

    let (sandbox, pod) = (test.get(SANDBOX, "c").await?, test.get(POD, "c").await?);
    assert_owned(&sandbox, &claim);
    assert_eq!(sandbox.label(LAUNCH_TYPE), Some("cold"));
    assert_eq!(sandbox.annotation(TEMPLATE_NAME), Some("t"));
    assert_eq!(pod.annotation(SAFE_TO_EVICT), None);
    for object in [&sandbox, &pod] {
        assert_eq!(object.label(CLAIM_UID), Some(claim.uid()));
        assert_eq!(object.label(TEMPLATE_HASH), Some(hash("t").as_str()));
    }
    test.wait_event(CLAIM, "c", |event| event["reason"] == "SandboxProvisioned").await.map(drop)
}

#[tokio::test]
async fn each_claim_of_a_burst_gets_one_sandbox_of_its_own() -> Result<()> {
    const BURST: usize = 12;
    let test = Test::start(BERM).await?;
    let warm = warm_pool(&test, "p", 5).await?;
    let history = test.record(CLAIM).await?;

    let claims = (0..BURST).map(|index| serve(&test, CLAIM, claim(&format!("c{index}"), "p")));
    let claims = try_join_all(claims).await?;
    let taken: BTreeSet<_> = claims.iter().map(bound).collect();
    assert_eq!(taken.len(), BURST);
    assert!(warm.iter().all(|member| taken.contains(member.name())), "a warm member was passed over");
    for claim in &claims {
        assert_owned(&test.get(SANDBOX, bound(claim)).await?, claim);
        for version in history.versions(claim.name()).await? {
            assert!(["", bound(claim)].contains(&bound(&version)), "it had another Sandbox: {version:#}");
        }
    }
    full(&test, "p", 5).await?;
    assert_eq!(test.list(SANDBOX).await?.len(), BURST + 5);
    Ok(())
}

#[tokio::test]
async fn a_claim_mirrors_its_sandbox() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let served = serve(&test, CLAIM, claim("c", "p")).await?;
    let name = bound(&served);

    for (behavior, ready) in [
        ("unready", ("False", "DependenciesNotReady")),
        ("ready", ("True", "DependenciesReady")),
        ("failed", ("False", "PodFailed")),
    ] {
        test.annotate(POD, name, BEHAVIOR, behavior).await?;
        let claim = test.wait(CLAIM, "c", |claim| state(claim, "Ready") == ready).await?;
        assert_eq!(bound(&claim), name);
        // Adoption raised the Sandbox's generation, but not the claim's.
        assert_eq!(claim.condition("Ready")["observedGeneration"], 1);
        assert_eq!(claim.is("Finished"), behavior == "failed");
    }

    test.delete(POD, name).await?;
    let claim = test.wait(CLAIM, "c", Value::is_ready).await?;
    assert_eq!(claim["status"]["sandbox"]["podIPs"], json!([test.get(POD, name).await?["status"]["podIP"]]));
    assert_eq!(state(&claim, "Finished"), ("False", "NotFinished"));
    Ok(())
}

#[tokio::test]
async fn a_missing_pool_or_template_fails_fast_until_it_appears() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(claim("c", "late-pool")).await?;
    let claim = test.wait(CLAIM, "c", |claim| !claim.reason("Ready").is_empty()).await?;
    assert_eq!(state(&claim, "Ready"), ("False", "WarmPoolNotFound"));
    assert_mentions(claim.message("Ready"), &["late-pool"]);
    assert!(claim.condition("Progressing").is_object(), "it would count as once ready: {claim:#}");
    test.wait_event(CLAIM, "c", is_warning).await?;

    test.apply(pool("late-pool", "late-template", 0)).await?;
    let claim = test.wait(CLAIM, "c", |claim| state(claim, "Ready") == ("False", "TemplateNotFound")).await?;
    assert_mentions(claim.message("Ready"), &["late-template"]);

    test.apply(template("late-template")).await?;
    test.wait(CLAIM, "c", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_claim_is_never_given_a_failing_member() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);
    test.annotate(POD, member.name(), BEHAVIOR, "crash-loop").await?;
    test.wait(SANDBOX, member.name(), |member| !member.is_ready()).await?;

    assert_eq!(bound(&serve(&test, CLAIM, claim("c", "p")).await?), "c");
    Ok(())
}

#[tokio::test]
async fn a_claim_outlives_its_sandbox_but_a_sandbox_goes_with_its_claim() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let first = serve(&test, CLAIM, claim("c", "p")).await?;
    full(&test, "p", 1).await?;

    test.delete(SANDBOX, bound(&first)).await?;
    let second = test.wait(CLAIM, "c", |claim| claim.is_ready() && bound(claim) != bound(&first)).await?;
    assert_owned(&test.get(SANDBOX, bound(&second)).await?, &second);

    test.delete(CLAIM, "c").await?;
    test.wait_gone(SANDBOX, bound(&second)).await?;
    test.wait_gone(POD, bound(&second)).await
}

#[tokio::test]
async fn a_foreign_sandbox_of_the_claims_name_is_left_alone() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let foreign = serve(&test, SANDBOX, sandbox("c")).await?;

    test.apply(claim("c", "p")).await?;
    let blocked = test.wait(CLAIM, "c", |claim| !claim.reason("Ready").is_empty()).await?;
    assert_eq!((state(&blocked, "Ready"), bound(&blocked)), (("False", "ReconcilerError"), ""));
    assert_eq!(test.get(SANDBOX, "c").await?.version(), foreign.version());

    test.delete(SANDBOX, "c").await?;
    test.wait(CLAIM, "c", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_served_claim_is_warned_when_its_sandbox_is_lost() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let served = serve(&test, CLAIM, claim("c", "p")).await?;
    test.delete(SANDBOX, bound(&served)).await?;
    // If Berm hears of the pod's end before the Sandbox's, PodReplaced comes first.
    let warning = test.wait_event(CLAIM, "c", |it| it["reason"] == "SandboxLost").await?;
    assert!(is_warning(&warning), "{warning:#}");
    assert_mentions(warning.text("/message"), &[bound(&served)]);
    Ok(())
}
