//! Carries out the plan for one pod, one write at a time.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

use super::NAME;
use super::commands::Commands;
use super::containers::is_running;
use super::plan::{self, Ending, Facts, Labels, Step};
use super::processes::{Processes, has_commands};

const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Worker {
    pub client: Client,
    pub write_slots: Arc<Semaphore>,
    pub node_labels: watch::Receiver<Labels>,
    pub updates: watch::Receiver<Pod>,
    pub ip: Ipv4Addr,
    /// Set if commands are run.
    pub home: Option<Arc<Path>>,
    pub commands: Commands,
}

enum Wake {
    /// The plan is settled until the pod has a new version.
    OnNewVersion,
    OnAnyChange,
    After(Duration),
}

impl Worker {
    /// Runs until the pod is gone.
    pub async fn run(mut self) {
        let (mut bound, mut deleted) = (Stopwatch::default(), Stopwatch::default());
        loop {
            let pod = self.updates.borrow_and_update().clone();
            let facts = Facts {
                now: Timestamp::now(),
                bound_for: bound.read(pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())),
                deleted_for: deleted.read(pod.metadata.deletion_timestamp.is_some()),
                ip: self.ip,
                node_labels: &self.node_labels.borrow_and_update().clone(),
                ending: if let Commands::Ended(ending, _) = &self.commands { Some(ending) } else { None },
            };
            let step = plan::next(&pod, &facts);
            if self.start_or_stop_commands(&step, &pod).await {
                continue;
            }
            let restart_policy =
                pod.spec.as_ref().and_then(|spec| spec.restart_policy.clone()).unwrap_or_default();
            let wake = self.take(step, pod).await;
            let mut commands = std::mem::take(&mut self.commands);
            tokio::select! {
                outcome = self.sleep(wake) => if outcome.is_err() {
                    return;
                },
                () = commands.advance(&restart_policy) => {}
            }
            self.commands = commands;
        }
    }

    /// Makes true what the next report says. Returns whether it did anything, and the plan may differ now.
    async fn start_or_stop_commands(&mut self, step: &Step, pod: &Pod) -> bool {
        let Some((home, spec)) = self.home.as_ref().zip(pod.spec.as_ref().filter(|it| has_commands(it)))
        else {
            return false;
        };
        let should_run = matches!(step, Step::Report(status) if status.container_statuses.iter().flatten().any(is_running));
        let has_ended = matches!(step, Step::Report(status) if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")));
        match std::mem::take(&mut self.commands) {
            Commands::Unstarted if should_run => {
                self.commands = match Processes::start(&self.client, home, pod, spec, self.ip).await {
                    Ok(processes) => Commands::Running(processes),
                    Err(error) => Commands::backing_off(Ending::CannotStart(format!("{error:#}"))),
                };
            }
            Commands::Running(processes) if has_ended => {
                let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or(0);
                processes.stop(Duration::from_secs(grace.unsigned_abs())).await;
            }
            unchanged => {
                self.commands = unchanged;
                return false;
            }
        }
        true
    }

    async fn take(&self, step: Step, pod: Pod) -> Wake {
        let name = pod.name_any();
        let api = Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        let written = match step {
            Step::Rest => return Wake::OnAnyChange,
            Step::Wait(delay) => return Wake::After(delay.unsigned_abs()),
            Step::Bind => self.in_turn(bind(&api, &pod)).await,
            Step::Report(status) => self.in_turn(report(&api, pod, *status)).await,
            Step::Remove => self.in_turn(remove(&api, &pod)).await,
        };
        match written {
            Ok(()) => Wake::OnNewVersion,
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                Wake::OnNewVersion
            }
            Err(error) => {
                tracing::warn!(pod = name, %error, "A write of the simulated node failed");
                Wake::After(RETRY_DELAY)
            }
        }
    }

    async fn in_turn<T>(&self, write: impl Future<Output = T>) -> T {
        let _slot = self.write_slots.acquire().await;
        write.await
    }

    async fn sleep(&mut self, wake: Wake) -> Result<(), watch::error::RecvError> {
        let changed = self.updates.changed();
        match wake {
            Wake::OnNewVersion => changed.await,
            Wake::After(delay) => tokio::time::timeout(delay, changed).await.unwrap_or(Ok(())),
            Wake::OnAnyChange => tokio::select! {
                outcome = changed => outcome,
                outcome = self.node_labels.changed() => outcome,
            },
        }
    }
}

async fn bind(api: &Api<Pod>, pod: &Pod) -> kube::Result<()> {
    let binding = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name_any(), "uid": pod.uid()},
        "target": {"kind": "Node", "name": NAME},
    });
    let params = PostParams::default();
    api.create_subresource::<_, Value>("binding", &pod.name_any(), &params, &binding).await.map(drop)
}

/// Conditional on the pod's version, so that a plan never lands on a pod it was not made for.
async fn report(api: &Api<Pod>, pod: Pod, status: PodStatus) -> kube::Result<()> {
    let pod = Pod { status: Some(status), ..pod };
    api.replace_status(&pod.name_any(), &PostParams::default(), &pod).await.map(drop)
}

async fn remove(api: &Api<Pod>, pod: &Pod) -> kube::Result<()> {
    let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
    let params = DeleteParams::default().grace_period(0).preconditions(this_pod);
    api.delete(&pod.name_any(), &params).await.map(drop)
}

/// Measures from the first time it is told that something has happened.
#[derive(Default)]
struct Stopwatch(Option<Instant>);

impl Stopwatch {
    fn read(&mut self, happened: bool) -> SignedDuration {
        if !happened {
            return SignedDuration::ZERO;
        }
        self.0.get_or_insert_with(Instant::now).elapsed().try_into().unwrap_or(SignedDuration::MAX)
    }
}
