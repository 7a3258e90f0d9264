//! Until a new revision has proved itself, claims are served from the last good one, and an old member goes
//! only once its successor is Ready.

use std::collections::{BTreeMap, BTreeSet};

use berm_core::api::{Draft, DraftSpec, Verb};
use berm_core::hook::{Action, Answer, Input, Question, Ruling};
use berm_core::keys::{annotation, label};
use berm_core::status::{RolloutRecord, RolloutState};
use berm_core::view::{Kind, Object, Pool, Ref, Revision, Sandbox, Template, Uid, View};
use berm_core::{Digest, Step, Text};

use super::{Check, Invariant, Scene, ensure};
use crate::leader::Sent;
use crate::server::{Change, Server};
use crate::users::{Image, POOL, place};

#[derive(Clone, Debug, Default, Hash)]
pub struct NoBadRollout {
    protection: Protection,
    /// The hash labels and blueprints of the Sandboxes that were ever Ready.
    worked: BTreeSet<Text>,
    /// The hashes and pod specs of the revisions that were ever stored.
    stored: BTreeSet<(Text, Digest)>,
    canaries: BTreeSet<Uid>,
    was_taken_off: bool,
    has_made_way: bool,
    /// By term: the lowest target that the leader had.
    targets: BTreeMap<u32, u32>,
    /// How many Ready or claimed members the pool has lost: in all, and by each term's deletes.
    lost: u32,
    deleted: BTreeMap<u32, u32>,
}

#[derive(Clone, Debug, Default, Hash)]
enum Protection {
    #[default]
    NotYet,
    /// The pool has had a good revision ever since. These leaders know, and have no older request left.
    Known(BTreeSet<u32>),
    Lapsed,
}

/// The pool's good revision, and whether that one's template is still there.
pub(super) fn good_revision<'a>(
    get: impl Fn(&Ref) -> Option<&'a Object>,
    pool: &Pool,
) -> Option<(&'a Revision, bool)> {
    let record = RolloutRecord::read(pool).filter(|_| pool.is_gradual())?;
    let revision = Revision::unwrap(get(&pool.revision_place(&record.good))?)?;
    let template = get(&place(Kind::Template, &revision.template.name));
    Some((revision, template.is_some_and(|it| !it.meta().terminating)))
}

fn is_protected<'a>(get: impl Fn(&Ref) -> Option<&'a Object>) -> bool {
    let pool = get(&place(Kind::Pool, POOL)).and_then(Pool::unwrap);
    let good = pool.and_then(|pool| good_revision(&get, pool));
    good.is_some_and(|(revision, has_template)| has_template && revision.meta.label(label::POOL).is_some())
}

fn is_ready_member(sandbox: &Sandbox) -> bool {
    let meta = &sandbox.meta;
    let is_member = meta.controller_of(Kind::Pool).is_some() && meta.label(label::CANARY).is_none();
    is_member && sandbox.status.conditions.is_ready() && !meta.terminating && meta.parse_error.is_none()
}

impl NoBadRollout {
    fn follow_protection(&mut self, Scene { server, leaders, .. }: &Scene) {
        match (&mut self.protection, is_protected(|place| server.object(place))) {
            (Protection::NotYet, true) => self.protection = Protection::Known(BTreeSet::new()),
            (Protection::Known(_), false) => self.protection = Protection::Lapsed,
            (Protection::Known(terms), true) => {
                let idle = leaders.iter().filter(|it| it.core.open_calls() == 0);
                terms.extend(idle.filter(|it| is_protected(|place| it.core.object(place))).map(|it| it.term));
            }
            (Protection::NotYet, false) | (Protection::Lapsed, _) => {}
        }
    }

    fn knows_protection(&self, sent: &Sent) -> bool {
        matches!(&self.protection, Protection::Known(terms) if terms.contains(&sent.term))
    }

    fn sandbox_changed(&mut self, server: &Server, change: &Change, by: Option<&Sent>) -> Check {
        let (old, new) = change.of::<Sandbox>();
        if let Some(Sandbox { meta, blueprint, status, .. }) = new {
            let hash = meta.label(label::BLUEPRINT_HASH);
            if status.conditions.is_ready() {
                self.worked
                    .extend(hash.map(Text::from).into_iter().chain([blueprint.digest().to_string().into()]));
            }
            self.canaries
                .extend(by.filter(|it| it.call.step == Step::CreateCanary).map(|_| meta.uid.clone()));
            if meta.controller_of(Kind::Claim).is_some() && self.canaries.remove(&meta.uid) {
                let hash = old.and_then(|it| it.meta.label(label::BLUEPRINT_HASH));
                let is_proved = self.stored.iter().any(|(stored, _)| Some(stored.as_str()) == hash);
                ensure!(is_proved || self.was_taken_off, "the canary {} is handed out", meta.uid.0);
            }
        }
        let is_owned_by =
            |it: Option<&Sandbox>, kind| it.is_some_and(|it| it.meta.controller_of(kind).is_some());
        let is_taken = is_owned_by(old, Kind::Pool) && is_owned_by(new, Kind::Claim);
        self.lost += u32::from(is_taken && !old.is_some_and(is_ready_member));
        let Some(lost) = old.filter(|it| is_ready_member(it) && !new.is_some_and(is_ready_member)) else {
            return Ok(());
        };
        self.lost += 1;
        let Some(sent) = by.filter(|it| it.call.actor.kind == Kind::Pool && self.knows_protection(it)) else {
            return Ok(());
        };
        let own = self.deleted.entry(sent.term).or_default();
        *own += 1;
        // The leader may not have heard of any other loss.
        let left = server.all::<Sandbox>().filter(|it| is_ready_member(it)).count() as u32 + self.lost - *own;
        let target = self.targets.get(&sent.term).copied().unwrap_or(0);
        let least = target - u32::from(self.has_made_way && target > 1);
        ensure!(left >= least, "removing {} leaves {left} Ready, for a target of {target}", lost.meta.uid.0);
        Ok(())
    }
}

impl Invariant for NoBadRollout {
    fn answered(&mut self, term: u32, question: &Question, answer: &Answer) {
        let Input::Scale(pool) = &question.input else { return };
        let target = match answer.ruling {
            Ruling::Verdict { action: Action::Scale(action), .. } => action.target,
            _ => pool.previous_target,
        };
        let lowest = self.targets.entry(term).or_insert(u32::MAX);
        *lowest = target.min(pool.max_replicas).min(*lowest);
    }

    fn sent(&mut self, _: &Scene, sent: &Sent) -> Check {
        if let Verb::Create(Draft { spec: DraftSpec::Sandbox(blueprint), .. }) = &sent.call.verb
            && sent.call.step != Step::CreateCanary
            && self.knows_protection(sent)
        {
            let without_size = Image::of(&blueprint.pod_spec).blueprint().pod_spec.digest();
            let is_proved = self.stored.iter().any(|(_, spec)| *spec == without_size);
            ensure!(is_proved, "{} is from a template that has not proved itself", sent.which());
        }
        Ok(())
    }

    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        self.follow_protection(scene);
        if let (old, Some(pool)) = change.of::<Pool>() {
            self.was_taken_off |=
                !pool.is_gradual() && (old.is_none_or(Pool::is_gradual) && !self.stored.is_empty());
            self.has_made_way |= RolloutRecord::read(pool).is_some_and(|it| it.made_way);
        }
        if let (None, Some(Revision { meta, template, .. })) = change.of() {
            let signs = [template.hash.clone(), template.blueprint.digest().to_string().into()];
            ensure!(signs.iter().any(|it| self.worked.contains(it)), "{} has never been Ready", meta.uid.0);
            self.stored.insert((template.hash.clone(), template.blueprint.pod_spec.digest()));
        }
        self.sandbox_changed(scene.server, change, by)
    }

    fn at_rest(&mut self, Scene { server, .. }: &Scene) -> Check {
        server
            .all::<Pool>()
            .filter(|it| it.meta.parse_error.is_none())
            .try_for_each(|it| judge_pool(server, it))
    }
}

fn judge_pool(server: &Server, pool: &Pool) -> Check {
    let members = Vec::from_iter(server.sandboxes_of(&pool.meta));
    ensure!(!members.iter().any(|it| it.is_canary()), "the pool rests with a canary");
    let good = good_revision(|place| server.object(place), pool);
    // No watch shows one that has lost its label.
    let own = server
        .all::<Revision>()
        .filter(|it| it.meta.is_controlled_by(&pool.meta) && !it.meta.labels.is_empty());
    ensure!(
        own.map(|it| &it.meta.uid).eq(good.map(|it| &it.0.meta.uid)),
        "the pool rests with the wrong revisions"
    );
    let (Some((good, has_template)), Some(record)) = (good, RolloutRecord::read(pool)) else {
        ensure!(
            pool.meta.annotation(annotation::ROLLOUT_STATUS).is_none(),
            "the pool rests with a false record"
        );
        let could_have_one =
            pool.is_gradual() && members.iter().any(|it| is_ready_member(it) && it.meta.generation == 1);
        let is_unnamed = |it: &&Sandbox| it.meta.annotation(annotation::TEMPLATE_REF).is_none();
        ensure!(!could_have_one || members.iter().any(is_unnamed), "the pool rests without a good revision");
        return Ok(());
    };
    let template = server.get::<Template>(&pool.meta.key.sibling(&pool.template));
    let template = template.filter(|it| it.meta.parse_error.is_none());
    let is_newest = |it: &Template| {
        (&it.meta.key.name, it.blueprint.content_hash()) == (&good.template.name, good.template.hash.clone())
    };
    let is_right = match record.state {
        RolloutState::Complete => template.is_none_or(is_newest),
        RolloutState::RolledBack => !template.is_some_and(is_newest),
        RolloutState::Replacing => !has_template,
        RolloutState::Canary => false,
    };
    ensure!(is_right, "the rollout rests at {:?}", record.state);
    ensure!(Image::of(&good.template.blueprint.pod_spec).is_valid(), "the good revision is invalid");
    let is_good = |it: &&Sandbox| {
        it.meta.label(label::BLUEPRINT_HASH) == Some(&good.template.hash)
            || it.blueprint.digest() == good.template.blueprint.digest()
    };
    ensure!(!has_template || members.iter().all(is_good), "a member of an earlier revision is left behind");
    Ok(())
}
