//! The `admit` hook: a claim wants a sandbox. May it have one, and on what terms?
//!
//! Asked about a claim that has no Sandbox, when its metadata changes, and at the time that the last
//! answer named. A claim that waits under [`Action::Serve`] is asked once more when its turn comes.
//!
//! ```
//! use berm_sdk::admit::{Limit, Terms, Verdict};
//!
//! let terms = Terms::default().warm_only().with_limit(Limit::of_group("interns", 5));
//! let verdict = Verdict::serve(terms, "interns share five warm sandboxes");
//! ```

use std::time::{Duration, SystemTime};

use self::abi::wit;
use crate::abi::{millis, records};
use crate::hook::{action_verdict, hook};
use crate::{Facts, Kind, Metadata, Subject};

hook!(
    admit, export_admit, world: "berm:policy/admit-policy@1.1.0", path: ["wit", "wit/1.1.0"],
    package: policy1_1_0, on_error: "the claim waits, and Berm asks again"
);

/// A claim without a Sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// When the question was asked.
    pub now: SystemTime,
    /// The claim.
    pub subject: Subject,
    /// Time since it began to wait for a Sandbox. `berm.dev/retry` starts that anew.
    pub waited: Duration,
    /// Whether its status says `Queued`, so that it was held back at least once.
    pub queued: bool,
    /// Whether a member could serve it at all. One that adds variables or volumes starts cold.
    pub can_start_warm: bool,
    /// Whether it was handed out and has lost its Sandbox. It then keeps its place under a limit, may
    /// start cold, and cannot be refused.
    pub lost_sandbox: bool,
    /// Its pool.
    pub pool: Pool,
    /// How many queued claims of its namespace are ahead of it. One that is not queued yet is behind
    /// them all.
    pub waiting_ahead: u32,
    /// Up to 16 ready members, oldest first. Of more than 16, they are the oldest and the newest.
    pub candidates: Vec<Candidate>,
    /// Further inputs.
    pub facts: Facts,
}

/// For tests: a new claim that could start warm, on an empty pool.
impl Default for Input {
    fn default() -> Self {
        Self {
            now: SystemTime::UNIX_EPOCH,
            subject: Subject { kind: Kind::SandboxClaim, ..Subject::default() },
            waited: Duration::ZERO,
            queued: false,
            can_start_warm: true,
            lost_sandbox: false,
            pool: Pool::default(),
            waiting_ahead: 0,
            candidates: Vec::new(),
            facts: Facts::default(),
        }
    }
}

/// A claim's pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    /// Its `spec.replicas`.
    pub replicas: u32,
    /// Members that are ready.
    pub ready: u32,
    /// Members that have a pod and are not ready.
    pub starting: u32,
}

/// A ready member that the claim could take.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Candidate {
    /// Its name.
    pub name: String,
    /// Time since it was created.
    pub age: Duration,
    /// Its node.
    pub node: Option<String>,
    /// Those labels of that node which `--node-labels` names.
    pub node_labels: Metadata,
    /// How many Sandboxes of claims, from any namespace, are on that node.
    pub claims_on_node: u32,
    /// A hash of the template as it was when the member was made.
    pub revision: String,
}

/// A bound on how many claims hold a Sandbox at once. Berm does the counting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// Counts the claims of this namespace that were served under this name. `None` counts every claim
    /// of the namespace, also those that no policy has seen.
    pub group: Option<String>,
    /// The claim waits while that many others hold a Sandbox.
    pub max_claims: u32,
}

impl Limit {
    /// The most bytes in a group's name.
    pub const MAX_GROUP_BYTES: usize = 253;

    /// A limit on all claims of the namespace.
    pub fn of_namespace(max_claims: u32) -> Self {
        Self { group: None, max_claims }
    }

    /// A limit on one group of the namespace. A name that is too long loses its start, since names such
    /// as `LABEL=VALUE` differ at the end.
    pub fn of_group(name: &str, max_claims: u32) -> Self {
        let start = name.ceil_char_boundary(name.len().saturating_sub(Self::MAX_GROUP_BYTES));
        Self { group: Some(name[start..].to_owned()), max_claims }
    }
}

/// The CPU and memory of the first container, as Kubernetes quantities such as `500m` and `2Gi`. The
/// template's `berm.dev/max-size` caps them, and without it they are vetoed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// `None` keeps the template's.
    pub cpu: Option<String>,
    /// `None` keeps the template's.
    pub memory: Option<String>,
}

impl Size {
    /// A size that sets both.
    pub fn new(cpu: impl Into<String>, memory: impl Into<String>) -> Self {
        Self { cpu: Some(cpu.into()), memory: Some(memory.into()) }
    }
}

/// How a claim is to be served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    /// Whether it may start a Sandbox of its own. If not, it waits for a ready member.
    pub cold: bool,
    /// The name of the candidate that it prefers. If that one is gone, it takes another.
    pub member: Option<String>,
    /// Among queued claims, the highest goes first, and then the oldest.
    pub priority: i32,
    /// It waits for a place under this limit.
    pub limit: Option<Limit>,
    /// It has this size before it is first ready.
    pub size: Option<Size>,
    /// When to be asked again, if it still waits then.
    pub ask_again: Option<Duration>,
}

/// How a claim is served when no policy has an opinion: at once, warm or cold, with priority 0.
impl Default for Terms {
    fn default() -> Self {
        Self { cold: true, member: None, priority: 0, limit: None, size: None, ask_again: None }
    }
}

impl Terms {
    /// Makes it wait for a ready member.
    #[must_use]
    pub fn warm_only(self) -> Self {
        Self { cold: false, ..self }
    }

    /// Sets [`member`](Self::member).
    #[must_use]
    pub fn with_member(self, name: impl Into<String>) -> Self {
        Self { member: Some(name.into()), ..self }
    }

    /// Sets [`priority`](Self::priority).
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets [`limit`](Self::limit).
    #[must_use]
    pub fn with_limit(self, limit: Limit) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Sets [`size`](Self::size).
    #[must_use]
    pub fn with_size(self, size: Size) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Sets [`ask_again`](Self::ask_again).
    #[must_use]
    pub fn with_ask_again(self, after: Duration) -> Self {
        Self { ask_again: Some(after), ..self }
    }
}

/// What to do with the claim. Berm raises a delay below one second to one second.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give it a Sandbox, as soon as these terms allow.
    Serve(Terms),
    /// Keep it queued, and ask again after this long.
    Wait(Duration),
    /// Fail it. It stays refused until its `berm.dev/retry` changes.
    Refuse,
}

action_verdict! {
    /// Why, in words for people. It shows in conditions, Events and the log. A reason that differs on
    /// every call costs a status write on every call.
}

impl Verdict {
    /// Decides on [`Action::Serve`].
    pub fn serve(terms: Terms, reason: impl Into<String>) -> Self {
        Self::new(Action::Serve(terms), reason)
    }

    /// Decides on [`Action::Wait`].
    pub fn wait(duration: Duration, reason: impl Into<String>) -> Self {
        Self::new(Action::Wait(duration), reason)
    }

    /// Decides on [`Action::Refuse`].
    pub fn refuse(reason: impl Into<String>) -> Self {
        Self::new(Action::Refuse, reason)
    }
}

records! {
    Input {
        now, subject, waited, queued, can_start_warm, lost_sandbox, pool, waiting_ahead, candidates, facts
    }
    Pool { replicas, ready, starting }
    Candidate { name, age, node, node_labels, claims_on_node, revision }
}

impl From<Action> for wit::Action {
    fn from(action: Action) -> Self {
        match action {
            Action::Serve(Terms { cold, member, priority, limit, size, ask_again }) => {
                Self::Serve(wit::Terms {
                    cold,
                    member,
                    priority,
                    limit: limit.map(|Limit { group, max_claims }| wit::Limit { group, max_claims }),
                    size: size.map(|Size { cpu, memory }| wit::Size { cpu, memory }),
                    ask_again: ask_again.map(millis),
                })
            }
            Action::Wait(duration) => Self::Wait(millis(duration)),
            Action::Refuse => Self::Refuse,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_group_name_keeps_its_end_and_whole_characters() {
        let group = |name: &str| Limit::of_group(name, 1).group.unwrap_or_default();
        assert_eq!(group("team=a"), "team=a");
        assert_eq!(group(&format!("{}=a", "k".repeat(300))), format!("{}=a", "k".repeat(251)));
        assert_eq!(group(&"é".repeat(200)), "é".repeat(126));
    }
}
