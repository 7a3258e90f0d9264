//! How long the harness waits.

use std::time::{Duration, Instant};

use anyhow::Result;

/// The limit of every wait. Generous, since only a failing test reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `check` until it finds something, for what cannot be watched. `None` means time ran out.
pub async fn poll<T, F>(mut check: impl FnMut() -> F) -> Result<Option<T>>
where
    F: Future<Output = Result<Option<T>>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        let found = check().await?;
        if found.is_some() || Instant::now() > deadline {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
