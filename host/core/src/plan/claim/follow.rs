//! A claim that has a Sandbox reports on it.

use smol_str::format_smolstr;

use super::status::Next;
use super::{Order, metadata, session, stuck};
use crate::keys::annotation;
use crate::plan::cause::{self, Cause};
use crate::plan::{Cx, Plan, snapshot, subject};
use crate::progress::{Operation, Progress};
use crate::report::{Launch, Report};
use crate::view::{Kind, Pod, Sandbox, reason, type_};
use crate::{Step, Text};

pub(super) fn bound<'a>(cx: &mut Cx<'a>, order: &Order<'a>, name: &Text) -> Plan<Next<'a>> {
    if let Some(sandbox) = order.bound(cx) {
        return plan(cx, order, sandbox);
    }
    // The claim lets go in a write of its own, and only of a Sandbox that is truly gone (G6).
    cx.confirm([order.place(Kind::Sandbox, name)])?;
    let mut outlook = order.outlook(cx);
    match &order.record {
        Some(record) if record.discarded_sandbox.is_some() => {}
        _ if order.is_given_up() => {}
        _ => {
            let cause = Cause::new(cause::STARTING, format_smolstr!("The Sandbox {name} is gone"));
            let record = Progress::begin(order.fresh_operation(), cx.now).because(&cause);
            outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
        }
    }
    let next = Next::new(Step::Unbind, outlook, None);
    let message =
        format_smolstr!("The Sandbox {name} is gone, with all that it held. The claim gets a new one");
    Ok(if order.is_handed_out() {
        next.reporting(Report::warning(order.claim, "SandboxLost", message))
    } else {
        next
    })
}

pub(super) fn plan<'a>(cx: &mut Cx<'a>, order: &Order<'a>, sandbox: &'a Sandbox) -> Plan<Next<'a>> {
    if order.discards(sandbox) || order.is_given_up() {
        return Ok(Next::unchanged());
    }
    if sandbox.meta.terminating {
        let mut outlook = order.outlook(cx);
        let cause = Cause::new(cause::TERMINATING, "The Sandbox is being deleted");
        outlook.waiting(reason::DEPENDENCIES_NOT_READY, &order.open_record(cx).because(&cause));
        return Ok(Next::new(Step::ClaimWaiting, outlook, Some(sandbox)));
    }

    let serving = cx.cache.serving_pod(sandbox).filter(|pod| !is_discarded(order, sandbox, pod));
    let objection = match serving {
        Some(pod) => judge_on_adoption(cx, order, sandbox, pod)?,
        None => None,
    };
    // Once both are Ready, it is for the Sandbox's snapshot policy to say when that ends.
    let stays_ready = order.stored().is_ready() && sandbox.status.conditions.is_ready();
    if stays_ready || (serving.is_some() && objection.is_none()) {
        return ready(cx, order, sandbox, serving);
    }
    match objection {
        Some(cause) => stuck::plan(cx, order, Some(sandbox), reason::DEPENDENCIES_NOT_READY, &cause),
        None if order.is_handed_out() => Ok(mirror(cx, order, sandbox)),
        None => provisioning(cx, order, sandbox),
    }
}

fn ready<'a>(cx: &mut Cx, order: &Order, sandbox: &'a Sandbox, pod: Option<&Pod>) -> Plan<Next<'a>> {
    if let Some(rejection) = metadata::rejection(cx, order, Some(sandbox))? {
        return Ok(rejection);
    }
    if let Some(waiting) = session::gate(cx, order, pod.map(|pod| (sandbox, pod)))? {
        return Ok(waiting);
    }
    let mut outlook = order.outlook(cx);
    outlook.ready();
    // An older CRD drops `serviceFQDN`, and then only this shows that it was written.
    if let Some(host) = &sandbox.status.service_fqdn {
        outlook.set(
            type_::READY,
            true,
            reason::DEPENDENCIES_READY,
            format_smolstr!("The pod is ready at {host}"),
        );
    }
    let Some(why) = session::obstacle(cx, order, cx.cache.pod_of(sandbox)) else {
        return Ok(Next::new(Step::ClaimReady, outlook, Some(sandbox)));
    };
    // It was handed out before it asked for a session, or before the store was taken away.
    outlook.set(type_::READY, true, reason::DEPENDENCIES_READY, why);
    let next = Next::new(Step::ClaimReady, outlook, Some(sandbox));
    let is_told = order.stored().get(type_::READY).is_some_and(|ready| ready.message == why);
    Ok(if is_told { next } else { next.reporting(Report::warning(order.claim, "NoSession", why)) })
}

pub(super) fn has_snapshot_policy(cx: &Cx, order: &Order) -> bool {
    let meta = &order.claim.meta;
    cx.desk.snapshot_scopes.iter().any(|scope| scope.covers(&meta.key.namespace, &meta.labels))
}

/// A member was judged as itself, by policies that may not be the claim's.
fn judge_on_adoption(cx: &mut Cx, order: &Order, sandbox: &Sandbox, pod: &Pod) -> Plan<Option<Cause>> {
    if order.is_handed_out() || Launch::of(sandbox) == Launch::Cold || !has_snapshot_policy(cx, order) {
        return Ok(None);
    }
    cx.reach(Step::JudgeOnAdoption);
    let subject = subject::of_claim(order.claim, subject::template_of(sandbox));
    snapshot::objection(cx, &subject, Operation::Provision, pod)
}

pub(super) fn is_discarded(order: &Order, sandbox: &Sandbox, pod: &Pod) -> bool {
    order.record.iter().chain(&Progress::read(&sandbox.status.conditions)).any(|record| record.discards(pod))
}

/// After the hand-out, the Sandbox runs its own operations and the claim repeats what it says.
fn mirror<'a>(cx: &Cx, order: &Order, sandbox: &'a Sandbox) -> Next<'a> {
    let (theirs, mut outlook) = (&sandbox.status.conditions, order.outlook(cx));
    match theirs.get(type_::READY) {
        None => {
            outlook.waiting(reason::SANDBOX_NOT_READY, &order.open_record(cx).because(&Cause::starting()))
        }
        // Its pod does not bear that out, so its status is about to change.
        Some(_) if theirs.is_ready() => {}
        Some(_) => {
            for type_ in [type_::READY, type_::FINISHED, type_::ROLLED_BACK] {
                outlook.mirror(theirs, type_);
            }
            if theirs.is_resize_rolled_back() {
                outlook.remove(type_::ROLLED_BACK);
            }
            let record = Progress::read(theirs).map(|record| Progress {
                operation: if record.operation == Operation::Provision {
                    Operation::Run
                } else {
                    record.operation
                },
                discarded_sandbox: None,
                ..record
            });
            outlook.record(record.as_ref());
        }
    }
    Next::new(Step::ClaimMirror, outlook, Some(sandbox))
}

fn provisioning<'a>(cx: &mut Cx<'a>, order: &Order<'a>, sandbox: &'a Sandbox) -> Plan<Next<'a>> {
    let theirs = &sandbox.status.conditions;
    let blocked = |headline, message: &str| {
        stuck::blocked(cx, order, Some(sandbox), headline, &Cause::new("", message))
    };
    match theirs.get(type_::READY).map(|ready| (ready.reason.as_str(), &ready.message)) {
        Some((headline @ (reason::SANDBOX_EXPIRED | reason::MULTIPLE_PODS), message)) => {
            return Ok(blocked(headline, message));
        }
        _ if sandbox.suspended && sandbox.meta.flaw.is_none() => {
            return Ok(blocked(reason::SANDBOX_SUSPENDED, "The Sandbox is suspended"));
        }
        Some((reason::INVALID_CONFIGURATION, message)) => return Ok(invalid(cx, order, sandbox, message)),
        _ => {}
    }

    // The Sandbox's status trails its pod. It counts only for what the pod cannot tell.
    let recorded = |causes: [&str; 2]| {
        let cause = Progress::read(theirs).map(|record| Cause::recorded(&record));
        cause.filter(|cause| causes.contains(&cause.name.as_str()))
    };
    let waiting =
        |cause: Option<Cause>| (reason::DEPENDENCIES_NOT_READY, cause.unwrap_or_else(Cause::starting));
    let refused = recorded([cause::QUOTA_EXCEEDED, cause::CREATE_REFUSED]);
    let (headline, cause) = match (cx.cache.pod_of(sandbox), refused) {
        (Some(pod), _) if is_discarded(order, sandbox, pod) => waiting(None),
        (None, Some(refused)) => (reason::RECONCILER_ERROR, refused),
        (Some(pod), Some(refused)) if pod.is_healthy() && sandbox.blueprint.service == Some(true) => {
            (reason::RECONCILER_ERROR, refused)
        }
        (Some(pod), _) if pod.is_healthy() => waiting(recorded([cause::SNAPSHOT_REJECTED, cause::STARTING])),
        (Some(pod), _) => (cause::headline(Some(pod)), Cause::of_pod(pod, false)),
        (None, None) => waiting(None),
    };
    if headline == reason::POD_SUCCEEDED {
        return Ok(stuck::blocked(cx, order, Some(sandbox), headline, &cause));
    }
    stuck::plan(cx, order, Some(sandbox), headline, &cause)
}

/// A Sandbox never follows its template, so a fix there takes a new Sandbox.
fn invalid<'a>(cx: &Cx, order: &Order, sandbox: &'a Sandbox, message: &Text) -> Next<'a> {
    let is_current = sandbox.meta.annotation(annotation::RECIPE) == Some(&order.recipe().to_string());
    if is_current || order.template.is_none() {
        let cause = Cause::new(reason::INVALID_CONFIGURATION, message.clone());
        return stuck::blocked(cx, order, Some(sandbox), reason::INVALID_CONFIGURATION, &cause);
    }
    let record = Progress {
        discarded_sandbox: Some(sandbox.meta.uid.clone()),
        ..Progress::begin(Operation::Provision, cx.now).because(&Cause::starting())
    };
    let mut outlook = order.outlook(cx);
    outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
    Next::new(Step::RestartInvalidClaim, outlook, Some(sandbox))
}
