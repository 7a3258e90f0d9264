//! The two states in which a Sandbox has no pod on purpose: suspended, and rolled back.

use super::Site;
use super::pod::{self, Occupant};
use super::status::Next;
use crate::Step;
use crate::plan::cause::Cause;
use crate::plan::{Cx, Plan};
use crate::progress::{Operation, Progress};
use crate::view::{View, reason, type_};

const SUSPENDED: &str = "The Sandbox is suspended";

/// None if the Sandbox is neither held nor just leaving a hold.
pub(super) fn plan<'a>(cx: &mut Cx, site: &Site<'a>) -> Plan<Option<Next<'a>>> {
    let stored = site.stored();
    let was_suspended = stored.headline() == reason::SANDBOX_SUSPENDED || stored.is_true(type_::SUSPENDED);
    let next = if site.sandbox.suspended {
        suspend(cx, site)?
    } else if was_suspended {
        restart(cx, site, Step::Resume, Operation::Resume)?
    } else if stored.headline() == reason::SANDBOX_EXPIRED {
        restart(cx, site, Step::ReviveSandbox, Operation::Resume)?
    } else if stored.is_given_up() {
        rolled_back(cx, site)?
    } else {
        return Ok(None);
    };
    Ok(Some(next))
}

fn suspend<'a>(cx: &mut Cx, site: &Site<'a>) -> Plan<Next<'a>> {
    let settled = site.stored().is_true(type_::SUSPENDED);
    if settled {
        pod::delete_late(cx, site)?;
    }
    let pod = site.pod().filter(|_| !settled);
    let operation = site.operation(Operation::Suspend);
    let since =
        site.record.as_ref().filter(|it| it.operation == operation).map_or(cx.now, |it| it.since.min(cx.now));
    let record = Progress {
        discarded_pod: pod.map(|pod| pod.meta.uid.clone()),
        message: SUSPENDED.into(),
        ..Progress::begin(operation, since)
    };

    let mut outlook = site.outlook(cx);
    outlook.not_ready(reason::SANDBOX_SUSPENDED, SUSPENDED);
    outlook.record(Some(&record).filter(|_| pod.is_some() || operation == Operation::Provision));
    let step = match site.occupant {
        Occupant::Own(_) if !settled => {
            outlook.set(type_::SUSPENDED, false, reason::POD_TERMINATING, "The pod is being deleted");
            Step::Suspend
        }
        Occupant::Stranger(_) | Occupant::Adoptable(_) => {
            let message = "A pod that this Sandbox does not control has its name";
            outlook.set(type_::SUSPENDED, false, reason::POD_NOT_OWNED, message);
            Step::PodNameTaken
        }
        Occupant::Own(_) | Occupant::Nobody | Occupant::Leftover => {
            if !settled {
                cx.confirm([site.pod_ref()])?;
            }
            outlook.set(type_::SUSPENDED, true, reason::POD_TERMINATED, "The pod is gone");
            Step::Suspended
        }
    };
    Ok(Next::new(step, outlook, pod))
}

fn rolled_back<'a>(cx: &mut Cx, site: &Site<'a>) -> Plan<Next<'a>> {
    let record = site.record.as_ref();
    if record.and_then(|record| record.inputs) == Some(site.role.inputs(site.sandbox)) {
        pod::delete_late(cx, site)?;
        return Ok(Next::new(
            Step::HoldRollBack,
            site.outlook(cx),
            site.pod().filter(|pod| site.discards(pod)),
        ));
    }
    // The record may rest on a newer claim than the cache's.
    cx.confirm(site.role.claim().map(View::to_ref))?;
    restart(cx, site, Step::LiftRollBack, record.map_or(Operation::Run, |record| record.operation))
}

/// Whatever pod there is dates from before, and may have a delete on its way (G2).
fn restart<'a>(cx: &mut Cx, site: &Site<'a>, step: Step, operation: Operation) -> Plan<Next<'a>> {
    cx.confirm([site.pod_ref()])?;
    let operation = if operation == Operation::Provision { Operation::Run } else { operation };
    let record = Progress {
        discarded_pod: site.pod().map(|pod| pod.meta.uid.clone()),
        ..Progress::begin(site.operation(operation), cx.now).because(&Cause::starting())
    };
    let mut outlook = site.outlook(cx);
    outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
    Ok(Next::new(step, outlook, site.pod()))
}
