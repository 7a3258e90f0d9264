//! What is noted about a history as it runs. None of it is part of the world's state.

use berm_core::status::{Progress, RolloutRecord};
use berm_core::view::{Conditions, Object, type_};

use crate::Coverage;
use crate::moves::Short;
use crate::server::Change;

#[derive(Default)]
pub struct Story {
    pub coverage: Option<Coverage>,
    /// Kept only when someone will read them.
    pub lines: Option<Vec<String>>,
    /// Berm's write requests and Events so far.
    pub writes: usize,
    /// Of those, the ones that the API server accepted.
    pub accepted_writes: usize,
    /// And the ones that it refused, or that admission undid.
    pub futile_writes: usize,
}

impl Story {
    pub fn tell(&mut self, line: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.lines {
            lines.push(line());
        }
    }
}

pub fn describe(change: &Change) -> String {
    let Some(object) = &change.new else { return format!("{} is gone", Short(&change.place)) };
    let meta = object.meta();
    let owner = meta.controller.as_ref().map(|owner| format!(" of {}", owner.uid.0)).unwrap_or_default();
    let state = match object {
        _ if meta.terminating => "terminating".into(),
        Object::Pod(pod) => format!("{:?}{}", pod.phase, if pod.is_healthy() { ", healthy" } else { "" }),
        Object::Sandbox(sandbox) => summary(&sandbox.status.conditions),
        Object::Claim(claim) => {
            let bound = claim.status.sandbox.as_deref().unwrap_or("nothing");
            format!("bound to {bound}, {}", summary(&claim.status.conditions))
        }
        Object::Pool(pool) => {
            let rollout = RolloutRecord::read(pool)
                .map(|it| format!(", {}{}", it.state.name(), if it.made_way { ", made way" } else { "" }));
            format!(
                "{} of {} ready{}",
                pool.status.ready_replicas,
                pool.status.replicas,
                rollout.unwrap_or_default()
            )
        }
        _ => format!("generation {}", meta.generation),
    };
    format!("{}{owner}: {state}", meta.uid.0)
}

fn summary(conditions: &Conditions) -> String {
    let holding =
        [type_::SUSPENDED, type_::ROLLED_BACK].into_iter().filter(|type_| conditions.is_true(type_));
    let reason =
        if conditions.is_empty() { "no status".into() } else { conditions.ready_reason().to_string() };
    let mut words = Vec::from_iter([reason].into_iter().chain(holding.map(Into::into)));
    words.extend(conditions.is_draining().then(|| "draining".into()));
    if let Some(record) = Progress::read(conditions) {
        words.push(
            format!("{:?} attempt {} {}", record.operation, record.attempt, record.cause.kind)
                .trim_end()
                .into(),
        );
        words.extend(
            record
                .discarded_pod
                .iter()
                .chain(&record.discarded_sandbox)
                .map(|uid| format!("discards {}", uid.0)),
        );
    }
    words.join(", ")
}
