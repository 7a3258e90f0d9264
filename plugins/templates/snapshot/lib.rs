//! Believes that a pod is ready once it has stayed so, unless it keeps restarting.

use std::time::Duration;

use berm_sdk::Result;
use berm_sdk::snapshot::{Answer, Input, Policy, State, Verdict};

/// The `settings` of policy.yaml.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Steady {
    min_ready: Duration,
    max_restarts: u32,
}

impl Policy for Steady {
    fn decide(&self, input: &Input) -> Result<Answer> {
        if input.proposed != State::Ready {
            return Ok(Answer::NoOpinion);
        }
        for container in &input.pod.containers {
            if container.restart_count > self.max_restarts {
                return Ok(Verdict::reject(format!("{} keeps restarting", container.name)).into());
            }
        }
        let age = input.pod.condition("Ready").map_or(Duration::ZERO, |ready| ready.age);
        if age < self.min_ready {
            return Ok(Verdict::defer(self.min_ready - age, "the pod only just turned ready").into());
        }
        Ok(Verdict::accept("the pod has stayed ready").into())
    }
}

berm_sdk::export_snapshot!(Steady);
