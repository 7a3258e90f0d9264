//! Writing a Sandbox's status, and the Events that go with it.

use std::time::Duration;

use smol_str::format_smolstr;

use super::role::Role;
use super::{SandboxContext, kept_awake, service};
use crate::Step;
use crate::api::{Status, Verb};
use crate::plan::conditions::{ConditionsBuilder, matters_to_clients, new_warning};
use crate::plan::write::Write;
use crate::plan::{Plan, Planner};
use crate::report::Report;
use crate::status::{Reason, SandboxState, was_ever_ready};
use crate::view::{Conditions, Kind, Pod, Sandbox, SandboxStatus, Shutdown, Truth, View, reason, type_};

/// A pool member that is Ready this soon after its pod's create has no other status first.
pub(super) const QUIET_START: Duration = Duration::from_secs(2);
/// The pod's age is by the API server's clock, which may be ahead.
const LONGEST_QUIET: Duration = Duration::from_secs(30);

/// The status that a plan arrived at.
pub(super) struct Next<'a>(Option<Change<'a>>);

struct Change<'a> {
    step: Step,
    conditions: ConditionsBuilder,
    /// The pod to report on.
    pod: Option<&'a Pod>,
    is_verdict: bool,
    /// The kind of part that the API server refused to create.
    refused: Option<Kind>,
    report: Option<Report>,
}

impl<'a> Next<'a> {
    pub fn unchanged() -> Next<'a> {
        Next(None)
    }

    pub fn new(step: Step, conditions: ConditionsBuilder, pod: Option<&'a Pod>) -> Next<'a> {
        Next(Some(Change { step, conditions, pod, is_verdict: false, refused: None, report: None }))
    }

    pub fn verdict(
        step: Step,
        conditions: ConditionsBuilder,
        pod: Option<&'a Pod>,
        report: Option<Report>,
    ) -> Next<'a> {
        Next(Some(Change { step, conditions, pod, is_verdict: true, refused: None, report }))
    }

    pub fn reporting(self, report: Option<Report>) -> Next<'a> {
        Next(self.0.map(|change| Change { report, ..change }))
    }

    pub fn after_refusal(self, refused: Option<Kind>) -> Next<'a> {
        Next(self.0.map(|change| Change { refused, ..change }))
    }
}

pub(super) fn publish(planner: &mut Planner, ctx: &SandboxContext, next: Next) -> Plan {
    let Some(Change { step, conditions, pod, is_verdict, refused, report }) = next.0 else { return Ok(()) };
    let (sandbox, stored) = (ctx.sandbox, ctx.stored());
    let status = complete(planner, ctx, step, conditions, pod);
    if status == sandbox.status {
        return Ok(());
    }
    let next = &status.conditions;
    let is_routine = !is_verdict && !next.is_ready() && new_warning(sandbox, stored, next).is_none();
    let started = pod.map_or(planner.created_at(), |pod| {
        pod.meta.created.clamp(planner.created_at(), planner.created_at() + LONGEST_QUIET)
    });
    if ctx.role.is_member() && stored.is_empty() && is_routine && !planner.is_due(started + QUIET_START) {
        return Ok(());
    }
    let service = sandbox.status.service.as_ref().map(|_| service::place(sandbox));
    planner.catch_up(stored, [ctx.pod_ref()].into_iter().chain(service))?;

    let report = report.or_else(|| match ctx.role {
        Role::Member(pool) => (next.is_ready() && !was_ever_ready(stored)).then(|| Report::WarmedUp {
            pool: pool.meta.key.clone(),
            took: planner.now.since(planner.created_at()),
        }),
        Role::Direct | Role::Claimed(_) => notice(sandbox, next, refused),
    });
    let urgent = !ctx.role.is_member() && matters_to_clients(stored, next);
    let write =
        Write::new(step, sandbox.to_ref(), Verb::SetStatus(sandbox.meta.stamp(), Status::Sandbox(status)));
    planner.write_or_skip(write.urgent(urgent).reporting(report))
}

fn complete(
    planner: &Planner,
    ctx: &SandboxContext,
    step: Step,
    mut conditions: ConditionsBuilder,
    pod: Option<&Pod>,
) -> SandboxStatus {
    let sandbox = ctx.sandbox;
    let is_stopping = matches!(conditions.state(), SandboxState::Suspending | SandboxState::Suspended);
    let ends_drain = ctx.stored().is_draining() && !is_stopping;
    let should_run = !sandbox.suspended && sandbox.meta.parse_error.is_none();
    if (should_run || ends_drain)
        && step != Step::Drain
        && !matches!(conditions.state(), SandboxState::Asleep)
    {
        conditions.set(type_::SUSPENDED, false, reason::NOT_SUSPENDED, kept_awake::message(planner, ctx));
    }
    let scheduled = type_::POD_SCHEDULED;
    if matches!(conditions.state(), SandboxState::Expired) {
        let message = conditions.ready_message();
        conditions.set(scheduled, false, Reason::SandboxExpired.name(), message);
        return SandboxStatus { conditions: conditions.build(), ..SandboxStatus::default() };
    }
    match pod.map(|pod| pod.conditions.get(scheduled)) {
        None => conditions.set(scheduled, false, reason::POD_ABSENT, "There is no pod"),
        Some(None) => conditions.set(scheduled, Truth::Unknown, reason::POD_SCHEDULING_UNKNOWN, ""),
        Some(Some(it)) => {
            let unnamed =
                if it.status == Truth::True { reason::POD_SCHEDULED } else { reason::POD_SCHEDULING_UNKNOWN };
            let reason = if is_condition_reason(&it.reason) { &it.reason } else { unnamed };
            conditions.set(scheduled, it.status, reason, it.message.clone());
        }
    }
    let selector = pod.map(|_| {
        let terms = service::selector(ctx).into_iter().map(|(key, value)| format!("{key}={value}"));
        Vec::from_iter(terms).join(",").into()
    });
    let service = service::own(planner, sandbox).map(|service| &service.meta.key);
    SandboxStatus {
        conditions: conditions.build(),
        selector: selector.or_else(|| sandbox.status.selector.clone()),
        pod_ips: pod.map(|pod| pod.ips.clone()).unwrap_or_default(),
        node: pod.and_then(|pod| pod.node.clone()),
        service: service.map(|key| key.name.clone()),
        service_fqdn: service.map(|key| {
            format_smolstr!("{}.{}.svc.{}", key.name, key.namespace, planner.config.cluster_domain)
        }),
    }
}

/// A pod's conditions take any text. A Sandbox's schema would refuse the whole status for it.
fn is_condition_reason(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric())
}

fn notice(sandbox: &Sandbox, next: &Conditions, refused: Option<Kind>) -> Option<Report> {
    use SandboxState::*;
    let stored = &sandbox.status.conditions;
    let is_asleep = matches!(SandboxState::of(next), Asleep);
    if next.is_true(type_::SUSPENDED) && !stored.is_true(type_::SUSPENDED) && !is_asleep {
        return Some(Report::normal(
            sandbox,
            "SandboxSuspended",
            "The pod is gone, and the volumes are kept",
        ));
    }
    let (reason, message) = (next.ready_reason(), next.get(type_::READY)?.message.clone());
    let is_pod_refused = refused == Some(Kind::Pod) && reason != Reason::DependenciesNotReady;
    let event = match SandboxState::of(next) {
        _ if reason == stored.ready_reason() => None,
        Ready => Some(Report::normal(sandbox, "SandboxReady", message)),
        Pending | Invalid if is_pod_refused => {
            Some(Report::warning(sandbox, "SandboxPodCreateFailed", message))
        }
        PodEnded if reason == Reason::PodSucceeded => Some(Report::normal(sandbox, reason, message)),
        PodEnded | RolledBack | Invalid | MultiplePods => Some(Report::warning(sandbox, reason, message)),
        Asleep => Some(Report::normal(sandbox, reason, message)),
        Expired if sandbox.lifecycle.policy == Shutdown::Retain => {
            Some(Report::normal(sandbox, reason, message))
        }
        Unreported | Pending | Suspending | Suspended | Expired | Foreign => None,
    };
    event.or_else(|| new_warning(sandbox, stored, next))
}
