//! Every choice Berm makes, as a pure state machine.

pub mod hook;
mod time;

pub use time::Time;

/// Short strings live inline and long ones are shared, so views are cheap to clone.
pub type Text = smol_str::SmolStr;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<Text, Text>;
