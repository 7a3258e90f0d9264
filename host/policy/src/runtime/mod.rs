//! Runs compiled plugins within their limits. Nothing outside this module and the compiling
//! process touches wasmtime.

pub(crate) mod engine;
mod guest;
mod plugin;
mod ticker;
mod wit_v1;

use anyhow::{Context, anyhow};
use wasmtime::Engine;
use wasmtime::component::Linker;

use self::guest::Guest;
pub(crate) use self::guest::{Level, Log};
pub use self::plugin::Plugin;
pub(crate) use self::plugin::{Call, PluginHook};
use self::ticker::Ticker;
pub use self::wit_v1::wit_world;
use crate::Limits;

/// Something that a plugin finds wrong or doubtful in its settings.
#[derive(Clone)]
pub(crate) struct Finding {
    /// A JSON Pointer into the settings.
    pub path: String,
    pub message: String,
}

/// What all plugins share.
pub(crate) struct Runtime {
    linker: Linker<Guest>,
    ticker: Ticker,
    limits: Limits,
}

impl Runtime {
    /// Reserves room for `calls` at once. The caller must keep to that number.
    pub fn new(limits: Limits, calls: u32) -> anyhow::Result<Runtime> {
        let linker = Engine::new(&engine::for_running(&limits, calls))
            .and_then(|engine| wit_v1::linker(&engine))
            .map_err(|error| anyhow!("cannot start the WebAssembly engine: {error:#}"))?;
        let ticker = Ticker::start(linker.engine().clone()).context("cannot start the plugins' clock")?;
        Ok(Runtime { linker, ticker, limits })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }
}
