//! Bad revisions, and the last good one.

use berm_harness::prelude::*;

use super::{ERROR, HEADROOM, REVISION, STATE, enforce, headroom, reject};
use crate::BERM;
use crate::support::*;

#[tokio::test]
async fn a_bad_policy_is_rejected_with_its_cause_and_has_no_effect() -> Result<()> {
    let test = Test::start(BERM).await?;
    let compiled = |name, hook, code: &[u8]| {
        policy(name, hook, "plugin: plugin.wasm\nsettings: {spare: 1}").with_binary("plugin.wasm", code)
    };
    let cases: [(Value, &[&str]); 7] = [
        (policy("syntax", "scale", "plugin: builtin:fixed\nsettings: {maxBatch: ]"), &["line 2"]),
        (policy("key", "scale", "plugin: builtin:fixed\nprioirty: 1"), &["line 2", "prioirty"]),
        (policy("setting", "snapshot", "plugin: builtin:settle\nsettings: {minReady: soon}"), &["minReady"]),
        (policy("hook", "resize", "plugin: builtin:fixed"), &["resize"]),
        (policy("absent", "scale", "plugin: absent.wasm"), &["absent.wasm"]),
        (compiled("garbage", "scale", b"plain text"), &["WebAssembly"]),
        (compiled("misplaced", "snapshot", HEADROOM), &["snapshot"]),
    ];
    for (manifest, cause) in cases {
        let rejected = reject(&test, manifest).await?;
        assert_mentions(rejected.annotation(ERROR).unwrap_or_default(), cause);
        assert_eq!(rejected.annotation(REVISION), None);
        test.wait_event(CONFIG_MAP, rejected.name(), |event| event["reason"] == "PolicyRejected").await?;
    }
    warm_pool(&test, "p", 2).await.map(drop)
}

#[tokio::test]
async fn the_last_good_revision_outlasts_a_broken_edit_and_kill_9() -> Result<()> {
    let mut test = Test::start(BERM).await?;
    let resize = |replicas: u32| json!({"spec": {"replicas": replicas}});
    warm_pool(&test, "p", 1).await?;
    let good = enforce(&test, headroom("2")).await?;
    full(&test, "p", 3).await?;
    let history = test.record(SANDBOX).await?;

    // The code goes too, so that only Berm's own copy can bring it back.
    let broken = reject(&test, headroom("2").with_binary("plugin.wasm", b"plain text")).await?;
    assert!(good.annotation(REVISION).is_some());
    assert_eq!(broken.annotation(REVISION), good.annotation(REVISION));
    test.patch(POOL, "p", resize(2)).await?;
    full(&test, "p", 4).await?;

    test.berm.restart().await?;
    test.patch(POOL, "p", resize(3)).await?;
    full(&test, "p", 5).await?;
    let after = test.get(CONFIG_MAP, "headroom").await?;
    assert_eq!(
        (after.annotation(STATE), after.annotation(REVISION)),
        (Some("Rejected"), good.annotation(REVISION))
    );
    let shrank = history.changes().await?.iter().any(|change| change.seen == Seen::Deleted);
    assert!(!shrank, "the default policy decided while the stored revision loaded");

    let fixed = enforce(&test, headroom("1")).await?;
    assert_eq!(fixed.annotation(ERROR), None);
    assert_ne!(fixed.annotation(REVISION), good.annotation(REVISION));
    full(&test, "p", 4).await.map(drop)
}
