//! Tells Berm's story on a `berm local` of its own, and fails if a step does not happen.

mod local;
mod screen;
mod sleep;
mod stage;
mod story;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use local::Local;
use screen::Screen;
use stage::Stage;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [berm] = arguments.as_slice() else {
        eprintln!("usage: demo PATH-TO-BERM");
        return ExitCode::from(2);
    };
    match run(berm).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("\nThe demo failed: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(berm: &Path) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let screen = Screen::new();
    screen.step("Start a real control plane, a simulated node and Berm");
    screen.command("berm local --run-pods");
    let local = Local::spawn(berm)?;

    let story = async { story::tell(&Stage::set(&local, &screen).await?).await };
    let outcome = tokio::select! {
        biased;
        _ = interrupt.recv() => Err(anyhow!("interrupted")),
        error = local.exited() => Err(error),
        outcome = story => outcome,
    };
    let stopped = local.stop().await;
    outcome.and(stopped).inspect_err(|_| eprintln!("\nThe log of `berm local`:\n{}", local.log()))?;

    let (pid, seconds) = (local.pid(), screen.elapsed().as_secs());
    screen.closing(&format!(
        "Done in {seconds} s. One Berm process ({pid}) did it all, and left nothing behind."
    ));
    Ok(())
}
