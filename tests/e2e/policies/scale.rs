//! The scale hook, with a compiled plugin.

use berm_harness::prelude::*;

use super::{HEADROOM, enforce, headroom};
use crate::BERM;
use crate::support::*;

#[tokio::test]
async fn a_plugin_sets_the_size_and_the_pool_says_so() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;

    enforce(&test, headroom("3")).await?;
    full(&test, "p", 4).await?;
    let pool = test.wait(POOL, "p", |pool| pool.json_annotation(POOL_STATUS)["target"] == 4).await?;
    assert_mentions(pool.json_annotation(POOL_STATUS).text("/policy"), &["headroom"]);
    assert_eq!(pool["spec"]["replicas"], 1);

    enforce(&test, headroom("1").with_binary("plugin.wasm", &gzip(HEADROOM))).await?;
    full(&test, "p", 2).await?;

    test.delete(CONFIG_MAP, "headroom").await?;
    full(&test, "p", 1).await?;
    test.wait(POOL, "p", |pool| pool.annotation(POOL_STATUS).is_none()).await.map(drop)
}

#[tokio::test]
async fn no_plugin_exceeds_the_limits_of_the_operator_or_the_pool() -> Result<()> {
    let test = Test::start_with(BERM, |launch| launch.flag("--max-pool-size", "3")).await?;
    enforce(&test, headroom("50")).await?;
    let history = test.record(SANDBOX).await?;
    test.apply(template("t")).await?;
    test.apply(pool("p", "t", 1)).await?;
    full(&test, "p", 3).await?;

    test.annotate(POOL, "p", "berm.dev/max-replicas", "5").await?;
    full(&test, "p", 5).await?;

    test.patch(POOL, "p", json!({"spec": {"replicas": 0}})).await?;
    full(&test, "p", 0).await?;
    assert_eq!(created(&history).await?.len(), 5);
    Ok(())
}
