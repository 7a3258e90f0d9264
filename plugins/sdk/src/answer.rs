use std::time::Duration;

/// What a plugin says. `V` is its hook's verdict, which turns into an answer with `into()`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<V> {
    /// Decide. No later policy is asked.
    Verdict(V),
    /// Leave it to the next policy.
    NoOpinion,
    /// Leave it to the next policy for now, and be asked again after this long.
    AskAgain(Duration),
}

impl<V> From<V> for Answer<V> {
    fn from(verdict: V) -> Self {
        Self::Verdict(verdict)
    }
}
