//! The items that every hook's module has.

/// Defines a hook's `Policy` trait, its `Answer`, its export macro, and the bindings for its WIT world.
///
/// The module must define `Input` and `Verdict`, and their conversions from and to `abi::wit`.
///
/// A hook that is newer than 1.0.0 names the WIT directories to read, and the module that its package
/// gets: with two versions in view, the generator puts the version in that name.
macro_rules! hook {
    ($hook:ident, $export:ident, world: $world:tt, on_error: $on_error:literal) => {
        hook!($hook, $export, world: $world, path: "wit", package: policy, on_error: $on_error);
    };
    (
        $hook:ident, $export:ident, world: $world:tt, path: $path:tt, package: $package:ident,
        on_error: $on_error:literal
    ) => {
        #[doc = concat!("A ", stringify!($hook), " policy, deserialised from its settings. Export it with")]
        #[doc = concat!("[`", stringify!($export), "!`](crate::", stringify!($export), ").")]
        pub trait Policy: serde::de::DeserializeOwned {
            #[doc = concat!("Answers one question. On an error, ", $on_error, ".")]
            fn decide(&self, input: &Input) -> $crate::Result<Answer>;

            /// Checks the settings before they come into force. An error rejects them, and the
            /// findings of a success are warnings.
            fn check(&self) -> Result<Vec<$crate::Finding>, $crate::Finding> {
                Ok(Vec::new())
            }
        }

        #[doc = concat!("What a ", stringify!($hook), " policy says.")]
        pub type Answer = $crate::Answer<Verdict>;

        #[doc = concat!("Makes a [`", stringify!($hook), "::Policy`](Policy) the plugin that this crate builds.")]
        #[macro_export]
        macro_rules! $export {
            ($policy:ty) => {
                $crate::__export!($hook, $policy);
            };
        }

        /// Public only for the export macro.
        #[doc(hidden)]
        pub mod abi {
            pub use self::exports::berm::$package::$hook as wit;
            use super::{Answer, Input, Policy};
            use $crate::abi::{Export, FromWit, check_settings, decide, millis};

            wit_bindgen::generate!({
                path: $path,
                world: $world,
                pub_export_macro: true,
                with: {
                    "berm:policy/types@1.0.0": crate::abi::shared::berm::policy::types,
                    "berm:policy/log@1.0.0": crate::abi::shared::berm::policy::log,
                },
            });

            impl<P: Policy> wit::Guest for Export<P> {
                fn check_settings(settings: String) -> Result<Vec<wit::Finding>, wit::Finding> {
                    check_settings(&settings, P::check)
                }

                fn decide(settings: String, input: wit::Input) -> Result<wit::Answer, String> {
                    Ok(match decide(&settings, |policy: &P| policy.decide(&Input::from_wit(input)))? {
                        Answer::Verdict(verdict) => wit::Answer::Verdict(verdict.into()),
                        Answer::NoOpinion => wit::Answer::NoOpinion(None),
                        Answer::AskAgain(after) => wit::Answer::NoOpinion(Some(millis(after))),
                    })
                }
            }
        }
    };
}

/// Defines `Verdict` for a hook whose verdict is one `Action`. The argument documents `reason`.
macro_rules! action_verdict {
    ($(#[$reason:meta])*) => {
        /// A decision.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Verdict {
            /// What to do.
            pub action: Action,
            $(#[$reason])*
            pub reason: String,
            /// Further outputs.
            pub facts: $crate::Facts,
        }

        impl Verdict {
            /// A verdict without facts.
            pub fn new(action: Action, reason: impl Into<String>) -> Self {
                Self { action, reason: reason.into(), facts: $crate::Facts::default() }
            }
        }

        impl From<Verdict> for abi::wit::Verdict {
            fn from(Verdict { action, reason, facts }: Verdict) -> Self {
                Self { action: action.into(), reason, facts: facts.0 }
            }
        }
    };
}

pub(crate) use {action_verdict, hook};
