//! Claims come and go, and memory should not grow.

use std::path::Path;
use std::time::Duration;

use berm_harness::prelude::*;
use futures::future::try_join_all;
use tokio::time::sleep;

use crate::gauges::anonymous_mib;
use crate::stage::{POOL_NAME, POOL_SIZE, Stage};

const PER_MINUTE: u32 = 300;
const LIFETIME: Duration = Duration::from_secs(1);

pub async fn run(berm: &Path, minutes: u32) -> Result<()> {
    let stage = Stage::new(berm).await?;
    let berm = stage.launch.clone().start().await?;
    stage.fill(POOL_NAME, POOL_SIZE).await?;
    let visit = async |index: u32| {
        sleep(Duration::from_mins(1) * index / PER_MINUTE).await;
        let (name, _) = stage.claims.one(POOL_NAME).await?;
        sleep(LIFETIME).await;
        stage.namespace.delete(CLAIM, &name).await
    };
    for minute in 1..=minutes {
        try_join_all((0..PER_MINUTE).map(&visit)).await?;
        println!("{minute:>3} min, {} claims: {:.1} MiB", stage.claims.made(), anonymous_mib(&berm)?);
    }
    Ok(())
}
