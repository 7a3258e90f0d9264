//! A policy on disk: its `policy.yaml`, and the plugin beside it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use berm_core::hook::Hook;
use berm_policy::registry::{Login, Remote};
use berm_policy::{
    Candidate, Host, LoadError, MAX_CASE_FILE, NamedPlugin, POLICY_FILE, Revision, Trial, exported_hooks,
};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::values;

#[derive(Debug, Args)]
pub struct FolderArgs {
    /// The policy's directory, or its policy.yaml
    #[arg(value_name = "DIR", default_value = ".")]
    path: PathBuf,

    /// The policy's hook [default: that of the built-in, or the one that the plugin exports]
    #[arg(long, value_parser = hook_parser())]
    hook: Option<Hook>,
}

pub struct Folder {
    pub directory: PathBuf,
    /// Of the directory, or of the file if that is not called `policy.yaml`.
    pub name: String,
    pub revision: Revision,
}

impl FolderArgs {
    pub fn new(path: PathBuf, hook: Hook) -> FolderArgs {
        FolderArgs { path, hook: Some(hook) }
    }

    pub fn read(&self) -> Result<Folder> {
        let file = if self.path.is_dir() { self.path.join(POLICY_FILE) } else { self.path.clone() };
        let yaml = read_text(&file)?;
        let directory = file.parent().unwrap_or(Path::new("")).to_owned();

        let mut code = None;
        let hook = match (NamedPlugin::read(&yaml)?, self.hook) {
            (NamedPlugin::File(name), given) => {
                let path = directory.join(name);
                let code = code.insert(read_plugin(&path)?);
                given.map_or_else(|| only_hook(code).with_context(|| path.display().to_string()), Ok)?
            }
            (_, Some(hook)) | (NamedPlugin::Builtin(hook), None) => hook,
            (NamedPlugin::InRegistry, None) => {
                bail!("the plugin is in a registry, so name its hook with --hook")
            }
        };
        let revision = Revision::parse(hook, &yaml, |_| code.as_deref())?;
        Ok(Folder { name: name_of(&file), directory, revision })
    }
}

impl Folder {
    pub fn config_map_name(&self) -> Result<String> {
        values::domain(&self.name.replace(['_', ' '], "-")).map_err(|_| {
            anyhow!("{:?} cannot be the name of a ConfigMap, so give one with --name", self.name)
        })
    }

    /// Compiles it, and puts it through the controller's trial.
    pub async fn load(&self, host: &Host) -> Result<Candidate> {
        let plugin =
            host.compile_as(self.revision.code(), docker_login).await.context("cannot load the plugin")?;
        let tried = host.try_out(&self.name, &self.revision, plugin, Trial::Full).await;
        tried.with_context(|| format!("the controller would reject the policy {}", self.name))
    }
}

/// The Secret that the policy names is in a cluster, so the author's own login stands in for it.
pub async fn docker_login(remote: &Remote) -> Result<Login, LoadError> {
    Login::from_docker(&remote.address).map_err(|cause| LoadError::unavailable(format!("{cause:#}")))
}

pub fn hook_parser() -> impl TypedValueParser<Value = Hook> {
    PossibleValuesParser::new(Hook::ALL.map(Hook::name))
        .try_map(|name| Hook::ALL.into_iter().find(|hook| hook.name() == name).ok_or("unknown hook"))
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

/// Takes UTF-16 too, which is what Windows PowerShell's `>` writes.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_CASE_FILE as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() <= MAX_CASE_FILE,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_CASE_FILE >> 20
    );

    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = text.as_chunks();
        let text = String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok();
        text.filter(|_| rest.is_empty()).with_context(|| format!("{} is not valid UTF-16", path.display()))
    };
    match &bytes[..] {
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            anyhow!("{} line {line}: not UTF-8; save the file in that encoding", path.display())
        }),
    }
}
