//! Resizing a running pod. It has a condition and status writes of its own, and never touches Ready.

use std::time::Duration;

use smol_str::format_smolstr;

use super::saved_size::{self, SavedSize};
use super::{SandboxContext, asked_size, run};
use crate::Step;
use crate::api::{RefusalKind, Resize, Status, Verb};
use crate::keys::annotation;
use crate::plan::conditions::ConditionsBuilder;
use crate::plan::rollback::{self, Decision};
use crate::plan::write::Write;
use crate::plan::{Plan, Planner, snapshot};
use crate::report::{Launch, Report};
use crate::status::{Cause, CauseKind, Operation, Progress, SandboxState};
use crate::util::Digest;
use crate::view::{Phase, Pod, Sandbox, SandboxStatus, Size, View, reason, type_};

const POD_RESIZE_PENDING: &str = "PodResizePending";
const POD_RESIZE_IN_PROGRESS: &str = "PodResizeInProgress";

/// How long a kubelet that names no generation gets to look at a new size. It usually takes under 0.1 s.
const TIME_TO_OBSERVE: Duration = Duration::from_secs(3);

/// What to write: the step, the conditions, and anything to tell.
type Next = (Step, ConditionsBuilder, Option<Report>);

pub(super) fn plan(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    use SandboxState::*;
    saved_size::drop_if_lifted(planner, ctx)?;
    let (stored, saved) = (ctx.stored(), saved_size::read(ctx));
    let is_open = stored.is_true(type_::RESIZING);
    let is_wanted = is_open || saved.is_some() || is_for_claim(ctx) || is_opted_in(planner, ctx);
    let is_rolled_back = match ctx.state {
        Unreported => return Ok(()),
        RolledBack => true,
        Pending | Ready | PodEnded | Suspending | Suspended | Asleep | Expired | Invalid | MultiplePods
        | Foreign => false,
    };
    if !is_wanted && !stored.is_resize_rolled_back() {
        return Ok(());
    }

    let mut conditions = ctx.conditions(planner);
    if !is_rolled_back {
        conditions.resize_rolled_back(saved.as_ref().map(|saved| &saved.message));
    }
    let is_stopped = ctx.sandbox.is_stopped() || is_rolled_back;
    let running =
        ctx.pod().filter(|pod| pod.phase == Phase::Running && !pod.meta.terminating && !ctx.discards(pod));
    let (step, conditions, report) = match running.filter(|_| is_wanted && !is_stopped) {
        Some(pod) => resize(planner, ctx, pod, saved.as_ref(), conditions)?,
        None => {
            if is_open && (is_stopped || ctx.pod().is_some_and(|it| it.phase.is_finished())) {
                conditions.remove(type_::RESIZING);
            }
            (Step::ResizeWaiting, conditions, None)
        }
    };

    let status = SandboxStatus { conditions: conditions.build(), ..ctx.sandbox.status.clone() };
    let own = |status: &SandboxStatus| {
        let rolled_back = status.conditions.is_resize_rolled_back();
        (status.conditions.get(type_::RESIZING).cloned(), rolled_back)
    };
    if own(&status) == own(&ctx.sandbox.status) {
        return Ok(());
    }
    planner.catch_up(stored, [ctx.pod_ref()])?;
    let verb = Verb::SetStatus(ctx.sandbox.meta.stamp(), Status::Sandbox(status));
    planner.write_or_skip(
        Write::new(step, ctx.sandbox.to_ref(), verb)
            .urgent(is_for_claim(ctx))
            .reporting(report.filter(|_| !ctx.role.is_member())),
    )
}

/// Whether a claim waits to be handed this former member at a size that a policy chose.
pub(super) fn is_for_claim(ctx: &SandboxContext) -> bool {
    ctx.role.waiting_claim().is_some()
        && ctx.sandbox.meta.annotation(annotation::CLAIM_SIZE).is_some()
        && Launch::of(ctx.sandbox) == Launch::Warm
}

/// None if the pod was created with the size in the Sandbox's spec, or its resize to that has ended.
pub(in crate::plan) fn wait_for_size(sandbox: &Sandbox, pod: &Pod) -> Option<Cause> {
    let asked = Size::of_spec(&sandbox.blueprint.pod_spec);
    if let Some(open) = sandbox.status.conditions.holding(type_::RESIZING) {
        return Some(Progress::from_condition(open).cause);
    }
    let is_as_created =
        asked_size::annotation(&asked).is_some_and(|(key, it)| pod.meta.annotation(&key) == Some(&it));
    (!is_as_created && !is_in_effect(pod, &applicable(&asked, pod))).then(in_progress)
}

/// Without the containers that the pod lacks.
fn applicable(asked: &Size, pod: &Pod) -> Size {
    let mut size = asked.clone();
    size.0.retain(|name, _| pod.containers.iter().any(|container| container.name == *name));
    size
}

fn is_opted_in(planner: &Planner, ctx: &SandboxContext) -> bool {
    let sandbox = ctx.sandbox;
    let template = planner.cache.template_of(sandbox);
    [&sandbox.meta.annotations, &sandbox.blueprint.pod_metadata.annotations]
        .into_iter()
        .chain(template.map(|template| &template.meta.annotations))
        .any(|annotations| annotations.get(annotation::RESIZE).is_some_and(|mode| mode == "in-place"))
}

/// Whether the node has acted on the pod's spec as it is now, and that spec has the size (G5).
fn is_in_effect(pod: &Pod, size: &Size) -> bool {
    pod.is_observed() != Some(false)
        && pod.size.covers(size)
        && pod.reports(size)
        && !pod.conditions.is_true(POD_RESIZE_PENDING)
        && (pod.conditions.holding(POD_RESIZE_IN_PROGRESS))
            .is_none_or(|it| it.reason != reason::ERROR && pod.lacks_only_a_fraction_of_a_byte())
}

fn resize(
    planner: &mut Planner,
    ctx: &SandboxContext,
    pod: &Pod,
    saved: Option<&SavedSize>,
    mut conditions: ConditionsBuilder,
) -> Plan<Next> {
    let asked = asked_size::of(ctx, saved);
    let size = applicable(&asked, pod);
    let stored = ctx.stored().get(type_::RESIZING);
    let open = ctx.stored().holding(type_::RESIZING).map(Progress::from_condition);
    let ending = if saved.is_some() { reason::ROLLED_BACK } else { reason::COMPLETED };
    let is_in_spec = pod.size.covers(&size);
    let is_at_rest = open.is_none() && stored.is_none_or(|it| it.reason == ending);
    if is_at_rest && !asked_size::calls_for_resize(ctx, pod, &asked, is_in_spec) {
        return Ok((Step::ResizeWaiting, conditions, None));
    }

    let target = Some(Digest::EMPTY.and(&serde_json::to_string(&size).unwrap_or_default()));
    let open = open.filter(|record| record.inputs == target);
    let is_recorded = open.is_some();
    let mut record =
        open.unwrap_or(Progress { inputs: target, ..Progress::begin(Operation::Resize, planner.now) });
    let cause = if is_in_effect(pod, &size) {
        let subject = ctx.role.subject(ctx.sandbox);
        let objection = if saved.is_none() {
            snapshot::objection_to_resize(
                planner,
                ctx.stored(),
                &subject,
                pod,
                snapshot::Stake::of(Some(&record), ctx.is_handed_out()),
            )?
        } else {
            None
        };
        let Some(objection) = objection else {
            // A later size may have reached the pod since the cache last heard of it.
            planner.confirm([ctx.pod_ref()])?;
            let message = if saved.is_some() {
                "The pod has its earlier size"
            } else {
                "The pod has the size in the spec"
            };
            let ended = Progress { inputs: None, final_for: Some(pod.meta.uid.clone()), ..record };
            let ended = ended.because(&Cause::new(CauseKind::Unset, message));
            conditions.set(type_::RESIZING, false, ending, ended.to_message());
            return Ok((
                Step::Resized,
                conditions,
                saved.is_none().then(|| Report::normal(ctx.sandbox, "Resized", message)),
            ));
        };
        objection
    } else if is_in_spec {
        reported_cause(planner, pod, &record)
    } else if !is_recorded {
        in_progress()
    } else if record.final_for.as_ref() == Some(&pod.meta.uid) {
        record.cause.clone()
    } else if planner.is_due(record.since) {
        let cause = send(planner, ctx, pod, size)?;
        record.final_for = (cause.kind == CauseKind::Infeasible).then(|| pod.meta.uid.clone());
        cause
    } else {
        // The back-off is cleared only once the retry is stored, or the resize would be sent again at once.
        planner.memory.backoff.forget_resize();
        record.cause.clone()
    };

    let is_new_trouble = cause.kind != record.cause.kind && cause.kind != CauseKind::Resizing;
    let (mut step, mut record) = (Step::ResizeWaiting, record.because(&cause));
    // A return to the saved size has nothing further to fall back on.
    if saved.is_none() && is_recorded && planner.is_due(record.since) && ctx.stored().is_ready() {
        match rollback::decide(planner, &run::case(planner, ctx, &cause), &record, Some(pod), None)? {
            Decision::Wait | Decision::Postponed => {}
            Decision::Retry { at, .. } => {
                (step, record.attempt, record.since, record.final_for) =
                    (Step::RetryResize, record.attempt.saturating_add(1), at, None);
            }
            Decision::RollBack { by } => {
                planner.confirm([ctx.pod_ref()])?;
                let report = by.rolled_back(ctx.sandbox, &record);
                saved_size::save(
                    planner,
                    ctx,
                    pod.size_to_return_to(),
                    by.explain_roll_back(&record),
                    report,
                )?;
            }
        }
    }
    conditions.set(type_::RESIZING, true, condition_reason(&cause), record.to_message());
    Ok((step, conditions, is_new_trouble.then(|| cause.warning(ctx.sandbox))))
}

/// Returns only if the request is held back.
fn send(planner: &mut Planner, ctx: &SandboxContext, pod: &Pod, size: Size) -> Plan<Cause> {
    // A stale Sandbox's size on a newer pod would stay, since nothing would record that it was resized.
    planner.confirm_after(ctx.sandbox.to_ref(), &pod.meta.uid)?;
    let is_sidecar =
        |name: &str| pod.containers.iter().any(|container| container.init && container.name == name);
    let (sidecars, containers): (Vec<_>, Vec<_>) = size.0.into_iter().partition(|(name, _)| is_sidecar(name));
    let resize = Resize { containers: Size::from_iter(containers), sidecars: Size::from_iter(sidecars) };
    let refusal = planner
        .submit(
            Write::new(Step::ResizePod, ctx.pod_ref(), Verb::Resize(pod.meta.stamp(), resize))
                .urgent(is_for_claim(ctx)),
        )
        .or_wait()?;
    Ok(match refusal {
        Some(it) if it.kind == RefusalKind::Infeasible => Cause::new(CauseKind::Infeasible, it.message),
        Some(it) => Cause::new(CauseKind::ResizeRefused, it.message),
        None => in_progress(),
    })
}

fn in_progress() -> Cause {
    Cause::new(CauseKind::Resizing, "The pod is being resized")
}

/// A condition about an earlier size lingers until the node looks at the new one.
fn reported_cause(planner: &mut Planner, pod: &Pod, record: &Progress) -> Cause {
    let is_observed = pod.is_observed().unwrap_or_else(|| {
        !matches!(record.cause.kind, CauseKind::Unset | CauseKind::Resizing)
            || planner.is_due(record.since + TIME_TO_OBSERVE)
    });
    let current = |type_| {
        let condition = pod.conditions.holding(type_).filter(|_| is_observed);
        condition.filter(|it| [0, pod.meta.generation].contains(&it.observed_generation))
    };
    let (kind, what, condition) = match (current(POD_RESIZE_PENDING), current(POD_RESIZE_IN_PROGRESS)) {
        (Some(it), _) if it.reason == reason::INFEASIBLE => {
            (CauseKind::Infeasible, "can never give this size", it)
        }
        (Some(it), _) => (CauseKind::Deferred, "cannot give this size now", it),
        (_, Some(it)) if it.reason == reason::ERROR => {
            (CauseKind::ResizeError, "failed to apply this size", it)
        }
        _ => return in_progress(),
    };
    Cause::new(kind, format_smolstr!("The node {what}: {}", condition.message))
}

fn condition_reason(cause: &Cause) -> &str {
    match cause.kind {
        CauseKind::Infeasible => reason::INFEASIBLE,
        CauseKind::Deferred => reason::DEFERRED,
        CauseKind::Resizing => reason::IN_PROGRESS,
        _ => reason::ERROR,
    }
}
