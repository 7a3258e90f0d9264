use std::time::Duration;

use super::{Export, convert_all, metadata, millis, shared, time};
use crate::Facts;
use crate::snapshot::{Action, Answer, Condition, Container, Input, Pod, Policy, Verdict};
use bindings::exports::berm::policy::snapshot as wit;
pub use wit::Guest;

pub mod bindings {
    wit_bindgen::generate!({
        world: "snapshot-policy",
        pub_export_macro: true,
        with: {
            "berm:policy/types@1.0.0": super::shared::berm::policy::types,
            "berm:policy/log@1.0.0": super::shared::berm::policy::log,
        },
    });
}

/// Makes a [`snapshot::Policy`](crate::snapshot::Policy) the plugin that this crate builds.
#[macro_export]
macro_rules! export_snapshot {
    ($policy:ty) => {
        $crate::__export!(snapshot, $policy);
    };
}

impl<P: Policy> Guest for Export<P> {
    fn check_settings(settings: String) -> Result<Vec<wit::Finding>, wit::Finding> {
        super::check_settings(&settings, P::check)
    }

    fn decide(settings: String, input: wit::Input) -> Result<wit::Answer, String> {
        Ok(match super::decide(&settings, |policy: &P| policy.decide(&input.into()))? {
            Answer::Verdict(verdict) => wit::Answer::Verdict(verdict.into()),
            Answer::NoOpinion => wit::Answer::NoOpinion(None),
            Answer::AskAgain(after) => wit::Answer::NoOpinion(Some(millis(after))),
        })
    }
}

impl From<wit::Input> for Input {
    fn from(input: wit::Input) -> Self {
        Self {
            now: time(input.now),
            subject: input.subject.into(),
            settled: input.settled.as_str().into(),
            proposed: input.proposed.as_str().into(),
            operation: input.operation.as_deref().map(Into::into),
            pod: input.pod.into(),
            facts: Facts(input.facts),
        }
    }
}

impl From<wit::Pod> for Pod {
    fn from(pod: wit::Pod) -> Self {
        Self {
            uid: pod.uid,
            generation: pod.generation,
            phase: pod.phase.as_str().into(),
            node: pod.node,
            conditions: convert_all(pod.conditions),
            annotations: metadata(pod.annotations),
            containers: convert_all(pod.containers),
        }
    }
}

impl From<wit::Condition> for Condition {
    fn from(condition: wit::Condition) -> Self {
        Self {
            name: condition.name,
            status: match condition.status.as_str() {
                "True" => Some(true),
                "False" => Some(false),
                _ => None,
            },
            reason: condition.reason,
            message: condition.message,
            age: Duration::from_millis(condition.age),
        }
    }
}

impl From<wit::Container> for Container {
    fn from(container: wit::Container) -> Self {
        Self {
            name: container.name,
            init: container.init,
            state: container.state.as_str().into(),
            reason: container.reason,
            ready: container.ready,
            restart_count: container.restart_count,
            image: container.image,
            image_id: container.image_id,
        }
    }
}

impl From<Verdict> for wit::Verdict {
    fn from(verdict: Verdict) -> Self {
        let action = match verdict.action {
            Action::Accept => wit::Action::Accept,
            Action::Defer(duration) => wit::Action::Defer(millis(duration)),
            Action::Reject => wit::Action::Reject,
        };
        Self { action, reason: verdict.reason, facts: verdict.facts.0 }
    }
}
