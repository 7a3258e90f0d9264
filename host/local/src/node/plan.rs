//! Decides the node's next step for one pod. Pure: the clock is passed in.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use kube::ResourceExt;

use super::containers::Stage;
use super::script::{Behavior, Script};
use super::{NAME, status};

pub type Labels = BTreeMap<String, String>;

/// What the node knows beyond the pod itself. The API's own timestamps are too coarse for delays.
pub struct Facts<'a> {
    pub now: Timestamp,
    /// How long the node has seen the pod bound to it.
    pub bound_for: SignedDuration,
    /// How long the node has seen the pod being deleted.
    pub deleted_for: SignedDuration,
    pub ip: Ipv4Addr,
    pub node_labels: &'a Labels,
    /// What became of its commands, if they ran and no longer do.
    pub ending: Option<&'a Ending>,
}

pub enum Ending {
    CannotStart(String),
    Exited(Behavior),
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Bind,
    Report(Box<PodStatus>),
    /// Finish a graceful deletion.
    Remove,
    /// Nothing to do for this long, unless the pod changes.
    Wait(SignedDuration),
    /// Nothing to do until the pod or the node changes.
    Rest,
}

pub fn next(pod: &Pod, facts: &Facts) -> Step {
    let Some(spec) = &pod.spec else { return Step::Rest };
    match spec.node_name.as_deref() {
        None => schedule(pod, spec, facts),
        Some(NAME) => run(pod, spec, facts),
        Some(_) => Step::Rest,
    }
}

fn schedule(pod: &Pod, spec: &PodSpec, facts: &Facts) -> Step {
    // The API server itself reports SchedulingGated.
    let gated = spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty());
    let is_anothers = spec.scheduler_name.as_ref().is_some_and(|name| name != "default-scheduler");
    if gated || is_anothers || pod.metadata.deletion_timestamp.is_some() {
        return Step::Rest;
    }
    let mut selector = spec.node_selector.iter().flatten();
    match selector.find(|(key, value)| facts.node_labels.get(*key) != Some(value)) {
        Some((key, value)) => {
            let message = format!("0/1 nodes are available: the node lacks the label {key}={value}");
            report(pod, status::unschedulable(pod, message, facts.now)).unwrap_or(Step::Rest)
        }
        None => Step::Bind,
    }
}

fn run(pod: &Pod, spec: &PodSpec, facts: &Facts) -> Step {
    let mut script = Script::read(pod.annotations());
    match facts.ending {
        Some(Ending::CannotStart(why)) => script.mistake = Some(why.clone()),
        Some(Ending::Exited(behavior)) => script.behavior = *behavior,
        None => {}
    }
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let grace = pod.metadata.deletion_grace_period_seconds.map(SignedDuration::from_secs);
    if script.behavior == Behavior::Manual {
        return Step::Rest;
    }
    if matches!(phase, Some("Succeeded" | "Failed")) {
        // With no grace left, only finalizers keep the pod, and those are not the node's.
        return if grace.is_some_and(|grace| grace.is_positive()) { Step::Remove } else { Step::Rest };
    }

    let started = pod.status.as_ref().is_some_and(|status| status.pod_ip.is_some());
    let until_start = script.start_delay - facts.bound_for;
    let (stage, idle) = match grace {
        Some(grace) => {
            let until_stop = script.stop_delay.min(grace) - facts.deleted_for;
            if until_stop.is_positive() {
                return Step::Wait(until_stop);
            }
            (Stage::Stopped { killed: script.stop_delay > grace }, Step::Rest)
        }
        None if script.behavior == Behavior::Evicted => (Stage::Stopped { killed: true }, Step::Rest),
        None if script.behavior == Behavior::NodeShutdown => (Stage::Stopped { killed: false }, Step::Rest),
        None if !started && until_start.is_positive() => (Stage::Creating, Step::Wait(until_start)),
        None => (Stage::Started, Step::Rest),
    };
    report(pod, status::on_node(pod, spec, &script, stage, facts)).unwrap_or(idle)
}

fn report(pod: &Pod, status: PodStatus) -> Option<Step> {
    (pod.status.as_ref() != Some(&status)).then(|| Step::Report(Box::new(status)))
}
