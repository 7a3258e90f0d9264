//! The flags and value parsers that several commands share. Each command declares its own beside its code.

pub mod go_syntax;
mod plugins;
mod tuning;
pub mod unused;
pub mod values;

use std::path::Path;

use anyhow::{Context, Result};
use berm_cluster::Connection;

pub use self::plugins::{LimitArgs, PluginArgs};
pub use self::tuning::Tuning;

/// Where commands other than `run` look for policies.
pub const DEFAULT_NAMESPACE: &str = "berm-system";

/// Connects as `--kubeconfig` says.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<Connection> {
    match kubeconfig.filter(|path| !path.as_os_str().is_empty()) {
        Some(path) => Connection::from_kubeconfig(path).await.context("--kubeconfig is unusable"),
        None => Connection::from_environment().await,
    }
}
