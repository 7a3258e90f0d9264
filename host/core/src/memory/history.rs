//! What lately happened to a pool. It is soft state, which a standby keeps too.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;
use crate::hook::scale::{CLAIM_SECONDS, Claims, Failure, WarmUp};
use crate::report::{Launch, Report};
use crate::status::Cause;

const SECONDS: u64 = CLAIM_SECONDS as u64;
const WINDOW: Duration = Duration::from_secs(SECONDS);
const MAX_ENTRIES: usize = 64;

#[derive(Clone, Debug, Hash)]
pub(crate) struct History {
    since: Time,
    /// Only the seconds that had claims.
    claims: VecDeque<(u64, Claims)>,
    failures: VecDeque<Failure>,
    warm_ups: VecDeque<WarmUp>,
    /// The cause of the last failure, unless a member has turned ready since.
    trouble: Option<Cause>,
}

impl History {
    pub fn new(since: Time) -> History {
        History {
            since,
            claims: VecDeque::new(),
            failures: VecDeque::new(),
            warm_ups: VecDeque::new(),
            trouble: None,
        }
    }

    pub fn note(&mut self, report: &Report, now: Time) {
        match report {
            Report::Launched { launch, .. } => self.claimed(*launch, now),
            Report::WarmedUp { took, .. } => self.warmed_up(*took, now),
            _ => {}
        }
    }

    pub fn claimed(&mut self, launch: Launch, now: Time) {
        let second = now.whole_seconds();
        if self.claims.back().is_none_or(|(last, _)| *last < second) {
            self.claims.retain(|(old, _)| old + SECONDS > second);
            self.claims.push_back((second, Claims::default()));
        }
        if let Some((_, claims)) = self.claims.back_mut() {
            match launch {
                Launch::Warm => claims.warm += 1,
                Launch::Cold => claims.cold += 1,
            }
        }
    }

    pub fn failed(&mut self, cause: Cause, at: Time) {
        push(&mut self.failures, Failure { at, cause: cause.kind.clone().into() });
        self.trouble = Some(cause);
    }

    pub fn warmed_up(&mut self, took: Duration, at: Time) {
        self.trouble = None;
        push(&mut self.warm_ups, WarmUp { at, took });
    }

    pub fn forget_failures(&mut self) {
        self.failures.clear();
        self.trouble = None;
    }

    pub fn trouble(&self) -> Option<&Cause> {
        self.trouble.as_ref()
    }

    pub fn covers(&self, now: Time) -> Duration {
        now.since(self.since).min(WINDOW)
    }

    pub fn claims(&self, now: Time) -> Vec<Claims> {
        let mut seconds = vec![Claims::default(); SECONDS as usize];
        for (second, claims) in &self.claims {
            let age = now.whole_seconds().saturating_sub(*second);
            if age < SECONDS {
                seconds[(SECONDS - 1 - age) as usize] = *claims;
            }
        }
        seconds
    }

    pub fn failures(&self, now: Time) -> Vec<Failure> {
        self.failures.iter().filter(|failure| now.since(failure.at) < WINDOW).cloned().collect()
    }

    pub fn warm_ups(&self) -> Vec<WarmUp> {
        self.warm_ups.iter().copied().collect()
    }

    /// Changes whenever something is recorded or forgotten.
    pub fn latest(&self) -> impl std::hash::Hash {
        // Two members can fail alike in one millisecond.
        (self.claims.back(), self.failures.back(), self.failures.len(), self.warm_ups.back())
    }
}

fn push<T>(entries: &mut VecDeque<T>, entry: T) {
    if entries.len() == MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_are_counted_by_second_and_end_with_the_current_one() {
        let mut history = History::new(Time(0));
        history.claimed(Launch::Warm, Time(1_000));
        history.claimed(Launch::Cold, Time(1_999));
        history.claimed(Launch::Warm, Time(3_000));
        let (warm, both) = (Claims { warm: 1, cold: 0 }, Claims { warm: 1, cold: 1 });
        assert_eq!(history.claims(Time(3_500))[597..], [both, Claims::default(), warm]);
        assert_eq!(history.claims(Time(601_000))[..2], [Claims::default(), warm]);
    }

    #[test]
    fn failures_are_capped_and_expire() {
        let mut history = History::new(Time(0));
        (0..100).for_each(|at| history.failed(Cause::default(), Time(at)));
        assert_eq!(history.failures(Time(100)).len(), 64);
        assert_eq!(history.failures(Time(600_098)).len(), 1);
    }
}
