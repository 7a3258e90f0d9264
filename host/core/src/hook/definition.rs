//! What a hook must say about itself. The journal, test cases, replay, trials and shadows know a
//! hook only through these traits.

use std::hash::Hash;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Subject;
use super::vocabulary::Words;
use crate::view::Kind;
use crate::{Text, Time};

/// The `now` of samples, and of test cases that name none: 2026-01-01T00:00:00Z.
pub const SAMPLE_TIME: Time = Time(1_767_225_600_000);

/// The name of everything in a sample.
pub const SAMPLE: Text = Text::new_static("sample");

/// A hook, implemented on its input. The input's serde form is `input` in journals and test cases.
pub trait Definition: Default + Serialize + DeserializeOwned {
    type Action: Verdict;

    /// The text fields whose spelling is checked in a test case, by key, at any depth.
    const VOCABULARY: &[(&str, Words)];

    /// The fields and facts that make a cached verdict stale when they change, as the subject always
    /// does. A field that grows with the clock does not belong here.
    fn identity(&self) -> impl Hash;

    /// Cuts any text of a tenant's to its bound. Sets the fact `truncated` if it or the subject lost some.
    fn truncate(&mut self, is_subject_truncated: bool);

    /// Roughly the bytes in those fields whose size a tenant decides.
    fn size(&self) -> usize;

    /// An ordinary input, for a revision's trial. It is constant, so that trials are repeatable.
    fn sample() -> Self;

    /// The kind of a subject that a sample or a test case does not spell out.
    fn subject_kind(&self) -> Kind;

    /// Values for the fields that a test case leaves out, which together with those that it gives,
    /// in `self`, make an input that the controller could send.
    fn case_defaults(&self, _now: Time) -> Self {
        Self::sample()
    }

    /// The same for the items of lists: a JSON object with one item for each list's key.
    fn item_defaults(_now: Time) -> Value {
        Value::Null
    }

    /// Completes an input that a person wrote, where a default cannot.
    fn complete_case(&mut self) {}

    /// Whether answering `new` instead of `old` would remove something. `None` is no verdict.
    fn is_destructive(&self, old: Option<Self::Action>, new: Option<Self::Action>) -> bool;

    /// A few words by which a replay groups the decisions that change.
    fn replay_group(&self, subject: &Subject) -> String;

    /// How a replay describes a change in a verdict's parameters, if it can say more than its name.
    fn describe_change(
        &self,
        _old: Option<Self::Action>,
        _new: Option<Self::Action>,
    ) -> Option<&'static str> {
        None
    }
}

/// A hook's actions. The serde form is a flat object: the key `verdict`, and the parameters.
pub trait Verdict: Clone + Serialize + DeserializeOwned + 'static {
    /// The keys of the parameters, in the order in which they are printed.
    const PARAMETERS: &[&str];

    /// One of each verdict, with every parameter set. They show which keys go with which verdict,
    /// and of what type each is.
    fn examples() -> Vec<Self>;

    /// The name in journals, logs and metrics.
    fn name(&self) -> &'static str;

    /// How long the verdict stays cached, if it names a time.
    fn lifetime(&self) -> Option<Duration>;

    /// Whether the controller does the same when no policy has an opinion.
    fn is_like_no_opinion(&self) -> bool {
        false
    }

    /// What a shadow's verdict must share with the real one to count as the same. It leaves out
    /// delays and pacing, or two policies would hardly ever agree.
    fn outcome(&self) -> String {
        self.name().into()
    }
}
