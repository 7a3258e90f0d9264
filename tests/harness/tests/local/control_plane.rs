//! What the running control plane offers.

use berm_harness::Namespace;
use berm_harness::prelude::*;
use berm_local::connect;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::{Api, ResourceExt};

use crate::{WIDGET, cluster};

#[tokio::test]
async fn the_garbage_collector_follows_custom_owners() -> Result<()> {
    let namespace = cluster().await?.namespace().await?;
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Widget"));
    let widgets = Api::namespaced_with(namespace.client(), namespace.name(), &resource);
    let widget = widgets.create(&PostParams::default(), &DynamicObject::new("owner", &resource)).await?;
    let owner =
        json!({"apiVersion": WIDGET.api_version, "kind": WIDGET.name, "name": "owner", "uid": widget.uid()});
    namespace.create(pod("child").with(json!({"metadata": {"ownerReferences": [owner]}}))).await?;
    namespace.wait(POD, "child", Value::is_ready).await?;

    namespace.delete(WIDGET, "owner").await?;
    namespace.wait_gone(POD, "child").await
}

#[tokio::test]
async fn quotas_are_enforced() -> Result<()> {
    let namespace = cluster().await?.namespace().await?;
    namespace.apply(object(QUOTA, "none").with(json!({"spec": {"hard": {"pods": "0"}}}))).await?;
    namespace.wait(QUOTA, "none", |quota| quota["status"]["used"]["pods"] == "0").await?;
    let error = namespace.create(pod("excess")).await.unwrap_err();
    assert!(format!("{error:#}").contains("exceeded quota"), "{error:#}");
    Ok(())
}

#[tokio::test]
async fn the_audit_log_has_each_users_writes_and_no_reads() -> Result<()> {
    let cluster = cluster().await?;
    let name = cluster.namespace().await?.name().to_owned();
    let alice = Namespace::new(cluster.plane().client_for("alice").await?, &name);
    let bob = Namespace::new(connect(&cluster.plane().unprivileged_kubeconfig_for("bob")?).await?, &name);

    alice.create(object(CONFIG_MAP, "a")).await?;
    alice.get(CONFIG_MAP, "a").await?;
    bob.delete(CONFIG_MAP, "a").await.unwrap_err();
    alice.annotate(CONFIG_MAP, "a", "key", "value").await?;

    for (user, expected) in [
        ("alice", vec!["create configmaps a (201)", "patch configmaps a (200)"]),
        ("bob", vec!["delete configmaps a (403)"]),
    ] {
        let writes = cluster.audit().writes_by(user).await?;
        assert_eq!(writes.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_history_has_every_change_up_to_the_moment_it_is_read() -> Result<()> {
    let namespace = cluster().await?.namespace().await?;
    namespace.create(object(CONFIG_MAP, "old")).await?;
    let history = namespace.record(CONFIG_MAP).await?;
    namespace.apply(policy("new", "scale", "plugin: a.gz").with_binary("a.gz", &gzip(b"a"))).await?;
    namespace.annotate(CONFIG_MAP, "new", "key", "value").await?;
    namespace.delete(CONFIG_MAP, "old").await?;

    let changes = history.changes().await?;
    let seen: Vec<_> = changes.iter().map(|change| (change.seen, change.object.name())).collect();
    assert_eq!(
        seen,
        [(Seen::Listed, "old"), (Seen::Added, "new"), (Seen::Modified, "new"), (Seen::Deleted, "old")]
    );
    Ok(())
}
