//! Which policy holds an object rolled back.

use super::{RolloutRecord, RolloutState};
use crate::Text;
use crate::view::{Object, type_};

/// Every stored message about a roll-back starts with this, a space, the policy's name and a colon. Nothing
/// else records the name, so this is a format.
pub(crate) const ROLLED_BACK_BY: &str = "Rolled back by the policy";
/// Likewise for a claim that is refused.
pub(crate) const REFUSED_BY: &str = "Refused by the policy";

#[derive(Clone, Debug, PartialEq)]
pub struct RollBack {
    pub policy: Text,
    /// The policy's reason, and what was wrong.
    pub why: Text,
}

impl RollBack {
    pub fn of(object: &Object) -> Option<RollBack> {
        let message = match object {
            Object::Claim(it) => it.status.conditions.holding(type_::ROLLED_BACK)?.message.clone(),
            Object::Sandbox(it) => it.status.conditions.holding(type_::ROLLED_BACK)?.message.clone(),
            Object::Pool(it) => {
                RolloutRecord::read(it)
                    .filter(|record| record.state == RolloutState::RolledBack)?
                    .candidate?
                    .message
            }
            _ => return None,
        };
        let (policy, why) =
            [ROLLED_BACK_BY, REFUSED_BY].iter().find_map(|it| message.strip_prefix(it))?.split_once(':')?;
        Some(RollBack { policy: policy.trim().into(), why: why.trim().into() })
    }
}
