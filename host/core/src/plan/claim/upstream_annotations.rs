//! The annotations that upstream's controller puts on a claim, for scripts that read them.

use super::ClaimContext;
use crate::Step;
use crate::api::{Edit, Verb};
use crate::keys::annotation;
use crate::plan::write::Write;
use crate::plan::{Plan, Planner};
use crate::report::Launch;
use crate::view::{Sandbox, View};

/// `sandbox` is the one that the claim is bound to, or is about to be.
pub(super) fn sync(planner: &mut Planner, ctx: &ClaimContext, sandbox: Option<&Sandbox>) -> Plan {
    let meta = &ctx.claim.meta;
    if !planner.config.upstream_annotations || meta.parse_error.is_some() {
        return Ok(());
    }
    let name = sandbox
        .filter(|it| Launch::of(it) == Launch::Warm && !it.meta.terminating)
        .map(|it| &it.meta.key.name);
    let name = name.filter(|name| meta.annotation(annotation::SANDBOX_NAME) != Some(name)).cloned();
    let is_unobserved = meta.annotation(annotation::FIRST_OBSERVED).is_none();
    let observed = is_unobserved.then(|| planner.created_at().timestamp().to_string().into());
    let missing = [(annotation::SANDBOX_NAME, name), (annotation::FIRST_OBSERVED, observed)];
    let annotations =
        missing.into_iter().filter(|(_, value)| value.is_some()).map(|(key, value)| (key.into(), value));
    let edit = Edit { annotations: annotations.collect(), ..Edit::default() };
    if edit.is_empty() {
        return Ok(());
    }
    let write = Write::new(Step::AnnotateAsUpstream, ctx.claim.to_ref(), Verb::Edit(meta.stamp(), edit));
    planner.write_or_skip(write.urgent(!ctx.is_handed_out()))
}
