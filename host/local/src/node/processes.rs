//! Runs a pod's commands as plain processes. That is no isolation at all.
//!
//! Nothing is mounted. The pod's private directory stands for `/`: a container starts in its `workingDir`
//! below that, and each `mountPath` there is a link to the volume's directory.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, select_all};
use k8s_openapi::api::core::v1::{ConfigMap, Container, PersistentVolumeClaim, Pod, PodSpec, Volume};
use kube::{Api, Client, ResourceExt};
use rustix::process::Signal;

use super::containers::Role;
use crate::Process;

/// Dropping it kills the processes, and removes all of the pod's but its persistent volumes and its logs.
pub struct Processes {
    main: Vec<Process>,
    _sidecars: Vec<Process>,
    _directory: tempfile::TempDir,
}

pub fn has_commands(spec: &PodSpec) -> bool {
    spec.containers.iter().any(|container| container.command.is_some())
}

impl Processes {
    /// Returns once the init containers have ended, and the others have started. `home` is the node's directory.
    pub async fn start(
        client: &Client,
        home: &Path,
        pod: &Pod,
        spec: &PodSpec,
        ip: Ipv4Addr,
    ) -> Result<Processes> {
        let (directory, namespace) =
            (tempfile::TempDir::with_prefix_in("pod-", home)?, pod.namespace().unwrap_or_default());
        let (root, logs) = (directory.path().join("root"), home.join("logs").join(&namespace));
        fs::create_dir_all(&logs)?;
        for volume in spec.volumes.iter().flatten() {
            let source = prepare(client, &namespace, volume, home, directory.path()).await;
            link(spec, volume, &source.with_context(|| format!("the volume {}", volume.name))?, &root)?;
        }
        let log = File::options().create(true).append(true).open(logs.join(pod.name_any()))?;
        let spawn = |container| command(container, &root, ip, &log)?.map(Process::spawn).transpose();

        let mut sidecars = Vec::new();
        for container in spec.init_containers.iter().flatten() {
            match spawn(container)? {
                Some(process) if Role::of_init(container) == Role::Init => {
                    let status = process.exited().await?;
                    ensure!(status.success(), "the init container {} failed ({status})", container.name);
                }
                process => sidecars.extend(process),
            }
        }
        let main = spec.containers.iter().filter_map(|it| spawn(it).transpose()).collect::<Result<_>>()?;
        Ok(Processes { main, _sidecars: sidecars, _directory: directory })
    }

    /// Resolves when the first of them ends, with whether it succeeded.
    pub async fn ended(&self) -> bool {
        select_all(self.main.iter().map(|it| Box::pin(it.exited()))).await.0.is_ok_and(|it| it.success())
    }

    pub async fn stop(self, grace: Duration) {
        self.main.iter().for_each(|process| process.signal(Signal::TERM));
        let _ = tokio::time::timeout(grace, join_all(self.main.iter().map(Process::exited))).await;
    }
}

/// The volume's directory. Any sort but these two is an empty one that ends with the pod.
async fn prepare(
    client: &Client,
    namespace: &str,
    volume: &Volume,
    home: &Path,
    own: &Path,
) -> Result<PathBuf> {
    let directory = match &volume.persistent_volume_claim {
        Some(source) => {
            let claim = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace)
                .get(&source.claim_name)
                .await?;
            home.join("volumes").join(claim.uid().unwrap_or_default())
        }
        None => own.join("volumes").join(&volume.name),
    };
    fs::create_dir_all(&directory)?;
    if let Some(source) = &volume.config_map {
        let files = Api::<ConfigMap>::namespaced(client.clone(), namespace).get(&source.name).await?.data;
        files.iter().flatten().try_for_each(|(name, text)| fs::write(below(&directory, name), text))?;
    }
    Ok(directory)
}

fn link(spec: &PodSpec, volume: &Volume, source: &Path, root: &Path) -> Result<()> {
    let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
    for mount in
        containers.flat_map(|it| it.volume_mounts.iter().flatten()).filter(|it| it.name == volume.name)
    {
        let path = below(root, &mount.mount_path);
        if !path.is_symlink() {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            std::os::unix::fs::symlink(source, path)
                .with_context(|| format!("cannot link {}", mount.mount_path))?;
        }
    }
    Ok(())
}

fn below(root: &Path, path: &str) -> PathBuf {
    root.join(PathBuf::from_iter(
        Path::new(path).components().filter(|it| matches!(it, Component::Normal(_))),
    ))
}

fn command(container: &Container, root: &Path, ip: Ipv4Addr, log: &File) -> Result<Option<Command>> {
    let Some([program, arguments @ ..]) = container.command.as_deref() else { return Ok(None) };
    let directory = below(root, container.working_dir.as_deref().unwrap_or_default());
    fs::create_dir_all(&directory)?;
    let variables = container.env.iter().flatten().filter_map(|it| Some((&it.name, it.value.as_ref()?)));
    let mut command = Command::new(program);
    command.args(arguments).args(container.args.iter().flatten()).current_dir(directory);
    // The rest of this process's environment may hold its user's secrets.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", root);
    command.envs(variables).env("POD_IP", ip.to_string()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    Ok(Some(command))
}
