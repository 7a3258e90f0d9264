//! Creating, adopting and deleting the pod.

use smol_str::format_smolstr;

use super::parts::Tenure;
use super::{Site, labels, saved_size, volumes};
use crate::Step;
use crate::api::{DraftSpec, Edit, Refusal, Verb};
use crate::cache::Cache;
use crate::keys::annotation;
use crate::plan::context::Write;
use crate::plan::{Cx, Plan};
use crate::progress::{Operation, Progress};
use crate::report::Report;
use crate::view::{Kind, Pod, Ref, Sandbox, View};

/// What holds the name that the Sandbox's pod needs.
#[derive(Clone, Copy)]
pub(super) enum Occupant<'a> {
    Nobody,
    Own(&'a Pod),
    Adoptable(&'a Pod),
    /// It is on its way out, or belongs to an earlier Sandbox of this name.
    Leftover,
    Stranger(&'a Pod),
}

impl<'a> Occupant<'a> {
    pub fn of(cache: &'a Cache, sandbox: &Sandbox) -> Occupant<'a> {
        if let Some(own) = cache.pod_of(sandbox) {
            return Occupant::Own(own);
        }
        let named = legacy_place(sandbox).and_then(|place| cache.get::<Pod>(&place.key));
        let named =
            named.filter(|pod| !sandbox.suspended && Tenure::of(&pod.meta, sandbox) == Tenure::Invited);
        let Some(pod) = named.or(cache.get::<Pod>(&sandbox.meta.key)) else { return Occupant::Nobody };
        match Tenure::of(&pod.meta, sandbox) {
            Tenure::Own => Occupant::Own(pod),
            Tenure::Invited => Occupant::Adoptable(pod),
            Tenure::Leftover => Occupant::Leftover,
            Tenure::Stranger => Occupant::Stranger(pod),
        }
    }
}

/// Where an older controller noted that the pod is.
fn legacy_place(Sandbox { meta, .. }: &Sandbox) -> Option<Ref> {
    Some(Ref::new(Kind::Pod, meta.key.sibling(meta.annotations.get(annotation::POD_NAME)?)))
}

/// Clients look the pod up by that note.
pub(super) fn forget_false_name(cx: &mut Cx, site: &Site) -> Plan {
    let Some(place) = legacy_place(site.sandbox) else { return Ok(()) };
    if matches!(site.occupant, Occupant::Own(_) | Occupant::Adoptable(_)) && site.pod_ref() == place {
        return Ok(());
    }
    cx.confirm([place])?;
    let edit = Edit { annotations: [(annotation::POD_NAME.into(), None)].into(), ..Edit::default() };
    let write =
        Write::new(Step::ForgetPodName, site.sandbox.to_ref(), Verb::Edit(site.sandbox.meta.stamp(), edit));
    cx.send(write.urgent(!site.role.is_member()))
}

/// Returns only if the create is held back.
pub(super) fn create(cx: &mut Cx, site: &Site, record: &Progress) -> Plan<Option<Refusal>> {
    let sandbox = site.sandbox;
    cx.catch_up(site.stored(), [site.pod_ref()])?;
    let mut metadata = labels::wanted(sandbox);
    if record.attempt > 1 {
        metadata.annotations.insert(annotation::ATTEMPT.into(), format_smolstr!("{}", record.attempt));
    }
    let spec = &sandbox.blueprint.pod_spec;
    let spec = saved_size::read(site).map_or_else(|| spec.clone(), |it| it.containers.applied_to(spec));
    let draft =
        site.draft(metadata.labels, metadata.annotations, DraftSpec::Pod(volumes::added_to(spec, sandbox)));
    let write = Write::new(Step::CreatePod, site.pod_ref(), Verb::Create(draft));
    cx.write(write.urgent(!site.role.is_member()).reporting(creation_notice(site, record)))
}

fn creation_notice(site: &Site, record: &Progress) -> Option<Report> {
    const REPLACED: &str = "The pod was replaced. Whatever it held outside its volumes is lost";
    match (site.is_handed_out() && record.operation == Operation::Run, site.role.claim()) {
        _ if site.role.is_member() => None,
        (true, Some(claim)) => Some(Report::warning(claim, "PodReplaced", REPLACED)),
        (true, None) => Some(Report::warning(site.sandbox, "PodReplaced", REPLACED)),
        (false, _) => Some(Report::normal(site.sandbox, "SandboxPodCreated", "Created the pod")),
    }
}

pub(super) fn adopt(cx: &mut Cx, site: &Site, pod: &Pod) -> Plan {
    if pod.meta.key != site.sandbox.meta.key {
        // The Sandbox may already have a pod of its own name, which the watch misses if it lost its label.
        cx.confirm([Ref::new(Kind::Pod, site.sandbox.meta.key.clone())])?;
    }
    // Deleting a Sandbox with `--cascade=orphan` also leaves such a pod, and it must stay free.
    cx.confirm_after(site.sandbox.to_ref(), &pod.meta.stamp())?;
    let edit = Edit { owner: Some(site.sandbox.owner()), ..labels::edit(site.sandbox, pod) };
    let write = Write::new(Step::AdoptPod, site.pod_ref(), Verb::Edit(pod.meta.stamp(), edit));
    cx.send(write.urgent(!site.role.is_member()))
}

/// Carries out what the stored record says.
pub(super) fn delete_discarded(cx: &mut Cx, site: &Site) -> Plan {
    let Some(pod) = site.pod().filter(|pod| site.discards(pod) && !pod.meta.terminating) else {
        return Ok(());
    };
    // A client that watches the claim hears of it before the pod goes.
    if site.role.claim().is_some_and(|claim| claim.status.conditions.is_ready() && !claim.meta.terminating) {
        cx.reach(Step::AwaitClaimStatus);
        return Ok(());
    }
    delete(cx, site, pod, Step::DeleteDiscardedPod)
}

/// Removes a pod that a create from before the suspension, roll-back or expiry left behind.
pub(super) fn delete_late(cx: &mut Cx, site: &Site) -> Plan {
    let Some(pod) = cx.cache.pods_of(site.sandbox).find(|pod| !site.discards(pod) && !pod.meta.terminating)
    else {
        return Ok(());
    };
    // It may instead be the pod of a resume that the cache has yet to hear of.
    cx.confirm_after(site.sandbox.to_ref(), &pod.meta.uid)?;
    delete(cx, site, pod, Step::DeleteLatePod)
}

fn delete(cx: &mut Cx, site: &Site, pod: &Pod, step: Step) -> Plan {
    let write = Write::new(step, pod.to_ref(), Verb::Delete(pod.meta.uid.clone(), None));
    cx.send(write.urgent(!site.role.is_member()))
}
