//! Every choice Berm makes, as a pure state machine.
//!
//! [`Controller::handle`] takes an [`Event`] and the time, and returns [`Request`]s. Nothing here
//! does I/O, reads a clock or draws a random number, so a simulator can drive the code that ships.

mod agenda;
pub mod api;
mod backoff;
mod cache;
mod config;
mod controller;
mod digest;
mod guard;
mod history;
pub mod hook;
mod inquiry;
pub mod keys;
mod lanes;
mod ledger;
mod memory;
pub mod note;
mod outbox;
mod overlay;
mod plan;
pub mod progress;
pub mod report;
mod secure;
pub mod session;
mod small_map;
mod step;
mod time;
pub mod view;

pub use config::Config;
pub use controller::{Controller, Event, Request};
pub use digest::{Digest, name_hash};
pub use inquiry::Ticket;
pub use lanes::Lane;
pub use overlay::Overlay;
pub use plan::{Diagnosis, cause::names as causes};
pub use small_map::SmallMap;
pub use step::{Step, Steps};
pub use time::Time;

/// Short strings live inline and long ones are shared, so views are cheap to clone.
pub type Text = smol_str::SmolStr;

/// Labels or annotations.
pub type Labels = SmallMap<Text, Text>;

/// A user's text, made short and plain enough to stand in a message.
fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}
