//! Claims that come at random, at a rate that follows a shape.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::trace::{DEFAULT_START, MAX_CLAIMS, MAX_LENGTH, Trace};

/// Rates are in claims a second.
#[derive(Clone, Copy)]
pub struct RandomClaims {
    pub shape: Shape,
    pub low: f64,
    pub high: f64,
    pub duration: Duration,
    pub period: Option<Duration>,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Shape {
    /// Low at the ends of a period, and high in the middle
    Sine,
    /// High for the middle third
    Step,
    /// High for a twentieth
    Burst,
    /// Always high
    Steady,
}

impl Shape {
    /// From 0 for the low rate to 1 for the high, at this fraction of a period.
    fn level(self, phase: f64) -> f64 {
        match self {
            Shape::Sine => (1.0 - (TAU * phase).cos()) / 2.0,
            Shape::Step => (1.0 / 3.0..2.0 / 3.0).contains(&phase).into(),
            Shape::Burst => (0.5..0.55).contains(&phase).into(),
            Shape::Steady => 1.0,
        }
    }
}

impl RandomClaims {
    /// A Poisson process by thinning: draws at the high rate, and keeps each claim with chance rate / high.
    pub fn draw(&self) -> Result<Trace> {
        let RandomClaims { shape, low, high, duration, period, seed } = *self;
        let length = duration.as_secs_f64();
        ensure!(low <= high || shape == Shape::Steady, "--low must not be above --high");
        ensure!(duration <= MAX_LENGTH, "--duration is above the limit of 31 days");
        ensure!(
            high * length <= MAX_CLAIMS as f64,
            "--high for all of --duration is above the limit of {MAX_CLAIMS} claims"
        );
        let period = period.unwrap_or(if shape == Shape::Burst { Duration::from_mins(20) } else { duration });

        let (mut rng, mut at, mut claims) = (fastrand::Rng::with_seed(seed), 0.0, Vec::new());
        loop {
            at -= (1.0 - rng.f64()).ln() / high;
            if at >= length {
                break;
            }
            if rng.f64() * high < low + (high - low) * shape.level((at / period.as_secs_f64()).fract()) {
                claims.push(Duration::from_secs_f64(at));
            }
        }
        ensure!(!claims.is_empty(), "no claim comes in so short a time at this rate");
        Ok(Trace { start: DEFAULT_START, claims, length: duration, warm_up: None })
    }
}
