//! The usual set-up of a test.

use std::ops::Deref;
use std::path::Path;

use anyhow::Result;

use crate::{Berm, Cluster, Launch, Namespace};

/// A fresh namespace in the shared cluster, and a ready Berm that serves only it, with only the rights
/// that the Helm chart gives.
///
/// It dereferences to the [`Namespace`]. For anything else, such as objects that exist before Berm
/// starts or two replicas, use the parts:
///
/// ```no_run
/// # use berm_harness::prelude::*;
/// # async fn example(binary: &str) -> Result<()> {
/// let cluster = Cluster::shared(binary).await?;
/// let namespace = cluster.namespace().await?;
/// namespace.apply(sandbox("early")).await?;
/// let berm = cluster.berm(&namespace).start().await?;
/// # Ok(())
/// # }
/// ```
pub struct Test {
    pub berm: Berm,
    pub namespace: Namespace,
    pub cluster: Cluster,
}

impl Test {
    pub async fn start(binary: impl AsRef<Path>) -> Result<Self> {
        Self::start_with(binary, |launch| launch).await
    }

    /// Lets `configure` change Berm's flags or kubeconfig.
    pub async fn start_with(
        binary: impl AsRef<Path>,
        configure: impl FnOnce(Launch) -> Launch,
    ) -> Result<Self> {
        let cluster = Cluster::shared(binary).await?;
        let namespace = cluster.namespace().await?;
        let berm = configure(cluster.berm(&namespace).with_the_charts_rights(&[]).await?).start().await?;
        Ok(Self { berm, namespace, cluster })
    }
}

impl Deref for Test {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}
