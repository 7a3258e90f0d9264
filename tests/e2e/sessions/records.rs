//! What a record says, and how it follows its claim.

use jiff::Timestamp;

use super::*;

fn endpoint(record: &Value) -> &str {
    record.text("/entryPoints/0/endpoint")
}

#[tokio::test]
async fn a_ready_claim_has_a_record_in_the_format_of_the_api() -> Result<()> {
    let store = Store::start().await?;
    let test = start(&store.valkey.url()).await?;
    let plain = serve(&test, CLAIM, claim("plain", "p")).await?;
    let claim = serve(&test, CLAIM, session("c")).await?;
    let record = store.record(&claim).await?;

    let created: Timestamp = claim.text("/metadata/creationTimestamp").parse()?;
    let expires = Timestamp::from_second(created.as_second() + 8 * 3600)?;
    let ip = claim.text("/status/sandbox/podIPs/0");
    let entry = |port: u16| json!({"path": "/", "protocol": "HTTP", "endpoint": format!("{ip}:{port}")});
    let expected = json!({
        "kind": "SandboxClaim",
        "name": "c",
        "sandboxNamespace": test.name(),
        "sandboxId": test.get(SANDBOX, "c").await?.uid(),
        "sessionId": claim.uid(),
        "entryPoints": [entry(8080), entry(9000)],
        "createdAt": created,
        "expiresAt": expires,
        "idleTimeout": "15m0s",
        "status": "ready",
    });
    assert_eq!(record, expected);
    let [expiry, activity] = store.scores(&claim).await?;
    assert_eq!(expiry, Some(expires.as_second()));
    assert!(activity >= Some(created.as_second()), "{activity:?}");
    assert_eq!(store.run::<i64>(&format!("TTL session:{}", claim.uid())).await?, -1);
    assert_eq!(store.record(&plain).await?, Value::Null);

    test.delete(CLAIM, "c").await?;
    store.wait_gone(&claim).await
}

#[tokio::test]
async fn a_claim_that_waits_for_its_pod_has_a_placeholder() -> Result<()> {
    let store = Store::start().await?;
    let test = start(&store.valkey.url()).await?;
    test.patch(TEMPLATE, "t", json!({}).with_pod_annotation(BEHAVIOR, "unready")).await?;
    witness(&test).await?;
    let end = "2999-01-01T00:00:00Z";
    let claim = test.apply(session("c").with(json!({"spec": {"lifecycle": {"shutdownTime": end}}}))).await?;
    test.wait(SANDBOX, "c", |_| true).await?;

    let record = store.record(&claim).await?;
    let fields = ["status", "sandboxId", "entryPoints", "expiresAt"].map(|field| record.get(field).cloned());
    assert_eq!(fields, [json!("creating"), json!(""), Value::Null, json!(end)].map(Some));
    Ok(())
}

#[tokio::test]
async fn the_record_follows_a_suspension_and_the_new_pod() -> Result<()> {
    let store = Store::start().await?;
    let test = start(&store.valkey.url()).await?;
    let member = warm_pool(&test, "warm", 1).await?.remove(0);
    let claim = serve(&test, CLAIM, claim("c", "warm").with_annotation(SESSION, "true")).await?;
    assert_eq!(store.record(&claim).await?["sandboxId"], member.uid());

    let claim = serve(&test, CLAIM, session("d")).await?;
    let first = store.record(&claim).await?;
    let used = 32_000_000_000;
    store.run::<()>(&format!("ZADD session:last_activity {used} {}", claim.uid())).await?;
    test.patch(SANDBOX, "d", mode("Suspended")).await?;
    let suspended = store.wait(&claim, |record| record["status"] == "not-ready").await?;
    assert_eq!(endpoint(&suspended), "");
    test.wait_gone(POD, "d").await?;

    test.patch(SANDBOX, "d", mode("Running")).await?;
    let second = store.wait(&claim, |record| record["status"] == "ready").await?;
    assert_eq!(endpoint(&second), format!("{}:8080", test.get(POD, "d").await?.text("/status/podIP")));
    assert_ne!(endpoint(&second), endpoint(&first));
    assert_eq!(store.scores(&claim).await?[1], Some(used), "the router's note of use was overwritten");
    Ok(())
}

#[tokio::test]
async fn records_return_after_a_flush_with_no_write_to_kubernetes() -> Result<()> {
    let store = Store::start().await?;
    let test = start(&store.valkey.url()).await?;
    let mut served = Vec::new();
    for name in ["a", "b", "c"] {
        let claim = serve(&test, CLAIM, session(name)).await?;
        served.push((store.record(&claim).await?, claim));
    }
    witness(&test).await?;
    let before = writes(&test).await?.len();

    store.run::<()>("SCRIPT FLUSH").await?;
    store.run::<()>("FLUSHALL").await?;
    for (record, claim) in &served {
        store.wait(claim, |repaired| repaired == record).await?;
        assert!(store.scores(claim).await?.iter().all(Option::is_some));
    }
    assert_eq!(writes(&test).await?.len(), before);
    Ok(())
}

#[tokio::test]
async fn a_claim_that_was_deleted_while_berm_was_down_loses_its_record_and_no_other_goes() -> Result<()> {
    let store = Store::start().await?;
    let foreign = json!({"metadata": {"uid": "5f0c1a52-0000-4000-8000-000000000000"}});
    let (id, record) = (foreign.uid(), json!({"kind": "SandboxClaim", "name": "gone", "status": "ready"}));
    store.run::<()>(&format!("SET session:{id} {record}")).await?;
    store.run::<()>(&format!("ZADD session:expiry 1 {id}")).await?;
    store.run::<()>(&format!("ZADD session:last_activity 2 {id}")).await?;

    let mut test = start(&store.valkey.url()).await?;
    let neighbour = start(&store.valkey.url()).await?;
    let theirs = serve(&neighbour, CLAIM, session("c")).await?;
    // Stopped, so that it cannot repair what the other removes.
    neighbour.berm.stop().await?;
    let (kept, gone) =
        (serve(&test, CLAIM, session("kept")).await?, serve(&test, CLAIM, session("gone")).await?);
    test.berm.kill().await?;
    test.delete(CLAIM, "gone").await?;
    test.wait_gone(CLAIM, "gone").await?;
    assert_eq!(store.record(&gone).await?["status"], "ready");

    test.berm.restart().await?;
    store.wait_gone(&gone).await?;
    witness(&test).await?;
    assert_eq!(store.record(&kept).await?["status"], "ready");
    assert_eq!(store.record(&theirs).await?["status"], "ready", "another namespace lost its record");
    assert_eq!((store.record(&foreign).await?, store.scores(&foreign).await?), (record, [Some(1), Some(2)]));
    Ok(())
}

#[tokio::test]
async fn a_pod_on_the_host_network_gets_no_session() -> Result<()> {
    let store = Store::start().await?;
    let test = start(&store.valkey.url()).await?;
    test.apply(template("host").with(json!({"spec": {"podTemplate": {"spec": {"hostNetwork": true}}}})))
        .await?;
    test.apply(pool("host", "host", 1)).await?;
    full(&test, "host", 1).await?;
    test.apply(claim("c", "host").with_annotation(SESSION, "true")).await?;
    let claim = test.wait(CLAIM, "c", |claim| claim.reason("Ready") == "InvalidConfiguration").await?;
    assert_mentions(claim.message("Ready"), &["hostNetwork"]);
    store.wait_gone(&claim).await
}
