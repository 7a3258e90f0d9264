//! Runs the `berm` binary against a real control plane, for end-to-end tests and the demo.
//!
//! ```no_run
//! use berm_harness::prelude::*;
//! # const BERM: &str = "berm";
//! // const BERM: &str = env!("CARGO_BIN_EXE_berm");
//!
//! # async fn a_claim_is_served_warm() -> Result<()> {
//! let test = Test::start(BERM).await?;
//! test.apply(template("python")).await?;
//! test.apply(pool("python", "python", 2)).await?;
//! test.wait(POOL, "python", |pool| pool["status"]["readyReplicas"] == 2).await?;
//!
//! let history = test.record(CLAIM).await?;
//! test.apply(claim("mine", "python")).await?;
//! let claim = test.wait(CLAIM, "mine", Value::is_ready).await?;
//!
//! let sandbox = test.get(SANDBOX, claim.text("/status/sandbox/name")).await?;
//! assert_eq!(sandbox.label("agents.x-k8s.io/launch-type"), Some("warm"));
//! assert!(history.versions("mine").await?.iter().all(|claim| !claim.is("RolledBack")));
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | get a namespace with its own running Berm | [`Test`] |
//! | share a control plane, or have a private one | [`Cluster`] |
//! | write, read and wait for objects | [`Namespace`], [`manifest`], [`Object`] |
//! | judge every state that objects went through | [`History`] |
//! | change Berm's flags, stop, kill or restart it, read its log and metrics | [`Launch`], [`Berm`] |
//! | install the Helm chart | [`Release`] |
//! | count who wrote what | [`Audit`] |
//! | hold, fail or reorder what passes between Berm and the API server | [`Proxy`] |
//! | have admission change, refuse or hold a write | [`Webhook`] |
//! | run routers beside Berm | [`Routers`] |
//! | push and pull plugins | [`Registry`] |
//! | make pods slow or failing | [`berm_local::node`] |
//!
//! Nothing here waits for a fixed time. A wait ends when its condition holds, or fails after
//! [`PATIENCE`] with the last state it saw.

mod audit;
mod berm;
mod chart;
mod closed_port;
mod cluster;
mod cluster_thread;
mod history;
mod kind;
mod kubeconfig;
pub mod manifest;
mod metrics;
mod namespace;
mod object;
mod output;
mod patience;
mod proxy;
mod python;
mod registry;
mod routers;
mod test;
mod webhook;

pub use audit::{Audit, Write};
pub use berm::{Berm, Launch};
pub use chart::{CHART, Release};
pub use closed_port::closed_port;
pub use cluster::Cluster;
pub use history::{Change, History, Seen};
pub use kind::*;
pub use kubeconfig::plain_kubeconfig;
pub use metrics::Metrics;
pub use namespace::Namespace;
pub use object::Object;
pub use output::Output;
pub use patience::{PATIENCE, poll};
pub use proxy::{Effect, Fault, Proxy};
pub use python::python;
pub use registry::Registry;
pub use routers::{Router, Routers, token};
pub use test::Test;
pub use webhook::{Admission, Webhook};

/// Everything that a typical test needs.
pub mod prelude {
    pub use anyhow::Result;
    pub use berm_local::node::annotation::{BEHAVIOR, RESIZE, RESTARTS, START_DELAY, STOP_DELAY};
    pub use serde_json::{Value, json};

    pub use crate::kind::*;
    pub use crate::manifest::*;
    pub use crate::{Admission, Cluster, Object, Seen, Test, Webhook};
}
