//! The enums over all hooks. Their methods forward to each hook's [`Definition`].

use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Definition, Subject, Verdict};
use crate::view::Kind;

macro_rules! enums {
    ($($Hook:ident: $module:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Hook {
            $($Hook,)*
        }

        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
        #[serde(untagged)]
        pub enum Input {
            $($Hook(super::$module::Input),)*
        }

        /// A verdict's action, exactly as the plugin gave it. The guards limit it later.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
        #[serde(untagged)]
        pub enum Action {
            $($Hook(super::$module::Action),)*
        }

        impl Hook {
            pub const ALL: [Hook; [$(Hook::$Hook),*].len()] = [$(Hook::$Hook),*];

            pub fn name(self) -> &'static str {
                match self { $(Hook::$Hook => stringify!($module),)* }
            }

            pub fn sample(self) -> Input {
                match self { $(Hook::$Hook => Input::$Hook(Definition::sample()),)* }
            }

            /// See [`Verdict::examples`].
            pub fn example_actions(self) -> Vec<Action> {
                match self { $(Hook::$Hook => Verdict::examples().into_iter().map(Action::$Hook).collect(),)* }
            }

            /// See [`Verdict::PARAMETERS`].
            pub fn parameters(self) -> &'static [&'static str] {
                match self { $(Hook::$Hook => super::$module::Action::PARAMETERS,)* }
            }

            pub fn deserialize_action<'de, D: Deserializer<'de>>(self, from: D) -> Result<Action, D::Error> {
                match self { $(Hook::$Hook => Deserialize::deserialize(from).map(Action::$Hook),)* }
            }
        }

        impl Input {
            pub fn hook(&self) -> Hook {
                match self { $(Input::$Hook(_) => Hook::$Hook,)* }
            }

            pub fn subject_kind(&self) -> Kind {
                match self { $(Input::$Hook(input) => input.subject_kind(),)* }
            }

            pub(super) fn truncate(&mut self, is_subject_truncated: bool) {
                match self { $(Input::$Hook(input) => input.truncate(is_subject_truncated),)* }
            }

            pub(super) fn size(&self) -> usize {
                match self { $(Input::$Hook(input) => input.size(),)* }
            }

            pub fn replay_group(&self, subject: &Subject) -> String {
                match self { $(Input::$Hook(input) => input.replay_group(subject),)* }
            }

            pub fn is_destructive(&self, old: Option<&Action>, new: Option<&Action>) -> bool {
                match self { $(Input::$Hook(input) => input.is_destructive($module(old), $module(new)),)* }
            }

            pub fn describe_change(&self, old: Option<&Action>, new: Option<&Action>) -> Option<&'static str> {
                match self { $(Input::$Hook(input) => input.describe_change($module(old), $module(new)),)* }
            }
        }

        impl Hash for Identity<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                match self.0 { $(Input::$Hook(input) => input.identity().hash(state),)* }
            }
        }

        impl Action {
            pub fn name(&self) -> &'static str {
                match self { $(Action::$Hook(action) => action.name(),)* }
            }

            pub fn lifetime(&self) -> Option<Duration> {
                match self { $(Action::$Hook(action) => action.lifetime(),)* }
            }

            pub fn is_like_no_opinion(&self) -> bool {
                match self { $(Action::$Hook(action) => action.is_like_no_opinion(),)* }
            }

            pub fn outcome(&self) -> String {
                match self { $(Action::$Hook(action) => action.outcome(),)* }
            }
        }

        $(fn $module(action: Option<&Action>) -> Option<super::$module::Action> {
            if let Some(Action::$Hook(action)) = action { Some(Clone::clone(action)) } else { None }
        })*
    };
}

crate::with_hooks!(enums);

struct Identity<'a>(&'a Input);

impl Input {
    /// See [`Definition::identity`]. A cached verdict holds while its hash does.
    pub(crate) fn identity(&self) -> impl Hash {
        Identity(self)
    }
}

impl Hook {
    pub fn from_name(name: &str) -> Option<Hook> {
        Hook::ALL.into_iter().find(|hook| hook.name() == name)
    }

    /// For a sentence: `a scale` or `an admit`.
    pub fn with_article(self) -> String {
        format!("{} {self}", if self.name().starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" })
    }

    /// Every name, for an error message: `rollback, snapshot, scale, admit or lifetime`.
    pub fn choices() -> String {
        let [others @ .., last] = Hook::ALL.map(Hook::name);
        format!("{} or {last}", others.join(", "))
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::hook::{PodFacts, rollback, snapshot};
    use crate::util::fingerprint;

    #[test]
    fn examples_agree_with_the_names_and_parameters() {
        for hook in Hook::ALL {
            let mut keys = BTreeSet::new();
            for action in hook.example_actions() {
                let written = json!(action);
                assert_eq!(written["verdict"], action.name());
                assert_eq!(hook.deserialize_action(&written).unwrap(), action);
                assert!(written.as_object().unwrap().values().all(|value| !value.is_null()), "{written}");
                keys.extend(written.as_object().unwrap().keys().filter(|key| *key != "verdict").cloned());
            }
            assert_eq!(keys, hook.parameters().iter().map(|key| key.to_string()).collect(), "{hook}");
        }
    }

    #[test]
    fn a_fact_changes_the_identity_and_the_clock_does_not() {
        let identity = |input: Input| fingerprint(&input.identity());
        let facts = PodFacts::deserialize(json!({"disruption": "PreemptionByScheduler"})).unwrap();

        let waiting = rollback::Input::sample();
        let later = rollback::Input { elapsed: Duration::MAX, ..waiting.clone() };
        let disrupted = rollback::Input { facts: facts.clone(), ..waiting };
        assert_eq!(identity(Input::Rollback(later)), identity(Hook::Rollback.sample()));
        assert_ne!(identity(Input::Rollback(disrupted)), identity(Hook::Rollback.sample()));

        let disrupted = snapshot::Input { facts, ..Definition::sample() };
        assert_ne!(identity(Input::Snapshot(disrupted)), identity(Hook::Snapshot.sample()));
    }
}
