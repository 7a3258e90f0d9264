//! The host, with real components and a real compiling process.

// Clippy allows these in tests, but not in their helpers.
#![allow(clippy::unwrap_used)]

mod admit;
mod builtins;
mod calls;
mod cases;
mod chains;
mod child;
mod guest;
mod loading;
mod parsing;
mod replay;
mod shadows;
mod support;
