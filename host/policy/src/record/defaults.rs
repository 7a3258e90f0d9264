//! What a case need not say. Each function sees the fields that were `given`, and picks defaults
//! that make a question which the controller could really ask.

use std::time::Duration;

use berm_core::hook::{Input, Scope, Subject, rollback, scale, snapshot};
use berm_core::view::Kind;
use berm_core::{Config, Time};

use super::form::Blank;
use super::question::CLAIM_SECONDS;
use crate::trial::sample;

pub(super) fn subject(scope: &Scope, input: &Input) -> Subject {
    let kind = match input {
        Input::Rollback(input) if input.pool_member => Kind::Sandbox,
        Input::Rollback(_) | Input::Snapshot(_) => Kind::Claim,
        Input::Scale(_) => Kind::Pool,
    };
    sample::subject_within(scope, kind.name())
}

pub(super) fn rollback(given: &rollback::Input, _: Time) -> rollback::Input {
    let was_ready = ["run", "resume", "resize"].contains(&given.operation.as_str());
    rollback::Input { handed_out: was_ready && !given.pool_member, ..sample::starting_pod() }
}

pub(super) fn snapshot(given: &snapshot::Input, _: Time) -> snapshot::Input {
    let mut input = sample::ready_pod();
    match given.proposed.as_str() {
        snapshot::NOT_READY => {
            (input.settled, input.operation) = (snapshot::READY.into(), None);
            let lapsed = input.pod.conditions.iter_mut().filter(|it| it.name.ends_with("Ready"));
            lapsed.for_each(|condition| condition.status = "False".into());
        }
        snapshot::RESIZED => {
            (input.settled, input.operation) = (snapshot::READY.into(), Some("resize".into()))
        }
        _ => {}
    }
    input
}

pub(super) fn scale(given: &scale::Input, now: Time) -> scale::Input {
    // No policy is asked about a pool of zero, so zero means that it was not given.
    let replicas = if given.replicas == 0 { 2 } else { given.replicas };
    let history = Duration::from_secs(CLAIM_SECONDS as u64);
    scale::Input {
        replicas,
        max_replicas: replicas.max(Config::default().max_pool_size),
        claims: vec![scale::Claims::default(); CLAIM_SECONDS],
        history,
        previous_target: replicas,
        previous_target_at: now - history,
        ..scale::Input::default()
    }
}

impl Blank for snapshot::Condition {
    fn blank(_: Time) -> Self {
        sample::condition("Ready")
    }
}

impl Blank for snapshot::Container {
    fn blank(_: Time) -> Self {
        sample::container()
    }
}

impl Blank for scale::Failure {
    fn blank(now: Time) -> Self {
        scale::Failure { at: now, cause: "PodFailed".into() }
    }
}

impl Blank for scale::WarmUp {
    fn blank(now: Time) -> Self {
        scale::WarmUp { at: now, took: Duration::from_secs(2) }
    }
}
