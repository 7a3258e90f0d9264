//! Creating, adopting and deleting the pod.

use smol_str::format_smolstr;

use super::parts::Ownership;
use super::{SandboxContext, asked_size, labels, saved_size, volumes};
use crate::Step;
use crate::api::{DraftSpec, Edit, Refusal, Verb};
use crate::cache::Cache;
use crate::keys::annotation;
use crate::plan::write::Write;
use crate::plan::{Plan, Planner};
use crate::report::Report;
use crate::status::{Operation, Progress};
use crate::view::{Kind, Pod, Ref, Sandbox, View};

/// What holds the name that the Sandbox's pod needs.
#[derive(Clone, Copy)]
pub(super) enum Occupant<'a> {
    Vacant,
    Own(&'a Pod),
    Adoptable(&'a Pod),
    /// It is on its way out, or belongs to an earlier Sandbox of this name.
    Leftover,
    Foreign(&'a Pod),
}

impl<'a> Occupant<'a> {
    pub fn of(cache: &'a Cache, sandbox: &Sandbox) -> Occupant<'a> {
        if let Some(own) = cache.pod_of(sandbox) {
            return Occupant::Own(own);
        }
        let named = legacy_place(sandbox).and_then(|place| cache.get::<Pod>(&place.key));
        let named = named
            .filter(|pod| !sandbox.is_stopped() && Ownership::of(&pod.meta, sandbox) == Ownership::Adoptable);
        let Some(pod) = named.or(cache.get::<Pod>(&sandbox.meta.key)) else { return Occupant::Vacant };
        match Ownership::of(&pod.meta, sandbox) {
            Ownership::Own => Occupant::Own(pod),
            Ownership::Adoptable => Occupant::Adoptable(pod),
            Ownership::Leftover => Occupant::Leftover,
            Ownership::Foreign => Occupant::Foreign(pod),
        }
    }
}

/// The pod that an older controller named in an annotation.
fn legacy_place(Sandbox { meta, .. }: &Sandbox) -> Option<Ref> {
    Some(Ref::new(Kind::Pod, meta.key.sibling(meta.annotations.get(annotation::POD_NAME)?)))
}

/// Clients look the pod up by that annotation, so it is removed once it is wrong.
pub(super) fn sync_pod_name(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let is_occupied = matches!(ctx.occupant, Occupant::Own(_) | Occupant::Adoptable(_));
    let (step, name) = match (legacy_place(ctx.sandbox), ctx.pod()) {
        (Some(place), _) if !is_occupied || ctx.pod_ref() != place => {
            planner.confirm([place])?;
            (Step::ForgetPodName, None)
        }
        (None, Some(pod)) if planner.config.upstream_annotations => {
            (Step::NotePodName, Some(pod.meta.key.name.clone()))
        }
        _ => return Ok(()),
    };
    let edit = Edit { annotations: [(annotation::POD_NAME.into(), name)].into(), ..Edit::default() };
    let write = Write::new(step, ctx.sandbox.to_ref(), Verb::Edit(ctx.sandbox.meta.stamp(), edit));
    planner.write_or_skip(write.urgent(!ctx.role.is_member()))
}

/// Returns only if the create is held back.
pub(super) fn create(
    planner: &mut Planner,
    ctx: &SandboxContext,
    record: &Progress,
) -> Plan<Option<Refusal>> {
    let sandbox = ctx.sandbox;
    planner.catch_up(ctx.stored(), [ctx.pod_ref()])?;
    let mut metadata = labels::wanted(sandbox);
    if record.attempt > 1 {
        metadata.annotations.insert(annotation::ATTEMPT.into(), format_smolstr!("{}", record.attempt));
    }
    let (spec, saved) = (&sandbox.blueprint.pod_spec, saved_size::read(ctx));
    metadata.annotations.extend(asked_size::annotation(&asked_size::of(ctx, saved.as_ref())));
    let spec = saved.map_or_else(|| spec.clone(), |it| it.containers.applied_to(spec));
    let draft =
        ctx.draft(metadata.labels, metadata.annotations, DraftSpec::Pod(volumes::added_to(spec, sandbox)));
    let write = Write::new(Step::CreatePod, ctx.pod_ref(), Verb::Create(draft));
    planner.submit(write.urgent(!ctx.role.is_member()).reporting(creation_notice(ctx, record))).or_wait()
}

fn creation_notice(ctx: &SandboxContext, record: &Progress) -> Option<Report> {
    const REPLACED: &str = "The pod was replaced. Whatever it held outside its volumes is lost";
    match (ctx.is_handed_out() && record.operation == Operation::Run, ctx.role.claim()) {
        _ if ctx.role.is_member() => None,
        (true, Some(claim)) => Some(Report::warning(claim, "PodReplaced", REPLACED)),
        (true, None) => Some(Report::warning(ctx.sandbox, "PodReplaced", REPLACED)),
        (false, _) => Some(Report::normal(ctx.sandbox, "SandboxPodCreated", "Created the pod")),
    }
}

pub(super) fn adopt(planner: &mut Planner, ctx: &SandboxContext, pod: &Pod) -> Plan {
    if pod.meta.key != ctx.sandbox.meta.key {
        // The Sandbox may already have a pod of its own name, which the watch misses if it lost its label.
        planner.confirm([Ref::new(Kind::Pod, ctx.sandbox.meta.key.clone())])?;
    }
    // Deleting a Sandbox with `--cascade=orphan` also leaves such a pod, and it must stay free.
    planner.confirm_after(ctx.sandbox.to_ref(), &pod.meta.stamp())?;
    let edit = Edit { owner: Some(ctx.sandbox.owner()), ..labels::edit(ctx.sandbox, pod) };
    let write = Write::new(Step::AdoptPod, ctx.pod_ref(), Verb::Edit(pod.meta.stamp(), edit));
    planner.write_or_skip(write.urgent(!ctx.role.is_member()))
}

/// Deletes the pod that the stored record discards.
pub(super) fn delete_discarded(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let Some(pod) = ctx.pod().filter(|pod| ctx.discards(pod) && !pod.meta.terminating) else {
        return Ok(());
    };
    // A client that watches the claim hears of it before the pod goes.
    if ctx.role.claim().is_some_and(|claim| claim.status.conditions.is_ready() && !claim.meta.terminating) {
        planner.reach(Step::AwaitClaimStatus);
        return Ok(());
    }
    delete(planner, ctx, pod, Step::DeleteDiscardedPod)
}

/// Removes a pod that a create from before the suspension, roll-back or expiry left behind.
pub(super) fn delete_late(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let Some(pod) =
        planner.cache.pods_of(ctx.sandbox).find(|pod| !ctx.discards(pod) && !pod.meta.terminating)
    else {
        return Ok(());
    };
    // The cached Sandbox may be stale, and the pod may be that of a resume.
    planner.confirm_after(ctx.sandbox.to_ref(), &pod.meta.uid)?;
    delete(planner, ctx, pod, Step::DeleteLatePod)
}

fn delete(planner: &mut Planner, ctx: &SandboxContext, pod: &Pod, step: Step) -> Plan {
    let write = Write::new(step, pod.to_ref(), Verb::Delete(pod.meta.uid.clone(), None));
    planner.write_or_skip(write.urgent(!ctx.role.is_member()))
}
