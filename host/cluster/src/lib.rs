//! Connects the core to a Kubernetes API server.

mod crds;
pub mod policies;

pub use crds::crds;
