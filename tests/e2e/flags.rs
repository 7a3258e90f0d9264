//! Upstream's flags and `agent-sandbox-config`, on a running Berm.

use std::fs;

use berm_harness::prelude::*;
use berm_local::ScratchDir;

use crate::BERM;
use crate::support::*;

fn config(data: Value) -> Value {
    object(CONFIG_MAP, "agent-sandbox-config").with(json!({"data": data}))
}

#[tokio::test]
async fn the_command_line_wins_over_the_config_map_and_that_over_the_mount() -> Result<()> {
    let (cluster, mount) = (Cluster::shared(BERM).await?, ScratchDir::new("berm-e2e-")?);
    let namespace = cluster.namespace().await?;
    fs::create_dir(mount.path().join("..data"))?;
    fs::write(mount.path().join("allowed-label-domains"), "a.example,\nb.example\n")?;
    fs::write(mount.path().join("cluster-domain"), "mount.example")?;
    let data =
        json!({"cluster-domain": "map.example", "disable-claim-events": "false", "api-connections": "4"});
    namespace.apply(config(data)).await?;
    let launch = cluster.berm(&namespace).flag("--config-dir", &mount.path().to_string_lossy());
    let launch = launch.switch("-disable-claim-events").flag("-sandbox-concurrent-workers", "9");
    let berm = launch.flag("--kube-api-qps", "50").flag("--kube-api-burst", "1").start().await?;

    namespace.apply(template("t").with(json!({"spec": {"service": true}}))).await?;
    namespace.apply(pool("p", "t", 0)).await?;
    let labelled = json!({"spec": {"additionalPodMetadata": {"labels": {"b.example/team": "x"}}}});
    let served = serve(&namespace, CLAIM, claim("c", "p").with(labelled)).await?;
    assert_eq!(served.text("/status/sandbox/serviceFQDN"), format!("c.{}.svc.map.example", namespace.name()));
    witness(&namespace).await?;
    assert!(namespace.events(CLAIM, "c").await?.is_empty());
    assert!(!namespace.events(SANDBOX, "c").await?.is_empty());
    assert_mentions(
        &berm.log().text(),
        &["Ignoring --sandbox-concurrent-workers", "Ignoring the key \"api-connections\""],
    );
    Ok(())
}

#[tokio::test]
async fn a_bad_key_stops_berm_and_is_named() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    namespace.apply(config(json!({"kube-api-qps": "fast"}))).await?;
    let berm = cluster.berm(&namespace).spawn()?;
    assert_eq!(berm.exited().await?.code(), Some(1));
    assert_mentions(
        &berm.log().text(),
        &["kube-api-qps", "agent-sandbox-config", "fast", "expected a number"],
    );
    Ok(())
}

#[tokio::test]
async fn a_rate_limit_holds_back_writes_but_neither_the_lease_nor_a_stop() -> Result<()> {
    let test = Test::start_with(BERM, |launch| {
        let own = launch.namespace().to_owned();
        let launch = launch.flag("--leader-elect", "true").flag("--leader-election-namespace", &own);
        launch.flag("--kube-api-qps", "0.001").flag("--kube-api-burst", "1")
    })
    .await?;
    for name in ["a", "b", "c"] {
        test.apply(sandbox(name)).await?;
    }
    for _ in 0..2 {
        let lease = test.wait_any(LEASE, |_| true).await?;
        test.wait(LEASE, lease.name(), |it| it["spec"]["renewTime"] != lease["spec"]["renewTime"]).await?;
    }
    test.berm.stop().await?;
    let writes = test.berm.writes().await?;
    assert!(writes.iter().filter(|write| write.resource != "leases").count() <= 1, "{writes:?}");
    assert!(!test.berm.log().text().contains("still unanswered"));
    Ok(())
}

#[tokio::test]
async fn the_kubeconfig_flag_wins_and_the_log_can_be_json_at_the_debug_level() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    let launch = cluster.berm(&namespace).kubeconfig("/nonexistent/berm");
    let launch = launch.flag("--kubeconfig", &cluster.plane().kubeconfig().to_string_lossy());
    let berm = launch.flag("--zap-encoder", "json").flag("--zap-log-level", "2").spawn()?;
    serve(&namespace, SANDBOX, sandbox("s")).await?;
    berm.stop().await?;
    let lines = berm.log().text().lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    assert!(
        lines.iter().any(|line| line["level"] == "DEBUG" && line.text("/message").contains("create Pod"))
    );
    Ok(())
}
