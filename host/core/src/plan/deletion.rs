//! Waiting on a deletion, and naming what holds it.

use std::time::Duration;

use smol_str::format_smolstr;

use super::{Planner, network, sandbox};
use crate::cache::Cache;
use crate::status::{Cause, CauseKind};
use crate::view::{Deletion, Meta, Object, Pod, Ref, Template, View};

/// An ordinary deletion ends within this time of its `deletionTimestamp`.
const USUAL_DELAY: Duration = Duration::from_secs(5);

/// `sentence` says what is being deleted, which is the object at `place`.
pub(super) fn cause(cache: &Cache, place: &Ref, sentence: &str) -> Cause {
    waiting_for(sentence, cache.object(place).map(|object| holders(cache, object)).unwrap_or_default())
}

pub(super) fn of_pod(pod: &Pod) -> Cause {
    waiting_for("The pod is being deleted", holders_of_pod(pod))
}

/// For a pod that Berm deletes as one step of an operation: the cause, once that takes unusually long.
pub(super) fn of_overdue_pod(planner: &mut Planner, pod: &Pod) -> Option<Cause> {
    let deletion = pod.meta.deletion.as_ref()?;
    planner.is_due(deletion.due + USUAL_DELAY).then(|| of_pod(pod))
}

/// A template that is being deleted makes no Sandbox, since its NetworkPolicy may be gone already.
pub(super) fn of_template(cache: &Cache, template: &Template) -> Option<Cause> {
    let sentence = || format!("The template {} is being deleted", template.meta.key.name);
    template.meta.terminating.then(|| cause(cache, &template.to_ref(), &sentence()))
}

/// With no cache to find dependants in.
pub(crate) fn finalizers_of(meta: &Meta, sentence: &str) -> Cause {
    waiting_for(sentence, finalizers(meta).collect())
}

fn waiting_for(sentence: &str, holders: Vec<String>) -> Cause {
    let waits = if holders.is_empty() { "" } else { ". It waits for " };
    Cause::new(CauseKind::Terminating, format_smolstr!("{sentence}{waits}{}", holders.join(" and ")))
}

fn holders(cache: &Cache, object: &Object) -> Vec<String> {
    if let Object::Pod(pod) = object {
        return holders_of_pod(pod);
    }
    let meta = object.meta();
    let in_foreground = meta.deletion.as_ref().is_some_and(|it| it.has(Deletion::FOREGROUND));
    let dependant = in_foreground.then(|| dependant(cache, object)).flatten().map(|dependant| {
        let theirs = holders(cache, dependant);
        let which = if theirs.is_empty() { "" } else { ", which waits for " };
        format!(
            "the {} {}{which}{}",
            dependant.kind().noun(),
            dependant.meta().key.name,
            theirs.join(" and ")
        )
    });
    finalizers(meta).chain(dependant).collect()
}

fn holders_of_pod(pod: &Pod) -> Vec<String> {
    // Even a pod that has ended stays until its node confirms that.
    let node =
        pod.node.as_ref().filter(|_| !pod.phase.is_finished() || finalizers(&pod.meta).next().is_none());
    finalizers(&pod.meta).chain(node.map(|node| format!("the node {node} to stop it"))).collect()
}

fn finalizers(meta: &Meta) -> impl Iterator<Item = String> {
    let all = meta.deletion.iter().flat_map(|deletion| &deletion.finalizers);
    all.filter(|it| !Deletion::is_gc_finalizer(it)).map(|it| format!("the finalizer {it}"))
}

fn dependant<'a>(cache: &'a Cache, owner: &Object) -> Option<&'a Object> {
    let places = match owner {
        Object::Sandbox(it) => sandbox::part_places(it, cache.pod_place(it)).collect(),
        Object::Template(it) => vec![network::place(&it.meta)],
        _ => Vec::from_iter(cache.sandboxes_of(owner.meta()).next().map(|it| it.to_ref())),
    };
    places.iter().filter_map(|place| cache.object(place)).find(|it| it.meta().is_controlled_by(owner.meta()))
}
