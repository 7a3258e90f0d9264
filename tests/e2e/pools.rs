//! Warm pools under the default policies.

use berm_harness::prelude::*;

use crate::BERM;
use crate::support::*;

#[tokio::test]
async fn a_pool_fills_with_labelled_members_and_never_overshoots() -> Result<()> {
    let test = Test::start(BERM).await?;
    let history = test.record(SANDBOX).await?;
    test.apply(template("python").with_pod_annotation("note", "kept")).await?;
    let pool = test.apply(pool("test-pool", "python", 15)).await?;
    let members = full(&test, "test-pool", 15).await?;

    let template_hash = hash("python");
    for member in &members {
        assert_owned(member, &pool);
        assert!(member.name().starts_with("test-pool-"), "{}", member.name());
        assert_eq!(member.text("/metadata/generateName"), "");
        assert_eq!(member.label(LAUNCH_TYPE), Some("warm"));
        assert_eq!(member.annotation(TEMPLATE_NAME), Some("python"));
        let pod = test.get(POD, member.name()).await?;
        assert_eq!((pod.annotation("note"), pod.annotation(SAFE_TO_EVICT)), (Some("kept"), Some("true")));
        for object in [member, &pod] {
            assert_eq!(object.label(POOL_HASH), Some("59733166"));
            assert_eq!(object.label(TEMPLATE_HASH), Some(template_hash.as_str()));
            assert_eq!(object.label(CREATED_BY), Some("controller"));
        }
    }
    let pool = test.get(POOL, "test-pool").await?;
    assert_eq!(pool.text("/status/selector"), format!("{POOL_HASH}=59733166"));
    assert_eq!(pool.annotation(POOL_STATUS), None);
    assert_eq!(created(&history).await?.len(), 15);
    Ok(())
}

#[tokio::test]
async fn a_pool_replaces_a_member_that_is_claimed_deleted_or_finished() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 2).await?;
    let history = test.record(SANDBOX).await?;

    serve(&test, CLAIM, claim("c", "p")).await?;
    let members = full(&test, "p", 2).await?;

    test.delete(SANDBOX, members[0].name()).await?;
    test.wait_gone(SANDBOX, members[0].name()).await?;
    full(&test, "p", 2).await?;

    test.annotate(POD, members[1].name(), BEHAVIOR, "failed").await?;
    test.wait_gone(SANDBOX, members[1].name()).await?;
    full(&test, "p", 2).await?;
    assert_eq!(created(&history).await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn the_scale_subresource_grows_shrinks_and_empties_a_pool() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;

    let reply = scale(&test, "p", 4).await?;
    assert_eq!(reply["status"], json!({"replicas": 1, "selector": format!("{POOL_HASH}={}", hash("p"))}));
    let four = full(&test, "p", 4).await?;

    scale(&test, "p", 2).await?;
    let two = full(&test, "p", 2).await?;
    assert!(uids(&two).is_subset(&uids(&four)));

    scale(&test, "p", 0).await?;
    full(&test, "p", 0).await?;
    test.wait_list(POD, <[Value]>::is_empty).await.map(drop)
}

#[tokio::test]
async fn scaling_down_removes_unready_members_first() -> Result<()> {
    let test = Test::start(BERM).await?;
    // The oldest, which would be the last to go if it were Ready.
    let oldest = warm_pool(&test, "p", 1).await?.remove(0);
    scale(&test, "p", 3).await?;
    let mut healthy = full(&test, "p", 3).await?;
    healthy.retain(|member| member.uid() != oldest.uid());

    test.annotate(POD, oldest.name(), BEHAVIOR, "unready").await?;
    test.wait(POOL, "p", |pool| pool["status"]["replicas"] == 3 && pool["status"]["readyReplicas"] == 2)
        .await?;
    scale(&test, "p", 2).await?;
    assert_eq!(uids(&full(&test, "p", 2).await?), uids(&healthy));
    Ok(())
}

#[tokio::test]
async fn a_pool_with_a_typo_says_so_and_heals_when_it_is_fixed() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(template("t").with_image(BAD_IMAGE)).await?;
    test.apply(pool("p", "t", 2)).await?;
    let is_failing = |pool: &Value| pool.json_annotation(POOL_STATUS)["cause"] == "ImagePullBackOff";
    let failing = test.wait(POOL, "p", is_failing).await?;
    assert_mentions(failing.json_annotation(POOL_STATUS).text("/message"), &[BAD_IMAGE]);
    test.wait_event(POOL, "p", is_warning).await?;

    test.apply(template("t").with_image(OTHER_IMAGE)).await?;
    for member in full(&test, "p", 2).await? {
        assert_eq!(member.text("/spec/podTemplate/spec/containers/0/image"), OTHER_IMAGE);
    }
    test.wait(POOL, "p", |pool| pool.annotation(POOL_STATUS).is_none()).await.map(drop)
}

#[tokio::test]
async fn a_pool_waits_for_its_template() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(pool("p", "latecomer", 2)).await?;
    let event = test.wait_event(POOL, "p", |event| event["reason"] == "WarmPoolNotProgressing").await?;
    assert_mentions(event.text("/message"), &["latecomer"]);
    assert!(test.list(SANDBOX).await?.is_empty());

    test.apply(template("latecomer")).await?;
    full(&test, "p", 2).await.map(drop)
}

#[tokio::test]
async fn deleting_a_pool_spares_what_was_claimed() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 2).await?;
    let served = serve(&test, CLAIM, claim("c", "p")).await?;
    full(&test, "p", 2).await?;

    test.delete(POOL, "p").await?;
    test.delete(TEMPLATE, "p").await?;
    let left = test.wait_list(POD, |pods| pods.len() <= 1).await?;
    assert_eq!(left.iter().map(Value::name).collect::<Vec<_>>(), [bound(&served)]);
    witness(&test).await?;
    assert_eq!(test.get(CLAIM, "c").await?["status"], served["status"]);
    Ok(())
}

#[tokio::test]
async fn a_fill_survives_kill_9() -> Result<()> {
    let mut test = Test::start(BERM).await?;
    test.apply(template("t")).await?;
    test.apply(pool("p", "t", 20)).await?;
    test.wait_any(SANDBOX, |_| true).await?;
    test.berm.restart().await?;

    let members = full(&test, "p", 20).await?;
    let pods = test.wait_list(POD, |pods| pods.len() == 20).await?;
    assert_eq!(uids(&members), pods.iter().map(|pod| pod.controller().text("/uid")).collect());
    Ok(())
}
