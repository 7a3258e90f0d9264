//! A Sandbox: its one pod, and the status that tells of it.

mod hold;
mod labels;
mod pod;
mod resize;
mod role;
mod run;
mod saved_size;
mod status;

use smol_str::format_smolstr;

use super::context::Write;
use super::outlook::Outlook;
use super::{Cx, Plan};
use crate::Step;
use crate::api::Verb;
use crate::progress::{Operation, Progress, was_ever_ready};
use crate::view::{Conditions, Kind, Pod, Ref, Sandbox, View, reason};
use pod::Occupant;
use role::Role;
use status::Next;

/// A Sandbox and what surrounds it.
struct Site<'a> {
    sandbox: &'a Sandbox,
    role: Role<'a>,
    /// As stored. Only a stored record is acted on.
    record: Option<Progress>,
    occupant: Occupant<'a>,
}

pub(super) fn plan<'a>(cx: &mut Cx<'a>, sandbox: &'a Sandbox) -> Plan {
    let Some(role) = Role::of(cx, sandbox) else { return Ok(()) };
    let record = Progress::read(&sandbox.status.conditions);
    let site = Site { sandbox, role, record, occupant: Occupant::of(cx.cache, sandbox) };

    if site.role.is_member() && is_condemned(sandbox) {
        return delete_member(cx, &site);
    }
    pod::keep_an_eye_on_stranger(cx, &site)?;
    if let Some(flaw) = &sandbox.meta.flaw {
        let mut outlook = site.outlook(cx);
        outlook.not_ready(reason::INVALID_CONFIGURATION, format_smolstr!("The spec cannot be read: {flaw}"));
        return status::publish(cx, &site, Next::new(Step::SandboxUnreadable, outlook, site.pod()));
    }
    pod::delete_discarded(cx, &site)?;

    let next = match hold::plan(cx, &site)? {
        Some(held) => held,
        None => run::plan(cx, &site)?,
    };
    status::publish(cx, &site, next)?;
    labels::keep_in_step(cx, &site)?;
    resize::plan(cx, &site)
}

/// Whether the stored status gives up on this pool member as a whole.
pub(super) fn is_condemned(member: &Sandbox) -> bool {
    let conditions = &member.status.conditions;
    let discarded = Progress::read(conditions).and_then(|record| record.discarded_sandbox);
    conditions.is_given_up() || discarded.as_ref() == Some(&member.meta.uid)
}

fn delete_member(cx: &mut Cx, site: &Site) -> Plan {
    if site.record.as_ref().is_some_and(|record| !cx.is_due(record.since)) {
        return Ok(());
    }
    let meta = &site.sandbox.meta;
    let delete = Verb::Delete(meta.uid.clone(), Some(meta.version));
    cx.send(Write::new(Step::DeleteFailedMember, site.sandbox.to_ref(), delete))
}

impl<'a> Site<'a> {
    fn stored(&self) -> &'a Conditions {
        &self.sandbox.status.conditions
    }

    fn outlook(&self, cx: &Cx) -> Outlook {
        Outlook::new(self.stored(), &self.sandbox.meta, cx.now).handed_out(self.is_handed_out())
    }

    fn pod_ref(&self) -> Ref {
        Ref::new(Kind::Pod, self.sandbox.meta.key.clone())
    }

    /// The pod, if it is this Sandbox's own.
    fn pod(&self) -> Option<&'a Pod> {
        if let Occupant::Own(pod) = self.occupant { Some(pod) } else { None }
    }

    fn discards(&self, pod: &Pod) -> bool {
        self.record.as_ref().is_some_and(|record| record.discards(pod))
    }

    fn is_handed_out(&self) -> bool {
        match self.role {
            Role::Direct => was_ever_ready(self.stored()),
            Role::Member(_) => false,
            Role::Claimed(claim) => was_ever_ready(&claim.status.conditions),
        }
    }

    /// What to call an operation that begins now. Until the first Ready, all is `provision`.
    fn operation(&self, once_ready: Operation) -> Operation {
        if self.is_handed_out() || was_ever_ready(self.stored()) { once_ready } else { Operation::Provision }
    }
}
