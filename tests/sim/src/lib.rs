//! A deterministic simulator that drives the core which ships, and judges all that it does.
//!
//! A [`World`] holds a model of the API server, one or two leaders, and what is on its way between
//! them. A history is a list of [`Move`]s. [`random`] draws them from a seed, and [`exhaustive`]
//! tries every order. The [`invariants`] share no code with the planners.

pub mod admission;
pub mod budget;
pub mod cluster;
mod coverage;
pub mod deletion;
pub mod exhaustive;
mod history;
pub mod invariants;
mod leader;
mod moves;
pub mod node;
pub mod plugins;
pub mod random;
pub mod routers;
pub mod server;
pub mod settings;
mod settle;
mod store;
mod story;
pub mod users;
mod world;

pub use coverage::Coverage;
pub use history::{Failure, History};
pub use moves::{Kinds, Move, Which};
pub use world::World;
