//! Writing a claim's status, and the reports that go with it.

use super::ClaimContext;
use crate::Step;
use crate::api::{Status, Verb};
use crate::plan::conditions::{ConditionsBuilder, matters_to_clients, new_warning};
use crate::plan::write::Write;
use crate::plan::{Plan, Planner, subject};
use crate::report::{Launch, Report};
use crate::view::{ClaimStatus, Kind, Sandbox, View};

/// The status that a plan arrived at.
pub(super) struct Next<'a>(Option<Change<'a>>);

struct Change<'a> {
    step: Step,
    conditions: ConditionsBuilder,
    binding: Binding<'a>,
    report: Option<Report>,
}

enum Binding<'a> {
    AsStored,
    To(Option<&'a Sandbox>),
}

impl<'a> Next<'a> {
    pub fn unchanged() -> Next<'a> {
        Next(None)
    }

    pub fn new(step: Step, conditions: ConditionsBuilder, sandbox: Option<&'a Sandbox>) -> Next<'a> {
        Next(Some(Change { step, conditions, binding: Binding::To(sandbox), report: None }))
    }

    pub fn as_bound(step: Step, conditions: ConditionsBuilder) -> Next<'a> {
        Next(Some(Change { step, conditions, binding: Binding::AsStored, report: None }))
    }

    pub fn waits_for_user(&self) -> bool {
        self.0.as_ref().is_some_and(|change| change.conditions.ready_reason().waits_for_user())
    }

    pub fn reporting(self, report: Report) -> Next<'a> {
        Next(self.0.map(|change| Change { report: Some(report), ..change }))
    }
}

pub(super) fn publish(planner: &mut Planner, ctx: &ClaimContext, next: Next) -> Plan {
    let Some(Change { step, conditions, binding, report }) = next.0 else { return Ok(()) };
    let (claim, stored, conditions) = (ctx.claim, ctx.stored(), conditions.build());
    let (status, sandbox) = match binding {
        Binding::AsStored => (ClaimStatus { conditions, ..claim.status.clone() }, None),
        Binding::To(sandbox) => {
            let status = ClaimStatus {
                conditions,
                sandbox: sandbox.map(|it| it.meta.key.name.clone()),
                pod_ips: sandbox.map(|it| it.status.pod_ips.clone()).unwrap_or_default(),
                service_fqdn: sandbox.and_then(|it| it.status.service_fqdn.clone()),
            };
            (status, sandbox)
        }
    };
    let may_be_dropped = claim.status.service_fqdn.is_none();
    let service_fqdn = status.service_fqdn.clone().filter(|_| !may_be_dropped);
    if (ClaimStatus { service_fqdn, ..status.clone() }) == claim.status {
        return Ok(());
    }
    let pod = |name| {
        ctx.bound(planner).map_or_else(|| ctx.place(Kind::Pod, name), |it| planner.cache.pod_place(it))
    };
    let evidence = Vec::from_iter(
        claim.status.sandbox.iter().flat_map(|name| [ctx.place(Kind::Sandbox, name), pod(name)]),
    );
    planner.catch_up(stored, evidence)?;

    let next = &status.conditions;
    let served = sandbox.filter(|_| next.is_ready() && !ctx.is_handed_out()).map(|sandbox| Report::Served {
        claim: claim.meta.key.clone(),
        launch: Launch::of(sandbox),
        template: subject::template_of(sandbox),
        took: planner.now.since(claim.first_observed.unwrap_or(planner.created_at())),
    });
    let report = report.or(served).or_else(|| new_warning(claim, stored, next));
    let urgent = matters_to_clients(stored, next) || status.sandbox != claim.status.sandbox;
    let write = Write::new(step, claim.to_ref(), Verb::SetStatus(claim.meta.stamp(), Status::Claim(status)));
    planner.write_or_skip(write.urgent(urgent).reporting(report))
}
