//! What a write does to a view, for whatever stands in for the API server: a dry run, or the simulator.

use std::sync::Arc;

use crate::Labels;
use crate::api::{Changes, Draft, DraftSpec, Edit, Repair, Status, Verb};
use crate::view::{
    Blueprint, Key, Meta, NetworkPolicy, Object, Pod, Revision, Sandbox, Service, Size, Volume,
};

impl Draft {
    /// Without what the API server assigns, such as the UID.
    pub fn to_object(&self, key: &Key) -> Object {
        let Draft { owner, labels, annotations, spec } = self.clone();
        let meta = Meta { key: key.clone(), labels, annotations, controller: owner, ..Meta::default() };
        match spec {
            DraftSpec::Pod(spec) => Pod { meta, size: Size::of_spec(&spec), ..Pod::default() }.into(),
            DraftSpec::Sandbox(blueprint) => Sandbox { meta, blueprint, ..Sandbox::default() }.into(),
            DraftSpec::Service(routing) => Service { meta, headless: true, routing }.into(),
            DraftSpec::Volume(_) => Volume { meta }.into(),
            DraftSpec::NetworkPolicy(spec) => NetworkPolicy { meta, spec }.into(),
            DraftSpec::Revision { number, template } => Revision { meta, number, template }.into(),
        }
    }
}

impl Verb {
    /// Makes the change that a patch asks for. Reads, creates and deletes change nothing here.
    pub fn apply_to(&self, object: &mut Object) {
        match (self.clone(), object) {
            (Verb::Edit(_, edit), object) => apply_edit(edit, object),
            (Verb::SetStatus(_, Status::Sandbox(status)), Object::Sandbox(it)) => {
                Arc::make_mut(it).status = status
            }
            (Verb::SetStatus(_, Status::Pool(status)), Object::Pool(it)) => Arc::make_mut(it).status = status,
            (Verb::SetStatus(_, Status::Claim(status)), Object::Claim(it)) => {
                Arc::make_mut(it).status = status
            }
            (Verb::Resize(_, to), Object::Pod(it)) => {
                Arc::make_mut(it).size.0.extend(to.containers.0.into_iter().chain(to.sidecars.0));
            }
            (Verb::Repair(_, Repair::Service(routing)), Object::Service(it)) => {
                Arc::make_mut(it).routing = routing
            }
            (Verb::Repair(_, Repair::NetworkPolicy(spec)), Object::NetworkPolicy(it)) => {
                Arc::make_mut(it).spec = spec
            }
            _ => {}
        }
    }
}

fn apply_edit(edit: Edit, object: &mut Object) {
    let meta = object.meta_mut();
    merge(&mut meta.labels, edit.labels);
    merge(&mut meta.annotations, edit.annotations);
    let kept = meta.controller.take().filter(|owner| Some(&owner.uid) != edit.disown.as_ref());
    meta.has_dated_owner &= edit.owner.is_none() && kept.is_some();
    meta.controller = edit.owner.or(kept);
    if let Object::Sandbox(sandbox) = object {
        let Blueprint { pod_metadata: template, pod_spec, .. } = &mut Arc::make_mut(sandbox).blueprint;
        edit.pod_spec.into_iter().for_each(|sized| *pod_spec = sized);
        merge(&mut template.labels, edit.pod_labels);
        merge(&mut template.annotations, edit.pod_annotations);
    }
}

fn merge(entries: &mut Labels, changes: Changes) {
    entries.retain(|key, _| !changes.contains_key(key));
    entries.extend(changes.into_iter().filter_map(|(key, value)| Some((key, value?))));
}
