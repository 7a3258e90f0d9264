//! A policy on disk: its `policy.yaml` and the plugin beside it, or a manifest or values file that holds it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use berm_core::hook::Hook;
use berm_policy::registry::{Login, Remote};
use berm_policy::{
    Candidate, FoundPolicy, Host, LoadError, NamedPlugin, POLICY_FILE, Revision, Trial, exported_hooks,
};

use crate::text_file;

pub struct PolicyDir {
    pub directory: PathBuf,
    /// The ConfigMap's name. Else the directory's, or the file's if that is not called `policy.yaml`.
    pub name: String,
    /// The one that its manifest names.
    pub namespace: Option<String>,
    pub revision: Revision,
}

impl PolicyDir {
    /// `path` is the directory, or a file with one policy. Without `hook`, the file or the plugin must imply one.
    pub fn read(path: &Path, hook: Option<Hook>) -> Result<PolicyDir> {
        PolicyDir::read_named(path, hook, None)
    }

    /// Of a file with several policies, it reads the one called `name`.
    pub fn read_named(path: &Path, hook: Option<Hook>, name: Option<&str>) -> Result<PolicyDir> {
        let file = if path.is_dir() { path.join(POLICY_FILE) } else { path.to_owned() };
        let found = FoundPolicy::all_in(&shown(&file), &text_file::read(&file)?);
        let mut found = found.into_iter().collect::<Result<Vec<_>, _>>()?;
        let names = Vec::from_iter(found.iter().filter_map(|it| it.name.clone())).join(", ");
        ensure!(!found.is_empty(), "there is no policy in {}", file.display());
        if found.len() > 1 {
            found.retain(|it| it.name.as_deref() == name);
        }
        let chosen = found.pop().with_context(|| {
            format!("{} has several policies, so choose one with --name: {names}", file.display())
        })?;
        PolicyDir::of(chosen, &file, hook)
    }

    pub(crate) fn of(found: FoundPolicy, file: &Path, hook: Option<Hook>) -> Result<PolicyDir> {
        let directory = file.parent().unwrap_or(Path::new("")).to_owned();
        let mut code = None;
        let hook = match (found.hook, hook) {
            (Some(own), Some(given)) if own != given => {
                bail!(
                    "{} has {} policy, not {} one",
                    file.display(),
                    own.with_article(),
                    given.with_article()
                )
            }
            (Some(own), _) => own,
            (None, given) => match (found.plugin()?, given) {
                (NamedPlugin::File(name), given) => {
                    let path = directory.join(name);
                    let code = code.insert(read_plugin(&path)?);
                    given.map_or_else(|| only_hook(code).with_context(|| path.display().to_string()), Ok)?
                }
                (_, Some(hook)) | (NamedPlugin::Builtin(hook), None) => hook,
                (NamedPlugin::InRegistry, None) => {
                    bail!("the plugin of {} is in a registry, so name its hook with --hook", file.display())
                }
            },
        };
        let name = found.name.clone().unwrap_or_else(|| name_of(file));
        let namespace = found.namespace.clone();
        Ok(PolicyDir { name, namespace, directory, revision: found.into_revision(hook, code.as_deref())? })
    }

    /// Compiles the plugin, and validates it as the controller would.
    pub async fn load(&self, host: &Host) -> Result<Candidate> {
        let plugin =
            host.compile_as(self.revision.code(), docker_login).await.context("cannot load the plugin")?;
        let tried = host.try_out(&self.name, &self.revision, plugin, Trial::Full).await;
        tried.with_context(|| format!("the controller would reject the policy {}", self.name))
    }
}

/// The policy's pull Secret is in a cluster, so the author's Docker login is used instead.
pub async fn docker_login(remote: &Remote) -> Result<Login, LoadError> {
    Login::from_docker(&remote.address).map_err(|cause| LoadError::unavailable(format!("{cause:#}")))
}

/// A file's name, for errors.
pub(crate) fn shown(file: &Path) -> String {
    file.strip_prefix(".").unwrap_or(file).display().to_string()
}

fn only_hook(code: &[u8]) -> Result<Hook> {
    match exported_hooks(code)?[..] {
        [hook] => Ok(hook),
        [] => bail!("the plugin exports none of the hooks of berm:policy"),
        _ => bail!("the plugin exports several hooks, so choose one with --hook"),
    }
}

fn name_of(file: &Path) -> String {
    let name = if file.file_name().is_some_and(|name| name == POLICY_FILE) {
        let absolute = std::path::absolute(file).unwrap_or_default();
        let directory = absolute.parent().and_then(|directory| directory.canonicalize().ok());
        directory.and_then(|directory| directory.file_name().map(ToOwned::to_owned))
    } else {
        file.file_stem().map(ToOwned::to_owned)
    };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn read_plugin(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!("there is no {}; `berm policy build` makes it", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    })
}
