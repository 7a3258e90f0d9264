//! An ordinary question for each hook. It never varies, so neither does a trial's outcome.

use std::time::Duration;

use berm_core::hook::{Hook, Input, Operator, Question, Scope, Subject, rollback, scale, snapshot};
use berm_core::{Text, Time};

/// 2026-01-01T00:00:00Z.
pub(crate) const NOW: Time = Time(1_767_225_600_000);
const SAMPLE: Text = Text::new_static("sample");

pub(super) fn question(hook: Hook, scope: &Scope) -> Question {
    let (kind, input) = match hook {
        Hook::Rollback => ("SandboxClaim", Input::Rollback(starting_pod())),
        Hook::Snapshot => ("SandboxClaim", Input::Snapshot(ready_pod())),
        Hook::Scale => ("SandboxWarmPool", Input::Scale(idle_pool())),
    };
    Question { now: NOW, subject: subject_within(scope, kind), input }
}

/// A plugin may rely on the labels that its policy's `match` demands.
pub(crate) fn subject_within(scope: &Scope, kind: &str) -> Subject {
    let labels = scope.requirements.iter().filter_map(|requirement| match &requirement.operator {
        Operator::In(values) => Some((requirement.key.clone(), values.first()?.clone())),
        Operator::Exists => Some((requirement.key.clone(), SAMPLE)),
        Operator::NotIn(_) | Operator::DoesNotExist => None,
    });
    Subject {
        kind: kind.into(),
        namespace: scope.namespaces.iter().flatten().next().cloned().unwrap_or(SAMPLE),
        name: SAMPLE,
        labels: labels.collect(),
        template: Some(SAMPLE),
        pool: Some(SAMPLE),
        ..Subject::default()
    }
}

pub(crate) fn starting_pod() -> rollback::Input {
    rollback::Input {
        operation: "provision".into(),
        cause: "Starting".into(),
        message: "the pod is starting".into(),
        attempt: 1,
        elapsed: Duration::from_secs(2),
        pod_phase: Some("Pending".into()),
        since_scheduled: Some(Duration::from_secs(1)),
        grace_period: Duration::from_secs(300),
        failed_pod_policy: "Retain".into(),
        ..rollback::Input::default()
    }
}

pub(crate) fn condition(name: &str) -> snapshot::Condition {
    snapshot::Condition {
        name: name.into(),
        status: "True".into(),
        age: Duration::from_secs(1),
        ..snapshot::Condition::default()
    }
}

pub(crate) fn container() -> snapshot::Container {
    snapshot::Container {
        name: SAMPLE,
        state: "running".into(),
        ready: true,
        image: "example.com/sample:1".into(),
        image_id: format!("example.com/sample@sha256:{:064}", 0).into(),
        ..snapshot::Container::default()
    }
}

pub(crate) fn ready_pod() -> snapshot::Input {
    snapshot::Input {
        settled: "not-ready".into(),
        proposed: "ready".into(),
        operation: Some("provision".into()),
        pod: snapshot::Pod {
            uid: "00000000-0000-0000-0000-000000000000".into(),
            generation: 1,
            phase: "Running".into(),
            node: Some(SAMPLE),
            conditions: ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(condition).into(),
            containers: vec![container()],
            ..snapshot::Pod::default()
        },
    }
}

fn idle_pool() -> scale::Input {
    let history = Duration::from_secs(600);
    scale::Input {
        replicas: 2,
        max_replicas: 10,
        members: scale::Members { ready: 1, starting: 1, ..scale::Members::default() },
        failures: Vec::new(),
        warm_ups: vec![scale::WarmUp { at: NOW - Duration::from_secs(60), took: Duration::from_secs(2) }],
        claims: vec![scale::Claims::default(); 600],
        history,
        previous_target: 2,
        previous_target_at: NOW - history,
    }
}
