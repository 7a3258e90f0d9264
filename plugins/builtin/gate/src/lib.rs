//! An admit policy that sets the terms on which claims are served. Berm does the queueing and counting.

mod check;
mod sizes;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Duration;

use berm_sdk::admit::{Answer, Candidate, Input, Limit, Policy, Terms, Verdict};
use berm_sdk::{Finding, Metadata, Result};
use serde::Deserialize;

use sizes::Sizes;

const SHORTEST_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gate {
    cold_start: bool,
    max_wait: Option<Duration>,
    max_claims: Option<u32>,
    group_by: Option<String>,
    priority: i32,
    prefer: Prefer,
    sizes: Option<Sizes>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            cold_start: true,
            max_wait: None,
            max_claims: None,
            group_by: None,
            priority: 0,
            prefer: Prefer::Oldest,
            sizes: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Prefer {
    Oldest,
    Newest,
    Pack,
    Spread,
}

impl Prefer {
    /// Candidates come oldest first, so ties go to the oldest.
    fn among(self, candidates: &[Candidate]) -> Option<&Candidate> {
        match self {
            // Berm's own choice, which also puts a gradual pool's new members first.
            Self::Oldest => None,
            Self::Newest => candidates.last(),
            Self::Pack => candidates.iter().min_by_key(|it| Reverse(it.claims_on_node)),
            Self::Spread => candidates.iter().min_by_key(|it| it.claims_on_node),
        }
    }
}

impl Policy for Gate {
    fn decide(&self, claim: &Input) -> Result<Answer> {
        if let Some(reason) = self.refusal(claim).filter(|_| !claim.lost_sandbox) {
            return Ok(Verdict::refuse(reason).into());
        }
        let labels = &claim.subject.labels;
        let max_wait = self.max_wait.filter(|_| !claim.lost_sandbox);
        let terms = Terms {
            cold: self.cold_start || claim.lost_sandbox,
            member: self.prefer.among(&claim.candidates).map(|it| it.name.clone()),
            priority: self.priority,
            limit: self.limit(labels),
            size: self.sizes.as_ref().and_then(|sizes| sizes.size_for(labels)),
            ask_again: max_wait.map(|it| it.saturating_sub(claim.waited).max(SHORTEST_DELAY)),
        };
        Ok(Verdict::serve(terms, self.reason()).into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        check::findings(self)
    }
}

impl Gate {
    fn refusal(&self, claim: &Input) -> Option<String> {
        if !self.cold_start && !claim.can_start_warm {
            let reason = "cold starts are not allowed, and no pool member can serve the claim: it adds \
                          variables or volumes, or its member could not be resized";
            return Some(reason.into());
        }
        // One that was never held back may be old only because Berm was down, so it gets its chance.
        if claim.queued && self.max_wait.is_some_and(|max_wait| claim.waited >= max_wait) {
            return Some(format!("it waited as long as `maxWait` allows: {}", self.reason()));
        }
        self.sizes.as_ref()?.refusal(&claim.subject.labels)
    }

    fn limit(&self, labels: &Metadata) -> Option<Limit> {
        let max_claims = self.max_claims?;
        Some(match &self.group_by {
            Some(label) => {
                let value = labels.get(label).map_or("", String::as_str);
                Limit::of_group(&format!("{label}={value}"), max_claims)
            }
            None => Limit::of_namespace(max_claims),
        })
    }

    /// It depends on the settings alone, since each new reason costs a status write.
    fn reason(&self) -> String {
        let limit = self.max_claims.map(|_| match &self.group_by {
            Some(label) => format!("a place under the limit for their label `{label}`"),
            None => "a place under their namespace's limit".into(),
        });
        match (limit, self.cold_start) {
            (Some(limit), true) => format!("claims need {limit}"),
            (Some(limit), false) => format!("claims need a ready pool member, and {limit}"),
            (None, false) => "claims need a ready pool member".into(),
            (None, true) => "claims are served at once".into(),
        }
    }
}

berm_sdk::export_admit!(Gate);
