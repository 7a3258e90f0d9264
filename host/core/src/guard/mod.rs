//! The limits that the host puts on verdicts, whatever a plugin says.

mod ledger;
mod limits;
mod rate;
mod review;

pub use ledger::{Charge, Clearance, Ledger};
pub(crate) use limits::*;
pub(crate) use rate::RateLimits;
pub use review::{Bound, review};

/// A limit that can veto a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Guard {
    DestructiveRate,
    LossOfReadiness,
    PoolSize,
    HandedOut,
    Budget,
    Size,
    KeptPlace,
    Lifetime,
    KeepAwake,
    BusyProbe,
}

impl Guard {
    pub const ALL: [Guard; 10] = [
        Guard::DestructiveRate,
        Guard::LossOfReadiness,
        Guard::PoolSize,
        Guard::HandedOut,
        Guard::Budget,
        Guard::Size,
        Guard::KeptPlace,
        Guard::Lifetime,
        Guard::KeepAwake,
        Guard::BusyProbe,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Guard::DestructiveRate => "destructive-rate",
            Guard::LossOfReadiness => "loss-of-readiness",
            Guard::PoolSize => "pool-size",
            Guard::HandedOut => "handed-out",
            Guard::Budget => "budget",
            Guard::Size => "size",
            Guard::KeptPlace => "kept-place",
            Guard::Lifetime => "lifetime",
            Guard::KeepAwake => "keep-awake",
            Guard::BusyProbe => "busy-probe",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Guard::DestructiveRate => {
                "gives destructive verdicts faster than allowed, so they wait their turn"
            }
            Guard::LossOfReadiness => "may not hold back this loss of readiness any longer",
            Guard::PoolSize => "asks for more members than the pool may have",
            Guard::HandedOut => "may not give up a sandbox that was handed out because of its session record",
            Guard::Budget => "has used up its budget in this namespace, so it may destroy nothing there",
            Guard::Size => "chooses a size that the template's berm.dev/max-size does not allow",
            Guard::KeptPlace => "may not refuse a claim that was handed out and has lost its Sandbox",
            Guard::Lifetime => {
                "gives a verdict that berm.dev/lifetime, on the template or a direct Sandbox, does not allow"
            }
            Guard::KeepAwake => "may not put the sandbox to sleep yet",
            Guard::BusyProbe => {
                "may not put the sandbox to sleep, since its berm.dev/busy-probe cannot be asked"
            }
        }
    }
}
