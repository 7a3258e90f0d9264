//! Metrics, traces, logs and probes.

mod metrics;
mod probes;
mod traces;
