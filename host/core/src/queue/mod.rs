//! What waits: objects to plan, calls to send and reports to deliver.

mod claim_queue;
mod isolation;
mod lanes;
mod outbox;
mod pending_calls;
mod places;
mod quota;
mod work_queue;

pub(crate) use claim_queue::{Awaits, ClaimQueue, Needs, Position};
pub(crate) use lanes::FairnessKey;
pub(crate) use outbox::Outbox;
pub(crate) use pending_calls::{PendingCall, PendingCalls};
pub(crate) use places::{LimitGroup, Places};
pub(crate) use quota::QuotaWaiters;
pub(crate) use work_queue::WorkQueue;
