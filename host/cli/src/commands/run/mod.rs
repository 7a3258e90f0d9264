//! `berm run`

mod args;
pub mod controller;
mod dry_run;
pub mod upstream;

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::args::RunArgs;
use crate::args::connect;

pub async fn run(args: RunArgs, stop: CancellationToken) -> Result<()> {
    args.ignored().for_each(|(flag, why)| tracing::info!("Ignoring --{flag}: {why}"));
    let connection = connect(args.kubeconfig.as_deref().map(Path::new)).await?;
    if args.dry_run {
        dry_run::run(connection, args, stop).await
    } else {
        tokio::spawn(crate::allocator::trim_regularly());
        let routers = args.router_listener(&connection).await?;
        controller::run(connection, args, routers, <_>::default(), stop).await
    }
}
