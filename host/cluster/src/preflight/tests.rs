use anyhow::Result;
use berm_harness::Namespace;
use serde_json::json;

use super::*;
use crate::test_cluster;

fn scope(namespace: &str, extensions: bool) -> Scope {
    let name = || namespace.to_owned();
    Scope {
        namespaces: Namespaces::from_iter([namespace]),
        policy_namespace: name(),
        lease_namespace: Some(name()),
        extensions,
        read_only: false,
    }
}

async fn admin(user: &str) -> Result<Connection> {
    Connection::from_kubeconfig(&test_cluster::shared().await?.plane().kubeconfig_for(user)?).await
}

/// An account that has these verbs on everything in the namespace, and no other right.
async fn account(namespace: &Namespace, verbs: &[&str]) -> Result<Connection> {
    let (user, rbac) = (namespace.name(), "rbac.authorization.k8s.io/v1");
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]);
    let role = json!({"apiVersion": rbac, "kind": "Role", "metadata": {"name": user}, "rules": rules});
    let binding = json!({
        "apiVersion": rbac,
        "kind": "RoleBinding",
        "metadata": {"name": user},
        "roleRef": {"kind": "Role", "name": user},
        "subjects": [{"kind": "User", "name": user}],
    });
    namespace.create(role).await?;
    namespace.create(binding).await?;

    let kubeconfig = test_cluster::shared().await?.plane().unprivileged_kubeconfig_for(user)?;
    let connection = Connection::from_kubeconfig(&kubeconfig).await?;
    // The authorizer learns of the binding through a watch.
    let pods = format!("/api/v1/namespaces/{user}/pods");
    let in_force = async { while read(&connection.client, pods.clone()).await.is_err() {} };
    tokio::time::timeout(berm_harness::PATIENCE, in_force).await?;
    Ok(connection)
}

#[tokio::test]
async fn a_fit_cluster_passes_without_a_write() -> Result<()> {
    check(&admin("preflight").await?, &scope("default", false)).await?;
    assert!(test_cluster::shared().await?.audit().writes_by("preflight").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_closed_port_is_no_cluster() -> Result<()> {
    let socket = berm_harness::closed_port()?;
    let url = format!("http://{}", socket.local_addr()?);
    let problem = check(&Connection::new(kube::Config::new(url.parse()?))?, &scope("default", true)).await;
    assert!(
        matches!(&problem, Err(PreflightError::NoCluster { server, cause }) if *server == url && cause.contains("refused")),
        "{problem:?}"
    );
    Ok(())
}

#[tokio::test]
async fn exactly_the_missing_crds_are_named() -> Result<()> {
    let problem = check(&admin("admin").await?, &scope("default", true)).await;
    let Err(PreflightError::NoCrds { resources }) = problem else { panic!("{problem:?}") };
    let plurals = ["sandboxtemplates", "sandboxwarmpools", "sandboxclaims"];
    assert_eq!(resources, plurals.map(|plural| format!("{plural}.extensions.agents.x-k8s.io")));
    Ok(())
}

#[tokio::test]
async fn an_account_that_cannot_watch_is_told_all_that_it_needs() -> Result<()> {
    let namespace = test_cluster::shared().await?.namespace().await?;
    let problem = check(&account(&namespace, &["get", "list"]).await?, &scope(namespace.name(), false)).await;
    let Err(PreflightError::TooFewRights { refusals, needed }) = problem else { panic!("{problem:?}") };
    assert_eq!(refusals.len(), 5, "{refusals:?}");
    assert!(refusals.iter().all(|refusal| refusal.contains("cannot watch")), "{refusals:?}");
    let status = format!("patch on sandboxes.agents.x-k8s.io/status in namespace {}", namespace.name());
    assert!(needed.contains(&status), "{needed:?}");
    Ok(())
}

#[tokio::test]
async fn roles_are_enough_for_one_namespace_but_not_for_all() -> Result<()> {
    let namespace = test_cluster::shared().await?.namespace().await?;
    let (connection, confined) = (account(&namespace, &["*"]).await?, scope(namespace.name(), false));
    check(&connection, &confined).await?;
    let problem = check(&connection, &Scope { namespaces: Namespaces::ALL, ..confined }).await;
    assert!(matches!(problem, Err(PreflightError::TooFewRights { .. })), "{problem:?}");
    Ok(())
}
