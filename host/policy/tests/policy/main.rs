//! The host, with real components and a real compiling process.

// Clippy allows these in tests, but not in their helpers.
#![allow(clippy::unwrap_used)]

mod builtins;
mod calls;
mod chains;
mod guest;
mod loading;
mod parsing;
mod support;

#[test]
#[ignore = "not a test: the other tests run it as their compiling process"]
fn compile_child() {
    if std::env::args().next().is_some_and(|program| program == "berm") {
        berm_policy::compile_child().unwrap();
    }
}
