//! Compiles each component once, for as long as anything uses it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::Compiler;
use crate::code::Source;
use crate::runtime::{Plugin, Runtime};
use crate::{Code, Digest, Limits, LoadError, lock};

pub(crate) struct SharedPlugins {
    runtime: Arc<Runtime>,
    compiler: Compiler,
    compiled: Mutex<HashMap<Digest, Weak<Plugin>>>,
    /// One compilation at a time, so that their memory limit is a limit on the sum.
    turn: tokio::sync::Mutex<()>,
}

impl SharedPlugins {
    pub fn new(runtime: Runtime, compiler: Compiler) -> SharedPlugins {
        SharedPlugins { runtime: runtime.into(), compiler, compiled: <_>::default(), turn: <_>::default() }
    }

    pub async fn get(&self, code: &Code) -> Result<Arc<Plugin>, LoadError> {
        if let Some(plugin) = self.find(code) {
            return Ok(plugin);
        }
        let limits = self.runtime.limits();
        if let Source::Builtin(_) = code.source {
            // Start-up waits for these, and they are known to be small, so they compile side by side.
            let Limits { component_size, compile_time, compile_memory, .. } = Limits::default();
            return self
                .compile(code, &Limits { component_size, compile_time, compile_memory, ..*limits })
                .await;
        }
        let _turn = self.turn.lock().await;
        match self.find(code) {
            Some(plugin) => Ok(plugin),
            None => self.compile(code, limits).await,
        }
    }

    fn find(&self, code: &Code) -> Option<Arc<Plugin>> {
        lock(&self.compiled).get(&code.digest())?.upgrade()
    }

    async fn compile(&self, code: &Code, limits: &Limits) -> Result<Arc<Plugin>, LoadError> {
        let machine_code = self.compiler.compile(code.bytes(), limits).await?;
        let runtime = self.runtime.clone();
        let plugin = tokio::task::spawn_blocking(move || Plugin::link(runtime, &machine_code).map(Arc::new))
            .await
            .map_err(|error| LoadError::unavailable(format!("cannot link the plugin: {error}")))??;

        let mut compiled = lock(&self.compiled);
        compiled.retain(|_, plugin| plugin.strong_count() > 0);
        compiled.insert(code.digest(), Arc::downgrade(&plugin));
        Ok(plugin)
    }
}
