//! A warm pool: keeping as many members as its target says.
//!
//! Unlike other plans, this one goes on after a request, since a pool has many open at once.

mod census;
mod members;
mod scale;
mod status;

use super::{Cx, Plan, Waiting};
use crate::Step;
use crate::digest::fingerprint;
use crate::memory::{PoolMemory, Setbacks};
use crate::view::{Pool, Template, View};
use census::Census;

pub(super) fn plan<'a>(cx: &mut Cx<'a>, pool: &'a Pool) -> Plan {
    if cx.desk.awaits_member_list {
        cx.reach(Step::AwaitMemberList);
        return Err(Waiting);
    }
    let census = Census::take(cx, pool);
    let fresh = || Box::new(PoolMemory::new(census.staying(), cx.now));
    let mut memory = cx.memory.pool.take().unwrap_or_else(fresh);
    let template = cx.cache.get::<Template>(&pool.meta.key.sibling(&pool.template)).map(AsRef::as_ref);

    let made_from = fingerprint(&template.map(|it| (&it.meta.uid, it.meta.generation)));
    if std::mem::replace(&mut memory.template, made_from) != made_from {
        memory.history.forget_failures();
        cx.memory.setbacks = Setbacks::default();
    }
    if pool.meta.flaw.is_none() {
        let open_before = cx.desk.ledger.len();
        let outdated_answer = scale::update_target(cx, pool, &census, &mut memory);
        members::adjust(cx, pool, template.filter(|it| it.meta.flaw.is_none()), &census, &mut memory);
        // The counts have changed, which is the policy's cue.
        if outdated_answer || cx.desk.ledger.len() != open_before {
            cx.desk.agenda.wake(pool.to_ref());
        }
    } else {
        memory.hold_at(cx, census.staying());
    }
    let published = status::publish(cx, pool, template, &census, &mut memory);
    cx.memory.pool = Some(memory);
    published
}
