use std::hash::{Hash, Hasher};
use std::time::Duration;

use crate::Text;
use crate::view::{Collection, Kind, Namespaces};

/// What an operator can set about the core.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Each is listed and watched by itself.
    pub namespaces: Namespaces,
    /// The most that a scale policy may ask for, unless the pool's spec or annotation says more.
    pub max_pool_size: u32,
    /// Destructive verdicts a second that each policy may have carried out, after a short burst.
    pub destructive_verdict_rate: f64,
    /// How long a pool member may take to turn Ready, unless its pool says otherwise.
    pub grace_period: Duration,
    /// How long a new claim waits for a member that has no address yet, before it starts cold.
    pub candidate_grace_period: Duration,
    /// Whether pool members tell the cluster autoscaler that they are safe to evict.
    pub pool_eviction: bool,
    /// The most creates that one pool has open at once.
    pub max_batch: u32,
    /// The least time between two of a pool's creates.
    pub refill_interval: Duration,
    /// How long a pool waits with its refill, once a member is claimed.
    pub replenish_delay: Duration,
    pub cluster_domain: Text,
    /// A claim may add labels of these domains, and of their subdomains.
    pub label_domains: Vec<Text>,
    /// The labels of a node that policies get. If there are any, they wait for the first
    /// [`Event::NodesLabeled`](crate::Event::NodesLabeled).
    pub node_labels: Vec<Text>,
    /// Whether to serve templates, pools and claims as well as Sandboxes.
    pub extensions: bool,
    /// Whether there is a session store.
    pub sessions: bool,
    pub routers: Routers,
    /// Whether to write `sandbox-name`, `pod-name` and `controller-first-observed-at`.
    pub upstream_annotations: bool,
    /// How many objects that nobody waits for are planned in one go, as after a takeover. At least 1.
    pub backlog_per_round: usize,
    /// The core's only randomness. It must differ between runs, since it names pool members.
    pub seed: u64,
}

/// Whether requests reach sandboxes through Berm's routers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routers {
    Off,
    /// They report activity, and confirm before a pod is deleted for a sleep.
    Attached,
    /// For a forecast. There may be some, but they talk only to the leader.
    Unseen,
}

impl Config {
    /// The kinds that must be listed and watched.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| self.extensions || !kind.is_extension())
    }

    pub fn collections(&self) -> impl Iterator<Item = Collection> {
        self.kinds().flat_map(|kind| self.namespaces.collections(kind))
    }
}

impl Default for Config {
    fn default() -> Config {
        Config {
            namespaces: Namespaces::ALL,
            max_pool_size: 1000,
            destructive_verdict_rate: 2.0,
            grace_period: Duration::from_secs(300),
            candidate_grace_period: Duration::from_secs(2),
            pool_eviction: true,
            max_batch: 300,
            refill_interval: Duration::ZERO,
            replenish_delay: Duration::ZERO,
            cluster_domain: "cluster.local".into(),
            label_domains: vec!["sandbox.users.io".into()],
            node_labels: Vec::new(),
            extensions: true,
            sessions: false,
            routers: Routers::Off,
            upstream_annotations: false,
            backlog_per_round: 200,
            seed: 0,
        }
    }
}

/// The settings of one controller never change, so the seed is enough to tell two apart.
impl Hash for Config {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.seed.hash(state);
    }
}
