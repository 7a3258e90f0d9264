//! The claim, pool, template, Sandbox and pod that are related to one object, as they are stored.

use anyhow::{Result, anyhow};
use berm_core::diagnosis::Diagnosis;
use berm_core::status::{CauseKind, Reason, RolloutRecord, StatusAnnotation};
use berm_core::view::{
    Claim, Conditions, ContainerState, Kind, Meta, Object, Pod, Pool, Ref, Sandbox, View, type_,
};
use berm_core::{Overlay, Text};
use berm_policy::closest;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Link {
    pub kind: &'static str,
    pub name: Text,
    pub state: String,
}

pub(super) struct Chain {
    /// What was asked about, or for a pod its Sandbox.
    pub subject: Object,
    /// The objects whose plans affect the subject.
    pub actors: Vec<Object>,
    pub links: Vec<Link>,
    pub detail: Option<Text>,
    /// What the leader last found to keep its Sandbox awake.
    pub kept_awake: Option<Text>,
    pub is_of_gradual_pool: bool,
}

impl Chain {
    pub fn around(all: &Overlay, object_ref: &Ref) -> Result<Chain> {
        let asked = all.get(object_ref).ok_or_else(|| not_found(all, object_ref))?;
        let owner = |child: &Object, kind| {
            let owner =
                all.get(&Ref::new(kind, object_ref.key.sibling(&child.meta().controller_of(kind)?.name)))?;
            child.meta().is_controlled_by(owner.meta()).then_some(owner)
        };
        let subject = match asked {
            Object::Pod(_) => {
                owner(asked, Kind::Sandbox).ok_or_else(|| anyhow!("no Sandbox controls {object_ref}"))?
            }
            other => other,
        };

        let (claim, sandbox) = match subject {
            Object::Claim(claim) => {
                let is_bound = |it: &&Object| Some(&it.meta().key.name) == claim.status.sandbox.as_ref();
                (Some(subject), children(all, &claim.meta, Kind::Sandbox).max_by_key(is_bound))
            }
            Object::Sandbox(_) => (owner(subject, Kind::Claim), Some(subject)),
            // Show one unready member, and prefer one that is failing to one that is only starting.
            Object::Pool(pool) => {
                let unready = children(all, &pool.meta, Kind::Sandbox).filter(|it| {
                    Sandbox::unwrap(it)
                        .is_some_and(|it| !it.status.conditions.is_ready() && !it.meta.terminating)
                });
                (
                    None,
                    unready.max_by_key(|it| Diagnosis::of(it).is_some_and(|it| !it.is(CauseKind::Starting))),
                )
            }
            _ => (None, None),
        };
        let pool = match (claim.and_then(Claim::unwrap), sandbox.and_then(|it| owner(it, Kind::Pool))) {
            (Some(claim), _) => Some(Ref::new(Kind::Pool, object_ref.key.sibling(&claim.pool))),
            (None, pool) => pool.or(Some(subject)).map(Object::to_ref).filter(|it| it.kind == Kind::Pool),
        };
        let stored_pool = pool.as_ref().and_then(|pool| all.get(pool)).and_then(Pool::unwrap);
        let template =
            stored_pool.map(|pool| Ref::new(Kind::Template, object_ref.key.sibling(&pool.template)));
        let revision =
            stored_pool.and_then(|pool| Some(pool.revision_place(&RolloutRecord::read(pool)?.good)));
        let revision = revision.filter(|it| all.get(it).is_some());
        let pod = sandbox.and_then(|sandbox| children(all, sandbox.meta(), Kind::Pod).next());

        let refs = [
            claim.map(Object::to_ref),
            pool,
            template,
            revision,
            sandbox.map(Object::to_ref),
            pod.map(Object::to_ref),
        ];
        let mut refs = Vec::from_iter(refs.into_iter().flatten());
        refs.extend((!refs.contains(&subject.to_ref())).then(|| subject.to_ref()));
        let link = |object_ref: Ref| Link {
            state: all.get(&object_ref).map_or("does not exist".into(), state),
            kind: object_ref.kind.name(),
            name: object_ref.key.name,
        };
        let mut containers = pod.and_then(Pod::unwrap).into_iter().flat_map(|pod| &pod.containers);
        Ok(Chain {
            subject: subject.clone(),
            kept_awake: sandbox.and_then(Sandbox::unwrap).and_then(|it| kept_awake(&it.status.conditions)),
            is_of_gradual_pool: stored_pool.is_some_and(|pool| pool.is_gradual()),
            actors: [Some(subject), claim, sandbox].into_iter().flatten().cloned().collect(),
            links: refs.into_iter().map(link).collect(),
            detail: containers
                .find(|it| !it.message.is_empty() && it.state != ContainerState::Running)
                .map(|it| it.message.clone()),
        })
    }
}

fn kept_awake(conditions: &Conditions) -> Option<Text> {
    let awake = conditions.get(type_::SUSPENDED).filter(|_| conditions.is_ready())?;
    Some(awake.message.clone()).filter(|message| !message.is_empty())
}

fn children<'a>(all: &'a Overlay, owner: &'a Meta, kind: Kind) -> impl Iterator<Item = &'a Object> {
    all.objects().filter(move |object| object.kind() == kind && object.meta().is_controlled_by(owner))
}

fn not_found(all: &Overlay, Ref { kind, key }: &Ref) -> anyhow::Error {
    let names =
        Vec::from_iter(all.objects().filter(|it| it.kind() == *kind).map(|it| it.meta().key.name.as_str()));
    let guess = closest(&key.name, &names).map(|name| format!("; did you mean {name}?")).unwrap_or_default();
    let kind = if *kind == Kind::Pod { "sandbox pod" } else { kind.name() };
    anyhow!("there is no {kind} named {:?} in the namespace {}{guess}", key.name, key.namespace)
}

fn state(object: &Object) -> String {
    let readiness = |conditions: &Conditions| match conditions.ready_reason() {
        Reason::Unset => "no status yet".into(),
        _ if conditions.is_ready() => "Ready".into(),
        reason => format!("not Ready ({reason})"),
    };
    match object {
        _ if object.meta().terminating => "being deleted".into(),
        _ if object.meta().parse_error.is_some() => "its spec cannot be read".into(),
        Object::Claim(claim) => readiness(&claim.status.conditions),
        Object::Sandbox(sandbox) if sandbox.is_canary() => {
            format!("a canary, {}", readiness(&sandbox.status.conditions))
        }
        Object::Revision(revision) => {
            format!("the last good revision, of the template {}", revision.template.name)
        }
        Object::Sandbox(sandbox) => readiness(&sandbox.status.conditions),
        Object::Pool(pool) => {
            let note = StatusAnnotation::read(&pool.meta);
            let target = note.as_ref().map_or(pool.replicas, |note| note.target);
            let remark = note.map(|note| format!(" ({})", note.cause)).unwrap_or_default();
            format!("{} of {target} ready{remark}", pool.status.ready_replicas)
        }
        Object::Pod(pod) => {
            let node = pod.node.as_ref().map_or("with no node".into(), |node| format!("on {node}"));
            format!("{} {node}, {}", pod.phase.name(), if pod.is_healthy() { "ready" } else { "not ready" })
        }
        other => StatusAnnotation::read(other.meta()).map_or("exists".into(), |note| note.cause.to_string()),
    }
}
