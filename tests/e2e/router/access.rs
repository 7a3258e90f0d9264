//! G12: who may reach a sandbox, and whom the controller believes.

use berm_harness::prelude::*;
use berm_harness::{Router, poll, token};

use super::{Rig, wait_for_gauge};
use crate::lifelong::{is_asleep, on_request};
use crate::policies::enforce;
use crate::support::*;

const AUDIENCE: &str = "berm.dev/router";

async fn bearer(rig: &Rig, account: &str, audience: &str) -> Result<String> {
    rig.apply(object(SERVICE_ACCOUNT, account)).await?;
    Ok(format!("Bearer {}", token(rig, account, audience, None).await?))
}

#[tokio::test]
async fn under_rbac_a_caller_without_the_right_reaches_nothing_wakes_nothing_and_learns_nothing() -> Result<()>
{
    let (rig, router) =
        Rig::with_router(|it| it.flag("--authz-mode", "rbac").flag("--authz-tokenreview-ttl", "1s")).await?;
    let rule = json!({"apiGroups": ["agents.x-k8s.io"], "resources": ["sandboxes/proxy"], "resourceNames": ["s"], "verbs": ["create"]});
    rig.apply(object(ROLE, "reach").with(json!({"rules": [rule]}))).await?;
    let subject = json!({"kind": "ServiceAccount", "name": "owner", "namespace": rig.name()});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reach"});
    rig.apply(object(ROLE_BINDING, "reach").with(json!({"subjects": [subject], "roleRef": role}))).await?;
    serve(&rig, SANDBOX, sandbox("running")).await?;
    enforce(&rig, on_request("")).await?;
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    rig.wait(SANDBOX, "s", is_asleep).await?;

    let (owner, stranger) =
        (bearer(&rig, "owner", AUDIENCE).await?, bearer(&rig, "stranger", AUDIENCE).await?);
    for (header, status, detail) in [
        ("", 401, "unauthenticated"),
        ("Bearer nonsense", 401, "unauthenticated"),
        (&bearer(&rig, "owner", "").await?, 401, "unauthenticated"),
        (&stranger, 403, "forbidden"),
    ] {
        for name in ["s", "running", "nobody"] {
            let reply = rig.call(&router, name).header("authorization", header).send().await?;
            assert_eq!((reply.status, reply.body), (status, json!({"detail": detail})), "{name}");
        }
    }
    assert_eq!(rig.call(&router, "running").header("authorization", &owner).send().await?.status, 403);
    witness(&rig).await?;
    assert!(is_asleep(&rig.get(SANDBOX, "s").await?) && rig.servers.requests().is_empty());
    assert!(!router.process.metrics().await?.text.contains(rig.name()));

    let call = || rig.call(&router, "s").header("authorization", &owner);
    assert!(call().served().await?["headers"]["authorization"].is_null());
    rig.delete(ROLE_BINDING, "reach").await?;
    assert!(poll(|| async { Ok((call().send().await?.status == 403).then_some(())) }).await?.is_some());
    Ok(())
}

#[tokio::test]
async fn under_tokenreview_any_valid_token_or_none_will_do() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it.flag("--authz-mode", "tokenreview")).await?;
    for (header, status) in [(&*bearer(&rig, "anyone", "").await?, 200), ("", 200), ("Bearer nonsense", 401)]
    {
        assert_eq!(rig.call(&router, "s").header("authorization", header).send().await?.status, status);
    }
    Ok(())
}

#[tokio::test]
async fn the_controller_hears_nobody_but_a_router() -> Result<()> {
    let (rig, _router) = Rig::with_router(|it| it).await?;
    enforce(&rig, on_request("")).await?;
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    rig.wait(SANDBOX, "s", is_asleep).await?;

    let (own, account, audience) = (&rig.routers.namespace, rig.routers.account(), "berm.dev/controller");
    let (router_pod, tenant_pod) = (rig.routers.create_pod("real").await?, rig.create(pod("tenant")).await?);
    let mut impostors = Vec::new();
    for (token, complaint) in [
        (token(&rig, "default", audience, Some(&tenant_pod)).await?, "not of the account"),
        (token(own, account, "", Some(&router_pod)).await?, "not a valid one"),
        (token(own, account, audience, None).await?, "bound to no pod"),
        ("nonsense".into(), "not a valid one"),
    ] {
        let launch = rig.routers.with_token(rig.routers.launch(&router_pod).await?, &token)?;
        let impostor = Router::start(launch, Value::Null).await?;
        let call = rig.call(&impostor, "s").in_background();
        wait_for_gauge(&impostor, "held_requests", 1.0).await?;
        assert_mentions(&impostor.process.log().wait_for("the leader refuses").await?, &[complaint]);
        impostors.push((impostor, call));
    }
    witness(&rig).await?;
    assert!(is_asleep(&rig.get(SANDBOX, "s").await?));
    assert_eq!(rig.berm.metrics().await?.sum("berm_routers", &[("state", "connected")]), Some(1.0));
    Ok(())
}

#[tokio::test]
async fn a_router_for_several_namespaces_reaches_those_and_no_other() -> Result<()> {
    let rig = Rig::start().await?;
    let (empty, admin) = (rig.cluster.namespace().await?, rig.cluster.plane().kubeconfig());
    serve(&rig, SANDBOX, sandbox("s")).await?;
    let router = async |name, served: [&str; 2]| {
        rig.routers
            .start(name, |launch| launch.kubeconfig(admin).flag("--namespace", &served.join(",")))
            .await
    };
    rig.call(&router("both", [empty.name(), rig.name()]).await?, "s").served().await?;
    let elsewhere = router("elsewhere", [empty.name(), "default"]).await?;
    assert_eq!(rig.call(&elsewhere, "s").send().await?.status, 404);
    Ok(())
}
