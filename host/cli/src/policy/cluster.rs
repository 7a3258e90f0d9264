//! Where the policies are.

use std::path::PathBuf;

use anyhow::Result;
use berm_cluster::policies::Author;
use clap::Args;

use crate::plugin_host::DEFAULT_NAMESPACE;
use crate::{connect, values};

#[derive(Debug, Args)]
pub struct ClusterArgs {
    /// The namespace from which the controller reads policies
    #[arg(long, short = 'n', value_name = "NAME", default_value = DEFAULT_NAMESPACE, value_parser = values::namespace)]
    policy_namespace: String,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    pub fn namespace(&self) -> &str {
        if self.policy_namespace.is_empty() { DEFAULT_NAMESPACE } else { &self.policy_namespace }
    }

    pub async fn connect(&self) -> Result<Author> {
        Ok(Author::new(&connect(self.kubeconfig.as_deref()).await?, self.namespace()))
    }
}
