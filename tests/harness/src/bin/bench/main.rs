//! The benchmarks of `docs/performance.md`. Each runs the `berm` binary on a control plane of its own.

mod churn;
mod claims;
mod failover;
mod floor;
mod gauges;
mod overload;
mod router;
mod scale;
mod speed;
mod stage;
mod swaps;
mod tenants;
mod trace;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    /// The binary to measure
    berm: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Latency against the floor, writes, CPU, memory and start-up
    Speed {
        #[arg(long, default_value_t = 4)]
        rounds: usize,
    },
    /// Latency against the floor, CPU and memory, at 2,000 sandboxes and at many more
    Scale {
        #[arg(long, default_value_t = 20_000)]
        sandboxes: u32,
    },
    /// More claims than the API server can take, and then 429s
    Overload,
    /// One namespace's claims and Berm's memory, while another namespace misbehaves
    Tenants {
        #[arg(long, value_delimiter = ',', default_value = "webhook,quota,size")]
        faults: Vec<tenants::Fault>,
        /// How long claims are timed, before and during each fault
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
        /// How many there are of each of five sorts of large object
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        large: u32,
    },
    /// Memory while claims come and go
    Churn {
        #[arg(long, default_value_t = 20)]
        minutes: u32,
    },
    /// How long claims wait when the leader or the API server goes
    Failover,
    /// 1,000 swaps of a plugin, under claims
    Swaps,
    /// A trace on `berm local`, against what `berm policy simulate` makes of it
    Trace,
    /// The router's CPU and memory beside nginx's, and the time of a wake
    Router {
        #[arg(long, default_value_t = 4)]
        rounds: usize,
        /// How long each round loads each proxy
        #[arg(long, default_value_t = 6)]
        seconds: u32,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { berm, benchmark } = Arguments::parse();
    match benchmark {
        Benchmark::Speed { rounds } => speed::run(&berm, rounds).await,
        Benchmark::Scale { sandboxes } => scale::run(&berm, sandboxes).await,
        Benchmark::Overload => overload::run(&berm).await,
        Benchmark::Tenants { faults, seconds, large } => tenants::run(&berm, &faults, seconds, large).await,
        Benchmark::Churn { minutes } => churn::run(&berm, minutes).await,
        Benchmark::Failover => failover::run(&berm).await,
        Benchmark::Swaps => swaps::run(&berm).await,
        Benchmark::Router { rounds, seconds } => router::run(&berm, rounds, seconds).await,
        Benchmark::Trace => trace::run(&berm).await,
    }
}
