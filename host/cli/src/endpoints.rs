//! `/metrics`, `/healthz` and `/readyz`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::values::BindAddress;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn metrics(registry: Registry) -> Router {
    let registry = Arc::new(registry);
    let scrape = move || async move {
        let mut text = String::new();
        let encoded = encode(&mut text, &registry);
        encoded
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/metrics", get(scrape))
}

pub fn health_probes(ready: watch::Receiver<bool>) -> Router {
    let readiness = move || async move {
        if *ready.borrow() { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "starting") }
    };
    Router::new().route("/healthz", get(|| async { "ok" })).route("/readyz", get(readiness))
}

/// Serves `routes` until the process ends. `flag` is the one that gave `address`.
pub async fn serve(what: &str, routes: Router, address: &BindAddress, flag: &str) -> Result<()> {
    let (listener, port) = match address {
        BindAddress::Off => return Ok(()),
        BindAddress::Host { host, port } => (TcpListener::bind((host.as_str(), *port)).await, port),
        BindAddress::EveryInterface { port } => {
            // The first takes both families. The second is for a machine without IPv6.
            let any: [SocketAddr; 2] =
                [(Ipv6Addr::UNSPECIFIED, *port).into(), (Ipv4Addr::UNSPECIFIED, *port).into()];
            (TcpListener::bind(any.as_slice()).await, port)
        }
    };
    let listener = listener.with_context(|| {
        format!("cannot serve {what} on port {port} (choose another address with {flag})")
    })?;
    let address = listener.local_addr()?;
    tracing::info!(%address, "Serving {what}");
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
