//! The labels and annotations that Berm reads and writes.

pub mod label {
    pub const NAME_HASH: &str = "agents.x-k8s.io/sandbox-name-hash";
    pub const SANDBOX_UID: &str = "agents.x-k8s.io/sandbox-uid";
    pub const POOL: &str = "agents.x-k8s.io/warm-pool-sandbox";
    pub const TEMPLATE_REF_HASH: &str = "agents.x-k8s.io/sandbox-template-ref-hash";
    pub const BLUEPRINT_HASH: &str = "agents.x-k8s.io/sandbox-template-hash";
    pub const POD_TEMPLATE_HASH: &str = "agents.x-k8s.io/sandbox-pod-template-hash";
    pub const LAUNCH_TYPE: &str = "agents.x-k8s.io/launch-type";
    pub const CLAIM_UID: &str = "agents.x-k8s.io/claim-uid";
    pub const CREATED_BY: &str = "agents.x-k8s.io/created-by";
    pub const ADOPTABLE: &str = "agents.x-k8s.io/adoptable";
    /// On a claim. Berm honours it, and never sets it.
    pub const SANDBOX_NAME: &str = "agents.x-k8s.io/sandbox-name";
    /// On a pool member that cannot be claimed yet: the attempt at a rollout that it belongs to.
    pub const CANARY: &str = "berm.dev/canary";
}

pub mod annotation {
    pub const PROPAGATED_LABELS: &str = "agents.x-k8s.io/propagated-labels";
    pub const PROPAGATED_ANNOTATIONS: &str = "agents.x-k8s.io/propagated-annotations";
    pub const TEMPLATE_REF: &str = "agents.x-k8s.io/sandbox-template-ref";
    pub const CLAIM_NAME: &str = "agents.x-k8s.io/claim-name";
    pub const TRACE_CONTEXT: &str = "opentelemetry.io/trace-context";
    pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

    // Berm honours these, and sets the first three only with `--upstream-annotations`.
    pub const POD_NAME: &str = "agents.x-k8s.io/pod-name";
    pub const SANDBOX_NAME: &str = super::label::SANDBOX_NAME;
    pub const FIRST_OBSERVED: &str = "agents.x-k8s.io/controller-first-observed-at";
    pub const WEBHOOK_FIRST_OBSERVED: &str = "agents.x-k8s.io/webhook-first-observed-at";
    pub const CLIENT_FIRST_REQUESTED: &str = "agents.x-k8s.io/client-first-requested-at";

    /// Set by users, on a claim, Sandbox or pool: any new value lifts a roll-back, a refusal or an `expire`.
    pub const RETRY: &str = "berm.dev/retry";
    /// Set by users, on a pool: the most that a scale policy may ask for.
    pub const MAX_REPLICAS: &str = "berm.dev/max-replicas";
    /// Set by users, on a pool: `gradual` lets a new template in only once it has proved itself.
    pub const ROLLOUT: &str = "berm.dev/rollout";
    /// Set by users, on a pool: how many members a rollout adds to the target.
    pub const ROLLOUT_SURGE: &str = "berm.dev/rollout-surge";
    /// Set by users, on a pool: how long canaries must stay Ready.
    pub const ROLLOUT_MIN_READY: &str = "berm.dev/rollout-min-ready";
    /// On a gradual pool: its last good revision, and how far a rollout has come.
    pub const ROLLOUT_STATUS: &str = "berm.dev/rollout-status";
    /// Set by users, on a Sandbox or its template: `in-place` lets a running pod be resized.
    pub const RESIZE: &str = "berm.dev/resize";
    /// Set by users, on a claim: `true` asks for a session record.
    pub const SESSION: &str = "berm.dev/session";
    /// Set by users, on a template: the most that an admit policy may choose, as `cpu=4,memory=8Gi`.
    pub const MAX_SIZE: &str = "berm.dev/max-size";
    /// Set by users, on a template or a direct Sandbox: `suspend` or `expire` allows those verdicts.
    pub const LIFETIME: &str = "berm.dev/lifetime";
    /// Set by users, on a claim or Sandbox: any new value wakes it.
    pub const WAKE: &str = "berm.dev/wake";
    /// Set by users, on a claim or Sandbox: no policy puts it to sleep before this time.
    pub const KEEP_AWAKE_UNTIL: &str = "berm.dev/keep-awake-until";
    /// Set by users, on a template or a direct Sandbox: how far ahead that time may lie.
    pub const MAX_KEEP_AWAKE: &str = "berm.dev/max-keep-awake";
    /// Set by users, on a template or a direct Sandbox: a 200 from this `PORT/PATH` keeps it awake.
    pub const BUSY_PROBE: &str = "berm.dev/busy-probe";
    /// On a claim's Sandbox: the group under whose limit it was admitted.
    pub const GROUP: &str = "berm.dev/group";
    /// On a claim's Sandbox: the size that it was admitted with.
    pub const CLAIM_SIZE: &str = "berm.dev/claim-size";
    /// On a Sandbox: the size that a rolled-back resize returned to.
    pub const SIZE: &str = "berm.dev/size";
    /// On a pool: why it is failing, or why its target is not `spec.replicas`.
    pub const POOL_STATUS: &str = "berm.dev/status";
    /// On a template: why it lacks its NetworkPolicy.
    pub const TEMPLATE_STATUS: &str = POOL_STATUS;
    /// On a pod: which attempt made it. Absent for the first.
    pub const ATTEMPT: &str = "berm.dev/attempt";
    /// On a pod: a hash of the size that it was created with, before admission.
    pub const ASKED_SIZE: &str = "berm.dev/asked-size";
    /// On a claim's Sandbox: the version of the claim that may bind it.
    pub const CLAIM_VERSION: &str = "berm.dev/claim-version";
    /// On a claim's Sandbox that was created again from a backup.
    pub const RESTORED: &str = "berm.dev/restored";
    /// On a claim's cold Sandbox: a hash of the template and claim that it was made from.
    pub const SOURCE_HASH: &str = "berm.dev/recipe";
}

/// After the name of its template, or in the past of its claim.
pub const NETWORK_POLICY_SUFFIX: &str = "-network-policy";

/// Whether a pod template is barred from setting this key on its pod.
pub fn is_reserved(key: &str) -> bool {
    key.starts_with("agents.x-k8s.io/")
        || key.starts_with("extensions.agents.x-k8s.io/")
        || [annotation::TRACE_CONTEXT, annotation::ATTEMPT, annotation::ASKED_SIZE].contains(&key)
}

/// A `created-by` label as pods and metrics carry it.
pub fn creator(named: &str) -> crate::Text {
    if ["go-client", "python-client", "controller"].contains(&named) { named } else { "unknown" }.into()
}
