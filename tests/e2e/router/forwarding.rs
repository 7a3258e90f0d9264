//! Where a request goes, what changes on the way, and what is refused.

use berm_harness::Proxy;
use berm_harness::prelude::*;

use super::client::Call;
use super::{Rig, wait_for_error, wait_for_gauge};
use crate::policies::enforce;
use crate::support::*;

#[tokio::test]
async fn a_request_arrives_as_it_was_sent_but_for_what_is_the_routers() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    for path in ["/download/a%2Fb", "//a/../%2E%2e/b?x=%26&y", "/healthz"] {
        assert_eq!(rig.call(&router, "s").path(path).served().await?["uri"], path);
    }
    let own = Call::to(router.address).path("/healthz").served().await?;
    assert_eq!(own, json!({"status": "ok"}));

    serve(&rig, SANDBOX, sandbox("other")).await?;
    let (pod, other) = (rig.get(POD, "s").await?, rig.get(POD, "other").await?);
    let call = (rig.call(&router, "s").header("x-sandbox-pod-ip", other.text("/status/podIP")))
        .header("authorization", "Bearer secret")
        .header("x-sandboxd-token", "passes")
        .header("x-forwarded-for", "10.0.0.1")
        .header("forwarded", "for=10.0.0.1")
        .header("connection", "x-hop")
        .header("x-hop", "1");
    let reply = call.mebibytes(1).send().await?;
    assert_eq!(
        (reply.error(), reply.body.text("/pod"), &reply.body["bytes"]),
        ("", pod.uid(), &json!(1 << 20))
    );
    let mut headers = reply.body["headers"].as_object().cloned().unwrap_or_default();
    headers.retain(|name, _| !name.starts_with("x-sandbox-"));
    let expected = json!({
        "host": format!("{}:{}", pod.text("/status/podIP"), rig.servers.port),
        "transfer-encoding": "chunked",
        "x-sandboxd-token": "passes",
        "x-forwarded-for": "127.0.0.1",
        "x-forwarded-host": "router.example",
        "x-forwarded-proto": "http",
    });
    assert_eq!(Value::from(headers), expected);

    let served = [("code", "200"), ("sandbox_namespace", rig.name())];
    let count = |it: &berm_harness::Metrics| it.sum("sandbox_router_requests_total", &served);
    assert_eq!(count(&router.process.metrics_once(|it| count(it) == Some(4.0)).await?), Some(4.0));
    Ok(())
}

#[tokio::test]
async fn a_sandbox_that_will_not_answer_is_refused_at_once_with_the_reason() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    let rules =
        "plugin: builtin:rules\nsettings: {rules: [{when: {cause: ImagePullBackOff}, then: roll-back}]}";
    enforce(&rig, policy("fail-fast", "rollback", rules)).await?;
    let member = warm_pool(&rig, "p", 1).await?.remove(0);
    for (manifest, reason) in [
        (sandbox("suspended").with(mode("Suspended")), "SandboxSuspended"),
        (sandbox("expired").with_spec(json!({"shutdownTime": in_seconds(-1)})), "SandboxExpired"),
        (sandbox("rolled-back").with_image(BAD_IMAGE), "PodFailed"),
        (sandbox("finished").with_pod_annotation(BEHAVIOR, "succeeded"), "PodSucceeded"),
        (sandbox("host-network").with_pod_spec(json!({"hostNetwork": true})), "DependenciesReady"),
        (invalid_sandbox("invalid"), "InvalidConfiguration"),
    ] {
        let applied = rig.apply(manifest).await?;
        rig.wait(SANDBOX, applied.name(), |it| it.reason("Ready") == reason).await?;
    }

    for (name, status, reason) in [
        ("nobody", 404, "unknown"),
        (member.name(), 404, "unclaimed"),
        ("suspended", 409, "suspended"),
        ("expired", 410, "expired"),
        ("rolled-back", 409, "rolled-back"),
        ("finished", 409, "finished"),
        ("host-network", 403, "host-network"),
        ("invalid", 409, "invalid"),
    ] {
        let reply = rig.call(&router, name).send().await?;
        assert_eq!((reply.status, reply.error()), (status, reason));
        assert_mentions(reply.body.text("/detail"), &[name]);
    }
    let reply = rig.call(&router, "Not A Name").send().await?;
    assert_eq!((reply.status, reply.body), (400, json!({"detail": "Invalid sandbox ID format."})));
    assert_eq!(rig.servers.requests(), [] as [Value; 0]);
    Ok(())
}

#[tokio::test]
async fn a_claim_that_the_routers_watch_has_yet_to_show_is_waited_for() -> Result<()> {
    let rig = Rig::start().await?;
    let proxy = Proxy::start(&rig.cluster, "lagging-router").await?;
    warm_pool(&rig, "p", 1).await?;
    let router = rig.routers.start("one", |it| it.kubeconfig(proxy.kubeconfig())).await?;

    let lag = proxy.lag(SANDBOX);
    let served = serve(&rig, CLAIM, claim("c", "p")).await?;
    let call = rig.call(&router, bound(&served)).in_background();
    wait_for_gauge(&router, "inflight_requests", 1.0).await?;
    witness(&rig).await?;
    lag.lift().await?;
    assert_eq!(call.await??["pod"], rig.get(POD, bound(&served)).await?.uid());
    Ok(())
}

#[tokio::test]
async fn requests_follow_a_sandbox_to_its_new_pod_and_go_on_without_the_controller() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    let first = rig.call(&router, "s").served().await?;
    rig.patch(SANDBOX, "s", mode("Suspended")).await?;
    rig.wait_gone(POD, "s").await?;
    wait_for_error(|| rig.call(&router, "s"), "suspended").await?;
    rig.patch(SANDBOX, "s", mode("Running")).await?;
    let second = rig.call(&router, "s").served().await?;
    assert_eq!(second["pod"], rig.get(POD, "s").await?.uid());
    assert_ne!(first["headers"]["host"], second["headers"]["host"]);

    rig.berm.kill().await?;
    wait_for_gauge(&router, "leader_connected", 0.0).await?;
    assert_eq!(rig.call(&router, "s").served().await?["pod"], second["pod"]);
    Ok(())
}

/// As after a reboot of its node: a pod's status still names an address that another pod has been given.
#[tokio::test]
async fn a_pod_that_reuses_an_address_never_gets_the_requests_of_the_pod_that_had_it() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it.flag("--hold-timeout", "500ms")).await?;
    let address = rig.get(POD, "s").await?["status"]["podIP"].take();
    rig.annotate(POD, "s", BEHAVIOR, "manual").await?;
    // The controller must not be what saves the router.
    rig.apply(sandbox("thief").with_pod_annotation(BEHAVIOR, "manual")).await?;
    let thief = rig.wait(POD, "thief", |it| it["spec"]["nodeName"].is_string()).await?;
    rig.berm.kill().await?;
    rig.call(&router, "s").served().await?;

    let running = json!({"status": {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}]}});
    rig.patch_subresource(POD, "thief", "status", running.clone()).await?;
    wait_for_error(|| rig.call(&router, "s"), "not-ready").await?;
    rig.delete_now(POD, "s").await?;
    rig.annotate(POD, "thief", "listen", "now").await?;
    let direct = || {
        super::client::Call::to(
            (address.as_str().unwrap().parse::<std::net::IpAddr>().unwrap(), rig.servers.port).into(),
        )
    };
    let is_taken = || async { Ok(direct().served().await.ok().filter(|it| it["pod"] == thief.uid())) };
    assert!(berm_harness::poll(is_taken).await?.is_some());

    assert_eq!(rig.call(&router, "s").path("/secret").send().await?.error(), "not-ready");
    assert!(rig.servers.requests().iter().all(|it| it["uri"] != "/secret"));
    Ok(())
}
