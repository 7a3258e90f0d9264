//! A scale policy that holds a target during windows of time, and fills the pool before each opens.

mod calendar;
mod lead;
#[cfg(test)]
mod tests;
mod window;

use std::time::{Duration, SystemTime};

use berm_sdk::scale::{Answer, Input, Policy, Verdict};
use berm_sdk::{Finding, Result};
use serde::Deserialize;

use calendar::Zone;
use window::{State, Window};

const LONGEST_WINDOW: Duration = Duration::from_hours(366 * 24);
/// A check has no clock. By 2030, each zone follows its latest rules.
const CHECKED_FROM: Duration = Duration::from_hours(60 * 366 * 24);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schedule {
    time_zone: Zone,
    #[serde(default, deserialize_with = "window::bounded_list")]
    windows: Vec<Window>,
}

impl Schedule {
    /// Whether the target in force was set for a window that has closed since.
    fn is_left_over(&self, pool: &Input) -> Result<bool> {
        for window in self.windows.iter().filter(|it| it.capped_target(pool) == pool.previous_target) {
            if window.start(pool.previous_target_at, &self.time_zone)? + window.r#for <= pool.now {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Policy for Schedule {
    fn decide(&self, pool: &Input) -> Result<Answer> {
        let is_left_over = self.is_left_over(pool)?;
        let (mut verdicts, mut changes) = (Vec::new(), Vec::new());
        for window in &self.windows {
            let (state, until) = window.state(pool, &self.time_zone, is_left_over)?;
            let cron = &window.cron.text;
            changes.push(until.duration_since(pool.now)?);
            verdicts.extend(match state {
                State::Closed => None,
                // Only growth needs a head start. A window that shrinks the pool waits until it opens.
                State::Warming => Some(Verdict::new(
                    window.target.max(pool.previous_target),
                    format!("the window `{cron}` is about to open"),
                )),
                State::Open => Some(Verdict::new(window.target, format!("the window `{cron}` is open"))),
            });
        }
        let ask_again = changes.into_iter().min();
        Ok(match verdicts.into_iter().max_by_key(|verdict| verdict.target) {
            Some(verdict) => pace::limit(Verdict { ask_again, ..verdict }, pool, pace::MAX_BATCH).into(),
            None => ask_again.map_or(Answer::NoOpinion, Answer::AskAgain),
        })
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        if self.windows.is_empty() {
            return Ok(vec![Finding::new("", "there are no windows, so this policy decides nothing")]);
        }
        for (index, Window { cron, r#for, .. }) in self.windows.iter().enumerate() {
            if !(Duration::from_secs(1)..=LONGEST_WINDOW).contains(r#for) {
                return Err(Finding::new(format!("/windows/{index}/for"), "`for` must be from 1s to 366d"));
            }
            if let Err(error) = cron.first_after(SystemTime::UNIX_EPOCH + CHECKED_FROM, &self.time_zone) {
                return Err(Finding::new(format!("/windows/{index}/cron"), error.to_string()));
            }
        }
        Ok(Vec::new())
    }
}

berm_sdk::export_scale!(Schedule);
