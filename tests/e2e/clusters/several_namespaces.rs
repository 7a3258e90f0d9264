//! A release for a list of namespaces, which has a Role and its own watches in each.

use berm_harness::Release;
use berm_harness::prelude::*;

use crate::BERM;
use crate::kubectl::berm;
use crate::support::*;

#[tokio::test]
async fn it_serves_each_with_no_cluster_wide_right_and_leaves_the_rest_alone() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let (own, first, second) =
        (cluster.namespace().await?, cluster.namespace().await?, cluster.namespace().await?);
    let release = Release::new(&cluster, "berm", own.name());
    release
        .install(&json!({"crds": {"install": false}, "watchNamespaces": [first.name(), second.name()]}))
        .await?;
    assert!(!release.helm(&["get", "manifest", "berm"]).await?.contains("kind: Cluster"));
    let deployment = own.get(DEPLOYMENT, "berm").await?;
    let mut arguments =
        deployment.items("/spec/template/spec/containers/0/args").iter().filter_map(Value::as_str);
    let served = arguments.find_map(|it| it.strip_prefix("--namespace=")).unwrap();

    let unserved = own.apply(sandbox("unserved")).await?;
    for tenant in [&first, &second] {
        tenant.apply(sandbox("early")).await?;
        release.kubeconfig(tenant.name(), own.name()).await?;
    }
    let (_, forecast) =
        berm(&cluster, &format!("run --dry-run --namespace {served} --policy-namespace {}", own.name()))
            .await?;
    assert_mentions(&forecast, &[&format!("{}/early", first.name()), &format!("{}/early", second.name())]);

    let kubeconfig = release.kubeconfig(first.name(), own.name()).await?;
    let mut berm = cluster.berm(&own).flag("--namespace", served).kubeconfig(kubeconfig).start().await?;
    // What is in the way in one namespace holds up no other.
    forbid_pods(&first, "none").await?;
    first.apply(template("t")).await?;
    first.apply(pool("p", "t", 0)).await?;
    first.apply(claim("c", "p")).await?;
    first.wait(CLAIM, "c", has_cause("QuotaExceeded")).await?;
    let member = warm_pool(&second, "p", 1).await?.remove(0);
    assert_eq!(bound(&serve(&second, CLAIM, claim("c", "p")).await?), member.name());

    berm.stop().await?;
    first.delete(QUOTA, "none").await?;
    berm.restart().await?;
    first.wait(CLAIM, "c", Value::is_ready).await?;
    assert_eq!(bound(&second.get(CLAIM, "c").await?), member.name());
    full(&second, "p", 1).await?;
    assert_eq!(own.get(SANDBOX, "unserved").await?, unserved);
    Ok(())
}
