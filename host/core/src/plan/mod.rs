//! The planners. Each looks at one object and the cache, and takes the next step for it.
//!
//! A plan stops at its first request, and starts again from the top when that is settled. So every
//! step follows from stored state alone, and a crash between any two is safe.

mod ask;
mod budget;
mod cause;
mod claim;
mod conditions;
mod deletion;
mod expiry;
mod facts;
mod names;
mod network;
mod obstacle;
mod planner;
mod pool;
mod progress;
mod rollback;
mod sandbox;
mod snapshot;
mod source;
mod state;
mod subject;
mod template;
mod write;

pub(crate) use claim::{forget_claim, keep_place, may_take_member, requeue_heads};
pub(crate) use deletion::finalizers_of;
pub(crate) use names::launch_by_name;
pub(crate) use network::warnings_of_loss;
use obstacle::Obstacle;
use planner::Planner;
pub(crate) use sandbox::is_discarded_member;
pub(crate) use state::PlannerState;

use crate::cache::Cache;
use crate::memory::Memory;
use crate::view::Object;
use crate::{Config, Time};

/// The plan cannot go on until a call is settled or a question answered.
struct Waiting;

type Plan<T = ()> = Result<T, Waiting>;

pub(crate) fn run(
    object: &Object,
    cache: &Cache,
    config: &Config,
    state: &mut PlannerState,
    memory: &mut Memory,
    now: Time,
) {
    let actor = object.to_ref();
    // A pool has many calls open at once. Any other object has its one call reconsidered while it
    // is still queued, and otherwise waits for it.
    let mut queued_since = now;
    if !matches!(object, Object::Pool(_)) {
        queued_since = state.withdraw_all(&actor).unwrap_or(now);
        if state.calls.of_actor(&actor).next().is_some() {
            return;
        }
    }

    let mut planner = Planner::new(object, cache, config, state, memory, now, queued_since);
    let plan = match object {
        Object::Claim(claim) => claim::plan(&mut planner, claim),
        Object::Sandbox(sandbox) => sandbox::plan(&mut planner, sandbox),
        Object::Pool(pool) => pool::plan(&mut planner, pool),
        Object::Template(template) => template::plan(&mut planner, template),
        Object::Pod(_)
        | Object::Service(_)
        | Object::Volume(_)
        | Object::NetworkPolicy(_)
        | Object::Revision(_) => Ok(()),
    };
    planner.finish(plan.is_ok());
}
