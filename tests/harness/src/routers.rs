//! Routers beside a Berm: real processes, each with a Pod object and a token that is bound to it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::manifest::{Manifest, object, pod};
use crate::{Berm, Cluster, Launch, Namespace, Object, POD, Release, SERVICE_ACCOUNT, poll};

/// Where the routers of one test have their pods. They and its Berm get only the rights that the chart gives.
pub struct Routers {
    pub namespace: Namespace,
    cluster: Cluster,
    served: String,
    account: String,
    /// Routers try both, as they would the addresses of a Service.
    controllers: [SocketAddr; 2],
    tokens: TempDir,
}

/// A started router.
pub struct Router {
    pub process: Berm,
    pub pod: Value,
    pub address: SocketAddr,
}

impl Routers {
    /// Also returns how to start a replica of the controller.
    pub async fn prepare(cluster: &Cluster, served: &Namespace) -> Result<(Routers, Launch)> {
        let (namespace, launch) = (cluster.namespace().await?, cluster.berm(served));
        let account = format!("{}-router", launch.user());
        namespace.create(object(SERVICE_ACCOUNT, &account)).await?;
        let launch = launch.with_the_rights_of(Some(namespace.name()), &[]).await?;
        let router = Release::new(cluster, &account, namespace.name());
        let granted = poll(|| async { Ok(router.may("watch", "pods", served.name()).await?.then_some(())) });
        granted.await?.context("the chart gives the router no pods")?;

        let (cluster, served, tokens) = (cluster.clone(), served.name().into(), TempDir::new()?);
        let routers = Routers {
            namespace,
            cluster,
            served,
            account,
            controllers: [own_address(), own_address()],
            tokens,
        };
        let launch = launch
            .flag("--router-service-account", &format!("{}/{}", routers.namespace.name(), routers.account));
        let launch = routers.as_replica(launch, 1);
        Ok((routers, launch))
    }

    /// Makes it the first or the second of the replicas that routers try.
    pub fn as_replica(&self, launch: Launch, index: usize) -> Launch {
        launch.flag("--router-bind-address", &self.controllers[index].to_string())
    }

    /// From now on the leader waits for this router.
    pub async fn create_pod(&self, name: &str) -> Result<Value> {
        self.namespace.create(pod(name).with_spec(json!({"serviceAccountName": self.account}))).await
    }

    /// How to start the router of this pod, under `allow-all`.
    pub async fn launch(&self, pod: &Value) -> Result<Launch> {
        let token = token(&self.namespace, &self.account, "berm.dev/controller", Some(pod)).await?;
        let user = format!("system:serviceaccount:{}:{}", self.namespace.name(), self.account);
        let launch = Launch::router(self.cluster.clone(), &self.served, user.clone())
            .kubeconfig(self.cluster.plane().unprivileged_kubeconfig_for(&user)?)
            .flag("--controller", &self.controllers.map(|it| it.to_string()).join(","));
        self.with_token(launch, &token)
    }

    pub fn with_token(&self, launch: Launch, token: &str) -> Result<Launch> {
        let file = self.tokens.path().join(fastrand::u64(..).to_string());
        std::fs::write(&file, token)?;
        Ok(launch.flag("--controller-token-file", &file.to_string_lossy()))
    }

    /// Returns once the leader has accepted it.
    pub async fn start(&self, name: &str, configure: impl FnOnce(Launch) -> Launch) -> Result<Router> {
        let pod = self.create_pod(name).await?;
        let router = Router::start(configure(self.launch(&pod).await?), pod).await?;
        router.process.log().wait_for("Reporting to the leader").await?;
        Ok(router)
    }

    /// As a kubelet would: SIGTERM, and the pod goes once the process has ended.
    pub async fn stop(&self, router: &Router) -> Result<()> {
        router.process.stop().await?;
        self.namespace.delete_now(POD, router.pod.name()).await
    }

    pub fn account(&self) -> &str {
        &self.account
    }
}

impl Router {
    pub async fn start(launch: Launch, pod: Value) -> Result<Router> {
        let process = launch.start().await?;
        Ok(Router { address: process.address_of("requests").await?, process, pod })
    }
}

/// A token of this ServiceAccount. An empty `audience` is the API server.
pub async fn token(
    namespace: &Namespace,
    account: &str,
    audience: &str,
    pod: Option<&Value>,
) -> Result<String> {
    let bound =
        pod.map(|pod| json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid()}));
    let audiences = Vec::from_iter(Some(audience).filter(|it| !it.is_empty()));
    let request = json!({"spec": {"audiences": audiences, "boundObjectRef": bound}});
    let accounts = Api::<ServiceAccount>::namespaced(namespace.client(), namespace.name());
    let reply: Value = accounts.create_subresource("token", account, &<_>::default(), &request).await?;
    Ok(reply.text("/status/token").into())
}

/// Routers must know it before the controller starts, and it must outlast a restart. So the port is fixed,
/// on a loopback address that nothing else uses.
fn own_address() -> SocketAddr {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let host = ((std::process::id() % 4096) << 8) | (NEXT.fetch_add(1, Ordering::Relaxed) % 256);
    (Ipv4Addr::from_bits(Ipv4Addr::new(127, 224, 0, 0).to_bits() | host), 18082).into()
}
