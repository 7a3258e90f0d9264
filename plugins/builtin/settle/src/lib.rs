//! The default snapshot policy: believe a pod once it has settled. With no settings, that is at once.

mod digest;
#[cfg(test)]
mod tests;

use std::time::Duration;

use berm_sdk::snapshot::{Answer, Condition, Input, Pod, Policy, State, Verdict};
use berm_sdk::{Finding, Result};
use humantime::format_duration;
use serde::Deserialize;

use digest::Digest;

/// Berm asks again whenever the pod changes, so a wait for a change needs no short timer.
const UNTIL_THE_POD_CHANGES: Duration = Duration::from_hours(1);

/// Kubernetes rounds transition times down, so a condition can seem this much older than it is.
const AGE_ERROR: Duration = Duration::from_secs(1);

/// The longest that Berm lets any policy hide a loss of readiness.
const LONGEST_GRACE: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settle {
    min_ready: Duration,
    unready_grace: Duration,
    require_conditions: Vec<String>,
    max_restarts: Option<u32>,
    image_digests: Option<Vec<Digest>>,
}

impl Policy for Settle {
    fn decide(&self, Input { proposed, pod, .. }: &Input) -> Result<Answer> {
        let objection = match proposed {
            State::Ready => self
                .too_many_restarts(pod)
                .or_else(|| self.unlisted_image(pod))
                .or_else(|| self.missing_condition(pod))
                .or_else(|| self.ready_too_briefly(pod)),
            State::NotReady => self.unready_too_briefly(pod),
            State::Resized => None,
            _ => return Ok(Answer::NoOpinion),
        };
        Ok(objection.unwrap_or_else(|| Verdict::accept("the pod has settled")).into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        if self.image_digests.as_ref().is_some_and(Vec::is_empty) {
            let message = "an empty list could mean all or none; leave it out to allow every image";
            return Err(Finding::new("/imageDigests", message));
        }
        let overlong = (self.unready_grace > LONGEST_GRACE).then(|| {
            Finding::new("/unreadyGrace", "Berm reports a loss of readiness after 60s at the latest")
        });
        Ok(overlong.into_iter().collect())
    }
}

impl Settle {
    fn too_many_restarts(&self, pod: &Pod) -> Option<Verdict> {
        let limit = self.max_restarts?;
        let name = &pod.containers.iter().find(|container| container.restart_count > limit)?.name;
        Some(Verdict::reject(format!("container {name} has restarted more often than maxRestarts ({limit})")))
    }

    fn unlisted_image(&self, pod: &Pod) -> Option<Verdict> {
        let digests = self.image_digests.as_ref()?;
        let listed = |image_id| digests.iter().any(|digest| digest.identifies(image_id));
        let container = pod.containers.iter().find(|container| !listed(&container.image_id))?;
        let name = &container.name;
        Some(match container.image_id.as_str() {
            "" => {
                Verdict::defer(UNTIL_THE_POD_CHANGES, format!("container {name} reports no image digest yet"))
            }
            image => Verdict::reject(format!("container {name} runs {image}, which is not in imageDigests")),
        })
    }

    fn missing_condition(&self, pod: &Pod) -> Option<Verdict> {
        let holds = |name| pod.condition(name).is_some_and(Condition::is_true);
        let name = self.require_conditions.iter().find(|name| !holds(name))?;
        Some(Verdict::defer(UNTIL_THE_POD_CHANGES, format!("the pod's condition {name} is not True yet")))
    }

    fn ready_too_briefly(&self, pod: &Pod) -> Option<Verdict> {
        let ready = pod.condition("Ready").filter(|ready| ready.is_true());
        let left = time_left(self.min_ready, ready.map_or(Duration::ZERO, |ready| ready.age))?;
        Some(Verdict::defer(left, format!("the pod must stay ready for {}", format_duration(self.min_ready))))
    }

    fn unready_too_briefly(&self, pod: &Pod) -> Option<Verdict> {
        if pod.phase.is_finished() {
            return None;
        }
        let unready = pod.condition("Ready").filter(|ready| !ready.is_true())?;
        let left = time_left(self.unready_grace, unready.age)?;
        Some(Verdict::defer(left, format!("the pod has {} to recover", format_duration(self.unready_grace))))
    }
}

/// How long until a condition of this age has surely lasted for `period`. `None` once it has.
fn time_left(period: Duration, age: Duration) -> Option<Duration> {
    let left = period.saturating_add(AGE_ERROR).saturating_sub(age);
    (!period.is_zero() && !left.is_zero()).then_some(left)
}

berm_sdk::export_snapshot!(Settle);
