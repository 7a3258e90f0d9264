//! The simulator's API server and the real one get the same random requests, and must agree.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use berm_core::api::{Call, Changes, Draft, DraftSpec, Edit, Outcome, Status, Verb};
use berm_core::keys::label;
use berm_core::view::{
    Collection, Json, Key, Kind, Meta, Object, Owner, Phase, Ref, Sandbox, SandboxStatus, Stamp,
};
use berm_core::{Event, Step, Time};
use berm_harness::{Namespace, PATIENCE, POD};
use berm_sim::server::{Change, Server};
use berm_sim::users::Image;
use fastrand::Rng;
use kube::api::DeleteParams;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::watch;
use crate::kube_api::call::execute;
use crate::kube_api::{Consistency, transport, wire};
use crate::test_cluster;

const KINDS: [Kind; 2] = [Kind::Sandbox, Kind::Pod];
/// Owns what has no other owner, and is never deleted.
const ANCHOR: &str = "anchor";

/// A value in the model, and its counterpart on the real server.
type Both<T> = [T; 2];

struct Pair {
    model: Server,
    real: Namespace,
    /// Every UID and resourceVersion that each name has had, for current and stale preconditions.
    stamps: BTreeMap<Ref, Vec<Both<Stamp>>>,
    watches: BTreeMap<Kind, mpsc::Receiver<Event>>,
    _watching: JoinSet<()>,
    /// How often each verb ended in each way.
    seen: BTreeMap<(&'static str, &'static str), u32>,
}

#[tokio::test]
async fn the_simulated_api_server_behaves_like_the_real_one() -> Result<()> {
    let mut pair = Pair::start().await?;
    let mut rng = Rng::with_seed(1);
    for round in 0..1500 {
        pair.random_request(&mut rng).await.with_context(|| format!("request {round}"))?;
    }
    for verb in ["create", "edit", "set-status", "delete"] {
        assert!(
            ["done", "conflict"].iter().all(|end| pair.seen.contains_key(&(verb, end))),
            "{:?}",
            pair.seen
        );
    }
    for rare in
        [("create", "refused"), ("delete", "graceful"), ("delete", "collected"), ("edit", "no change")]
    {
        assert!(pair.seen.contains_key(&rare), "{rare:?} never happened: {:?}", pair.seen);
    }
    Ok(())
}

impl Pair {
    async fn start() -> Result<Pair> {
        let real = test_cluster::shared().await?.namespace().await?;
        real.create(berm_harness::prelude::sandbox(ANCHOR)).await?;
        let (mut watches, mut watching) = (BTreeMap::new(), JoinSet::new());
        for kind in KINDS {
            let (sender, mut events) = mpsc::channel(16);
            watching.spawn(watch::follow(
                real.client(),
                Collection { kind, namespace: Some(real.name().into()) },
                Consistency::MostRecent,
                sender,
                <_>::default(),
            ));
            timeout(PATIENCE, events.recv()).await?.context("no list")?;
            watches.insert(kind, events);
        }
        let (model, stamps, seen) = Default::default();
        let mut pair = Pair { model, real, stamps, watches, _watching: watching, seen };
        let anchor = pair.object_ref(Kind::Sandbox, ANCHOR);
        let meta = Meta { key: anchor.key.clone(), ..Meta::default() };
        pair.model.create(Sandbox { meta, ..Sandbox::default() }.into(), Time(0));
        pair.record_stamps(&anchor).await?;
        Ok(pair)
    }

    fn object_ref(&self, kind: Kind, name: &str) -> Ref {
        Ref::new(kind, Key { namespace: self.real.name().into(), name: name.into() })
    }

    async fn random_request(&mut self, rng: &mut Rng) -> Result<()> {
        let object_ref = self.object_ref(KINDS[rng.usize(..2)], ["a", "b"][rng.usize(..2)]);
        let history = self.stamps.get(&object_ref).map_or(&[][..], Vec::as_slice);
        let stamps =
            if rng.u8(..3) > 0 { history.last() } else { rng.choice(history.iter().rev().take(6)) }.cloned();
        let verbs = match (rng.u8(..10), stamps) {
            (0..=2, _) | (_, None) => self.drafts(&object_ref, rng).map(Verb::Create),
            (3..=5, Some(stamps)) => {
                let edit = edit(object_ref.kind, rng);
                stamps.map(|stamp| Verb::Edit(stamp, edit.clone()))
            }
            (6 | 7, _) if object_ref.kind == Kind::Pod => {
                return self.node_acts(&object_ref, rng.bool()).await;
            }
            (6 | 7, Some(stamps)) => {
                let status =
                    SandboxStatus { node: Some(rng.u8(..2).to_string().into()), ..SandboxStatus::default() };
                stamps.map(|stamp| Verb::SetStatus(stamp, Status::Sandbox(status.clone())))
            }
            (_, Some(stamps)) => {
                let by_version = rng.bool();
                stamps.map(|stamp| Verb::Delete(stamp.uid, by_version.then_some(stamp.version)))
            }
        };
        self.send(&object_ref, verbs).await
    }

    fn drafts(&self, object_ref: &Ref, rng: &mut Rng) -> Both<Draft> {
        let same_name = Ref::new(Kind::Sandbox, object_ref.key.clone());
        let has_sandbox = object_ref.kind == Kind::Pod && self.model.object(&same_name).is_some();
        let owner = if has_sandbox { same_name } else { self.object_ref(Kind::Sandbox, ANCHOR) };
        let spec = match (object_ref.kind, rng.u8(..8)) {
            (Kind::Pod, 0) => DraftSpec::Pod(Image::InvalidPod.blueprint().pod_spec),
            (Kind::Pod, _) => {
                let mut spec = Image::One.blueprint().pod_spec.to_map();
                spec.insert("schedulerName".into(), "this-test".into());
                DraftSpec::Pod(Json::new(spec))
            }
            (_, 0) => DraftSpec::Sandbox(Image::InvalidSandbox.blueprint()),
            (_, _) => {
                // To the real server, but not to the core, an empty map in a spec differs from an absent one.
                let mut blueprint = Image::One.blueprint();
                blueprint.pod_metadata.labels.insert("kept".into(), "always".into());
                DraftSpec::Sandbox(blueprint)
            }
        };
        self.stamps[&owner].last().unwrap().clone().map(|stamp| Draft {
            owner: Some(Owner {
                kind: Kind::Sandbox.name().into(),
                name: owner.key.name.clone(),
                uid: stamp.uid,
            }),
            labels: [(label::NAME_HASH.into(), "0".into())].into_iter().collect(),
            annotations: Default::default(),
            spec: spec.clone(),
        })
    }

    async fn send(&mut self, object_ref: &Ref, verbs: Both<Verb>) -> Result<()> {
        let [for_model, for_real] =
            verbs.map(|verb| Call::new(Step::Confirm, object_ref.clone(), object_ref.clone(), verb));
        let (expected, change) = self.model.serve(&for_model, Time(0));
        let outcome = execute(&self.real.client(), &for_real).await;
        assert_eq!(outcome.name(), expected.name(), "{for_model:?} ended as {outcome:?}");

        let verb = for_model.verb.name();
        let is_graceful = change.as_ref().is_some_and(|it| verb == "delete" && it.new.is_some());
        let is_no_op = change.is_none() && matches!(outcome, Outcome::Done(_));
        let end = if is_graceful {
            "graceful"
        } else if is_no_op {
            "no change"
        } else {
            outcome.name()
        };
        *self.seen.entry((verb, end)).or_default() += 1;
        self.compare(object_ref, change).await?;

        while let Some(orphan) = { self.model.garbage().next() } {
            *self.seen.entry(("delete", "collected")).or_default() += 1;
            let change = self.model.collect(&orphan, Time(0));
            self.compare(&orphan, change).await?;
        }
        Ok(())
    }

    /// Binds the pod, or else ends it: by failing, or if it is terminating, by removing it.
    async fn node_acts(&mut self, object_ref: &Ref, ends: bool) -> Result<()> {
        let Some(Object::Pod(pod)) = self.model.object(object_ref).cloned() else { return Ok(()) };
        let name = object_ref.key.name.as_str();
        let mut update = |change: fn(&mut berm_core::view::Pod)| {
            self.model.update(object_ref, |object| {
                let Object::Pod(pod) = object else { unreachable!() };
                change(Arc::make_mut(pod));
            })
        };
        let change = if pod.node.is_none() {
            let binding = json!({"metadata": {"name": name}, "target": {"name": "elsewhere"}});
            let requests = wire::collection(Kind::Pod, Some(self.real.name()));
            let bind = requests.create_subresource(
                "binding",
                name,
                &Default::default(),
                binding.to_string().into(),
            )?;
            transport::send(&self.real.client(), bind).await?;
            update(|pod| pod.node = Some("elsewhere".into()))
        } else if !ends {
            None
        } else if pod.meta.terminating {
            self.real.delete_with(POD, name, &DeleteParams::default().grace_period(0)).await?;
            self.model.delete_now(object_ref, Time(0))
        } else {
            self.real.patch_subresource(POD, name, "status", json!({"status": {"phase": "Failed"}})).await?;
            update(|pod| pod.phase = Phase::Failed)
        };
        self.compare(object_ref, change).await
    }

    async fn compare(&mut self, object_ref: &Ref, change: Option<Change>) -> Result<()> {
        if let Some(expected) = change.as_ref().and_then(Change::observation) {
            let watched = self.next_event(object_ref, expected.object.is_none()).await?;
            assert_eq!(
                watched.as_ref().map(comparable),
                expected.object.as_ref().map(comparable),
                "the watch of {object_ref}"
            );
        }
        self.record_stamps(object_ref).await
    }

    /// A pod that goes at once is first marked as terminating. The model leaves that event out.
    async fn next_event(&mut self, object_ref: &Ref, expects_removal: bool) -> Result<Option<Object>> {
        let events = self.watches.get_mut(&object_ref.kind).unwrap();
        loop {
            let Event::Watched(about, seen) = timeout(PATIENCE, events.recv()).await?.unwrap() else {
                continue;
            };
            assert_eq!(about, *object_ref);
            if !(expects_removal && seen.object.as_ref().is_some_and(|it| it.meta().terminating)) {
                return Ok(seen.object);
            }
        }
    }

    /// Reads both, and checks that they agree, also on whether the UID and the version moved.
    async fn record_stamps(&mut self, object_ref: &Ref) -> Result<()> {
        let read = Call::new(Step::Confirm, object_ref.clone(), object_ref.clone(), Verb::Read);
        let expected = self.model.object(object_ref).cloned();
        let real = berm_harness::poll(|| async {
            let outcome = execute(&self.real.client(), &read).await;
            let Outcome::Done(Some(seen)) = outcome else { anyhow::bail!("{outcome:?}") };
            // The garbage collector may not yet have deleted a pod that lacks the watched label.
            let agrees = object_ref.key.name == ANCHOR
                || seen.object.as_ref().map(comparable) == expected.as_ref().map(comparable);
            Ok(agrees.then_some(seen.object))
        });
        let real = real.await?.with_context(|| format!("{object_ref} never became {expected:?}"))?;
        let Some((model, real)) = expected.zip(real) else { return Ok(()) };

        let (now, history) =
            ([model.meta().stamp(), real.meta().stamp()], self.stamps.entry(object_ref.clone()).or_default());
        if let Some(before) = history.last() {
            let moved = |side: usize| {
                (now[side].uid == before[side].uid, now[side].version.cmp(&before[side].version))
            };
            assert_eq!(moved(1), moved(0), "{object_ref}");
        }
        if history.last() != Some(&now) {
            history.push(now);
        }
        Ok(())
    }
}

fn edit(kind: Kind, rng: &mut Rng) -> Edit {
    let mut changes = |key: &str| -> Changes { [(key.into(), (rng.u8(..3) > 0).then(|| "0".into()))].into() };
    let pod_labels = if kind == Kind::Sandbox { changes("tier") } else { Changes::new() };
    Edit { labels: changes(label::NAME_HASH), annotations: changes("note"), pod_labels, ..Edit::default() }
}

/// All that the two servers must agree on.
fn comparable(object: &Object) -> String {
    let Meta { generation, terminating, labels, annotations, controller, .. } = object.meta();
    let meta = (generation, terminating, labels, annotations, controller.as_ref().map(|owner| &owner.name));
    match object {
        Object::Sandbox(sandbox) => {
            format!("{meta:?} {:?} {:?}", sandbox.blueprint.pod_metadata, sandbox.status)
        }
        Object::Pod(pod) => format!("{meta:?} {:?} {:?}", pod.phase, pod.node),
        other => format!("{other:?}"),
    }
}
