//! Write policy plugins for Berm in Rust.
//!
//! A plugin is one type. Berm deserialises it from the policy's [`settings`], and asks it a question
//! through the `Policy` trait of one hook: [`rollback`], [`snapshot`], [`scale`], [`admit`] or
//! [`lifetime`].
//!
//! ```
//! use berm_sdk::rollback::{Answer, Input, Policy, Verdict};
//! use berm_sdk::{Cause, Result};
//! use std::time::Duration;
//!
//! #[derive(serde::Deserialize)]
//! struct PullDeadline {
//!     limit: Duration,
//! }
//!
//! impl Policy for PullDeadline {
//!     fn decide(&self, input: &Input) -> Result<Answer> {
//!         Ok(if input.cause != Cause::ImagePullBackOff {
//!             Answer::NoOpinion
//!         } else if input.elapsed < self.limit {
//!             Answer::AskAgain(self.limit - input.elapsed)
//!         } else {
//!             Verdict::roll_back("the image cannot be pulled").into()
//!         })
//!     }
//! }
//!
//! berm_sdk::export_rollback!(PullDeadline);
//!
//! // A test needs no WebAssembly.
//! let policy: PullDeadline = berm_sdk::settings::parse(r#"{"limit": "30s"}"#)?;
//! let input = Input { cause: Cause::ImagePullBackOff, ..Input::default() };
//! assert_eq!(policy.decide(&input)?, Answer::AskAgain(Duration::from_secs(30)));
//! # Ok::<(), berm_sdk::Error>(())
//! ```
//!
//! A plugin has no clock, network, files or randomness, and remembers nothing between calls. Take
//! the time from the input's `now`: `SystemTime::now` and `SystemTime::elapsed` panic. The macros
//! of [`log`] write to the controller's log, and so does a panic.
//!
//! The structs mirror a frozen interface, so they never gain a field: what is new arrives in
//! [`Facts`], or as a new case of an enum such as [`Cause`].

#[doc(hidden)]
pub mod abi;
pub mod admit;
mod answer;
mod facts;
mod hook;
pub mod lifetime;
mod names;
pub mod rollback;
pub mod scale;
pub mod settings;
pub mod snapshot;
mod spelling;
mod subject;

pub use answer::Answer;
pub use facts::{ContainerFacts, Facts};
pub use log;
pub use names::{Cause, Kind, Launch, Operation, Phase, Rollout};
pub use settings::Finding;
pub use subject::{Metadata, Subject};

/// Why a plugin cannot answer. Berm changes nothing, reports it, and asks again.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A result whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;
