//! The size that an `admit` verdict gives a claim, and waiting for a member to have it.

use smol_str::format_smolstr;

use super::ClaimContext;
use super::status::Next;
use crate::Step;
use crate::keys::annotation;
use crate::plan::{Planner, sandbox};
use crate::report::{Launch, Report};
use crate::status::{Cause, CauseKind, Operation, Progress, Reason};
use crate::view::{Amounts, Pod, Sandbox};

#[derive(Default)]
pub(super) struct Allowed {
    pub size: Option<Amounts>,
    /// Why that is not what was asked for.
    pub objection: Option<String>,
}

pub(super) fn allowed(ctx: &ClaimContext, asked: &Amounts) -> Allowed {
    let template = ctx.usable_source().map(|(_, template)| template);
    let (size, why) = match template.and_then(|it| it.meta.annotation(annotation::MAX_SIZE)).map(str::parse) {
        Some(Ok(caps)) => (asked.capped_by(&caps), format!("allows {caps}")),
        Some(Err(error)) => (Amounts::default(), format!("cannot be read: {error}")),
        None => (Amounts::default(), "is not set".into()),
    };
    Allowed {
        objection: (size != *asked).then(|| format!("It asks for {asked}, and the annotation {why}")),
        size: (size != Amounts::default()).then_some(size),
    }
}

pub(super) fn recorded_on(sandbox: &Sandbox) -> Option<Amounts> {
    sandbox.meta.annotation(annotation::CLAIM_SIZE)?.parse().ok()
}

/// None once the pod has the size that the claim was admitted with.
///
/// The Sandbox does the resize and asks the `rollback` hook, so that its end and a roll-back race on one object.
pub(super) fn gate<'a>(
    planner: &Planner,
    ctx: &ClaimContext,
    sandbox: &'a Sandbox,
    pod: &Pod,
) -> Option<Next<'a>> {
    let size = sandbox
        .meta
        .annotation(annotation::CLAIM_SIZE)
        .filter(|_| !ctx.is_handed_out() && Launch::of(sandbox) == Launch::Warm)?;
    let mut conditions = ctx.conditions(planner);
    if sandbox.meta.annotation(annotation::SIZE).is_none() {
        let cause = sandbox::wait_for_size(sandbox, pod)?;
        let record = ctx.record_for(planner, cause);
        conditions.waiting(Reason::DependenciesNotReady, &record);
        return Some(Next::new(Step::AwaitSize, conditions, Some(sandbox)));
    }
    let message = format_smolstr!(
        "{} cannot be resized to {size}, so the claim needs a cold start",
        sandbox.meta.key.name
    );
    let record = Progress {
        discarded_sandbox: Some(sandbox.meta.uid.clone()),
        must_start_cold: true,
        ..Progress::begin(Operation::Provision, planner.now)
            .because(&Cause::new(CauseKind::Starting, message.clone()))
    };
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Some(Next::new(Step::GiveUpSize, conditions, Some(sandbox)).reporting(Report::normal(
        ctx.claim,
        "Restarting",
        message,
    )))
}
