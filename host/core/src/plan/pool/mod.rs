//! A warm pool: keeping as many members as its target says.
//!
//! Unlike other plans, this one goes on after a request, since a pool has many open at once.

mod census;
mod create;
mod members;
mod rollout;
mod scale;
mod status;
mod successors;

use super::{Plan, Planner, Waiting};
use crate::Step;
use crate::memory::{History, PoolMemory, WriteBackoff};
use crate::util::fingerprint;
use crate::view::{Pool, Sandbox, Template, View};
use census::Census;
use rollout::Remarks;

pub(super) fn plan<'a>(planner: &mut Planner<'a>, pool: &'a Pool) -> Plan {
    if planner.state.awaits_member_list() {
        planner.reach(Step::AwaitMemberList);
        return Err(Waiting);
    }
    let census = Census::take(planner, pool);
    let mut memory = planner.memory.pool.take().unwrap_or_else(|| {
        let history = planner.state.standby_histories.remove(&pool.meta.uid);
        PoolMemory::new(census.staying(), history.unwrap_or(History::new(planner.now)), planner.now).into()
    });
    let template = planner.cache.get::<Template>(&pool.meta.key.sibling(&pool.template)).map(AsRef::as_ref);

    let made_from = fingerprint(&template.map(|it| (&it.meta.uid, it.meta.generation)));
    if std::mem::replace(&mut memory.template, made_from) != made_from {
        memory.history.forget_failures();
        planner.memory.backoff = WriteBackoff::default();
    }
    memory.spare_names.retain(|name| planner.cache.get::<Sandbox>(&pool.meta.key.sibling(name)).is_none());
    let (mut remarks, mut awaits_read) = (Remarks::default(), false);
    if pool.meta.parse_error.is_none() && !pool.meta.terminating {
        let open_before = planner.state.calls.len();
        let outdated_answer = scale::update_target(planner, pool, &census, &mut memory);
        let usable = template.filter(|it| it.meta.parse_error.is_none() && !it.meta.terminating);
        let goal = rollout::plan(planner, pool, usable, &census, &mut memory, &mut remarks);
        awaits_read = planner.awaits_read();
        match goal {
            Ok(goal) => members::adjust(planner, pool, &goal, &census, &mut memory),
            Err(Waiting) => remarks.is_unsettled = true,
        }
        // The counts have changed, so the policy is asked again.
        if outdated_answer || planner.state.calls.len() != open_before {
            planner.state.queue.push(pool.to_ref());
        }
    } else {
        memory.hold_at(planner, census.staying());
        members::withdraw_surplus_creates(planner, &census, 0);
    }
    // A new status would outdate a rollout's live reads, and in a busy pool it would do so each time.
    let published = match awaits_read {
        true => Err(Waiting),
        false => status::publish(planner, pool, template, &census, &remarks, &mut memory),
    };
    planner.memory.pool = Some(memory);
    published
}
