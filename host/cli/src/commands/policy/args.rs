//! The flags that several `berm policy` commands share.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use berm_authoring::policy_dir::PolicyDir;
use berm_cluster::Connection;
use berm_cluster::policy_configmaps::PolicyClient;
use berm_core::hook::Hook;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::args::{DEFAULT_NAMESPACE, connect, values};

#[derive(Debug, Args)]
pub struct PolicyDirArgs {
    /// The policy's directory or policy.yaml, or a manifest or Helm values file that holds it
    #[arg(value_name = "DIR", default_value = ".")]
    path: PathBuf,

    /// The policy's hook [default: that of the built-in, or the one that the plugin exports]
    #[arg(long, value_parser = hook_parser())]
    hook: Option<Hook>,

    /// The ConfigMap's name, which also chooses among a file's policies [default: the directory's name]
    #[arg(long, value_parser = values::object_name)]
    name: Option<String>,
}

impl PolicyDirArgs {
    pub fn read(&self) -> Result<PolicyDir> {
        PolicyDir::read_named(&self.path, self.hook, self.name.as_deref())
    }

    /// With the name that its ConfigMap has or would have.
    pub fn read_for_cluster(&self) -> Result<PolicyDir> {
        let policy = self.read()?;
        let name = self.name.clone().map_or_else(|| default_name(&policy), Ok)?;
        Ok(PolicyDir { name, ..policy })
    }
}

#[derive(Debug, Args)]
pub struct ClusterArgs {
    /// The namespace from which the controller reads policies
    #[arg(long, short = 'n', value_name = "NAME", default_value = DEFAULT_NAMESPACE, value_parser = values::policy_namespace)]
    policy_namespace: String,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    pub fn namespace(&self) -> &str {
        &self.policy_namespace
    }

    /// As kubectl does, it refuses a manifest that is meant for another namespace.
    pub fn admit(&self, policy: &PolicyDir) -> Result<()> {
        match policy.namespace.as_deref().filter(|own| *own != self.namespace()) {
            Some(own) => bail!(
                "the manifest names the namespace {own:?}, but --policy-namespace is {}",
                self.namespace()
            ),
            None => Ok(()),
        }
    }

    pub async fn connection(&self) -> Result<Connection> {
        connect(self.kubeconfig.as_deref()).await
    }

    pub async fn connect(&self) -> Result<PolicyClient> {
        Ok(PolicyClient::new(&self.connection().await?, self.namespace()))
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum FailOn {
    Any,
    Destructive,
    None,
}

/// There are changes that `--fail-on` counts as a failure. It has an exit status of its own.
#[derive(Debug)]
pub struct Changed;

impl std::fmt::Display for Changed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the policy changes decisions; --fail-on says which changes fail")
    }
}

impl std::error::Error for Changed {}

impl FailOn {
    pub fn judge(self, has_changes: bool, has_destructive_changes: bool) -> Result<()> {
        let fails = match self {
            FailOn::Any => has_changes,
            FailOn::Destructive => has_destructive_changes,
            FailOn::None => false,
        };
        ensure!(!fails, Changed);
        Ok(())
    }
}

pub fn hook_parser() -> impl TypedValueParser<Value = Hook> {
    PossibleValuesParser::new(Hook::ALL.map(Hook::name))
        .try_map(|name| Hook::from_name(&name).ok_or("unknown hook"))
}

/// The name that the ConfigMap gets without `--name`.
fn default_name(policy: &PolicyDir) -> Result<String> {
    values::object_name(&policy.name.replace(['_', ' '], "-"))
        .map_err(|_| anyhow!("{:?} cannot be the name of a ConfigMap, so give one with --name", policy.name))
}
