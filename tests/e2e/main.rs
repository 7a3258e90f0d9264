//! Black-box tests of the `berm` binary against a real API server.
//!
//! The tests share one control plane. Each has a namespace and a Berm of its own.

mod api;
mod chart;
mod claims;
mod clusters;
mod commands;
mod dry_run;
mod examples;
mod faults;
mod flags;
mod insight;
mod kubectl;
mod lifelong;
mod migration;
mod policies;
mod pools;
mod release;
mod restart;
mod rollout;
mod router;
mod sandboxes;
mod sdk;
mod sessions;
mod support;
mod telemetry;
mod templates;
mod writes;

const BERM: &str = env!("CARGO_BIN_EXE_berm");
