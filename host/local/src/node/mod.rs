//! A simulated scheduler and kubelet. No container runs: a pod's annotations say how it behaves.
//! [`run_pods`] also runs their commands, as plain processes.
//!
//! A pod is bound and Ready at once, in two writes, unless:
//!
//! | The pod has | It reports |
//! |---|---|
//! | an image whose name contains `missing` | `ErrImagePull`, then `ImagePullBackOff` |
//! | a scheduling gate | `SchedulingGated` |
//! | a `nodeSelector` that the node's labels do not satisfy | `Unschedulable` |
//! | been resized beyond the node's 1000 CPUs or 4Ti | `PodResizePending`, `Infeasible` |
//! | one of the [`annotation`]s | what that annotation says |

mod commands;
mod containers;
mod plan;
mod processes;
mod registration;
mod resize;
mod runtime_size;
mod script;
mod status;
#[cfg(test)]
mod tests;
mod worker;
mod workers;

use std::path::Path;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

pub use script::annotation;
use workers::Workers;

/// The name of the Node object.
pub const NAME: &str = "local";

/// The user to run the node as, which keeps its writes apart in the audit log.
pub const USER: &str = "system:node:local";

const HOST_IP: &str = "127.0.0.1";

/// Registers the node and runs its pods until the future is dropped.
///
/// Pass [`client_for(USER)`](crate::ControlPlane::client_for). Fails only if the node cannot be
/// registered; later errors are retried.
pub async fn run(client: Client) -> Result<()> {
    serve(client, None).await
}

/// Likewise, and it runs each container that has a `command`. Their files and logs go below `home`.
pub async fn run_pods(client: Client, home: &Path) -> Result<()> {
    serve(client, Some(home)).await
}

async fn serve(client: Client, home: Option<&Path>) -> Result<()> {
    let node = registration::register(&client).await.context("cannot register the simulated node")?;
    let mut workers = Workers::new(client.clone(), node.metadata.labels.unwrap_or_default(), home);

    let this_node = watcher::Config::default().fields(&format!("metadata.name={NAME}"));
    let mut nodes =
        watcher(Api::<Node>::all(client.clone()), this_node).default_backoff().applied_objects().boxed();
    let mut pods = watcher(Api::<Pod>::all(client), watcher::Config::default()).default_backoff().boxed();
    loop {
        let outcome = tokio::select! {
            Some(event) = pods.next() => event.map(|event| workers.observe(event)),
            Some(node) = nodes.next() => node.map(|node| workers.relabel(node.metadata.labels.unwrap_or_default())),
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "A watch of the simulated node failed");
        }
    }
}
