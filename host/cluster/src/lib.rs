//! Connects the core to a Kubernetes API server.

mod backoff;
mod connect;
mod control_loop;
mod crds;
pub mod explain;
pub mod leader;
pub mod policies;
pub mod preflight;
pub mod rehearsal;
mod sessions;
pub mod telemetry;
#[cfg(test)]
mod test_cluster;
mod wire;

pub use connect::Connection;
pub use control_loop::{ControlLoop, Mirror, RateLimit};
pub use crds::crds;
pub use sessions::SessionStore;
