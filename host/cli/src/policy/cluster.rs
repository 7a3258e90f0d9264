//! Where the policies are.

use std::path::PathBuf;

use anyhow::{Context, Result};
use berm_cluster::Connection;
use berm_cluster::policies::Author;
use clap::Args;

use crate::values;

const DEFAULT_NAMESPACE: &str = "berm-system";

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
        let connection = match &self.kubeconfig {
            Some(path) => Connection::from_kubeconfig(path).await.context("--kubeconfig is unusable")?,
            None => Connection::from_environment().await?,
        };
        Ok(Author::new(&connection, self.namespace()))
    }
}
