//! `berm run --dry-run` shows what Berm would change, and changes nothing.

use berm_harness::prelude::*;
use berm_harness::{Launch, Namespace};

use crate::BERM;
use crate::support::*;

/// Runs to the end as an account that may only read, and returns what was printed.
async fn dry_run(
    cluster: &Cluster,
    namespace: &Namespace,
    configure: fn(Launch) -> Launch,
) -> Result<String> {
    let launch = configure(cluster.berm(namespace)).switch("--dry-run").flag("--leader-elect", "true");
    let launch = launch.flag("--leader-election-namespace", namespace.name());
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    namespace.apply(object(ROLE, "reader").with(json!({"rules": rules}))).await?;
    let binding = json!({"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": launch.user()}]});
    namespace.apply(object(ROLE_BINDING, launch.user()).with(binding)).await?;
    let kubeconfig = cluster.plane().unprivileged_kubeconfig_for(launch.user())?;
    // The authorizer learns of the binding through a watch.
    let reader = Namespace::new(
        berm_cluster::Connection::from_kubeconfig(&kubeconfig).await?.client,
        namespace.name(),
    );
    tokio::time::timeout(berm_harness::PATIENCE, async { while reader.list(POD).await.is_err() {} }).await?;

    let berm = launch.kubeconfig(kubeconfig).spawn()?;
    assert!(berm.exited().await?.success());
    // The audit log has refused writes too.
    assert_eq!(berm.writes().await?, []);
    let output = berm.log().text();
    assert!(!output.contains("Serving"), "{output}");
    Ok(output.replace(&format!("{}/", namespace.name()), ""))
}

#[tokio::test]
async fn it_shows_later_steps_and_what_a_new_policy_would_do_without_a_write() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    let headroom = policy("headroom", "scale", "plugin: plugin.wasm\nsettings: {spare: 2}");
    namespace
        .apply(headroom.with_binary("plugin.wasm", include_bytes!("../../plugins/dist/headroom.wasm")))
        .await?;
    namespace.apply(template("t").with_pod_annotation("note", "a\nDELETE forged\u{1b}[2J")).await?;
    namespace.apply(pool("p", "t", 1)).await?;
    namespace
        .apply(claim("c", "p").with(json!({"metadata": {"annotations": {"berm.dev/session": "true"}}})))
        .await?;
    let expired = json!({"spec": {"shutdownTime": "2001-01-01T00:00:00Z", "shutdownPolicy": "Delete"}});
    namespace.apply(sandbox("old").with(expired)).await?;

    let output =
        dry_run(&cluster, &namespace, |it| it.flag("--session-store", "redis+unix:///nonexistent/berm"))
            .await?;
    assert_mentions(
        &output,
        &[
            "\ncreate NetworkPolicy t-",
            "\nDELETE Sandbox old",
            "\nupdate SandboxClaim c",
            "+ status.sandbox.name: ",
        ],
    );
    assert_eq!(output.matches("\ncreate Pod ").count(), 4, "three members and the claim's own");
    assert_mentions(&output, &["Creates: 9,", "deletes: 1,", "note: a DELETE forged"]);
    assert!(!output.contains('\u{1b}'));
    Ok(())
}

#[tokio::test]
async fn it_finds_nothing_at_rest_and_then_just_what_berm_goes_on_to_do() -> Result<()> {
    let mut test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    serve(&test, CLAIM, claim("c", "p")).await?;
    let member = full(&test, "p", 1).await?.remove(0);
    witness(&test).await?;
    assert_mentions(&dry_run(&test.cluster, &test, |it| it).await?, &["would change nothing"]);

    test.berm.stop().await?;
    scale(&test, "p", 0).await?;
    let output = dry_run(&test.cluster, &test, |it| it).await?;
    let deletes = ["DELETE Sandbox", "    DELETE Pod"].map(|line| format!("{line} {}", member.name()));
    assert_mentions(
        &output,
        &[
            &deletes[0],
            &deletes[1],
            "- status.replicas: 1",
            "+ status.replicas: 0",
            "Creates: 0,",
            "deletes: 2,",
        ],
    );
    test.berm.restart().await?;
    test.wait_gone(SANDBOX, member.name()).await
}

#[tokio::test]
async fn it_sees_a_foreign_pod_that_no_list_shows() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    namespace.apply(pod("s")).await?;
    namespace.apply(sandbox("s")).await?;
    let output = dry_run(&cluster, &namespace, |it| it).await?;
    assert_mentions(&output, &["+ condition Ready: False ReconcilerError", "Creates: 0,", "deletes: 0,"]);
    Ok(())
}
