//! A lifetime policy that suspends idle sandboxes, and ends those that are old or have slept for long.

mod check;
#[cfg(test)]
mod tests;

use std::time::Duration;

use berm_sdk::lifetime::{Answer, Input, Policy, Verdict};
use berm_sdk::{Finding, Result};
use humantime::format_duration;
use serde::Deserialize;

/// Berm does not ask when claims begin to wait for room, so only a timer notices.
const PRESSURE_RECHECK: Duration = Duration::from_secs(30);

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Idle {
    suspend_after: Option<Duration>,
    suspend_under_pressure_after: Option<Duration>,
    expire_after_asleep: Option<Duration>,
    max_age: Option<Duration>,
    ignore_ports: Vec<u16>,
    count_open_connections: bool,
}

impl Default for Idle {
    fn default() -> Self {
        Self {
            suspend_after: None,
            suspend_under_pressure_after: None,
            expire_after_asleep: None,
            max_age: None,
            ignore_ports: Vec::new(),
            count_open_connections: true,
        }
    }
}

impl Policy for Idle {
    fn decide(&self, sandbox: &Input) -> Result<Answer> {
        // Expiry comes first, so that a suspension that keeps being vetoed cannot hide it.
        let steps = [Self::by_age, Self::by_sleep, Self::by_idleness, Self::by_pressure];
        let mut next_due = None;
        for step in steps {
            match step(self, sandbox) {
                Some(Answer::Verdict(verdict)) => return Ok(verdict.into()),
                Some(Answer::AskAgain(left)) => next_due = Some(left.min(next_due.unwrap_or(left))),
                Some(Answer::NoOpinion) | None => {}
            }
        }
        // `keep` would silence later policies.
        Ok(next_due.map_or(Answer::NoOpinion, Answer::AskAgain))
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        check::findings(self)
    }
}

/// Each step gives `None` if its setting is absent, or cannot apply before Berm asks again anyway.
impl Idle {
    fn by_age(&self, sandbox: &Input) -> Option<Answer> {
        Some(once(sandbox.age, self.max_age?, |age| Verdict::expire(format!("it reached the age of {age}"))))
    }

    fn by_sleep(&self, sandbox: &Input) -> Option<Answer> {
        let limit = self.expire_after_asleep?;
        Some(once(sandbox.asleep_for?, limit, |time| Verdict::expire(format!("it slept for {time}"))))
    }

    fn by_idleness(&self, sandbox: &Input) -> Option<Answer> {
        self.once_idle(sandbox, self.suspend_after?, |time| format!("it was idle for {time}"))
    }

    fn by_pressure(&self, sandbox: &Input) -> Option<Answer> {
        let limit = self.suspend_under_pressure_after?;
        let reason = |time: &str| format!("it was idle for {time}, and claims wait for room");
        Some(match self.once_idle(sandbox, limit, reason)? {
            Answer::Verdict(_) if sandbox.waiting_for_room == 0 => {
                Answer::AskAgain(limit.min(PRESSURE_RECHECK))
            }
            answer => answer,
        })
    }

    fn once_idle(&self, sandbox: &Input, limit: Duration, reason: fn(&str) -> String) -> Option<Answer> {
        if sandbox.suspended || sandbox.asleep_for.is_some() {
            return None;
        }
        Some(match sandbox.idle_for(&self.ignore_ports, self.count_open_connections) {
            Some(idle_for) => once(idle_for, limit, |time| Verdict::suspend(reason(time))),
            // Berm does not ask when it turns ready, or when its traffic becomes known.
            None => Answer::AskAgain(limit),
        })
    }
}

/// The verdict if `elapsed` has reached `limit`, which it gets in words. Otherwise, the time until then.
fn once(elapsed: Duration, limit: Duration, verdict: impl FnOnce(&str) -> Verdict) -> Answer {
    match limit.saturating_sub(elapsed) {
        Duration::ZERO => verdict(&format_duration(limit).to_string()).into(),
        left => Answer::AskAgain(left),
    }
}

berm_sdk::export_lifetime!(Idle);
