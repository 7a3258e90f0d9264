//! A Sandbox: its one pod, its volumes and Service, and its status.

mod asked_size;
mod busy_probe;
mod deleting;
mod drain;
mod expiry;
mod hold;
mod kept_awake;
mod labels;
mod lifetime;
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

use super::conditions::ConditionsBuilder;
use super::write::Write;
use super::{Plan, Planner};
use crate::Step;
use crate::api::{Edit, Verb};
use crate::keys::label;
use crate::status::{Operation, Progress, Reason, Restore, SandboxState, was_ever_ready};
use crate::view::{Conditions, Kind, Meta, Pod, Ref, Sandbox, View};
pub(super) use parts::places as part_places;
use pod::Occupant;
pub(super) use resize::wait_for_size;
use role::Role;
use status::Next;
pub(super) use volumes::release_retained as release_retained_volumes;

/// A Sandbox and what surrounds it.
struct SandboxContext<'a> {
    sandbox: &'a Sandbox,
    role: Role<'a>,
    state: SandboxState,
    /// As stored. Only a stored record is acted on.
    record: Option<Progress>,
    occupant: Occupant<'a>,
}

pub(super) fn plan<'a>(planner: &mut Planner<'a>, sandbox: &'a Sandbox) -> Plan {
    let Some(role) = Role::of(planner, sandbox) else { return Ok(()) };
    let record = Progress::read(&sandbox.status.conditions);
    let ctx = SandboxContext {
        sandbox,
        role,
        state: sandbox.state(),
        record,
        occupant: Occupant::of(planner.cache, sandbox),
    };

    if ctx.role.is_member() && is_discarded_member(sandbox) && !sandbox.meta.terminating {
        return delete_member(planner, &ctx);
    }
    if planner.config.extensions && sandbox.restore() == Some(Restore::Unmarked) && !sandbox.meta.terminating
    {
        return mark_restored(planner, sandbox);
    }
    planner.poll_if_unwatched(ctx.pod_ref())?;
    if let Some(why) = expiry::why_expired(planner, &ctx) {
        expiry::plan(planner, &ctx, why)?;
        return parts::renew_owners(planner, &ctx);
    }
    if let Some(parse_error) = &sandbox.meta.parse_error {
        // A pod that has lost its labels may be what holds up the deletion.
        if sandbox.meta.terminating && ctx.pod().is_none() {
            planner.confirm([ctx.pod_ref()])?;
        }
        let mut conditions = ctx.conditions(planner);
        conditions.unreadable(parse_error);
        return status::publish(planner, &ctx, Next::new(Step::SandboxUnreadable, conditions, ctx.pod()));
    }
    if sandbox.meta.terminating {
        return deleting::plan(planner, &ctx);
    }
    lifetime::plan(planner, &ctx)?;
    if planner.cache.pods_of(sandbox).nth(1).is_some() {
        return several_pods(planner, &ctx);
    }
    pod::delete_discarded(planner, &ctx)?;
    pod::sync_pod_name(planner, &ctx)?;
    // Selectors name the UID, which a pod from an older controller lacks.
    if ctx.pod().is_some_and(|pod| pod.meta.label(label::SANDBOX_UID).is_none()) {
        labels::sync(planner, &ctx)?;
    }
    let missing =
        run::MissingParts { volume: volumes::plan(planner, &ctx)?, service: service::plan(planner, &ctx)? };

    // A claim waits for this resize, and for none of the writes below.
    let resizes_first = resize::is_for_claim(&ctx) && planner.cache.serving_pod(sandbox).is_some();
    if resizes_first {
        resize::plan(planner, &ctx)?;
    }
    let next = match hold::plan(planner, &ctx)? {
        Some(held) => held,
        None => run::plan(planner, &ctx, missing)?,
    };
    status::publish(planner, &ctx, next)?;
    labels::sync(planner, &ctx)?;
    volumes::name_claim(planner, &ctx)?;
    if !resizes_first {
        resize::plan(planner, &ctx)?;
    }
    parts::renew_owners(planner, &ctx)
}

/// Nothing else is done before this, since a status would hide that the Sandbox was created again.
fn mark_restored(planner: &mut Planner, sandbox: &Sandbox) -> Plan {
    let edit = Edit { annotations: [Restore::Marked.annotation(sandbox)].into(), ..Edit::default() };
    let write = Write::new(Step::MarkRestored, sandbox.to_ref(), Verb::Edit(sandbox.meta.stamp(), edit));
    planner.write_or_skip(write.urgent(true))
}

/// Only a person can tell which to keep.
fn several_pods(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let pods = Vec::from_iter(planner.cache.pods_of(ctx.sandbox).take(5));
    planner.confirm(pods.iter().map(|pod| pod.to_ref()))?;
    let names = Vec::from_iter(pods.iter().map(|pod| pod.meta.key.name.as_str())).join(", ");
    let mut conditions = ctx.conditions(planner);
    conditions.not_ready(
        Reason::MultiplePods,
        format_smolstr!("It controls several pods: {names}. Delete all but one"),
    );
    status::publish(planner, ctx, Next::new(Step::SeveralPods, conditions, None))
}

/// Whether the stored status gives up on this pool member as a whole.
pub(crate) fn is_discarded_member(member: &Sandbox) -> bool {
    matches!(member.state(), SandboxState::RolledBack)
        || Progress::read(&member.status.conditions).is_some_and(|record| record.discards_sandbox(member))
}

fn delete_member(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    if ctx.record.as_ref().is_some_and(|record| !planner.is_due(record.since)) {
        return Ok(());
    }
    let meta = &ctx.sandbox.meta;
    let delete = Verb::Delete(meta.uid.clone(), Some(meta.version));
    planner.write_or_skip(Write::new(Step::DeleteFailedMember, ctx.sandbox.to_ref(), delete))
}

impl<'a> SandboxContext<'a> {
    fn stored(&self) -> &'a Conditions {
        &self.sandbox.status.conditions
    }

    fn conditions(&self, planner: &Planner) -> ConditionsBuilder {
        ConditionsBuilder::new(self.stored(), &self.sandbox.meta, planner.now)
            .handed_out(self.is_handed_out())
    }

    /// That of its claim, if it has one, or else its own.
    fn subject_meta(&self) -> &'a Meta {
        self.role.claim().map_or(&self.sandbox.meta, |claim| &claim.meta)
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
            Role::Direct => was_ever_ready(self.stored()) || self.sandbox.restore().is_some(),
            Role::Member(_) => false,
            Role::Claimed(claim) => claim.state().is_handed_out() || self.sandbox.restore().is_some(),
        }
    }

    /// What to call an operation that begins now. Until the first Ready, all is `provision`.
    fn operation(&self, once_ready: Operation) -> Operation {
        if self.is_handed_out() || was_ever_ready(self.stored()) { once_ready } else { Operation::Provision }
    }
}
