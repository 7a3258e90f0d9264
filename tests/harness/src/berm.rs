//! One `berm run` or `berm router` process.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use berm_local::Process;
use http::StatusCode;
use kube::client::Body;
use rustix::process::{Pid, Signal};

use crate::patience::poll;
use crate::{Cluster, Metrics, Output, PATIENCE, Release, Write};

/// How to start Berm. [`Cluster::berm`] gives one that is confined to a namespace, reads its
/// policies there, elects no leader and listens on free loopback ports.
#[derive(Clone)]
pub struct Launch {
    cluster: Cluster,
    command: &'static str,
    namespace: String,
    user: String,
    kubeconfig: Option<PathBuf>,
    flags: BTreeMap<String, Option<String>>,
    env: BTreeMap<String, String>,
    is_quiet: bool,
}

impl Launch {
    pub(crate) fn new(cluster: Cluster, namespace: &str, user: String) -> Self {
        Self::of("run", cluster, namespace, user)
            .flag("--policy-namespace", namespace)
            .flag("--leader-elect", "false")
    }

    pub(crate) fn router(cluster: Cluster, namespace: &str, user: String) -> Self {
        Self::of("router", cluster, namespace, user)
            .flag("--authz-mode", "allow-all")
            .flag("--http-bind-address", "127.0.0.1:0")
            .flag("--shutdown-delay", "0")
    }

    fn of(command: &'static str, cluster: Cluster, namespace: &str, user: String) -> Self {
        Self {
            cluster,
            command,
            namespace: namespace.into(),
            user,
            kubeconfig: None,
            flags: BTreeMap::new(),
            env: BTreeMap::new(),
            is_quiet: false,
        }
        .flag("--namespace", namespace)
        .flag("--metrics-bind-address", "127.0.0.1:0")
        .flag("--health-probe-bind-address", "127.0.0.1:0")
    }

    /// Passes `name=value`, in place of any earlier value.
    pub fn flag(mut self, name: &str, value: &str) -> Self {
        self.flags.insert(name.into(), Some(value.into()));
        self
    }

    /// Passes a flag that takes no value.
    pub fn switch(mut self, name: &str) -> Self {
        self.flags.insert(name.into(), None);
        self
    }

    /// Drops a flag. A Berm without `--namespace` needs a [private](Cluster::private) cluster.
    pub fn without(mut self, name: &str) -> Self {
        self.flags.remove(name);
        self
    }

    /// Does not print the log at the end.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Connects through another kubeconfig. [`Berm::writes`] still looks for [`user`](Self::user),
    /// so a proxy should pass requests on under that name.
    pub fn kubeconfig(mut self, path: impl AsRef<Path>) -> Self {
        self.kubeconfig = Some(path.as_ref().into());
        self
    }

    /// Runs it with only the rights that the chart gives a release for its namespace.
    pub async fn with_the_charts_rights(self, pull_secrets: &[&str]) -> Result<Self> {
        self.with_the_rights_of(None, pull_secrets).await
    }

    /// `routers` is the namespace of the release's routers, if it has any.
    pub(crate) async fn with_the_rights_of(
        self,
        routers: Option<&str>,
        pull_secrets: &[&str],
    ) -> Result<Self> {
        let (own, release) = (&self.namespace, Release::new(&self.cluster, &self.user, "default"));
        release.install_roles(own, routers, pull_secrets).await?;
        Ok(Self { kubeconfig: Some(release.kubeconfig(own, own).await?), user: release.user(), ..self })
    }

    /// The namespace that this Berm was prepared for.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name, unique in this process, under which the audit log records this Berm.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// Starts Berm and waits until `/readyz` answers 200.
    pub async fn start(self) -> Result<Berm> {
        let berm = self.spawn()?;
        berm.ready().await?;
        Ok(berm)
    }

    /// Starts Berm without waiting, for one that is expected to fail or stall.
    pub fn spawn(self) -> Result<Berm> {
        let kubeconfig =
            self.kubeconfig.clone().map_or_else(|| self.cluster.plane().kubeconfig_for(&self.user), Ok)?;
        let flags = self.flags.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={value}"),
            None => name.clone(),
        });
        let (log, pipe) = Output::capture()?;
        let mut command = Command::new(self.cluster.binary());
        command.arg(self.command).args(flags).env("KUBECONFIG", kubeconfig);
        // The addresses are logged at the default level, and no proxy is meant for loopback.
        for variable in ["RUST_LOG", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            command.env_remove(variable);
        }
        // Tests may run in a pod, whose cluster must never be the fallback for a bad kubeconfig.
        command.env_remove("KUBERNETES_SERVICE_HOST");
        command.envs(self.cluster.compile_cache()).envs(&self.env).stdout(pipe.try_clone()?).stderr(pipe);
        Ok(Berm { process: Process::spawn(command)?, log, launch: self })
    }
}

/// A started Berm. Dropping it kills the process and prints its log, which the test runner shows
/// only if the test failed.
pub struct Berm {
    process: Process,
    log: Output,
    launch: Launch,
}

impl Berm {
    /// Its standard output and error, since the last start.
    pub fn log(&self) -> &Output {
        &self.log
    }

    /// Its writes, across restarts. See [`Audit::writes_by`](crate::Audit::writes_by).
    pub async fn writes(&self) -> Result<Vec<Write>> {
        self.launch.cluster.audit().writes_by(self.launch.user()).await
    }

    pub async fn metrics(&self) -> Result<Metrics> {
        let (status, text) = self.get("metrics", "/metrics").await?;
        ensure!(status.is_success(), "/metrics answered {status}: {text}");
        Ok(Metrics { text })
    }

    /// The first scrape that is `wanted`, else a last one to assert on. A test sees a write before Berm
    /// has the reply that it counts.
    pub async fn metrics_once(&self, wanted: impl Fn(&Metrics) -> bool) -> Result<Metrics> {
        match poll(|| async { Ok(Some(self.metrics().await?).filter(&wanted)) }).await? {
            Some(metrics) => Ok(metrics),
            None => self.metrics().await,
        }
    }

    /// The status and body that `/healthz` or `/readyz` answers now.
    pub async fn probe(&self, path: &str) -> Result<(StatusCode, String)> {
        self.get("health probes", path).await
    }

    /// Waits until `/readyz` answers 200.
    pub async fn ready(&self) -> Result<()> {
        let ready = poll(|| async {
            if let Some(status) = self.process.status() {
                bail!("berm ended ({status}) before it was ready");
            }
            Ok(self.probe("/readyz").await.ok().filter(|(status, _)| status.is_success()))
        });
        match ready.await? {
            Some(_) => Ok(()),
            None => bail!("berm was not ready within {PATIENCE:?}: {:?}", self.probe("/readyz").await),
        }
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn is_running(&self) -> bool {
        self.process.status().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Waits for the process to end and for its log to be complete.
    pub async fn exited(&self) -> Result<ExitStatus> {
        let ended = async { tokio::join!(self.process.exited(), self.log.closed()).0 };
        tokio::time::timeout(PATIENCE, ended).await.context("berm did not end")?
    }

    /// Sends SIGTERM, and fails unless Berm then ends with status 0.
    pub async fn stop(&self) -> Result<()> {
        self.signal(Signal::TERM);
        let status = self.exited().await?;
        ensure!(status.success(), "berm did not stop cleanly ({status})");
        Ok(())
    }

    /// `kill -9`.
    pub async fn kill(&self) -> Result<()> {
        self.signal(Signal::KILL);
        self.process.exited().await.map(drop)
    }

    /// Kills Berm if it still runs, starts it again as before, and waits until it is ready.
    pub async fn restart(&mut self) -> Result<()> {
        self.kill().await?;
        *self = self.launch.clone().spawn()?;
        self.ready().await
    }

    /// Starts another with the same flags, and waits until it is ready.
    pub async fn successor(&self) -> Result<Berm> {
        self.launch.clone().start().await
    }

    /// Where its log says that it serves this.
    pub async fn address_of(&self, what: &str) -> Result<SocketAddr> {
        let fields = self.log.wait_for(&format!("Serving {what} address=")).await?;
        Ok(fields.split_whitespace().next().unwrap_or_default().parse()?)
    }

    async fn get(&self, what: &str, path: &str) -> Result<(StatusCode, String)> {
        let address = self.address_of(what).await?;
        // kube's client is the HTTP client at hand. It needs no trusted roots, and must not retry a 503.
        let mut config = kube::Config::new(format!("http://{address}").parse()?);
        config.root_cert = Some(Vec::new());
        config.default_retry = false;
        config.read_timeout = Some(PATIENCE);
        let response =
            kube::Client::try_from(config)?.send(http::Request::get(path).body(Body::empty())?).await?;
        let status = response.status();
        Ok((status, String::from_utf8_lossy(&response.into_body().collect_bytes().await?).into_owned()))
    }
}

impl Drop for Berm {
    fn drop(&mut self) {
        if self.launch.is_quiet {
            return;
        }
        let state = self.process.status().map_or("still running".into(), |status| status.to_string());
        eprintln!("---- log of {} ({state}) ----\n{}", self.launch.user, self.log.text());
    }
}
