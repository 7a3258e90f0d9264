//! The gauges that are counted from the leader's cache, for each scrape.

use std::collections::HashMap;

use berm_core::keys::{creator, label};
use berm_core::report::Launch;
use berm_core::status::{ClaimState, Reason, RolloutRecord, RolloutState, SandboxState};
use berm_core::view::{Claim, Kind, Pool, Sandbox, View, type_};
use berm_core::{Controller, Lane, Text};
use prometheus_client::registry::Registry;

use super::family::{Gauges, family, set};
use super::upstream::{owner_of, template_of};
use crate::clock::now;

const MEMBER_STATES: [&str; 4] = ["ready", "pending", "succeeded", "failed"];

pub(super) struct ObjectGauges {
    sandboxes: Gauges,
    members: Gauges,
    canaries: Gauges,
    rollouts: Gauges,
    waiting_claims: Gauges,
    longest_wait: Gauges,
    queued_claims: Gauges,
    longest_queued: Gauges,
    asleep: Gauges,
    open_requests: Gauges,
    queue_depth: Gauges,
}

impl ObjectGauges {
    pub fn register(to: &mut Registry) -> ObjectGauges {
        ObjectGauges {
            sandboxes: family(to, "agent_sandboxes", "Sandboxes that exist"),
            members: family(to, "agent_sandbox_warmpool_size", "The members of each pool"),
            canaries: family(to, "berm_pool_canaries", "The canaries of each gradual pool"),
            rollouts: family(
                to,
                "berm_pool_rollout",
                "1 for the state that each gradual pool's rollout is in",
            ),
            waiting_claims: family(
                to,
                "berm_claims_waiting",
                "Claims that are on their way to their first Ready",
            ),
            longest_wait: family(to, "berm_claims_longest_wait_seconds", "The age of the oldest of those"),
            queued_claims: family(to, "berm_claims_queued", "Claims that an admit policy holds back"),
            longest_queued: family(
                to,
                "berm_claims_longest_queued_seconds",
                "The age of the oldest of those",
            ),
            asleep: family(to, "berm_sandboxes_asleep", "Sandboxes that a lifetime policy has put to sleep"),
            open_requests: family(to, "berm_api_open_requests", "Requests that are queued or unanswered"),
            queue_depth: family(to, "berm_api_queue_depth", "Requests that wait for their turn"),
        }
    }

    pub fn clear(&self) {
        let ObjectGauges {
            sandboxes,
            members,
            canaries,
            rollouts,
            waiting_claims,
            longest_wait,
            queued_claims,
            longest_queued,
            asleep,
            open_requests,
            queue_depth,
        } = self;
        [
            sandboxes,
            members,
            canaries,
            rollouts,
            waiting_claims,
            longest_wait,
            queued_claims,
            longest_queued,
            asleep,
            open_requests,
            queue_depth,
        ]
        .into_iter()
        .for_each(Gauges::clear);
    }

    pub fn recount(&self, core: &Controller) {
        self.clear();
        set(&self.open_requests, [], core.open_calls());
        for lane in Lane::ALL {
            set(&self.queue_depth, [("lane", lane.name())], core.queued_calls(lane));
        }
        self.count_sandboxes(core);
        self.count_members(core);
        self.count_rollouts(core);
        self.count_claims(core);
        self.count_asleep(core);
    }

    fn count_sandboxes(&self, core: &Controller) {
        let truth = |holds| if holds { "true" } else { "false" };
        let mut counts = HashMap::<_, usize>::new();
        for sandbox in all::<Sandbox>(core) {
            let conditions = &sandbox.status.conditions;
            let labels = [
                ("namespace", sandbox.meta.key.namespace.as_str()),
                ("ready_condition", truth(conditions.is_ready())),
                ("expired", truth(matches!(sandbox.state(), SandboxState::Expired))),
                ("launch_type", Launch::of(sandbox).name()),
                ("sandbox_template", template_of(sandbox).unwrap_or("unknown")),
                ("owned_by", owner_of(sandbox)),
                ("operating_mode", if sandbox.suspended { "Suspended" } else { "Running" }),
            ];
            *counts
                .entry((labels, creator(sandbox.meta.label(label::CREATED_BY).unwrap_or_default())))
                .or_default() += 1;
        }
        for ((labels, created_by), count) in &counts {
            set(&self.sandboxes, labels.iter().copied().chain([("created_by", created_by.as_str())]), *count);
        }
    }

    /// An empty pool reports zeros, which is what an alert looks for.
    fn count_members(&self, core: &Controller) {
        let mut counts = HashMap::<_, usize>::new();
        for member in all::<Sandbox>(core).filter(|it| !it.is_canary()) {
            let Some(pool) = member.meta.controller_of(Kind::Pool) else { continue };
            let conditions = &member.status.conditions;
            let state = match conditions.holding(type_::FINISHED) {
                Some(finished) if finished.reason == Reason::PodSucceeded.name() => "succeeded",
                Some(_) => "failed",
                None if conditions.is_ready() => "ready",
                None => "pending",
            };
            *counts.entry((&pool.uid, state)).or_default() += 1;
        }
        for Pool { meta, template, .. } in all::<Pool>(core) {
            for state in MEMBER_STATES {
                let labels = [
                    ("namespace", meta.key.namespace.as_str()),
                    ("warmpool_name", &meta.key.name),
                    ("sandbox_template", template),
                    ("sandbox_status", state),
                ];
                set(&self.members, labels, counts.get(&(&meta.uid, state)).copied().unwrap_or(0));
            }
        }
    }

    fn count_rollouts(&self, core: &Controller) {
        let mut counts = HashMap::<_, usize>::new();
        for canary in all::<Sandbox>(core).filter(|it| it.is_canary()) {
            let pool = canary.meta.controller.as_ref().map(|pool| &pool.uid);
            *counts.entry((pool, canary.status.conditions.is_ready())).or_default() += 1;
        }
        for pool @ Pool { meta, .. } in all::<Pool>(core).filter(|it| it.is_gradual()) {
            let labels =
                |last| [("namespace", meta.key.namespace.as_str()), ("warmpool_name", &meta.key.name), last];
            let current = RolloutRecord::read(pool).map(|record| record.state);
            for state in RolloutState::ALL {
                set(&self.rollouts, labels(("state", state.name())), usize::from(current == Some(state)));
            }
            for (is_ready, name) in [(true, "ready"), (false, "pending")] {
                let count = counts.get(&(Some(&meta.uid), is_ready)).copied().unwrap_or(0);
                set(&self.canaries, labels(("sandbox_status", name)), count);
            }
        }
    }

    /// Queued claims are counted apart: a policy holds them on purpose, so they must not set off the alert.
    fn count_claims(&self, core: &Controller) {
        let is_waiting: fn(&Claim) -> bool = |claim| is_being_served(claim) && !claim.is_queued();
        let sorts = [
            (is_waiting, &self.waiting_claims, &self.longest_wait),
            (Claim::is_queued, &self.queued_claims, &self.longest_queued),
        ];
        for (counts, claims, longest_wait) in sorts {
            let (now, mut waits) = (now(), HashMap::<&Text, (usize, u64)>::new());
            for claim @ Claim { meta, .. } in all::<Claim>(core) {
                let (count, longest) = waits.entry(&meta.key.namespace).or_default();
                if counts(claim) {
                    (*count, *longest) = (*count + 1, now.since(meta.created).as_secs().max(*longest));
                }
            }
            for (namespace, (count, longest)) in waits {
                set(claims, [("namespace", namespace.as_str())], count);
                set(longest_wait, [("namespace", namespace.as_str())], longest);
            }
        }
    }

    fn count_asleep(&self, core: &Controller) {
        let mut counts = HashMap::<&Text, usize>::new();
        for sandbox in all::<Sandbox>(core) {
            *counts.entry(&sandbox.meta.key.namespace).or_default() +=
                usize::from(matches!(sandbox.state(), SandboxState::Asleep));
        }
        for (namespace, count) in counts {
            set(&self.asleep, [("namespace", namespace.as_str())], count);
        }
    }
}

/// With any other Ready reason, a claim has failed or waits for its user.
fn is_being_served(claim: &Claim) -> bool {
    use Reason::*;
    matches!(
        claim.state(),
        ClaimState::Waiting(Unset | DependenciesNotReady | ReconcilerError | PodTerminating)
    )
}

fn all<T: View + 'static>(core: &Controller) -> impl Iterator<Item = &T> {
    core.objects(T::KIND).filter_map(T::unwrap).map(AsRef::as_ref).filter(|view| !view.meta().terminating)
}
