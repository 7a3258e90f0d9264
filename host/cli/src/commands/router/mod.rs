//! `berm router`

mod args;
pub mod upstream;

use std::path::Path;

use anyhow::Result;
use berm_cluster::preflight;
use berm_router::{Listeners, Router};
use tokio_util::sync::CancellationToken;

pub use self::args::RouterArgs;
use crate::args::connect;
use crate::endpoints;

pub async fn run(args: RouterArgs, stop: CancellationToken) -> Result<()> {
    upstream::UNUSED.among(&args.given).for_each(|(flag, why)| tracing::info!("Ignoring --{flag}: {why}"));
    let (options, certificate) = (args.options(), args.certificate()?);
    let connection = connect(args.kubeconfig.as_deref().map(Path::new)).await?;
    preflight::check_router(&connection, &options.namespaces).await?;
    tracing::info!(
        version = %env!("CARGO_PKG_VERSION"),
        server = %connection.server,
        namespace = %options.namespaces,
        authz_mode = ?options.authz.mode,
        "Starting"
    );
    tokio::spawn(crate::allocator::trim_regularly());

    let router = Router::new(connection.client, options, stop);
    let (scraped, probed) = (router.clone(), router.clone());
    let scrape = endpoints::metrics(move || std::future::ready(scraped.scrape()));
    // Requests and probes share one thread, so any answer shows that it is alive.
    let probes = endpoints::health_probes(|| Ok(()), move || Ok(probed.readiness()?));
    endpoints::serve(scrape, &args.metrics_bind_address, probes, &args.health_probe_bind_address).await?;
    let plain = endpoints::bind("requests", &args.http_bind_address, "--http-bind-address").await?;
    let tls = endpoints::bind("requests over TLS", &args.https_bind_address, "--https-bind-address").await?;
    router.run(Listeners { plain, tls: tls.zip(certificate) }).await
}
