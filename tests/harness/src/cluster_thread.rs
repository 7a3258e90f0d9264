//! Runs a control plane and its node on their own runtime, since each test's ends with the test.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use berm_local::{ControlPlane, Options, node};
use tokio::sync::oneshot;

/// Dropping it ends the thread and waits for that.
pub struct ClusterThread(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl ClusterThread {
    pub async fn start(options: Options) -> Result<(Self, Arc<ControlPlane>)> {
        let (started, plane) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let thread = thread::Builder::new().name("cluster".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = serve(options, started) => {}
                    _ = stopped => {}
                }
            });
        })?;
        let thread = Self(Some((stop, thread)));
        Ok((thread, plane.await??))
    }
}

impl Drop for ClusterThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn serve(options: Options, started: oneshot::Sender<Result<Arc<ControlPlane>>>) {
    let plane = match ControlPlane::start(options).await {
        Ok(plane) => Arc::new(plane),
        Err(error) => return drop(started.send(Err(error))),
    };
    let _ = started.send(Ok(plane.clone()));
    let node = async { node::run(plane.client_for(node::USER).await?).await };
    let error = tokio::select! {
        error = plane.exited() => error,
        outcome = node => outcome.err().unwrap_or_else(|| anyhow!("the node stopped")),
    };
    // Not `eprintln!`, which the test runner would file under the test that started the cluster.
    let _ = writeln!(io::stderr(), "The cluster broke: {error:#}");
}
