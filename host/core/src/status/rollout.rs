//! The annotation `berm.dev/rollout-status`: the stored record of a gradual pool.
//!
//! Accepting a revision and rolling it back are both conditional writes of it, so only one of them lands.

use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use super::{Cause, CauseKind};
use crate::Text;
use crate::keys::annotation;
use crate::util::Digest;
use crate::view::Pool;

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RolloutState {
    /// Every member is of the good revision.
    Complete,
    /// Canaries try out the candidate.
    Canary,
    /// Members of earlier revisions are being replaced by the good one.
    Replacing,
    /// The candidate was given up, and the pool is held at the good revision.
    RolledBack,
}

impl RolloutState {
    pub const ALL: [RolloutState; 4] =
        [RolloutState::Complete, RolloutState::Canary, RolloutState::Replacing, RolloutState::RolledBack];

    pub fn name(self) -> &'static str {
        match self {
            RolloutState::Complete => "Complete",
            RolloutState::Canary => "Canary",
            RolloutState::Replacing => "Replacing",
            RolloutState::RolledBack => "RolledBack",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    format: u32,
    pub state: RolloutState,
    /// The ID of the last good revision.
    pub good: Text,
    /// The revision that is on trial, or was rolled back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The pool keeps one member fewer, to leave room for the surge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made_way: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub id: Text,
    pub attempt: u32,
    /// When the attempt began, in milliseconds since the Unix epoch. After a `retry`, it lies ahead.
    pub since: u64,
    /// The most canaries that it needs. A target that grows adds none, and a lack of room lowers it.
    pub canaries: u32,
    /// Why the last attempt ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<CauseKind>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub message: Text,
    /// A hash of the pool's `berm.dev/retry` at the roll-back.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub retry: Text,
}

impl RolloutRecord {
    pub(crate) fn new(state: RolloutState, good: Text, candidate: Option<Candidate>) -> RolloutRecord {
        RolloutRecord { format: FORMAT, state, good, candidate, made_way: false }
    }

    /// One that cannot be read counts as absent, and so is written anew.
    pub fn read(pool: &Pool) -> Option<RolloutRecord> {
        let record: RolloutRecord =
            serde_json::from_str(pool.meta.annotation(annotation::ROLLOUT_STATUS)?).ok()?;
        (record.format == FORMAT && Digest::parse(&record.good).is_some()).then_some(record)
    }

    pub(crate) fn to_text(&self) -> Option<Text> {
        serde_json::to_string(self).ok().map(Text::from)
    }

    /// The candidate, if canaries are trying out this revision.
    pub(crate) fn trial_of(&self, id: &str) -> Option<&Candidate> {
        self.candidate.as_ref().filter(|it| self.state == RolloutState::Canary && it.id == id)
    }

    /// The candidate, if this revision was rolled back and nobody has asked for another try.
    pub(crate) fn hold_against(&self, id: &str, pool: &Pool) -> Option<&Candidate> {
        let holds = |it: &&Candidate| it.id == id && it.retry == retry_hash(pool);
        self.candidate.as_ref().filter(|_| self.state == RolloutState::RolledBack).filter(holds)
    }
}

impl Candidate {
    /// The value of the label `berm.dev/canary` on this attempt's canaries.
    pub(crate) fn label(&self) -> Text {
        format_smolstr!("{}", Digest::EMPTY.and(&self.id).and(&format!("{} {}", self.attempt, self.since)))
    }

    pub(crate) fn last_failure(&self) -> Option<Cause> {
        Some(Cause::new(self.cause.clone()?, self.message.clone()))
    }

    pub(crate) fn rolled_back(&self, pool: &Pool, Cause { kind, message }: Cause) -> Candidate {
        Candidate { cause: Some(kind), message, retry: retry_hash(pool), ..self.clone() }
    }
}

fn retry_hash(pool: &Pool) -> Text {
    format_smolstr!("{}", Digest::EMPTY.and(pool.meta.retry_token()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<RolloutRecord> {
        let mut pool = Pool::default();
        pool.meta.annotations.insert(annotation::ROLLOUT_STATUS.into(), text.into());
        RolloutRecord::read(&pool)
    }

    #[test]
    fn the_stored_form_reads_and_writes_back() {
        let stored = concat!(
            r#"{"format":1,"state":"RolledBack","good":"00000000000000ff","candidate":{"id":"0a","attempt":2,"#,
            r#""since":1500,"canaries":3,"cause":"ImagePullBackOff","message":"no image","retry":"0b"},"madeWay":true}"#
        );
        assert_eq!(read(stored).unwrap().to_text().unwrap(), stored);
    }

    #[test]
    fn what_a_user_or_a_later_release_wrote_is_no_record() {
        let complete = |format, good| format!(r#"{{"format":{format},"state":"Complete","good":"{good}"}}"#);
        assert!(read(&complete(1, "ff")).is_some());
        assert_eq!(
            [complete(2, "ff"), complete(1, "../pods"), "{".into()].map(|it| read(&it)),
            [None, None, None]
        );
    }
}
