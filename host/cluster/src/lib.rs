//! Connects the core to a Kubernetes API server.
//!
//! [`kube_api`] and [`telemetry`] are the lower layer. On them stand [`ControlLoop`], which runs the core,
//! [`policy_configmaps`], which loads policies, [`leader`] election, the streams with
//! [`routers`] and the [`preflight`] checks.

pub mod clock;
mod control_loop;
pub mod kube_api;
pub mod leader;
pub mod policy_configmaps;
pub mod preflight;
pub mod routers;
mod sanitize;
mod sessions;
pub mod telemetry;
#[cfg(test)]
mod test_cluster;

pub use control_loop::{ControlLoop, RateLimit, WatchedCore, follow};
pub use kube_api::connect::Connection;
pub use kube_api::crds::crds;
pub use sanitize::sanitize;
pub use sessions::SessionStore;
