//! The flags that `run` and `local` share, and that `agent-sandbox-config` may set too.

use std::time::Duration;

use anyhow::{Result, anyhow};
use berm_cluster::RateLimit;
use berm_core::Config;
use berm_core::view::Kind;
use clap::{Args, Command, FromArgMatches, value_parser};

use super::go_syntax::go_boolean;
use super::values::{self, Domains, LabelKeys};

/// The rate that client-go uses when it is given 0.
const DEFAULT_QPS: f64 = 5.0;

/// The zone, the instance type, and how Karpenter, EKS, GKE and AKS mark spot capacity.
const NODE_LABELS: &str = "topology.kubernetes.io/zone, node.kubernetes.io/instance-type, \
    karpenter.sh/capacity-type, eks.amazonaws.com/capacityType, cloud.google.com/gke-spot, \
    cloud.google.com/gke-preemptible, kubernetes.azure.com/scalesetpriority";

#[derive(Clone, Debug, Args)]
pub struct Tuning {
    /// Serve templates, pools and claims as well as Sandboxes
    #[arg(long, default_value = "true")]
    pub extensions: bool,

    /// The cluster's DNS domain, for the host names of Services
    #[arg(long, value_name = "DOMAIN", value_parser = values::domain, default_value = "cluster.local")]
    cluster_domain: String,

    /// The domains, with their subdomains, of the labels that a claim may put on its pod
    #[arg(long, value_name = "DOMAINS", default_value = "sandbox.users.io")]
    allowed_label_domains: Domains,

    /// The labels of a pod's node that policies get, as the fact nodeLabels. `none` is none
    #[arg(long, value_name = "KEYS", default_value = NODE_LABELS)]
    node_labels: LabelKeys,

    /// The most members that a scale policy may ask for, unless the pool itself allows more
    #[arg(long, value_name = "COUNT", default_value_t = Config::default().max_pool_size)]
    max_pool_size: u32,

    /// The destructive verdicts a second that each policy may have carried out, after a short burst
    #[arg(long, value_name = "RATE", value_parser = values::rate)]
    #[arg(default_value_t = Config::default().destructive_verdict_rate)]
    destructive_verdict_rate: f64,

    /// The most creates that one pool has open at once
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = Config::default().max_batch)]
    sandbox_warm_pool_max_batch_size: u32,

    /// The most members a second that one pool creates, or 0 for no limit
    #[arg(long, value_name = "RATE", value_parser = values::rate_or_zero, default_value_t = 0.0)]
    sandbox_warm_pool_max_refill_rate: f64,

    /// How long a pool waits with its refill, once a member is claimed
    #[arg(long, value_name = "DURATION", value_parser = values::duration, default_value = "0")]
    sandbox_warm_pool_replenish_delay: Duration,

    /// How long a pool member may take to turn Ready, unless its pool says otherwise
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration, default_value = "5m")]
    sandbox_warm_pool_readiness_grace_period: Duration,

    /// How long a claim waits for a member that has no address yet, before it starts cold
    #[arg(long, value_name = "DURATION", value_parser = values::duration, default_value = "2s")]
    sandbox_claim_warm_candidate_grace_period: Duration,

    /// Tell the cluster autoscaler that it may evict pool members
    #[arg(long, default_value = "true")]
    enable_warm_pool_eviction: bool,

    /// Write the annotations sandbox-name, pod-name and controller-first-observed-at, as upstream does. That costs
    /// three more writes for each claim
    #[arg(long)]
    upstream_annotations: bool,

    /// Write no Events on claims
    #[arg(long)]
    disable_claim_events: bool,

    /// Write no Events on Sandboxes
    #[arg(long)]
    disable_sandbox_events: bool,

    /// The most requests a second, the Lease and watches aside. Below 0 is no limit, and 0 is 5
    #[arg(long, value_name = "RATE", value_parser = values::number, default_value_t = -1.0)]
    #[arg(allow_negative_numbers = true)]
    kube_api_qps: f64,

    /// How many requests may go at once before --kube-api-qps applies
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..), default_value_t = 10)]
    kube_api_burst: u32,
}

impl Tuning {
    pub fn config(&self, seed: u64) -> Config {
        Config {
            max_pool_size: self.max_pool_size,
            destructive_verdict_rate: self.destructive_verdict_rate,
            grace_period: self.sandbox_warm_pool_readiness_grace_period,
            candidate_grace_period: self.sandbox_claim_warm_candidate_grace_period,
            pool_eviction: self.enable_warm_pool_eviction,
            max_batch: self.sandbox_warm_pool_max_batch_size,
            refill_interval: interval(self.sandbox_warm_pool_max_refill_rate).unwrap_or_default(),
            replenish_delay: self.sandbox_warm_pool_replenish_delay,
            cluster_domain: self.cluster_domain.as_str().into(),
            label_domains: self.allowed_label_domains.0.iter().map(Into::into).collect(),
            node_labels: self.node_labels.0.iter().map(Into::into).collect(),
            extensions: self.extensions,
            upstream_annotations: self.upstream_annotations,
            seed,
            ..Config::default()
        }
    }

    pub fn rate_limit(&self) -> Option<RateLimit> {
        let rate = if self.kube_api_qps == 0.0 { DEFAULT_QPS } else { self.kube_api_qps };
        Some(RateLimit { interval: interval(rate)?, burst: self.kube_api_burst })
    }

    /// The kinds that get no Events.
    pub fn muted(&self) -> Vec<Kind> {
        let kinds = [(self.disable_claim_events, Kind::Claim), (self.disable_sandbox_events, Kind::Sandbox)];
        kinds.into_iter().filter_map(|(is_muted, kind)| is_muted.then_some(kind)).collect()
    }

    /// Sets one flag, and returns whether there is such a flag to set.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        let flags = Tuning::augment_args_for_update(Command::new("").no_binary_name(true));
        // With their defaults, the other flags would be reset.
        let flags = flags.mut_args(|flag| go_boolean(flag).default_value(None));
        // `--extensions` decides which permissions are checked, before the ConfigMap is read.
        if name == "extensions" || flags.get_arguments().all(|flag| flag.get_long() != Some(name)) {
            return Ok(false);
        }
        let parsed = flags.try_get_matches_from([format!("--{name}={value}")]);
        parsed.and_then(|matches| self.update_from_arg_matches(&matches)).map_err(|error| {
            let cause = std::error::Error::source(&error)
                .map_or("expected true or false".into(), ToString::to_string);
            anyhow!("{value:?}: {cause}")
        })?;
        Ok(true)
    }
}

/// The interval that gives this rate, if the rate is above 0.
fn interval(per_second: f64) -> Option<Duration> {
    const LONGEST_SECONDS: f64 = 86_400.0;
    (per_second > 0.0).then(|| Duration::from_secs_f64(per_second.recip().min(LONGEST_SECONDS)))
}
