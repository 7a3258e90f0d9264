use std::time::Duration;

use super::{Export, convert_all, millis, shared, time};
use crate::Facts;
use crate::scale::{Answer, Claims, Failure, Input, Members, Policy, Verdict, WarmUp};
use bindings::exports::berm::policy::scale as wit;
pub use wit::Guest;

pub mod bindings {
    wit_bindgen::generate!({
        world: "scale-policy",
        pub_export_macro: true,
        with: {
            "berm:policy/types@1.0.0": super::shared::berm::policy::types,
            "berm:policy/log@1.0.0": super::shared::berm::policy::log,
        },
    });
}

/// Makes a [`scale::Policy`](crate::scale::Policy) the plugin that this crate builds.
#[macro_export]
macro_rules! export_scale {
    ($policy:ty) => {
        $crate::__export!(scale, $policy);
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
            replicas: input.replicas,
            max_replicas: input.max_replicas,
            members: input.members.into(),
            failures: convert_all(input.failures),
            warm_ups: convert_all(input.warm_ups),
            claims: convert_all(input.claims),
            history: Duration::from_millis(input.history),
            previous_target: input.previous_target,
            previous_target_at: time(input.previous_target_at),
            facts: Facts(input.facts),
        }
    }
}

impl From<wit::Members> for Members {
    fn from(wit::Members { ready, starting, unschedulable, terminating, in_flight }: wit::Members) -> Self {
        Self { ready, starting, unschedulable, terminating, in_flight }
    }
}

impl From<wit::Failure> for Failure {
    fn from(failure: wit::Failure) -> Self {
        Self { at: time(failure.at), cause: failure.cause.as_str().into() }
    }
}

impl From<wit::WarmUp> for WarmUp {
    fn from(warm_up: wit::WarmUp) -> Self {
        Self { at: time(warm_up.at), took: Duration::from_millis(warm_up.took) }
    }
}

impl From<wit::Claims> for Claims {
    fn from(wit::Claims { warm, cold }: wit::Claims) -> Self {
        Self { warm, cold }
    }
}

impl From<Verdict> for wit::Verdict {
    fn from(verdict: Verdict) -> Self {
        Self {
            target: verdict.target,
            max_create: verdict.max_create,
            ask_again: verdict.ask_again.map(millis),
            reason: verdict.reason,
            facts: verdict.facts.0,
        }
    }
}
