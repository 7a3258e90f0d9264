//! Connects the core to a Kubernetes API server.

pub mod policies;
