//! A compiled plugin, and calls into it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use berm_core::hook::{Hook, Opinion, Question};
use wasmtime::component::{Component, Instance, InstancePre};
use wasmtime::{Store, Trap};

use super::guest::{Guest, Log};
use super::wit_v1::{self, Exports};
use super::{Finding, Runtime};
use crate::LoadError;
use crate::compile::MachineCode;
use crate::text::{MAX_ERROR, one_line};

/// A compiled and linked component. Dropping it frees its machine code.
pub struct Plugin {
    runtime: Arc<Runtime>,
    linked: InstancePre<Guest>,
}

/// One hook of a plugin.
pub(crate) struct PluginHook {
    plugin: Arc<Plugin>,
    exports: Exports,
}

/// How a call ended. An error is one short, plain line.
pub(crate) struct Call<T> {
    pub result: Result<T, String>,
    pub log: Log,
    /// It ran past the deadline, the one limit that depends on the machine.
    pub timed_out: bool,
    pub fuel: u64,
}

impl Plugin {
    pub(crate) fn link(runtime: Arc<Runtime>, machine_code: &MachineCode) -> Result<Plugin, LoadError> {
        let engine = runtime.linker.engine();
        // SAFETY: `MachineCode` is the complete output of `Engine::precompile_component`, read from
        // a private socket to a child that runs this same program, or from the user's own cache of that.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize(engine, machine_code.bytes()) }
            .map_err(|error| LoadError::invalid(format!("the plugin does not fit the limits: {error:#}")))?;

        let linked = runtime.linker.instantiate_pre(&component).map_err(|error| {
            let shape = component.component_type();
            let foreign = shape.imports(engine).map(|(name, _)| name).find(|name| !wit_v1::provides(name));
            LoadError::invalid(match foreign {
                Some(name) if name.starts_with("wasi:") => format!(
                    "the plugin imports {name}, but plugins get no WASI: \
                     build for wasm32-unknown-unknown, or stub WASI out"
                ),
                Some(name) => format!("the plugin imports {name}, but Berm provides only {}", wit_v1::LOG),
                None => format!("the plugin's imports do not match {}: {error:#}", wit_v1::LOG),
            })
        })?;
        Ok(Plugin { runtime, linked })
    }

    pub(crate) fn hook(self: &Arc<Plugin>, hook: Hook) -> Result<PluginHook, LoadError> {
        let exports = Exports::find(&self.linked, hook).map_err(|error| {
            let needed = wit_v1::interface(hook);
            let shape = self.linked.component().component_type();
            let found: Vec<_> = shape.exports(self.linked.engine()).map(|(name, _)| name).collect();
            LoadError::invalid(if found.contains(&needed.as_str()) {
                format!("the plugin's {needed} is incomplete: {error:#}")
            } else {
                let found = if found.is_empty() { "nothing".into() } else { found.join(", ") };
                let policy = hook.with_article();
                format!("{policy} policy needs a plugin that exports {needed}, but this one exports {found}")
            })
        })?;
        Ok(PluginHook { plugin: self.clone(), exports })
    }
}

impl PluginHook {
    /// The warnings, or the finding that rejects the settings.
    pub fn check_settings(&self, settings: &str) -> Call<Result<Vec<Finding>, Finding>> {
        self.call(|store, instance| self.exports.check_settings(store, instance, settings))
    }

    pub fn decide(&self, settings: &str, question: &Question) -> Call<Opinion> {
        let Call { result, log, timed_out, fuel } =
            self.call(|store, instance| self.exports.decide(store, instance, settings, question));
        let result = result.and_then(|returned| {
            returned.map_err(|error| one_line(&format!("the plugin returned an error: {error}"), MAX_ERROR))
        });
        Call { result, log, timed_out, fuel }
    }

    /// Runs `body` on a fresh instance. The thread needs more stack than the plugin may use.
    fn call<T>(&self, body: impl FnOnce(&mut Store<Guest>, &Instance) -> wasmtime::Result<T>) -> Call<T> {
        let Plugin { runtime, linked } = &*self.plugin;
        let _ticking = runtime.ticker.keep_ticking();
        let mut store = Guest::store(linked.engine(), &runtime.limits);
        // A bug in the engine must not leave a question unanswered. The store is not used again.
        let result = catch_unwind(AssertUnwindSafe(|| {
            let instance = linked.instantiate(&mut store)?;
            body(&mut store, &instance)
        }));
        let fuel = runtime.limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
        let guest = store.into_data();
        let timed_out = matches!(&result, Ok(Err(error)) if error.downcast_ref() == Some(&Trap::Interrupt));
        let result = match result {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(one_line(&format!("the plugin {}", guest.explain(&error)), MAX_ERROR)),
            Err(_) => Err("the WebAssembly engine panicked".into()),
        };
        Call { result, log: guest.log, timed_out, fuel }
    }
}
