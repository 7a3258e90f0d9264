//! The adapter between `berm:policy@1.0.0` and the core's types.

mod rollback;
mod scale;
mod snapshot;

use std::time::Duration;

use berm_core::hook::{Action, Hook, Input, Opinion, Question, Subject};
use berm_core::{Labels, Text};
use wasmtime::component::{HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Engine, Store};

use self::bindings::berm::policy::{log, types};
use self::bindings::exports::berm::policy as hooks;
use super::Finding;
use super::guest::{Guest, Level};
use crate::text::{MAX_REASON, one_line};

mod bindings {
    // One world with every hook, so that they share their types. Each is looked up on its own.
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "
            package berm:host;
            world hooks {
                import berm:policy/log@1.0.0;
                export berm:policy/rollback@1.0.0;
                export berm:policy/snapshot@1.0.0;
                export berm:policy/scale@1.0.0;
            }
        ",
        world: "berm:host/hooks",
    });
}

pub(super) const LOG: &str = "berm:policy/log@1.0.0";

pub(super) fn interface(hook: Hook) -> String {
    format!("berm:policy/{hook}@1.0.0")
}

pub(super) fn provides(import: &str) -> bool {
    import.starts_with("berm:policy/log@1.") || import.starts_with("berm:policy/types@")
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    bindings::Hooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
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

/// Where a component keeps one hook's functions.
pub(super) enum Exports {
    Rollback(hooks::rollback::GuestIndices),
    Snapshot(hooks::snapshot::GuestIndices),
    Scale(hooks::scale::GuestIndices),
}

impl Exports {
    /// Checks names only. Types are checked by the first call.
    pub fn find(linked: &InstancePre<Guest>, hook: Hook) -> wasmtime::Result<Exports> {
        match hook {
            Hook::Rollback => hooks::rollback::GuestIndices::new(linked).map(Exports::Rollback),
            Hook::Snapshot => hooks::snapshot::GuestIndices::new(linked).map(Exports::Snapshot),
            Hook::Scale => hooks::scale::GuestIndices::new(linked).map(Exports::Scale),
        }
    }

    pub fn check_settings(
        &self,
        store: &mut Store<Guest>,
        instance: &Instance,
        settings: &str,
    ) -> wasmtime::Result<Result<Vec<Finding>, Finding>> {
        let checked = match self {
            Exports::Rollback(at) => at.load(&mut *store, instance)?.call_check_settings(store, settings)?,
            Exports::Snapshot(at) => at.load(&mut *store, instance)?.call_check_settings(store, settings)?,
            Exports::Scale(at) => at.load(&mut *store, instance)?.call_check_settings(store, settings)?,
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
        let (now, subject) = (question.now.0, subject(&question.subject));
        Ok(match (self, &question.input) {
            (Exports::Rollback(at), Input::Rollback(input)) => at
                .load(&mut *store, instance)?
                .call_decide(store, settings, &rollback::input(now, subject, input))?
                .map(rollback::opinion),
            (Exports::Snapshot(at), Input::Snapshot(input)) => at
                .load(&mut *store, instance)?
                .call_decide(store, settings, &snapshot::input(now, subject, input))?
                .map(snapshot::opinion),
            (Exports::Scale(at), Input::Scale(input)) => at
                .load(&mut *store, instance)?
                .call_decide(store, settings, &scale::input(now, subject, input))?
                .map(scale::opinion),
            _ => wasmtime::bail!("it is not a {} plugin", question.hook()),
        })
    }
}

fn subject(subject: &Subject) -> types::Subject {
    types::Subject {
        kind: subject.kind.to_string(),
        namespace: subject.namespace.to_string(),
        name: subject.name.to_string(),
        labels: metadata(&subject.labels),
        annotations: metadata(&subject.annotations),
        template: optional(&subject.template),
        pool: optional(&subject.pool),
    }
}

fn metadata(labels: &Labels) -> types::Metadata {
    labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn optional(text: &Option<Text>) -> Option<String> {
    text.as_deref().map(str::to_owned)
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

fn verdict(action: Action, reason: &str) -> Opinion {
    Opinion::Verdict { action, reason: one_line(reason, MAX_REASON).into() }
}

fn no_opinion(ask_again: Option<u64>) -> Opinion {
    Opinion::None { ask_again: ask_again.map(Duration::from_millis) }
}
