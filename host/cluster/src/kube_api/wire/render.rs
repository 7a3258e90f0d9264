//! The core's calls and notices as HTTP requests.

use anyhow::{Context, Result};
use berm_core::Time;
use berm_core::api::{Call, Changes, Draft, DraftSpec, Edit, Repair, Resize, Status, Verb};
use berm_core::report::Notice;
use berm_core::view::{Key, Kind, Owner, Ref, Size};
use berm_policy::one_line;
use http::header::{CONTENT_TYPE, HeaderValue};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Map, Value, json};

use super::blueprint::BlueprintSpec;
use super::paths::{api_version, collection};
use super::resources::{ClaimStatus, PoolStatus, SandboxStatus};
use super::{parts, revision};

pub(crate) const FIELD_MANAGER: &str = "berm";
/// The API server's limit on an Event.
const MAX_NOTE: usize = 1024;

type Request = http::Request<Vec<u8>>;

pub(crate) fn request(call: &Call) -> Result<Request> {
    let (Call { target, verb, .. }, (uid, version)) = (call, call.preconditions());
    let preconditions = Preconditions {
        uid: uid.map(|uid| uid.0.to_string()),
        resource_version: version.map(|it| it.0.to_string()),
    };
    let (name, requests) = (target.key.name.as_str(), collection(target.kind, Some(&target.key.namespace)));
    Ok(match verb {
        // Unlike a 404, an empty list has a resourceVersion at which the object was absent.
        Verb::Read => {
            requests.list(&ListParams::default().fields(&format!("metadata.name={}", escaped(name))))
        }
        Verb::Create(draft) if target.kind == Kind::Revision => {
            requests.create(&post_params(), revision::as_go_prints(&manifest(target, draft)?).into_bytes())
        }
        Verb::Create(draft) => {
            requests.create(&post_params(), serde_json::to_vec(&manifest(target, draft)?)?)
        }
        // A strategic patch merges owners by UID, so owners other than the controller are kept.
        Verb::Edit(_, edit) if target.kind.is_part() => {
            requests.patch(name, &patch_params(), &Patch::Strategic(patch(target, &preconditions, edit)?))
        }
        Verb::Repair(_, repair) => {
            let mut request =
                requests.patch(name, &patch_params(), &Patch::Merge(replacements(&preconditions, repair)))?;
            request
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("application/json-patch+json"));
            Ok(request)
        }
        Verb::Delete(..) if call.foreground => {
            requests.delete(name, &DeleteParams::foreground().preconditions(preconditions))
        }
        Verb::Edit(_, edit) => {
            requests.patch(name, &patch_params(), &Patch::Merge(patch(target, &preconditions, edit)?))
        }
        Verb::SetStatus(_, status) => requests.patch_subresource(
            "status",
            name,
            &patch_params(),
            &Patch::Merge(status_patch(&preconditions, status)),
        ),
        Verb::Resize(_, resize) => requests.patch_subresource(
            "resize",
            name,
            &patch_params(),
            &Patch::Strategic(resize_patch(&preconditions, resize)),
        ),
        Verb::Delete(..) => requests.delete(name, &DeleteParams::background().preconditions(preconditions)),
    }?)
}

/// Users write the names in references, so one may hold field selector syntax, or be too long for a URL.
fn escaped(name: &str) -> String {
    let name: String = name.chars().take(Key::MAX_NAME + 1).collect();
    name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

fn patch_params() -> PatchParams {
    // Nobody would read the warnings, and finding them costs the API server a second parse.
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }.validation_ignore()
}

pub(crate) fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

fn manifest(target: &Ref, draft: &Draft) -> Result<Value> {
    let metadata = json!({
        "namespace": target.key.namespace,
        "name": target.key.name,
        "ownerReferences": draft.owner.as_ref().map(owners).transpose()?,
        "labels": draft.labels,
        "annotations": draft.annotations,
    });
    let mut manifest =
        json!({"apiVersion": api_version(target.kind), "kind": target.kind.name(), "metadata": metadata});
    let spec = match &draft.spec {
        DraftSpec::Revision { number, template } => {
            (manifest["revision"], manifest["data"]) = (json!(number), json!(revision::Data::from(template)));
            return Ok(manifest);
        }
        DraftSpec::Pod(spec) | DraftSpec::Volume(spec) | DraftSpec::NetworkPolicy(spec) => {
            spec.to_map().into()
        }
        DraftSpec::Service(routing) => {
            json!({"clusterIP": "None", "selector": routing.selector, "ports": parts::ports(routing)})
        }
        DraftSpec::Sandbox(blueprint) => json!(BlueprintSpec::from(blueprint)),
    };
    manifest["spec"] = spec;
    Ok(manifest)
}

fn owners(Owner { kind, name, uid }: &Owner) -> Result<Value> {
    let known =
        Kind::ALL.into_iter().find(|known| known.name() == kind).context("an owner of an unknown kind")?;
    Ok(json!([{
        "apiVersion": api_version(known),
        "kind": kind,
        "name": name,
        "uid": uid.0,
        "controller": true,
        "blockOwnerDeletion": true,
    }]))
}

fn patch(target: &Ref, preconditions: &Preconditions, edit: &Edit) -> Result<Value> {
    let mut patch = json!({"metadata": changed(&edit.labels, &edit.annotations)});
    add_preconditions(&mut patch, preconditions);
    if let Some(owner) = &edit.owner {
        patch["metadata"]["ownerReferences"] = owners(owner)?;
    }
    if let Some(owner) = &edit.disown {
        patch["metadata"]["ownerReferences"] =
            if target.kind.is_part() { json!([{"$patch": "delete", "uid": owner.0}]) } else { Value::Null };
    }
    let pod_metadata = changed(&edit.pod_labels, &edit.pod_annotations);
    if !pod_metadata.is_empty() {
        patch["spec"] = json!({"podTemplate": {"metadata": pod_metadata}});
    }
    if let Some(spec) = &edit.pod_spec {
        patch["spec"]["podTemplate"]["spec"]["containers"] = spec.to_map().remove("containers").into();
    }
    Ok(patch)
}

/// A JSON patch, since a merge would keep the keys that someone added to a selector.
fn replacements(preconditions: &Preconditions, repair: &Repair) -> Value {
    let mut fields = vec![
        ("/metadata/uid", json!(preconditions.uid)),
        ("/metadata/resourceVersion", json!(preconditions.resource_version)),
    ];
    match repair {
        Repair::Service(routing) => fields
            .extend([("/spec/selector", json!(routing.selector)), ("/spec/ports", parts::ports(routing))]),
        Repair::NetworkPolicy(spec) => fields.push(("/spec", spec.to_map().into())),
    }
    fields.into_iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect()
}

fn changed(labels: &Changes, annotations: &Changes) -> Map<String, Value> {
    let fields = [("labels", labels), ("annotations", annotations)].into_iter();
    fields
        .filter(|(_, changes)| !changes.is_empty())
        .map(|(field, changes)| (field.into(), json!(changes)))
        .collect()
}

/// An empty field is sent as null, which removes it. A PUT without the whole object would make the
/// API server forget who manages its labels and annotations.
fn status_patch(preconditions: &Preconditions, status: &Status) -> Value {
    let mut object = json!({});
    add_preconditions(&mut object, preconditions);
    object["status"] = match status {
        Status::Sandbox(status) => json!(SandboxStatus::from(status)),
        Status::Pool(status) => json!(PoolStatus::from(status)),
        Status::Claim(status) => json!(ClaimStatus::from(status)),
    };
    object
}

/// A strategic patch merges containers by name, so containers that admission injected are kept.
fn resize_patch(preconditions: &Preconditions, Resize { containers, sidecars }: &Resize) -> Value {
    let mut pod = json!({});
    add_preconditions(&mut pod, preconditions);
    for (field, Size(sizes)) in [("containers", containers), ("initContainers", sidecars)] {
        if !sizes.is_empty() {
            pod["spec"][field] =
                sizes.iter().map(|(name, size)| json!({"name": name, "resources": size})).collect();
        }
    }
    pod
}

fn add_preconditions(object: &mut Value, preconditions: &Preconditions) {
    object["metadata"]["uid"] = json!(preconditions.uid);
    object["metadata"]["resourceVersion"] = json!(preconditions.resource_version);
}

/// Shortened as needed to stay a valid name.
pub(crate) fn suffixed(name: &str, suffix: &str) -> String {
    let stem = &name[..name.floor_char_boundary(Key::MAX_NAME - suffix.len())];
    format!("{}{suffix}", stem.trim_end_matches(['.', '-']))
}

pub(crate) fn event(notice: &Notice, now: Time) -> Result<Request> {
    let Ref { kind, key } = &notice.regarding;
    let suffix = format!(".{:016x}", fastrand::u64(..));
    let event = json!({
        "metadata": {"name": suffixed(&key.name, &suffix)},
        "eventTime": format!("{:.6}", now.timestamp()),
        "type": if notice.warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "action": "Reconcile",
        "note": one_line(&notice.message, MAX_NOTE),
        "regarding": {
            "apiVersion": api_version(*kind),
            "kind": kind.name(),
            "namespace": key.namespace,
            "name": key.name,
            "uid": notice.uid.0,
        },
        "reportingController": format!("{}-controller", kind.name().to_lowercase()),
        "reportingInstance": FIELD_MANAGER,
    });
    let events =
        kube::core::Request::new(format!("/apis/events.k8s.io/v1/namespaces/{}/events", key.namespace));
    Ok(events.create(&post_params(), serde_json::to_vec(&event)?)?)
}
