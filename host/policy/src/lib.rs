//! Loads, checks, runs, limits and swaps policy plugins.
//!
//! A policy comes into force in four steps, of which only the last changes any answer:
//! [`Revision::parse`], [`Host::compile`], [`Host::try_out`] and [`Host::install`].
//! `docs/plugin-host.md` describes the limits.

mod code;
mod compile;
mod error;
mod host;
mod lanes;
mod limits;
mod policy;
mod revision;
mod runtime;
mod table;
mod text;
mod trial;

pub use code::{Code, Digest};
pub use compile::{Compiler, compile_child};
pub use error::LoadError;
pub use host::Host;
pub use limits::Limits;
pub use revision::{POLICY_FILE, Revision};
pub use runtime::Plugin;
pub use text::one_line;
pub use trial::{Candidate, Trial};

/// No critical section in this crate can panic half-way, so a poisoned lock guards sound data.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
