//! The planners, one step at a time: from this state and this change, which writes, and what status?
//!
//! Faults and races are the simulator's job. Here every call succeeds, unless a case refuses it.

mod claims;
mod pools;
mod questions;
mod sandboxes;
mod standby;
mod world;

use berm_core::Step;
use world::World;

/// What happens, a function that does it, the writes that follow, and the [summary](World::summary) after them.
type Case = (&'static str, fn(&mut World), &'static [Step], &'static str);

/// Runs each case from a world of its own, and reports all that fail.
fn check(start: fn() -> World, cases: &[Case]) {
    let mut failures = String::new();
    for (name, change, writes, summary) in cases {
        let mut world = start();
        world.writes.clear();
        change(&mut world);
        let (got, expected) = ((&world.writes[..], world.summary()), (*writes, summary.to_string()));
        if got != expected {
            failures += &format!("{name}\n  expected {expected:?}\n  got      {got:?}\n");
        }
    }
    assert!(failures.is_empty(), "\n{failures}");
}
