//! What Berm stores about an object in its conditions and annotations, decoded.

mod annotation;
mod cause;
mod names;
mod progress;
mod reason;
mod restore;
mod roll_back;
mod rollout;
mod state;

pub use annotation::StatusAnnotation;
pub use cause::{Cause, CauseKind};
pub use progress::{Operation, Progress, was_ever_ready};
pub use reason::Reason;
pub(crate) use restore::Restore;
pub use roll_back::RollBack;
pub(crate) use roll_back::{REFUSED_BY, ROLLED_BACK_BY};
pub use rollout::{Candidate, RolloutRecord, RolloutState};
pub use state::{ClaimState, SandboxState};
