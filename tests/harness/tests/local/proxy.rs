//! Each fault does what it says, since the fault tests prove nothing otherwise.

use berm_harness::prelude::*;
use berm_harness::{Effect, Namespace, Proxy};
use futures::FutureExt;

use crate::cluster;

/// A proxy, and one namespace as seen directly and through it.
async fn set_up() -> Result<(Proxy, Namespace, Namespace)> {
    let cluster = cluster().await?;
    let (direct, proxy) = (cluster.namespace().await?, Proxy::start(cluster, "proxied").await?);
    let mut config = berm_local::client_config(proxy.kubeconfig()).await?;
    config.default_retry = false;
    let proxied = Namespace::new(config.try_into()?, direct.name());
    Ok((proxy, direct, proxied))
}

fn code(outcome: Result<Value>) -> Option<u16> {
    match outcome.err()?.downcast().ok()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

#[tokio::test]
async fn a_failed_request_lands_never_at_once_or_late() -> Result<()> {
    let (proxy, direct, proxied) = set_up().await?;
    for (name, effect, lands_at_once, answers) in [
        ("never", Effect::Refuse(504), false, vec![]),
        ("at-once", Effect::LoseReply(504), true, vec![201]),
        ("late", Effect::LandLate(504), false, vec![201]),
    ] {
        let fault = proxy.once("create configmaps", effect);
        assert_eq!(code(proxied.create(object(CONFIG_MAP, name)).await), Some(504));
        assert_eq!(direct.find(CONFIG_MAP, name).await?.is_some(), lands_at_once, "{name}");
        proxied.create(object(CONFIG_MAP, &format!("after-{name}"))).await?;
        assert_eq!(fault.lift().await?, answers);
        assert_eq!(direct.find(CONFIG_MAP, name).await?.is_some(), !answers.is_empty(), "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_held_request_is_overtaken_and_outlives_its_client() -> Result<()> {
    let (proxy, _, proxied) = set_up().await?;
    let held = proxy.once("create configmaps a", Effect::HoldRequest);
    tokio::select! {
        outcome = proxied.create(object(CONFIG_MAP, "a")) => panic!("it was not held: {outcome:?}"),
        body = held.fired() => assert_eq!(body?.name(), "a"),
    }
    proxied.create(object(CONFIG_MAP, "a")).await?;
    assert_eq!(held.lift().await?, [409]);
    Ok(())
}

#[tokio::test]
async fn an_event_overtakes_a_held_reply() -> Result<()> {
    let (proxy, _, proxied) = set_up().await?;
    let held = proxy.once("create configmaps", Effect::HoldReply);
    let mut create = Box::pin(proxied.create(object(CONFIG_MAP, "a")));
    tokio::select! {
        outcome = &mut create => panic!("it was not held: {outcome:?}"),
        seen = proxied.wait(CONFIG_MAP, "a", |_| true) => seen?,
    };
    assert_eq!(held.lift().await?, [201]);
    create.await.map(drop)
}

#[tokio::test]
async fn a_watch_lags_replays_and_expires() -> Result<()> {
    let (proxy, direct, proxied) = set_up().await?;
    let history = proxied.record(CONFIG_MAP).await?;
    let lag = proxy.lag_from(CONFIG_MAP, |object| object.name() == "b");
    let first = direct.create(object(CONFIG_MAP, "a")).await?;
    direct.create(object(CONFIG_MAP, "b")).await?;
    direct.create(object(CONFIG_MAP, "c")).await?;
    assert_eq!(lag.fired().await?.name(), "b");

    proxy.replay(CONFIG_MAP, &first).await?;
    history.wait(|change| change.seen == Seen::Modified).await?;
    assert!(proxy.delivered(CONFIG_MAP, |object| object.name() == "b").now_or_never().is_none());
    lag.lift().await?;
    proxy.delivered(CONFIG_MAP, |object| object.name() == "c").await?;
    let changes = history.changes().await?;
    assert_eq!(changes.iter().map(|change| change.object.name()).collect::<Vec<_>>(), ["a", "a", "b", "c"]);

    proxy.expire(CONFIG_MAP).await?;
    let error = history.wait(|_| false).await.unwrap_err().to_string();
    assert!(error.contains("too old resource version"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_reply_so_long_that_it_is_chunked_passes() -> Result<()> {
    let (_proxy, direct, proxied) = set_up().await?;
    let long = object(CONFIG_MAP, "long").with(json!({"data": {"text": "x".repeat(100_000)}}));
    assert_eq!(proxied.create(long).await?, direct.get(CONFIG_MAP, "long").await?);
    Ok(())
}
