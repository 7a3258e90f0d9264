//! A Sandbox: its one pod, its volumes and Service, and the status that tells of them.

mod expiry;
mod hold;
mod labels;
mod parts;
mod pod;
mod resize;
mod role;
mod run;
mod saved_size;
mod service;
mod status;
mod volumes;

use smol_str::format_smolstr;

use super::context::Write;
use super::outlook::Outlook;
use super::{Cx, Plan};
use crate::Step;
use crate::api::Verb;
use crate::keys::label;
use crate::progress::{Operation, Progress, was_ever_ready};
use crate::view::{Conditions, Kind, Pod, Ref, Sandbox, View, reason};
use pod::Occupant;
use role::Role;
use status::Next;
pub(super) use volumes::spare as spare_volumes;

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
    cx.keep_an_eye_on(site.pod_ref())?;
    if expiry::is_due(cx, &site) {
        expiry::plan(cx, &site)?;
        return parts::renew_owners(cx, &site);
    }
    if let Some(flaw) = &sandbox.meta.flaw {
        let mut outlook = site.outlook(cx);
        outlook.not_ready(reason::INVALID_CONFIGURATION, format_smolstr!("The spec cannot be read: {flaw}"));
        return status::publish(cx, &site, Next::new(Step::SandboxUnreadable, outlook, site.pod()));
    }
    if cx.cache.pods_of(sandbox).nth(1).is_some() {
        return several_pods(cx, &site);
    }
    pod::delete_discarded(cx, &site)?;
    pod::forget_false_name(cx, &site)?;
    // Selectors name the UID, which a pod from an older controller lacks.
    if site.pod().is_some_and(|pod| pod.meta.label(label::SANDBOX_UID).is_none()) {
        labels::keep_in_step(cx, &site)?;
    }
    let lacks = run::Lacks { volume: volumes::plan(cx, &site)?, service: service::plan(cx, &site)? };

    let next = match hold::plan(cx, &site)? {
        Some(held) => held,
        None => run::plan(cx, &site, lacks)?,
    };
    status::publish(cx, &site, next)?;
    labels::keep_in_step(cx, &site)?;
    resize::plan(cx, &site)?;
    parts::renew_owners(cx, &site)
}

/// Only a person can tell which to keep.
fn several_pods(cx: &mut Cx, site: &Site) -> Plan {
    let pods = Vec::from_iter(cx.cache.pods_of(site.sandbox).take(5));
    cx.confirm(pods.iter().map(|pod| pod.to_ref()))?;
    let names = Vec::from_iter(pods.iter().map(|pod| pod.meta.key.name.as_str())).join(", ");
    let mut outlook = site.outlook(cx);
    outlook.not_ready(
        reason::MULTIPLE_PODS,
        format_smolstr!("It controls several pods: {names}. Delete all but one"),
    );
    status::publish(cx, site, Next::new(Step::SeveralPods, outlook, None))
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
        match self.occupant {
            Occupant::Own(pod) | Occupant::Adoptable(pod) => pod.to_ref(),
            _ => Ref::new(Kind::Pod, self.sandbox.meta.key.clone()),
        }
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
