mod findings;
mod matching;
mod standard;

use std::time::Duration;

use berm_sdk::rollback::{Action, Answer, Input, Policy};
use berm_sdk::settings;
use serde_json::Value;

use crate::Rules;

fn answer(settings: &Value, input: &Input) -> Answer {
    settings::parse::<Rules>(&settings.to_string()).unwrap().decide(input).unwrap()
}

fn action(settings: &Value, input: &Input) -> Action {
    match answer(settings, input) {
        Answer::Verdict(verdict) => verdict.action,
        other => panic!("expected a verdict, got {other:?}"),
    }
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
