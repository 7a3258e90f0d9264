//! Creating, adopting and deleting the pod.

use std::time::Duration;

use smol_str::format_smolstr;

use super::{Site, labels, saved_size};
use crate::Step;
use crate::api::{Draft, DraftSpec, Edit, Refusal, Verb};
use crate::cache::{Cache, is_watched};
use crate::digest::name_hash;
use crate::keys::{annotation, label};
use crate::plan::context::Write;
use crate::plan::{Cx, Plan};
use crate::progress::{Operation, Progress};
use crate::report::Report;
use crate::view::{Kind, Pod, Sandbox, View};

/// How often to look at a pod that holds the name and is outside the watch.
const STRANGER_POLL: Duration = Duration::from_secs(15);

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
        let Some(pod) = cache.get::<Pod>(&sandbox.meta.key) else { return Occupant::Nobody };
        let (meta, name) = (&pod.meta, &sandbox.meta.key.name);
        let is_invited = || {
            meta.label(label::ADOPTABLE) == Some("true")
                || meta.label(label::NAME_HASH) == Some(&name_hash(name))
        };
        if meta.is_controlled_by(&sandbox.meta) {
            Occupant::Own(pod)
        } else if meta.terminating
            || meta.controller_of(Kind::Sandbox).is_some_and(|owner| owner.name == *name)
        {
            Occupant::Leftover
        } else if meta.controller.is_none() && is_invited() {
            Occupant::Adoptable(pod)
        } else {
            Occupant::Stranger(pod)
        }
    }
}

pub(super) fn keep_an_eye_on_stranger(cx: &mut Cx, site: &Site) -> Plan {
    if cx.cache.object(&site.pod_ref()).is_some_and(|pod| !is_watched(pod)) {
        cx.wake_at(cx.now + STRANGER_POLL);
        cx.confirm([site.pod_ref()])?;
    }
    Ok(())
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
    let draft = Draft {
        owner: sandbox.owner(),
        labels: metadata.labels,
        annotations: metadata.annotations,
        spec: DraftSpec::Pod(
            saved_size::read(site).map_or_else(|| spec.clone(), |it| it.containers.applied_to(spec)),
        ),
    };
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

/// Removes a pod that a create from before the suspension or roll-back left behind.
pub(super) fn delete_late(cx: &mut Cx, site: &Site) -> Plan {
    let Some(pod) = site.pod().filter(|pod| !site.discards(pod) && !pod.meta.terminating) else {
        return Ok(());
    };
    // It may instead be the pod of a resume that the cache has yet to hear of.
    cx.confirm_after(site.sandbox.to_ref(), &pod.meta.uid)?;
    delete(cx, site, pod, Step::DeleteLatePod)
}

fn delete(cx: &mut Cx, site: &Site, pod: &Pod, step: Step) -> Plan {
    let write = Write::new(step, site.pod_ref(), Verb::Delete(pod.meta.uid.clone(), None));
    cx.send(write.urgent(!site.role.is_member()))
}
