//! Cron lines and time zones, read from the settings.

use std::cmp::Ordering;
use std::time::SystemTime;

use berm_sdk::Result;
use croner::parser::{CronParser, FixedTimeRule};
use croner::{Cron, CronPattern, Weekday};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// Enough to list every minute and hour. It bounds the fuel that parsing takes.
const LONGEST_LINE: usize = 256;
/// Nothing that recurs is rarer than a 29 February on a given day of the week.
const LONGEST_PAUSE_YEARS: i16 = 40;
const SECOND: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug)]
pub struct Zone(TimeZone);

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = String::deserialize(from)?;
        TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown()).map(Zone).ok_or_else(|| {
            D::Error::custom(format!(
                "unknown time zone `{name}`: expected one such as `Europe/Berlin` or `UTC`"
            ))
        })
    }
}

/// The crate's own search has no useful bound: on a rare or impossible day it runs out of fuel. So it
/// gets only the time of day to search, and the days are walked here.
#[derive(Debug)]
pub struct CronLine {
    pub text: String,
    days: CronPattern,
    /// The line's minute and hour, on every day.
    times: Cron,
}

impl<'de> Deserialize<'de> for CronLine {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        if text.len() > LONGEST_LINE {
            return Err(D::Error::custom(format!("a cron line has at most {LONGEST_LINE} characters")));
        }
        let [minute, hour, day, month, weekday] = Vec::from_iter(text.split_whitespace())[..] else {
            return Err(D::Error::custom(format!(
                "expected five fields (minute, hour, day, month, day of the week), found `{text}`"
            )));
        };
        // By default, a list of hours such as `2,14` would lose its start to a skipped hour.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let parse = |line: String| {
            parser
                .parse(&line)
                .map_err(|error| D::Error::custom(format!("`{text}` is not a cron line: {error}")))
        };
        let times = parse(format!("{minute} {hour} * * *"))?;
        let days = parse(format!("0 0 {day} {month} {weekday}"))?.pattern;
        Ok(Self { text, days, times })
    }
}

impl CronLine {
    /// The first moment that it names, later than `time`.
    pub fn first_after(&self, time: SystemTime, Zone(zone): &Zone) -> Result<SystemTime> {
        // The search would carry a fraction of a second over to its result.
        let after = Timestamp::from_second(Timestamp::try_from(time)?.as_second())?;
        let after = after.to_zoned_datetime(zone.clone());
        let today = after.date();
        for year in today.year()..=today.year() + LONGEST_PAUSE_YEARS {
            for month in 1..=12 {
                if (year, month) < (today.year(), today.month())
                    || !self.days.month_match(month.try_into()?)?
                {
                    continue;
                }
                for day in 1..=Date::new(year, month, 1)?.days_in_month() {
                    let date = Date::new(year, month, day)?;
                    if date >= today
                        && self.names(date)?
                        && let Some(found) = self.first_on(date, &after)?
                    {
                        return Ok(found.timestamp().try_into()?);
                    }
                }
            }
        }
        Err(format!("`{}` names no time that exists", self.text).into())
    }

    fn names(&self, date: Date) -> Result<bool> {
        let weekday = Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset().try_into()?);
        Ok(self.days.day_match(
            date.year().into(),
            date.month().try_into()?,
            date.day().try_into()?,
            weekday,
        )?)
    }

    fn first_on(&self, date: Date, after: &ZonedDateTime) -> Result<Option<ZonedDateTime>> {
        let eve = date.to_zoned_datetime(after.time_zone().clone())?.checked_sub(SECOND)?;
        let mut found = eve.max(after.clone());
        loop {
            found = self.times.find_next_occurrence(&found, false)?;
            match self.day_of(&found)?.cmp(&date) {
                Ordering::Less => {}
                Ordering::Equal => return Ok(Some(found)),
                Ordering::Greater => return Ok(None),
            }
        }
    }

    /// A start that the clocks skipped belongs to the day on which they jumped, even if they land on the next.
    fn day_of(&self, start: &ZonedDateTime) -> Result<Date> {
        if self.times.is_time_matching(start)? {
            return Ok(start.date());
        }
        Ok(start.checked_sub(SECOND)?.datetime().checked_add(SECOND)?.date())
    }
}
