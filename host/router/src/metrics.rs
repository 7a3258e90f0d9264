//! What `/metrics` serves. Callers choose methods and namespaces, and sandboxes choose codes, so all are bounded.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use berm_core::Text;
use berm_core::view::Key;
use http::{Method, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::error::Error;
use crate::lock;

const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 180.0, 600.0];
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const MAX_NAMESPACES: usize = 200;
/// Past this many, a new combination of method, code and namespace loses its namespace.
const MAX_SERIES: usize = 1000;
const OTHER: &str = "(other)";

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Series = (&'static str, u16, Text);

pub struct Metrics {
    registry: Registry,
    requests: Counters,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    /// Spares each request the making of its labels.
    series: Mutex<HashMap<Series, (Counter, Histogram)>>,
    namespaces: Mutex<HashSet<Text>>,
    errors: Counters,
    retries: Counters,
    /// Denied, and allowed.
    decisions: [Counter; 2],
    reloads: Counters,
    held: Gauge,
    connections: Gauge,
    pub in_flight: Gauge,
    pub connected: Gauge,
    pub refused_connections: Counter,
}

impl Default for Metrics {
    fn default() -> Metrics {
        fn add<M: Metric + Clone + Default>(to: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            to.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("sandbox_router");
        let to = &mut registry;
        let durations = Family::<_, _, fn() -> Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        to.register(
            "request_duration_seconds",
            "From a request's headers to its last byte",
            durations.clone(),
        );
        let build: Family<Labels, Gauge> = add(to, "build_info", "1, with the version");
        build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let decisions: Counters = add(to, "authz_decisions", "Callers that were allowed or denied");
        Metrics {
            requests: add(to, "requests", "Requests that have ended"),
            durations,
            series: Mutex::default(),
            namespaces: Mutex::default(),
            errors: add(to, "upstream_errors", "Requests that failed between the router and a pod"),
            retries: add(to, "upstream_retries", "Dials that were tried again"),
            decisions: ["deny", "allow"]
                .map(|it| decisions.get_or_create_owned(&vec![("decision", it.into())])),
            reloads: add(to, "cert_reloads", "Changes of the certificate's files"),
            held: add(to, "held_requests", "Requests that wait for a sandbox to start or wake"),
            connections: add(to, "open_connections", "Connections from clients"),
            in_flight: add(to, "inflight_requests", "Requests that are open or held"),
            connected: add(to, "leader_connected", "Whether it has a stream to the leader"),
            refused_connections: add(to, "refused_connections", "Connections beyond --max-connections"),
            registry,
        }
    }
}

impl Metrics {
    pub fn scrape(&self, held: u32, connections: usize) -> Result<String, fmt::Error> {
        self.held.set(held.into());
        self.connections.set(connections as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }

    /// `namespace` is None unless the caller may reach a sandbox that exists.
    pub fn finished(&self, method: &Method, code: u16, namespace: Option<&Text>, took: Duration) {
        self.in_flight.dec();
        let method = METHODS.into_iter().find(|it| *it == method.as_str()).unwrap_or(OTHER);
        let is_standard =
            code == 499 || StatusCode::from_u16(code).is_ok_and(|it| it.canonical_reason().is_some());
        let code = if is_standard { code } else { code / 100 * 100 };
        let (mut series, mut key) =
            (lock(&self.series), (method, code, namespace.cloned().unwrap_or_default()));
        if !series.contains_key(&key) && namespace.is_some() {
            key.2 = if series.len() < MAX_SERIES { self.bounded(&key.2) } else { OTHER.into() };
        }
        let (count, duration) = series.entry(key).or_insert_with_key(|(method, code, namespace)| {
            let labels = vec![
                ("method", method.to_string()),
                ("code", code.to_string()),
                ("sandbox_namespace", namespace.to_string()),
            ];
            (self.requests.get_or_create_owned(&labels), self.durations.get_or_create_owned(&labels))
        });
        count.inc();
        duration.observe(took.as_secs_f64());
    }

    fn bounded(&self, namespace: &Text) -> Text {
        let mut known = lock(&self.namespaces);
        if known.len() < MAX_NAMESPACES {
            known.insert(namespace.clone());
        }
        known.get(namespace).cloned().unwrap_or(OTHER.into())
    }

    fn namespace_of(&self, sandbox: &Key) -> (&'static str, String) {
        ("sandbox_namespace", self.bounded(&sandbox.namespace).into())
    }

    /// Counts the error, and passes it on.
    pub fn failed(&self, error: Error, sandbox: &Key) -> Error {
        self.errors.get_or_create(&vec![("reason", error.reason.into()), self.namespace_of(sandbox)]).inc();
        error
    }

    pub fn redialled(&self, sandbox: &Key) {
        self.retries.get_or_create(&vec![self.namespace_of(sandbox)]).inc();
    }

    pub fn decided(&self, is_allowed: bool) {
        self.decisions[usize::from(is_allowed)].inc();
    }

    pub fn reloaded(&self, outcome: &str) {
        self.reloads.get_or_create(&vec![("outcome", outcome.into())]).inc();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_caller_and_no_sandbox_makes_series_without_end() {
        let metrics = Metrics::default();
        for number in 0..20_000_u16 {
            let (method, namespace) =
                (format!("M{number}").parse().unwrap(), format!("n{}", number % 997).into());
            metrics.finished(&method, 100 + number % 900, Some(&namespace), Duration::ZERO);
        }
        let text = metrics.scrape(0, 0).unwrap();
        let series =
            Vec::from_iter(text.lines().filter(|it| it.starts_with("sandbox_router_requests_total")));
        assert!((MAX_SERIES..MAX_SERIES + 100).contains(&series.len()), "{}", series.len());
        assert_eq!(
            series.iter().filter_map(|it| it.rsplit(' ').next()?.parse::<u32>().ok()).sum::<u32>(),
            20_000
        );
    }

    #[test]
    fn the_docs_name_every_metric() {
        let (metrics, sandbox) = (Metrics::default(), Key::default());
        metrics.finished(&Method::GET, 200, None, Duration::ZERO);
        metrics.failed(Error::timed_out(&sandbox), &sandbox);
        metrics.redialled(&sandbox);
        metrics.reloaded("success");
        let (text, docs) = (metrics.scrape(0, 0).unwrap(), include_str!("../../../docs/metrics.md"));
        for name in text.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.split(' ').next()) {
            assert!(docs.contains(&format!("`{name}")), "the docs lack {name}");
        }
    }
}
