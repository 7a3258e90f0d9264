//! Runs the simulator for longer than a test does, and replays what it found.

mod scale;

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use berm_sim::invariants::Guarantee;
use berm_sim::{Coverage, Failure, exhaustive, random};
use clap::Parser;

/// How many seeds a thread takes at a time.
const BATCH: u64 = 500;
const PROGRESS_EVERY: u64 = 20_000;

#[derive(Parser)]
enum Command {
    /// Run many random histories, and count the moves and planner branches that they reach
    Soak {
        #[arg(long, default_value_t = 1_000_000)]
        histories: u64,
        #[arg(long, default_value_t = 0)]
        first_seed: u64,
        /// Judge only this guarantee
        #[arg(long)]
        only: Option<Guarantee>,
    },
    /// Print the history of one seed: shrunk if it fails, and whole if it passes
    Replay {
        seed: u64,
        /// Judge only this guarantee
        #[arg(long)]
        only: Option<Guarantee>,
    },
    /// Try every order of events in the small worlds
    Explore {
        /// All, unless one is named
        #[arg(value_parser = exhaustive::worlds().iter().map(|world| world.name).collect::<Vec<_>>())]
        world: Option<String>,
    },
    /// Time the core at up to 200,000 sandboxes
    Scale,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Soak { histories, first_seed, only } => soak(first_seed, histories, only),
        Command::Replay { seed, only } => random::run(seed..seed.saturating_add(1), only).map(|_| {
            println!("{}\n\nNo guarantee is broken.", random::history(seed).tell().0.join("\n"));
            ExitCode::SUCCESS
        }),
        Command::Explore { world } => explore(world.as_deref()),
        Command::Scale => {
            scale::run();
            Ok(ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|failure| {
        println!("{failure}");
        ExitCode::FAILURE
    })
}

fn soak(first_seed: u64, histories: u64, only: Option<Guarantee>) -> Result<ExitCode, Box<Failure>> {
    let (began, end, next) =
        (Instant::now(), first_seed.saturating_add(histories), AtomicU64::new(first_seed));
    let (report, batches) = mpsc::channel();
    let mut coverage = Coverage::default();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let (report, next) = (report.clone(), &next);
            let starts = std::iter::repeat_with(move || next.fetch_add(BATCH, Ordering::Relaxed));
            let run = move |start: u64| report.send(random::run(start..end.min(start + BATCH), only)).ok();
            scope.spawn(move || starts.take_while(|start| *start < end).try_for_each(run));
        }
        drop(report);
        for (batch, done) in batches.into_iter().zip((1..).map(|count| histories.min(count * BATCH))) {
            coverage.add(&batch?);
            if done % PROGRESS_EVERY == 0 {
                eprintln!("{done} of {histories} histories pass ({:.0?})", began.elapsed());
            }
        }
        Ok::<_, Box<Failure>>(())
    })?;

    println!("{coverage}\n{histories} histories pass, in {:.0?}.", began.elapsed());
    let unreached = coverage.unreached();
    if !unreached.is_empty() {
        println!("But none of them reached: {}", unreached.join(", "));
    }
    Ok(if unreached.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn explore(name: Option<&str>) -> Result<ExitCode, Box<Failure>> {
    for world in exhaustive::worlds().iter().filter(|world| name.is_none_or(|name| name == world.name)) {
        let began = Instant::now();
        let states = world.explore()?;
        println!("{:<20}{states:>10} states in {:.1?}", world.name, began.elapsed());
    }
    Ok(ExitCode::SUCCESS)
}
