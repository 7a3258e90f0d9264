//! Compiles each component once, for as long as anything uses it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::Compiler;
use crate::code::Source;
use crate::registry::{Login, Remote, pull};
use crate::runtime::{Plugin, Runtime};
use crate::{Code, Digest, Limits, LoadError, lock};

pub(crate) struct SharedPlugins {
    runtime: Arc<Runtime>,
    compiler: Compiler,
    compiled: Mutex<HashMap<Digest, Weak<Plugin>>>,
    /// One compilation at a time, so that their memory limit is a limit on the sum.
    turn: tokio::sync::Mutex<()>,
    /// Likewise for the other built-ins, which must not wait for a large plugin during an incident.
    builtin_turn: tokio::sync::Mutex<()>,
}

impl SharedPlugins {
    pub fn new(runtime: Runtime, compiler: Compiler) -> SharedPlugins {
        let (compiled, turn, builtin_turn) = Default::default();
        SharedPlugins { runtime: runtime.into(), compiler, compiled, turn, builtin_turn }
    }

    pub async fn get<'a, F: Future<Output = Result<Login, LoadError>>>(
        &self,
        code: &'a Code,
        login: impl FnOnce(&'a Remote) -> F,
    ) -> Result<Arc<Plugin>, LoadError> {
        if let Some(plugin) = self.find(code) {
            return Ok(plugin);
        }
        let limits = self.runtime.limits();
        match &code.source {
            Source::Builtin(builtin) => {
                let Limits { component_size, compile_time, compile_memory, .. } = Limits::default();
                let limits = Limits { component_size, compile_time, compile_memory, ..*limits };
                match builtin.as_default {
                    // Every question waits for these, and they are known to be small, so they compile side by side.
                    Some(_) => self.compile(code, builtin.component, &limits).await,
                    None => self.compile_in_turn(&self.builtin_turn, code, builtin.component, &limits).await,
                }
            }
            Source::File { bytes, .. } => self.compile_in_turn(&self.turn, code, bytes, limits).await,
            // Pull before taking the lock, so that a slow registry holds up no other plugin.
            Source::Remote(remote) => {
                let bytes = pull(&remote.address, &login(remote).await?, limits).await?;
                self.compile_in_turn(&self.turn, code, &bytes, limits).await
            }
        }
    }

    async fn compile_in_turn(
        &self,
        turn: &tokio::sync::Mutex<()>,
        code: &Code,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<Arc<Plugin>, LoadError> {
        let _turn = turn.lock().await;
        match self.find(code) {
            Some(plugin) => Ok(plugin),
            None => self.compile(code, bytes, limits).await,
        }
    }

    fn find(&self, code: &Code) -> Option<Arc<Plugin>> {
        lock(&self.compiled).get(&code.digest())?.upgrade()
    }

    async fn compile(&self, code: &Code, bytes: &[u8], limits: &Limits) -> Result<Arc<Plugin>, LoadError> {
        let machine_code = self.compiler.compile(bytes, limits).await?;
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
