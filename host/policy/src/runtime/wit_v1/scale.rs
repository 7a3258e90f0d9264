use std::time::Duration;

use berm_core::hook::{Action, Opinion, scale};

use super::hooks::scale as wit;
use super::{millis, no_opinion, types, verdict};

pub(super) fn input(now: u64, subject: types::Subject, input: &scale::Input) -> wit::Input {
    let scale::Members { ready, starting, unschedulable, terminating, in_flight } = input.members;
    let failure = |scale::Failure { at, cause }: &_| wit::Failure { at: at.0, cause: cause.to_string() };
    let warm_up = |&scale::WarmUp { at, took }: &_| wit::WarmUp { at: at.0, took: millis(took) };
    wit::Input {
        now,
        subject,
        replicas: input.replicas,
        max_replicas: input.max_replicas,
        members: wit::Members { ready, starting, unschedulable, terminating, in_flight },
        failures: input.failures.iter().map(failure).collect(),
        warm_ups: input.warm_ups.iter().map(warm_up).collect(),
        claims: input.claims.iter().map(|&scale::Claims { warm, cold }| wit::Claims { warm, cold }).collect(),
        history: millis(input.history),
        previous_target: input.previous_target,
        previous_target_at: input.previous_target_at.0,
        facts: Vec::new(),
    }
}

pub(super) fn opinion(answer: wit::Answer) -> Opinion {
    match answer {
        wit::Answer::NoOpinion(ask_again) => no_opinion(ask_again),
        wit::Answer::Verdict(wit::Verdict { target, max_create, ask_again, reason, .. }) => {
            let ask_again = ask_again.map(Duration::from_millis);
            verdict(Action::Scale(scale::Action { target, max_create, ask_again }), &reason)
        }
    }
}
