//! Claims that come at random, at a rate that follows a shape.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::trace::{MAX_CLAIMS, MAX_LENGTH, Trace};
use crate::values;

#[derive(Debug, Args)]
#[command(next_help_heading = "Claims at random, if there is no file")]
pub struct ShapeArgs {
    /// How the rate moves between --low and --high
    #[arg(long, default_value = "sine")]
    shape: Shape,

    /// The lowest rate, in claims a second
    #[arg(long, value_name = "RATE", default_value_t = 0.3, value_parser = values::rate_or_zero)]
    low: f64,

    /// The highest rate
    #[arg(long, value_name = "RATE", default_value_t = 3.0, value_parser = values::rate)]
    high: f64,

    /// How long the trace is
    #[arg(long, default_value = "24h", value_parser = values::positive_duration)]
    duration: Duration,

    /// How often the shape repeats [default: 20m for burst, else once]
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration)]
    period: Option<Duration>,

    /// The same seed gives the same claims
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Shape {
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
    /// From 0 for the low rate to 1 for the high, at this part of a period.
    fn level(self, phase: f64) -> f64 {
        match self {
            Shape::Sine => (1.0 - (TAU * phase).cos()) / 2.0,
            Shape::Step => (1.0 / 3.0..2.0 / 3.0).contains(&phase).into(),
            Shape::Burst => (0.5..0.55).contains(&phase).into(),
            Shape::Steady => 1.0,
        }
    }
}

impl ShapeArgs {
    /// Draws claims at the high rate, and keeps each with the chance that makes up the rate at its time.
    pub fn draw(&self) -> Result<Trace> {
        let ShapeArgs { shape, low, high, duration, period, seed } = *self;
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
        Ok(Trace { claims, length: duration, warm_up: None })
    }
}
