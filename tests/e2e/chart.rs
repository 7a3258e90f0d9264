//! The Helm chart itself. Most other tests run with the rights that it gives.

use berm_harness::prelude::*;
use berm_harness::{CHART, Namespace, Release};

use crate::BERM;
use crate::kubectl::{ROOT, command, kubectl};
use crate::support::*;

fn everything() -> Result<Value> {
    Ok(serde_saphyr::from_str(&std::fs::read_to_string(format!("{ROOT}/tests/chart/everything.yaml"))?)?)
}

fn container(deployment: &Value) -> &Value {
    deployment.at("/spec/template/spec/containers/0")
}

fn arguments(deployment: &Value) -> Vec<&str> {
    container(deployment).items("/args").iter().filter_map(Value::as_str).collect()
}

#[tokio::test]
async fn it_has_the_binarys_crds_and_version() -> Result<()> {
    let crds: Vec<Value> =
        serde_saphyr::from_multiple(&std::fs::read_to_string(format!("{CHART}/files/crds.yaml"))?)?;
    assert!(crds == Cluster::crds_of(BERM).await?, "the chart's CRDs are outdated: run `make crds`");
    let chart: Value = serde_saphyr::from_str(&std::fs::read_to_string(format!("{CHART}/Chart.yaml"))?)?;
    assert_eq!([chart.text("/version"), chart.text("/appVersion")], [env!("CARGO_PKG_VERSION"); 2]);
    Ok(())
}

#[tokio::test]
async fn with_no_values_it_serves_the_whole_cluster_and_an_uninstall_keeps_the_sandboxes() -> Result<()> {
    let cluster = Cluster::with_crds(BERM, Vec::new()).await?;
    let (own, tenant) = (cluster.namespace().await?, cluster.namespace().await?);
    let release = Release::new(&cluster, "berm", own.name());
    release.install(&json!({})).await?;
    kubectl(&cluster, &own, "wait --for=condition=Established crd --all").await?;

    let deployment = own.get(DEPLOYMENT, "berm").await?;
    assert_eq!(container(&deployment)["image"], concat!("localhost/berm:", env!("CARGO_PKG_VERSION")));
    let mut launch = cluster.berm(&own).without("--namespace").without("--leader-elect");
    for (flag, value) in arguments(&deployment).into_iter().filter_map(|word| word.split_once('=')) {
        launch = launch.flag(flag, value);
    }
    let berm = launch.kubeconfig(release.kubeconfig("", own.name()).await?).start().await?;
    warm_pool(&tenant, "p", 1).await?;
    let served = serve(&tenant, CLAIM, claim("c", "p")).await?;

    let settle = json!({"hook": "snapshot", "plugin": "builtin:settle", "settings": {"minReady": "1s"}});
    release.install(&json!({"policies": {"settle": settle}})).await?;
    own.wait(CONFIG_MAP, "settle", |policy| policy.annotation("berm.dev/state") == Some("Active")).await?;
    assert_eq!(
        own.get(DEPLOYMENT, "berm").await?["spec"],
        deployment["spec"],
        "a policy must restart nothing"
    );
    // Berm's answer on the ConfigMap must not stand in the way of Helm's next apply.
    release.install(&json!({"policies": {"settle": settle.with(json!({"priority": 5}))}})).await?;

    let writes = cluster.audit().writes_by(&release.user()).await?;
    assert!(writes.len() > 5 && writes.iter().all(|write| write.code != 403), "{writes:#?}");
    berm.stop().await?;
    release.helm(&["uninstall", "berm"]).await?;
    assert_eq!(tenant.get(CLAIM, "c").await?, served);
    release.install(&json!({})).await.map(drop)
}

#[tokio::test]
async fn its_account_has_no_right_that_berm_does_not_need() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let (own, tenant) = (cluster.namespace().await?, cluster.namespace().await?);
    let (own, tenant) = (own.name(), tenant.name());
    for (name, served) in [("berm-everywhere", ""), ("berm-here", tenant)] {
        let release = Release::new(&cluster, name, own);
        let values = json!({"crds": {"install": false}, "watchNamespace": served, "plugins": {"pullSecrets": ["login"]}});
        release.install(&values).await?;
        release.kubeconfig(served, own).await?;
        for (verb, resource, namespace, expected) in [
            ("get", "secrets/login", own, true),
            ("get", "secrets/other", own, false),
            ("get", "secrets/login", tenant, false),
            ("list", "secrets", own, false),
            ("patch", "configmaps", own, true),
            ("patch", "configmaps", tenant, false),
            ("update", "leases.coordination.k8s.io/other", own, false),
            ("delete", "persistentvolumeclaims", tenant, false),
            ("list", "pods", "", served.is_empty()),
            ("create", "pods", own, served.is_empty()),
            ("watch", "nodes", "", served.is_empty()),
            ("patch", "nodes", "", false),
        ] {
            assert_eq!(
                release.may(verb, resource, namespace).await?,
                expected,
                "{name}: {verb} {resource} in {namespace:?}"
            );
        }
        let manifest = release.helm(&["get", "manifest", name]).await?;
        assert_eq!(manifest.contains("kind: Cluster"), served.is_empty());
    }
    Ok(())
}

/// The other tests show that the rules for one namespace are enough.
#[tokio::test]
async fn a_release_for_every_namespace_has_the_same_rules_as_one_for_a_single_namespace() -> Result<()> {
    let release = Release::new(&Cluster::shared(BERM).await?, "berm", "default");
    let mut roles = Vec::new();
    for served in ["", "tenant"] {
        let manifests = release.render_roles(&json!({"watchNamespace": served})).await?;
        let objects: Vec<Value> = serde_saphyr::from_multiple(&manifests)?;
        roles.extend(
            objects.into_iter().filter(|it| it.name().ends_with(":sandboxes") && it["rules"].is_array()),
        );
    }
    let [everywhere, single] = &roles[..] else { panic!("{roles:#?}") };
    assert_eq!([everywhere.text("/kind"), single.text("/kind")], ["ClusterRole", "Role"]);
    assert_eq!(everywhere["rules"], single["rules"]);
    Ok(())
}

async fn admit_as_restricted(cluster: &Cluster, namespace: &Namespace, deployment: &Value) -> Result<()> {
    let label = format!("label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name());
    kubectl(cluster, namespace, &label).await?;
    // Admission hears of the label a moment late. An ordinary pod shows when it has.
    let is_enforced = || async {
        let tried =
            kubectl(cluster, namespace, "run plain --image=example.invalid/plain --dry-run=server").await;
        Ok(tried.err().filter(|error| error.to_string().contains("violates PodSecurity")))
    };
    assert!(berm_harness::poll(is_enforced).await?.is_some());
    namespace.create(object(POD, "berm").with(deployment["spec"]["template"].clone())).await.map(drop)
}

#[tokio::test]
async fn with_every_value_set_its_pod_is_restricted_and_its_arguments_parse() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let own = cluster.namespace().await?;
    let release = Release::new(&cluster, "berm", own.name());
    // This cluster has no Prometheus Operator.
    let metrics = json!({"serviceMonitor": {"enabled": false}, "alerts": {"enabled": false}});
    release
        .install(&everything()?.with(
            json!({"crds": {"install": false}, "metrics": metrics, "policyCheck": {"failUpgrade": false}}),
        ))
        .await?;

    let deployment = own.get(DEPLOYMENT, "berm").await?;
    admit_as_restricted(&cluster, &own, &deployment).await?;
    assert_eq!(container(&deployment)["image"], "registry.example/berm:20260101");
    assert_eq!(own.get(CONFIG_MAP, "agent-sandbox-config").await?["data"]["max-pool-size"], "1000000");
    assert_eq!(own.get(SECRET, "berm").await?["data"]["password"], "MTIzNDU2Nzg=");
    let dashboard = own.get(CONFIG_MAP, "berm-dashboard").await?;
    assert_eq!(serde_json::from_str::<Value>(dashboard.text("/data/berm.json"))?["title"], "Berm");

    let routers = Namespace::new(own.client(), "routers-of-everything");
    let router = routers.get(DEPLOYMENT, "berm-router").await?;
    admit_as_restricted(&cluster, &routers, &router).await?;
    assert_eq!(router["spec"]["template"].label("app"), Some("sandbox-router"));
    let output = command(&cluster, BERM).args(arguments(&router)).output().await?;
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["cannot read certificates from /etc/tls/tls.crt"],
    );
    let account = Release::new(&cluster, "berm-router", routers.name());
    for (verb, resource) in [("patch", "sandboxes.agents.x-k8s.io"), ("create", "pods"), ("get", "secrets")] {
        assert!(!account.may(verb, resource, routers.name()).await?, "{verb} {resource}");
    }

    let ingress = async |namespace: &Namespace, name| {
        let rules = namespace.get(NETWORK_POLICY, name).await?["spec"]["ingress"].take();
        anyhow::Ok(Vec::from_iter(
            rules.items("").iter().map(|it| (it.text("/ports/0/port").to_owned(), it["from"][0].clone())),
        ))
    };
    let [(metrics, _), (link, peer)] = &ingress(&own, "berm").await?[..] else { panic!("not two rules") };
    assert_eq!([metrics, link], ["metrics", "routers"]);
    assert_eq!(peer["podSelector"], router["spec"]["selector"]);
    assert_eq!(peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"], routers.name());
    assert_eq!(
        ingress(&routers, "berm-router").await?[1],
        ("proxy".into(), json!({"ipBlock": {"cidr": "10.0.0.0/8"}}))
    );

    // A dry run contacts neither the store nor the collector.
    let mut berm = command(&cluster, BERM);
    let output =
        berm.args(arguments(&deployment)).args(["--dry-run", "--namespace", own.name()]).output().await?;
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    assert_mentions(&log, &["Took --max-pool-size", "policy in force"]);
    Ok(())
}

#[tokio::test]
async fn a_wrong_value_is_refused_by_its_name() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let release = Release::new(&cluster, "berm", cluster.namespace().await?.name());
    for (values, named) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"policies": {"p": {"hook": "scaling", "plugin": "builtin:fixed"}}}), "hook"),
        (json!({"sessionStore": {"url": "redis://:se/cret@valkey"}}), "sessionStore.password"),
        (json!({"router": {"enabled": true}}), "router.authzMode"),
        (json!({"watchNamespace": "a", "watchNamespaces": ["b"]}), "not both"),
        (json!({"watchNamespaces": ["a", ""]}), "watchNamespaces"),
        (json!({"image": {"tag": 1.0}}), "tag"),
        (json!({"config": {"max-poolsize": 5}}), "max-poolsize"),
        (json!({"sessionStore": {"password": "a", "existingSecret": "b"}}), "not both"),
    ] {
        let error = release.install(&values.with(json!({"crds": {"install": false}}))).await.unwrap_err();
        assert_mentions(&error.to_string(), &[named]);
    }
    Ok(())
}
