//! Pods that Berm did not make, and the notes of older controllers.

use super::*;
use crate::BERM;

const POD_NAME: &str = "agents.x-k8s.io/pod-name";
const SANDBOX_NAME: &str = "agents.x-k8s.io/sandbox-name";

#[tokio::test]
async fn an_ownerless_pod_is_adopted_by_either_label_and_a_controlled_one_never() -> Result<()> {
    let test = Test::start(BERM).await?;
    let other = test.create(object(CONFIG_MAP, "other")).await?;
    test.create(pod("taken").with_label(ADOPTABLE, "true").with_controller(&other)).await?;
    test.apply(sandbox("taken")).await?;
    let refused = test.wait(SANDBOX, "taken", has_reason("ReconcilerError")).await?;
    assert_mentions(refused.message("Ready"), &["ConfigMap other"]);

    for pod in [pod("a").with_label(ADOPTABLE, "true"), pod("b").with_label(NAME_HASH, &hash("b"))] {
        let pod = test.create(pod).await?;
        let sandbox = serve(&test, SANDBOX, sandbox(pod.name())).await?;
        assert_owned(&ensure_alive(&test, POD, &pod).await?, &sandbox);
    }
    assert_eq!(test.get(POD, "taken").await?.controller()["name"], "other");
    Ok(())
}

#[tokio::test]
async fn pod_name_is_honoured_until_that_pod_is_gone() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.create(pod("old").with_label(NAME_HASH, &hash("s"))).await?;
    let sandbox = serve(&test, SANDBOX, sandbox("s").with_annotation(POD_NAME, "old")).await?;
    assert_eq!(sandbox.annotation(POD_NAME), Some("old"));
    assert_owned(&test.get(POD, "old").await?, &sandbox);
    assert_eq!(test.find(POD, "s").await?, None);

    test.delete(POD, "old").await?;
    test.wait(POD, "s", Value::is_ready).await?;
    test.wait(SANDBOX, "s", |it| it.is_ready() && it.annotation(POD_NAME).is_none()).await.map(drop)
}

#[tokio::test]
async fn several_pods_are_reported_and_none_is_touched() -> Result<()> {
    let test = Test::start(BERM).await?;
    let sandbox = serve(&test, SANDBOX, sandbox("s")).await?;
    let first = test.get(POD, "s").await?;
    let second = test.create(pod("twin").with_label(NAME_HASH, &hash("s")).with_controller(&sandbox)).await?;
    assert_mentions(test.wait(SANDBOX, "s", has_reason("MultiplePods")).await?.message("Ready"), &["twin"]);
    event(&test, SANDBOX, "s", "Warning", "MultiplePods").await?;
    ensure_alive(&test, POD, &second).await?;

    test.delete(POD, "twin").await?;
    test.wait(SANDBOX, "s", Value::is_ready).await?;
    ensure_alive(&test, POD, &first).await.map(drop)
}

#[tokio::test]
async fn sandbox_name_picks_the_member_and_is_removed_once_false() -> Result<()> {
    let test = Test::start(BERM).await?;
    let members = warm_pool(&test, "p", 3).await?;
    let (last, middle) = (members[2].name(), members[1].name());
    let noted = serve(&test, CLAIM, claim("noted", "p").with_annotation(SANDBOX_NAME, last)).await?;
    let labelled = serve(&test, CLAIM, claim("labelled", "p").with_label(SANDBOX_NAME, middle)).await?;
    assert_eq!([bound(&noted), bound(&labelled)], [last, middle]);

    let late = serve(&test, CLAIM, claim("late", "p").with_annotation(SANDBOX_NAME, last)).await?;
    assert_ne!(bound(&late), last);
    test.wait(CLAIM, "late", |it| it.annotation(SANDBOX_NAME).is_none()).await?;
    assert_eq!(test.get(CLAIM, "noted").await?.annotation(SANDBOX_NAME), Some(last));
    Ok(())
}

#[tokio::test]
async fn a_claims_old_network_policy_is_deleted_and_its_launch_type_filled_in() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let (claim, _) =
        tokio::try_join!(serve(&test, CLAIM, claim("c", "p")), serve(&test, CLAIM, claim("d", "p")))?;
    let policy = |name| object(NETWORK_POLICY, name).with_spec(json!({"podSelector": {}}));
    let foreign = test.create(policy("d-network-policy")).await?;
    test.create(policy("c-network-policy").with_controller(&claim)).await?;
    test.wait_gone(NETWORK_POLICY, "c-network-policy").await?;

    let launch = test.get(SANDBOX, bound(&claim)).await?;
    test.patch(SANDBOX, bound(&claim), json!({"metadata": {"labels": {LAUNCH_TYPE: null}}})).await?;
    test.wait(SANDBOX, bound(&claim), |it| it.label(LAUNCH_TYPE) == launch.label(LAUNCH_TYPE)).await?;
    ensure_alive(&test, NETWORK_POLICY, &foreign).await.map(drop)
}

#[tokio::test]
async fn upstreams_annotations_are_there_by_the_first_ready_if_asked_for() -> Result<()> {
    const SANDBOX_NAME: &str = "agents.x-k8s.io/sandbox-name";
    const POD_NAME: &str = "agents.x-k8s.io/pod-name";
    let mut test = Test::start_with(BERM, |launch| launch.switch("--upstream-annotations")).await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);
    test.apply(pool("empty", "p", 0)).await?;
    let claims = test.record(CLAIM).await?;

    for (name, pool, warm) in [("warm", "p", Some(member.name())), ("cold", "empty", None)] {
        test.apply(claim(name, pool)).await?;
        let first = claims.wait(|it| it.object.name() == name && it.object.is_ready()).await?.object;
        assert_eq!(first.annotation(SANDBOX_NAME), warm);
        let observed = first.annotation("agents.x-k8s.io/controller-first-observed-at").unwrap_or_default();
        assert!(observed.parse::<jiff::Timestamp>()? >= first.text("/metadata/creationTimestamp").parse()?);
        assert_eq!(test.get(SANDBOX, bound(&first)).await?.annotation(POD_NAME), Some(bound(&first)));
    }
    test.patch(SANDBOX, "cold", mode("Suspended")).await?;
    test.wait(SANDBOX, "cold", |it| it.is("Suspended") && it.annotation(POD_NAME).is_none()).await?;
    full(&test, "p", 1).await?;
    assert_quiet_across_a_restart(&mut test).await
}
