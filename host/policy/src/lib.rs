//! Loads, checks, runs, limits and swaps policy plugins.
//!
//! A policy comes into force in four steps, of which only the last changes any answer:
//! [`Revision::parse`], [`Host::compile`], [`Host::try_out`] and [`Host::install`].
//! `docs/plugin-host.md` describes the limits.

mod candidate_evaluator;
mod case;
mod code;
mod compile;
mod defaults;
mod document;
mod error;
mod evaluation;
mod host;
mod interfaces;
mod limits;
mod policy;
mod queued;
mod record;
pub mod registry;
mod revision;
mod runtime;
mod shadow;
mod spelling;
mod table;
mod text;
mod trial;
mod worker_pool;

pub use berm_core::hook::encoding::duration_text;
pub use candidate_evaluator::{CandidateEvaluator, Replayed};
pub use case::{Case, CaseFile, CaseRunner, Expectation, MAX_CASE_FILE, Outcome, Usage};
pub use code::{Code, Digest};
pub use compile::{Compiler, compile_child};
pub use error::LoadError;
pub use evaluation::{Evaluation, PluginCall};
pub use host::Host;
pub use interfaces::exported_hooks;
pub use limits::{Limits, Size};
pub use queued::Queued;
pub use record::{Decision, Summary};
pub use revision::{FoundPolicy, HOOK_LABEL, MAX_CONFIG_MAP, Mode, NamedPlugin, POLICY_FILE, Revision};
pub use runtime::{Plugin, wit_world};
pub use shadow::Comparison;
pub use spelling::closest;
pub use table::Pause;
pub use text::one_line;
pub use trial::{Candidate, Trial, Warnings};

/// No critical section in this crate can panic half-way, so a poisoned lock guards sound data.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
