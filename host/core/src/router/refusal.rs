/// Why a request is answered at once, without having been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    Unknown,
    Unclaimed,
    Expired,
    Suspended,
    RolledBack,
    Finished,
    Invalid,
    HostNetwork,
    TooManyHeld,
}

impl Refusal {
    pub fn name(self) -> &'static str {
        match self {
            Refusal::Unknown => "unknown",
            Refusal::Unclaimed => "unclaimed",
            Refusal::Expired => "expired",
            Refusal::Suspended => "suspended",
            Refusal::RolledBack => "rolled-back",
            Refusal::Finished => "finished",
            Refusal::Invalid => "invalid",
            Refusal::HostNetwork => "host-network",
            Refusal::TooManyHeld => "too-many-held",
        }
    }

    /// The rest of a sentence that begins with the Sandbox.
    pub fn explanation(self) -> &'static str {
        match self {
            Refusal::Unknown => "does not exist. If its claim has expired, it went with that",
            Refusal::Unclaimed => "waits in a pool, and nobody has claimed it",
            Refusal::Expired => "has expired",
            Refusal::Suspended => "is suspended. Set its operatingMode to Running",
            Refusal::RolledBack => "was rolled back, and has no pod. `berm explain` says why",
            Refusal::Finished => "has a pod that has ended",
            Refusal::Invalid => "cannot run as it is. `berm explain` says why",
            Refusal::HostNetwork => "uses its node's network, where the router sends nothing",
            Refusal::TooManyHeld => "is not ready, and too many requests are waiting already",
        }
    }

    /// Whether a watch that lags by a moment could be the cause: a user's last write may have ended it.
    pub fn may_be_outdated(self) -> bool {
        !matches!(self, Refusal::HostNetwork | Refusal::TooManyHeld)
    }
}
