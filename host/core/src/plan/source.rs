//! What a pool's Sandboxes are made from: its template, or the last good revision of that (G9).

use super::{Plan, Planner};
use crate::api::{Draft, DraftSpec};
use crate::cache::{Cache, MadeFrom};
use crate::keys::{annotation, label};
use crate::status::{RolloutRecord, SandboxState};
use crate::util::{Digest, name_hash};
use crate::view::{Amounts, Blueprint, Kind, Owner, Pool, Revision, Sandbox, Template, View};
use crate::{Labels, Text};

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Template(&'a Template),
    Revision(&'a Revision),
}

impl<'a> Source<'a> {
    pub fn template_name(self) -> &'a Text {
        match self {
            Source::Template(template) => &template.meta.key.name,
            Source::Revision(revision) => &revision.template.name,
        }
    }

    pub fn blueprint(self) -> &'a Blueprint {
        match self {
            Source::Template(template) => &template.blueprint,
            Source::Revision(revision) => &revision.template.blueprint,
        }
    }

    pub fn content_hash(self) -> Text {
        match self {
            Source::Template(template) => template.blueprint.content_hash(),
            Source::Revision(revision) => revision.template.hash.clone(),
        }
    }

    pub fn id(self, pool: &Pool) -> Text {
        pool.revision_id(self.template_name(), &self.content_hash())
    }

    /// A Sandbox to create. `shared` labels go on it and in its pod template.
    pub fn draft(self, mut blueprint: Blueprint, owner: Owner, mut shared: Labels) -> Draft {
        shared.insert(label::TEMPLATE_REF_HASH.into(), name_hash(self.template_name()));
        blueprint.pod_metadata.labels.extend(shared.clone());
        let annotations =
            Labels::from_iter([(annotation::TEMPLATE_REF.into(), self.template_name().clone())]);
        Draft { owner: Some(owner), labels: shared, annotations, spec: DraftSpec::Sandbox(blueprint) }
    }

    pub fn matcher(self) -> Matcher {
        Matcher {
            name_hash: name_hash(self.template_name()),
            content_hash: self.content_hash(),
            blueprint: self.blueprint().digest(),
        }
    }

    /// For a member that a claim took at this size.
    pub fn matcher_at(self, size: Option<&Amounts>) -> Matcher {
        let Some(size) = size else { return self.matcher() };
        let sized =
            Blueprint { pod_spec: size.applied_to(&self.blueprint().pod_spec), ..self.blueprint().clone() };
        Matcher { blueprint: sized.digest(), ..self.matcher() }
    }
}

/// Tells whether Sandboxes were made from one source.
pub(super) struct Matcher {
    name_hash: Text,
    content_hash: Text,
    blueprint: Digest,
}

impl Matcher {
    pub fn is_exact(&self, made_from: &MadeFrom) -> bool {
        made_from.name_hash.as_ref() == Some(&self.name_hash)
            && made_from.content_hash.as_ref() == Some(&self.content_hash)
    }

    /// Another controller's hashes differ from ours, so content decides. Metadata needs no new pod.
    pub fn is_outdated(&self, made_from: &MadeFrom) -> bool {
        made_from.name_hash.as_ref() != Some(&self.name_hash)
            || (!self.is_exact(made_from) && made_from.blueprint != self.blueprint)
    }

    /// Likewise, but metadata counts where it may be what the API server refused.
    pub fn is_stale(&self, sandbox: &Sandbox) -> bool {
        let made_from = MadeFrom::of(sandbox);
        let is_invalid = made_from.content_hash.is_some() && matches!(sandbox.state(), SandboxState::Invalid);
        self.is_outdated(&made_from) || (is_invalid && !self.is_exact(&made_from))
    }
}

/// Whether the pool asks for gradual rollouts, and can have them.
pub(super) fn rolls_out(cache: &Cache, pool: &Pool) -> bool {
    pool.is_gradual() && cache.is_listed(Kind::Revision, &pool.meta.key.namespace)
}

/// Whether a change of template removes the pool's Ready members at once.
///
/// A pool with a record had the right to its revisions. That may be back soon, so its members stay.
pub(super) fn recreates(cache: &Cache, pool: &Pool) -> bool {
    pool.recreates && !rolls_out(cache, pool) && !(pool.is_gradual() && RolloutRecord::read(pool).is_some())
}

/// The revision that the pool's record names. Only good ones are stored, so without a record it is the newest.
pub(super) fn good_revision<'a>(cache: &'a Cache, pool: &Pool) -> Option<&'a Revision> {
    if !rolls_out(cache, pool) {
        return None;
    }
    match RolloutRecord::read(pool) {
        Some(record) => stored_revision(cache, pool, &record.good),
        None => cache
            .revisions_of(&pool.meta.key)
            .filter(|it| !it.meta.terminating && it.meta.is_controlled_by(&pool.meta) && is_sound(it, pool))
            .max_by_key(|it| it.number),
    }
}

pub(super) fn stored_revision<'a>(cache: &'a Cache, pool: &Pool, id: &str) -> Option<&'a Revision> {
    cache.get::<Revision>(&pool.revision_place(id).key).map(AsRef::as_ref).filter(|it| is_sound(it, pool))
}

fn is_sound(revision: &Revision, pool: &Pool) -> bool {
    revision.meta.parse_error.is_none()
        && revision.to_ref() == pool.revision_place(&Source::Revision(revision).id(pool))
}

/// Passes once the revision that the record names is in the cache, or a live read shows that it is gone.
pub(super) fn confirm_revision(planner: &mut Planner, pool: &Pool) -> Plan {
    let cache = planner.cache;
    if rolls_out(cache, pool)
        && !cache.is_forbidden(Kind::Revision, &pool.meta.key.namespace)
        && let Some(record) = RolloutRecord::read(pool)
        && stored_revision(cache, pool, &record.good).is_none()
    {
        let reads = [pool.to_ref(), pool.revision_place(&record.good)];
        return reads.map(|it| planner.confirm_after(it, &record.good)).into_iter().collect();
    }
    Ok(())
}

/// The template whose NetworkPolicy covers this revision's pods. Nothing may start from it without one.
pub(super) fn template_of<'a>(cache: &'a Cache, revision: &Revision) -> Option<&'a Template> {
    let template = cache.get::<Template>(&revision.meta.key.sibling(&revision.template.name))?;
    (!template.meta.terminating).then_some(template)
}
