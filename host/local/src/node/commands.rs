//! Whether a pod's commands run, and when they are started again.

use std::time::Duration;

use tokio::time::Instant;

use super::plan::Ending;
use super::processes::Processes;
use super::script::Behavior;

/// The first back-off of a kubelet.
const RESTART_DELAY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub enum Commands {
    #[default]
    Unstarted,
    Running(Processes),
    /// With when they are started again.
    Ended(Ending, Option<Instant>),
}

impl Commands {
    /// Resolves when they end, or are due to be started again.
    pub async fn advance(&mut self, restart_policy: &str) {
        *self = match self {
            Commands::Running(processes) => match (processes.ended().await, restart_policy) {
                (true, "Never" | "OnFailure") => Commands::Ended(Ending::Exited(Behavior::Succeeded), None),
                (false, "Never") => Commands::Ended(Ending::Exited(Behavior::Failed), None),
                _ => Commands::backing_off(Ending::Exited(Behavior::CrashLoop)),
            },
            Commands::Ended(_, Some(restart)) => {
                tokio::time::sleep_until(*restart).await;
                Commands::Unstarted
            }
            Commands::Unstarted | Commands::Ended(_, None) => std::future::pending().await,
        };
    }

    pub fn backing_off(ending: Ending) -> Commands {
        Commands::Ended(ending, Some(Instant::now() + RESTART_DELAY))
    }
}
