//! A template, and the Sandboxes that are made from it.

use smol_str::format_smolstr;

use super::context::Write;
use super::{Cx, Plan};
use crate::api::{Draft, DraftSpec, Edit, Verb};
use crate::digest::name_hash;
use crate::keys::{annotation, label};
use crate::view::{Owner, Sandbox, Template, View, reason};
use crate::{Labels, Step, Text};

pub(super) fn plan(cx: &mut Cx, template: &Template) -> Plan {
    let hash = name_hash(&template.meta.key.name);
    if template.meta.label(label::TEMPLATE_REF_HASH) == Some(&hash) {
        return Ok(());
    }
    let edit = Edit { labels: [(label::TEMPLATE_REF_HASH.into(), Some(hash))].into(), ..Edit::default() };
    cx.send(Write::new(Step::LabelTemplate, template.to_ref(), Verb::Edit(template.meta.stamp(), edit)))
}

impl Template {
    /// A Sandbox to create. `shared` labels go on it and in its pod template.
    pub(super) fn draft(&self, owner: Owner, mut shared: Labels) -> Draft {
        shared.insert(label::TEMPLATE_REF_HASH.into(), name_hash(&self.meta.key.name));
        let mut blueprint = self.blueprint.clone();
        blueprint.pod_metadata.labels.extend(shared.clone());
        let annotations = [(annotation::TEMPLATE_REF.into(), self.meta.key.name.clone())].into();
        Draft { owner, labels: shared, annotations, spec: DraftSpec::Sandbox(blueprint) }
    }

    /// Stands for all that a member copies.
    pub(super) fn content_hash(&self) -> Text {
        let metadata = &self.blueprint.pod_metadata;
        let entries = metadata.labels.iter().chain(&metadata.annotations);
        format_smolstr!(
            "{}",
            entries.fold(self.blueprint.digest(), |all, (key, value)| all.and(key).and(value))
        )
    }
}

/// Tells whether Sandboxes were made from a template as it is now.
pub(super) struct Pattern<'a> {
    template: &'a Template,
    name_hash: Text,
    content_hash: Text,
}

impl<'a> Pattern<'a> {
    pub fn of(template: &'a Template) -> Pattern<'a> {
        Pattern {
            template,
            name_hash: name_hash(&template.meta.key.name),
            content_hash: template.content_hash(),
        }
    }

    pub fn is_stale(&self, sandbox: &Sandbox) -> bool {
        if sandbox.meta.label(label::TEMPLATE_REF_HASH) != Some(&self.name_hash) {
            return true;
        }
        // Another controller's hashes differ from ours, so content decides. Metadata counts only
        // where it may be what the API server refused.
        let hash = sandbox.meta.label(label::BLUEPRINT_HASH);
        let invalid = hash.is_some() && sandbox.status.conditions.headline() == reason::INVALID_CONFIGURATION;
        hash != Some(&self.content_hash)
            && (invalid || sandbox.blueprint.digest() != self.template.blueprint.digest())
    }
}
