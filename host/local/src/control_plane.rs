//! Starts and stops etcd, the API server and the controller manager.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, bail};
use futures::future::{join_all, select_all, try_join_all};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use serde_json::Value;
use tokio::sync::watch;

use crate::commands::{self, AUDIT_LOG, AUDIT_POLICY, Ports};
use crate::credentials::{Authority, Rights};
use crate::program::Program;
use crate::{ScratchDir, Tools, connect, crds};

/// A step takes seconds on an idle machine, but many times that beside a build.
pub(crate) const STEP_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
pub(crate) const PORT_ATTEMPTS: usize = 5;

/// What to start.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// CRDs to establish before the controller manager starts. Its garbage collector takes up to
    /// 30 seconds to notice one that is installed later.
    pub crds: Vec<Value>,
    /// The programs to run, instead of those that [`Tools::find`] finds.
    pub tools: Option<Tools>,
}

/// A running control plane. Its processes and files go when it is dropped or this process ends.
pub struct ControlPlane {
    /// The last started comes first, which is the order to stop them in.
    programs: watch::Sender<Vec<Arc<Program>>>,
    ports: Ports,
    client: Client,
    authority: Authority,
    kubeconfig: PathBuf,
    audit_log: PathBuf,
    tools: Tools,
    /// Declared last, so that it is removed after the programs have gone.
    dir: ScratchDir,
}

impl ControlPlane {
    /// Returns once the `default` namespace accepts pods. Dropping the future undoes the start.
    pub async fn start(options: Options) -> Result<Self> {
        let tools = options.tools.map_or_else(Tools::find, Ok)?;
        for _ in 1..PORT_ATTEMPTS {
            match Self::start_on(Ports::choose()?, &tools, &options.crds).await {
                Err(error) if lost_a_port(&error) => tracing::debug!("A port was taken; choosing others"),
                outcome => return outcome,
            }
        }
        Self::start_on(Ports::choose()?, &tools, &options.crds).await
    }

    async fn start_on(ports: Ports, tools: &Tools, crds: &[Value]) -> Result<Self> {
        let plane = Self::prepare(ports, tools).await?;
        let client = plane.client();

        plane.launch(ETCD, commands::etcd(&tools.etcd, &plane.ports))?;
        plane.start_api_server().await?;

        let installed = try_join_all(crds.iter().map(|crd| crds::install(&client, crd)));
        let installed = plane.step("the CRDs", installed).await??;
        plane.step("discovery", until(|| crds::discoverable(&client, &installed))).await?;

        let kubeconfig = plane.kubeconfig_for("system:kube-controller-manager")?;
        let command = commands::controller_manager(&tools.controller_manager, &kubeconfig);
        plane.launch("kube-controller-manager", command)?;
        plane.step("the controller manager", until(|| admits_pods(&client))).await?;
        Ok(plane)
    }

    async fn prepare(ports: Ports, tools: &Tools) -> Result<Self> {
        let dir = ScratchDir::new("berm-local-")?;
        let audit_log = dir.path().join(AUDIT_LOG);
        fs::write(&audit_log, "")?;
        fs::write(dir.path().join(AUDIT_POLICY), include_str!("audit-policy.yaml"))?;
        let authority = Authority::create(dir.path(), ports.api)?;
        let kubeconfig = dir.path().join("kubeconfig");
        fs::rename(authority.kubeconfig("admin", Rights::Admin)?, &kubeconfig)?;
        let client = connect(&kubeconfig).await?;
        let programs = watch::Sender::default();
        Ok(Self { programs, ports, client, authority, kubeconfig, audit_log, tools: tools.clone(), dir })
    }

    fn launch(&self, name: &'static str, command: Command) -> Result<()> {
        let program = Program::start(name, command, self.dir.path())?;
        self.programs.send_modify(|programs| programs.insert(0, program.into()));
        Ok(())
    }

    /// None while it is killed.
    pub fn api_server_pid(&self) -> Option<rustix::process::Pid> {
        self.programs.borrow().iter().find(|program| program.name == API_SERVER).map(|program| program.pid())
    }

    /// Kills the API server. Every connection to it breaks, and etcd keeps what was stored.
    pub async fn kill_api_server(&self) {
        self.kill(API_SERVER).await;
    }

    async fn kill(&self, name: &str) {
        let mut killed = Vec::new();
        self.programs.send_modify(|all| killed.extend(all.extract_if(.., |program| program.name == name)));
        join_all(killed.iter().map(|program| program.kill())).await;
    }

    /// Saves a snapshot of etcd, in place of any earlier one.
    pub async fn save_etcd(&self) -> Result<()> {
        self.run_etcdctl(commands::save_snapshot).await
    }

    /// Puts that snapshot back, under a new API server. The controller manager and a simulated node keep
    /// their watches, and so hear nothing until etcd has caught up.
    pub async fn restore_etcd(&self) -> Result<()> {
        self.kill_api_server().await;
        self.kill(ETCD).await;
        fs::remove_dir_all(self.dir.path().join(commands::ETCD_DATA))?;
        self.run_etcdctl(commands::restore_snapshot).await?;
        self.launch(ETCD, commands::etcd(&self.tools.etcd, &self.ports))?;
        self.start_api_server().await
    }

    async fn run_etcdctl(&self, command: fn(&Path, &Ports) -> Command) -> Result<()> {
        let mut command = tokio::process::Command::from(command(&Tools::find_other("etcdctl")?, &self.ports));
        let run = command.env_clear().current_dir(self.dir.path()).kill_on_drop(true).output();
        let output = self.step("etcdctl", run).await??;
        if !output.status.success() {
            bail!("etcdctl failed: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(())
    }

    /// Starts it on the same port, and returns once it is ready.
    pub async fn start_api_server(&self) -> Result<()> {
        self.launch(API_SERVER, commands::api_server(&self.tools.api_server, &self.ports))?;
        // Not `self.client`, whose runtime may be another thread's.
        let client = connect(&self.kubeconfig).await?;
        self.step("the API server", until(|| is_ready(&client))).await
    }

    /// Awaits one step of the start, unless a program dies or time runs out first.
    async fn step<T>(&self, awaited: &str, step: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.exited() => Err(error),
            output = step => Ok(output),
            () = tokio::time::sleep(STEP_TIMEOUT) => {
                let logs: Vec<_> = self.programs.borrow().iter().map(|program| program.log_tail()).collect();
                bail!("gave up waiting for {awaited} after {STEP_TIMEOUT:?}.\n{}", logs.join("\n"))
            }
        }
    }

    /// The kubeconfig of the user `admin`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A kubeconfig with every right, whose writes the audit log records under `user`.
    pub fn kubeconfig_for(&self, user: &str) -> Result<PathBuf> {
        self.authority.kubeconfig(user, Rights::Admin)
    }

    /// A kubeconfig for `user` with no rights but those that RBAC objects grant that name.
    pub fn unprivileged_kubeconfig_for(&self, user: &str) -> Result<PathBuf> {
        self.authority.kubeconfig(user, Rights::None)
    }

    /// A client certificate with every right that expires at `until`, and its key, as PEM.
    pub fn certificate_for(&self, user: &str, until: SystemTime) -> Result<(String, String)> {
        self.authority.admin_certificate(user, until)
    }

    /// A client for the user `admin`. It works while the runtime that called `start` runs.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// A client with every right, whose writes the audit log records under `user`.
    pub async fn client_for(&self, user: &str) -> Result<Client> {
        connect(&self.kubeconfig_for(user)?).await
    }

    /// The audit log: JSON lines, a `RequestReceived` and a `ResponseComplete` for each write.
    pub fn audit_log(&self) -> &Path {
        &self.audit_log
    }

    /// The `kubectl` that was found with the other programs.
    pub fn kubectl(&self) -> PathBuf {
        self.tools.kubectl.clone()
    }

    /// Resolves if a program dies, with its name and the end of its log.
    pub async fn exited(&self) -> Error {
        let mut running = self.programs.subscribe();
        loop {
            let programs = running.borrow_and_update().clone();
            tokio::select! {
                biased;
                _ = running.changed() => {}
                (error, ..) = select_all(programs.iter().map(|program| Box::pin(program.exited()))) => return error,
            }
        }
    }

    /// Stops the programs and removes their files. Dropping does the same, but blocks the thread.
    pub async fn stop(self) {
        for program in self.programs.send_replace(Vec::new()) {
            program.kill().await;
        }
    }
}

pub(crate) fn lost_a_port(error: &Error) -> bool {
    error.to_string().to_lowercase().contains("address already in use")
}

pub(crate) async fn until<F: Future<Output = bool>>(check: impl Fn() -> F) {
    while !check().await {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn is_ready(client: &Client) -> bool {
    let Ok(request) = http::Request::get("/readyz").body(kube::client::Body::empty()) else { return false };
    client.send(request).await.is_ok_and(|response| response.status().is_success())
}

/// Admission refuses a pod until its namespace has a default service account.
async fn admits_pods(client: &Client) -> bool {
    Api::<ServiceAccount>::namespaced(client.clone(), "default").get("default").await.is_ok()
}
