//! Every choice Berm makes, as a pure state machine.

mod config;
pub mod hook;
mod time;

pub use config::Config;
pub use time::Time;

/// Short strings live inline and long ones are shared, so views are cheap to clone.
pub type Text = smol_str::SmolStr;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<Text, Text>;
