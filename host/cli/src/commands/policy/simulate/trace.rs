//! The flags that say where the simulated claims come from.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use berm_authoring::simulate::{DateOrder, RandomClaims, Shape, Trace, batches};
use berm_core::Time;
use clap::Args;

use crate::args::values;

#[derive(Debug, Args)]
#[command(next_help_heading = "Claims from a file")]
pub struct TraceArgs {
    /// A CSV file with a row for each claim: a number of seconds, a time of day, or a date and time
    #[arg(long, value_name = "FILE", conflicts_with_all = ["journal", "ShapeArgs"])]
    trace: Option<PathBuf>,

    /// The heading or number of the column that has the times, if there are several
    #[arg(long, value_name = "NAME", requires = "trace")]
    column: Option<String>,

    /// The order of day, month and year in the dates, if no row of the file settles it
    #[arg(long, value_name = "ORDER", requires = "trace")]
    date_order: Option<DateOrder>,

    /// What `berm run --journal` wrote
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "ShapeArgs")]
    journal: Vec<PathBuf>,

    /// The pool whose claims to take from the journal, if it has several
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "journal")]
    pool: Option<String>,

    #[command(flatten)]
    shape: ShapeArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Claims that are made up, if there is no file")]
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

    /// Instead of a shape, exactly this many claims at once, at the start of each period
    #[arg(
        long,
        value_name = "COUNT",
        conflicts_with_all = ["shape", "low", "high", "seed"],
        value_parser = clap::value_parser!(u32).range(1..=10_000)
    )]
    batch: Option<u32>,

    /// How long the trace is
    #[arg(long, default_value = "24h", value_parser = values::positive_duration)]
    duration: Duration,

    /// How often the shape repeats [default: 20m for burst, 1h for --batch, else once]
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration)]
    period: Option<Duration>,

    /// The same seed gives the same claims
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl TraceArgs {
    pub fn read(&self, start: Option<Time>) -> Result<Trace> {
        let ShapeArgs { shape, low, high, batch, duration, period, seed } = self.shape;
        let trace = match (&self.trace, batch) {
            (Some(path), _) => Trace::from_csv(path, self.column.as_deref(), self.date_order),
            _ if !self.journal.is_empty() => Trace::from_journals(&self.journal, self.pool.as_deref()),
            (None, Some(size)) => batches(size, period, duration),
            (None, None) => RandomClaims { shape, low, high, duration, period, seed }.draw(),
        }?;
        Ok(Trace { start: start.unwrap_or(trace.start), ..trace })
    }
}
