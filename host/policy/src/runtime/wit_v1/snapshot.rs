use std::time::Duration;

use berm_core::hook::{Action, Opinion, snapshot};

use super::hooks::snapshot as wit;
use super::{metadata, millis, no_opinion, optional, types, verdict};

pub(super) fn input(now: u64, subject: types::Subject, input: &snapshot::Input) -> wit::Input {
    let pod = &input.pod;
    wit::Input {
        now,
        subject,
        settled: input.settled.to_string(),
        proposed: input.proposed.to_string(),
        operation: optional(&input.operation),
        pod: wit::Pod {
            uid: pod.uid.to_string(),
            generation: pod.generation,
            phase: pod.phase.to_string(),
            node: optional(&pod.node),
            conditions: pod.conditions.iter().map(condition).collect(),
            annotations: metadata(&pod.annotations),
            containers: pod.containers.iter().map(container).collect(),
        },
        facts: Vec::new(),
    }
}

fn condition(condition: &snapshot::Condition) -> wit::Condition {
    wit::Condition {
        name: condition.name.to_string(),
        status: condition.status.to_string(),
        reason: condition.reason.to_string(),
        message: condition.message.to_string(),
        age: millis(condition.age),
    }
}

fn container(container: &snapshot::Container) -> wit::Container {
    wit::Container {
        name: container.name.to_string(),
        init: container.init,
        state: container.state.to_string(),
        reason: container.reason.to_string(),
        ready: container.ready,
        restart_count: container.restart_count,
        image: container.image.to_string(),
        image_id: container.image_id.to_string(),
    }
}

pub(super) fn opinion(answer: wit::Answer) -> Opinion {
    match answer {
        wit::Answer::NoOpinion(ask_again) => no_opinion(ask_again),
        wit::Answer::Verdict(wit::Verdict { action, reason, .. }) => {
            let action = match action {
                wit::Action::Accept => snapshot::Action::Accept,
                wit::Action::Defer(delay) => snapshot::Action::Defer(Duration::from_millis(delay)),
                wit::Action::Reject => snapshot::Action::Reject,
            };
            verdict(Action::Snapshot(action), &reason)
        }
    }
}
