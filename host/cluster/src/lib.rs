//! Connects the core to a Kubernetes API server.
