use std::time::Duration;

use super::{Export, millis, shared, time};
use crate::Facts;
use crate::rollback::{Action, Answer, Input, Policy, Verdict};
use bindings::exports::berm::policy::rollback as wit;
pub use wit::Guest;

pub mod bindings {
    wit_bindgen::generate!({
        world: "rollback-policy",
        pub_export_macro: true,
        with: {
            "berm:policy/types@1.0.0": super::shared::berm::policy::types,
            "berm:policy/log@1.0.0": super::shared::berm::policy::log,
        },
    });
}

/// Makes a [`rollback::Policy`](crate::rollback::Policy) the plugin that this crate builds.
#[macro_export]
macro_rules! export_rollback {
    ($policy:ty) => {
        $crate::__export!(rollback, $policy);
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
            operation: input.operation.as_str().into(),
            cause: input.cause.as_str().into(),
            message: input.message,
            attempt: input.attempt,
            elapsed: Duration::from_millis(input.elapsed),
            pod_healthy: input.pod_healthy,
            pod_phase: input.pod_phase.as_deref().map(Into::into),
            since_scheduled: input.since_scheduled.map(Duration::from_millis),
            handed_out: input.handed_out,
            pool_member: input.pool_member,
            grace_period: Duration::from_millis(input.grace_period),
            failed_pod_policy: input.failed_pod_policy.as_str().into(),
            facts: Facts(input.facts),
        }
    }
}

impl From<Verdict> for wit::Verdict {
    fn from(verdict: Verdict) -> Self {
        let action = match verdict.action {
            Action::Wait(duration) => wit::Action::Wait(millis(duration)),
            Action::Retry(delay) => wit::Action::Retry(millis(delay)),
            Action::RollBack => wit::Action::RollBack,
        };
        Self { action, reason: verdict.reason, facts: verdict.facts.0 }
    }
}
