//! The adapter between `berm:policy@1.x` and the core's types. Each hook keeps the version that added it.

mod convert;
mod hooks;

use std::time::Duration;

use berm_core::hook::{Action, Hook, Input, Opinion, Question};
use wasmtime::component::{HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Engine, Store};

use self::hooks::berm::policy1_0_0::{log, types};
use super::Finding;
use super::guest::{Guest, Level};
use crate::text::{MAX_REASON, one_line};

pub(super) const LOG: &str = "berm:policy/log@1.0.0";

pub(super) fn interface(hook: Hook) -> String {
    format!("berm:policy/{hook}@{}", version(hook))
}

/// The full name of the world that a plugin for this hook is built for.
pub fn wit_world(hook: Hook) -> String {
    format!("berm:policy/{hook}-policy@{}", version(hook))
}

pub(super) fn provides(import: &str) -> bool {
    import.starts_with("berm:policy/log@1.") || import.starts_with("berm:policy/types@")
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    hooks::Hooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

impl types::Host for Guest {}

impl log::Host for Guest {
    fn log(&mut self, level: log::Level, message: String) {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        self.write_log(level, &message);
    }
}

macro_rules! exports {
    ($($Hook:ident: $module:ident,)*) => {
        fn version(hook: Hook) -> &'static str {
            match hook { $(Hook::$Hook => hooks::$module::VERSION,)* }
        }

        /// Where a component keeps one hook's functions.
        pub(super) enum Exports {
            $($Hook(hooks::$module::wit::GuestIndices),)*
        }

        impl Exports {
            /// Checks names only. Types are checked by the first call.
            pub fn find(linked: &InstancePre<Guest>, hook: Hook) -> wasmtime::Result<Exports> {
                match hook {
                    $(Hook::$Hook => hooks::$module::wit::GuestIndices::new(linked).map(Exports::$Hook),)*
                }
            }

            pub fn check_settings(
                &self,
                store: &mut Store<Guest>,
                instance: &Instance,
                settings: &str,
            ) -> wasmtime::Result<Result<Vec<Finding>, Finding>> {
                let checked = match self {
                    $(Exports::$Hook(at) => at.load(&mut *store, instance)?.call_check_settings(store, settings)?,)*
                };
                let finding = |types::Finding { path, message }| Finding { path, message };
                Ok(checked.map(|warnings| warnings.into_iter().map(finding).collect()).map_err(finding))
            }

            pub fn decide(
                &self,
                store: &mut Store<Guest>,
                instance: &Instance,
                settings: &str,
                question: &Question,
            ) -> wasmtime::Result<Result<Opinion, String>> {
                match (self, &question.input) {
                    $((Exports::$Hook(at), Input::$Hook(input)) => {
                        use hooks::$module::{self as adapter, wit::Answer};
                        let input = adapter::input(question, input);
                        let answer = at.load(&mut *store, instance)?.call_decide(store, settings, &input)?;
                        Ok(answer.map(|answer| match answer {
                            Answer::Verdict(verdict) => Opinion::Verdict {
                                action: Action::$Hook(adapter::action(&verdict)),
                                reason: one_line(&verdict.reason, MAX_REASON).into(),
                            },
                            Answer::NoOpinion(delay) => Opinion::None { ask_again: delay.map(Duration::from_millis) },
                        }))
                    })*
                    _ => wasmtime::bail!("it is not {} plugin", question.hook().with_article()),
                }
            }
        }
    };
}

berm_core::with_hooks!(exports);
