//! Listening sockets, and `/metrics`, `/healthz` and `/readyz`.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use tokio::net::TcpListener;

use crate::args::values::BindAddress;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The error says why the probe fails.
pub trait Check: Fn() -> Result<(), String> + Clone + Send + Sync + 'static {}

impl<F: Fn() -> Result<(), String> + Clone + Send + Sync + 'static> Check for F {}

pub fn metrics<F>(scrape: impl Fn() -> F + Clone + Send + Sync + 'static) -> Router
where
    F: Future<Output = Result<String, fmt::Error>> + Send,
{
    let answer = move || async move {
        let text = scrape().await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        text.map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    Router::new().route("/metrics", get(answer))
}

pub fn health_probes(liveness: impl Check, readiness: impl Check) -> Router {
    fn probe(check: impl Check) -> MethodRouter {
        get(move || async move {
            check().map(|()| "ok").map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))
        })
    }
    Router::new().route("/healthz", probe(liveness)).route("/readyz", probe(readiness))
}

/// Serves both until the process ends.
pub async fn serve(
    metrics: Router,
    metrics_at: &BindAddress,
    probes: Router,
    probes_at: &BindAddress,
) -> Result<()> {
    for (what, routes, address, flag) in [
        ("metrics", metrics, metrics_at, "--metrics-bind-address"),
        ("health probes", probes, probes_at, "--health-probe-bind-address"),
    ] {
        if let Some(listener) = bind(what, address, flag).await? {
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
    }
    Ok(())
}

/// None if it is switched off. `flag` is the one that gave `address`.
pub async fn bind(what: &str, address: &BindAddress, flag: &str) -> Result<Option<TcpListener>> {
    let (listener, port) = match address {
        BindAddress::Off => return Ok(None),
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
    Ok(Some(listener))
}
