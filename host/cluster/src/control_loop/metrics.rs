//! What the control loop counts. `docs/metrics.md` lists the same.

use berm_core::api::{Call, Outcome};
use berm_core::hook::{Answer, Failure, Hook, Ruling};
use berm_core::report::Report;
use berm_core::session;
use berm_policy::Comparison;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// Those of the API's own latency metrics, so that dashboards carry over.
const LATENCY_BUCKETS_MS: [u32; 15] =
    [100, 250, 500, 750, 1000, 1250, 1500, 2000, 2500, 5000, 10_000, 30_000, 60_000, 120_000, 240_000];
const NO_TEMPLATE: &str = "__unknown__";

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
pub struct Metrics {
    claims: Family<Labels, Counter>,
    claim_latency: Family<Labels, Histogram, fn() -> Histogram>,
    requests: Family<Labels, Counter>,
    open_requests: Gauge,
    verdicts: Family<Labels, Counter>,
    policy_failures: Family<Labels, Counter>,
    vetoes: Family<Labels, Counter>,
    shadow_comparisons: Family<Labels, Counter>,
    store_requests: Family<Labels, Counter>,
    /// A family without labels, so that it is absent where there is no store.
    store_up: Family<Labels, Gauge>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Metrics {
        let mut counters = |name, help| {
            let family = Family::<Labels, Counter>::default();
            registry.register(name, help, family.clone());
            family
        };
        let metrics = Metrics {
            claims: counters("agent_sandbox_claim_creation", "Sandboxes given to claims"),
            requests: counters(
                "berm_api_requests",
                "Requests about sandbox objects and their parts, by how they ended",
            ),
            verdicts: counters("berm_policy_verdicts", "Verdicts that policies gave"),
            policy_failures: counters("berm_policy_failures", "Calls to a policy that failed"),
            vetoes: counters("berm_policy_vetoes", "Verdicts that a guard limited"),
            shadow_comparisons: counters(
                "berm_policy_shadow_comparisons",
                "Questions that a policy in shadow mode matched, by how it compared with the real answer",
            ),
            store_requests: counters("berm_session_store_requests", "Requests to the session store"),
            store_up: Family::default(),
            claim_latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS_MS.map(f64::from))),
            open_requests: Gauge::default(),
        };
        registry.register(
            "agent_sandbox_claim_controller_startup_latency_ms",
            "From the first sight of a claim to its first Ready",
            metrics.claim_latency.clone(),
        );
        registry.register(
            "berm_api_open_requests",
            "Requests that are queued or unanswered",
            metrics.open_requests.clone(),
        );
        registry.register(
            "berm_session_store_up",
            "Whether the last request to the session store succeeded",
            metrics.store_up.clone(),
        );
        metrics
    }

    /// Returns whether the request before this one succeeded.
    pub(super) fn stored(&self, request: &session::Request, reply: &session::Reply) -> bool {
        let verb = match request {
            session::Request::Write { record: Some(_), .. } => "write",
            session::Request::Write { record: None, .. } => "remove",
            session::Request::Audit => "audit",
        };
        let is_up = !matches!(reply, session::Reply::Failed(_));
        count(&self.store_requests, [("verb", verb), ("outcome", if is_up { "done" } else { "failed" })]);
        self.store_up.get_or_create(&Labels::new()).set(is_up.into()) == 1
    }

    pub(super) fn replied(&self, call: &Call, outcome: &Outcome) {
        count(
            &self.requests,
            [("kind", call.target.kind.name()), ("verb", call.verb.name()), ("outcome", outcome.name())],
        );
    }

    pub(super) fn open_requests(&self, open: usize) {
        self.open_requests.set(open.try_into().unwrap_or(i64::MAX));
    }

    pub(super) fn answered(&self, hook: Hook, answer: &Answer) {
        let failed = |policy: &str| count(&self.policy_failures, [("hook", hook.name()), ("policy", policy)]);
        answer.passed_over.iter().for_each(|(policy, _)| failed(policy));
        match &answer.ruling {
            Ruling::Verdict { policy, action, .. } => {
                count(
                    &self.verdicts,
                    [("hook", hook.name()), ("policy", policy), ("verdict", action.name())],
                );
            }
            Ruling::Failed { policy, failure: Failure::Error(_) } => failed(policy),
            Ruling::Failed { failure: Failure::Loading, .. } | Ruling::NoOpinion => {}
        }
    }

    pub(super) fn compared(&self, hook: Hook, policy: &str, outcome: Comparison) {
        count(
            &self.shadow_comparisons,
            [("hook", hook.name()), ("policy", policy), ("outcome", outcome.name())],
        );
    }

    pub(super) fn reported(&self, report: &Report) {
        match report {
            Report::Launched { pool, launch, template, pod_ready, created_by } => count(
                &self.claims,
                [
                    ("namespace", &pool.namespace),
                    ("sandbox_template", template.as_deref().unwrap_or(NO_TEMPLATE)),
                    ("launch_type", launch.name()),
                    ("warmpool_name", &pool.name),
                    ("pod_condition", if *pod_ready { "ready" } else { "not_ready" }),
                    ("created_by", created_by),
                ],
            ),
            Report::Served { launch, template, took } => {
                let template = template.as_deref().unwrap_or(NO_TEMPLATE);
                let labels = labels([("launch_type", launch.name()), ("sandbox_template", template)]);
                self.claim_latency.get_or_create(&labels).observe(took.as_secs_f64() * 1000.0);
            }
            Report::Veto { hook, policy, guard } => {
                count(&self.vetoes, [("hook", hook.name()), ("policy", policy), ("guard", guard.name())]);
            }
            Report::Notice(_) | Report::WarmedUp { .. } | Report::MemberFailed { .. } => {}
        }
    }
}

fn count<const N: usize>(family: &Family<Labels, Counter>, pairs: [(&'static str, &str); N]) {
    family.get_or_create(&labels(pairs)).inc();
}

/// The encoder escapes nothing, and a template's name comes from an annotation that users can edit.
fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.replace(['\\', '"', '\n'], "_"))).collect()
}
