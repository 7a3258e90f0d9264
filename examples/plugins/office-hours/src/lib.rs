//! Sizes a pool by the weekday and the hour in a named time zone.
//!
//! The first period that covers the present hour sets the target. Outside them all, the policy has
//! no opinion, and so the pool returns to `spec.replicas`.

use std::time::Duration;

use berm_sdk::scale::{Answer, Input, Policy, Verdict};
use berm_sdk::{Finding, Result};
use jiff::Zoned;
use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfficeHours {
    #[serde(with = "jiff::fmt::serde::tz::required")]
    time_zone: TimeZone,
    periods: Vec<Period>,
}

/// The hours from `from` up to `to`, by the clock on the wall.
#[derive(Deserialize)]
struct Period {
    days: Vec<Day>,
    from: i8,
    to: i8,
    size: u32,
}

#[derive(Clone, Copy, Deserialize)]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Policy for OfficeHours {
    fn decide(&self, pool: &Input) -> Result<Answer> {
        let now = jiff::Timestamp::try_from(pool.now)?.to_zoned(self.time_zone.clone());
        // Nothing else wakes an idle pool when a period starts or ends.
        let next_hour = until_the_next_hour(&now);
        let Some(period) = self.periods.iter().find(|period| period.covers(&now)) else {
            return Ok(Answer::AskAgain(next_hour));
        };
        let reason = format!("{:?}, {}:00 to {}:00", now.weekday(), period.from, period.to);
        Ok(Verdict { ask_again: Some(next_hour), ..Verdict::new(period.size, reason) }.into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        match self.periods.iter().position(|period| !period.is_within_a_day()) {
            Some(index) => Err(Finding::new(
                format!("/periods/{index}"),
                "`from` must be before `to`, both from 0 to 24. Split a night into two periods",
            )),
            None => Ok(Vec::new()),
        }
    }
}

impl Period {
    fn covers(&self, time: &Zoned) -> bool {
        self.days.iter().any(|day| day.is(time.weekday())) && (self.from..self.to).contains(&time.hour())
    }

    fn is_within_a_day(&self) -> bool {
        0 <= self.from && self.from < self.to && self.to <= 24
    }
}

impl Day {
    fn is(self, weekday: Weekday) -> bool {
        self as i8 == weekday.to_monday_zero_offset()
    }
}

fn until_the_next_hour(time: &Zoned) -> Duration {
    let past = i64::from(time.minute()) * 60 + i64::from(time.second());
    Duration::from_secs(past.abs_diff(3600))
}

berm_sdk::export_scale!(OfficeHours);
