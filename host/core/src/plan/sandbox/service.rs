//! A Sandbox's headless Service.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use smol_str::format_smolstr;

use super::SandboxContext;
use super::parts::{self, Ownership};
use crate::api::{DraftSpec, Repair, Verb};
use crate::keys::label;
use crate::plan::write::Write;
use crate::plan::{Obstacle, Plan, Planner};
use crate::util::name_hash;
use crate::view::{Json, Kind, Port, Ref, Routing, Sandbox, Service, View};
use crate::{Labels, Step, Text};

/// Returns what keeps the Sandbox from having the Service that it asks for.
pub(super) fn plan(planner: &mut Planner, ctx: &SandboxContext) -> Plan<Option<Obstacle>> {
    let (sandbox, place) = (ctx.sandbox, place(ctx.sandbox));
    let is_asked_for = match sandbox.blueprint.service {
        Some(false) => return delete(planner, ctx).map(|()| None),
        None if own(planner, sandbox).is_none() => return Ok(None),
        asked => asked.is_some(),
    };
    planner.poll_if_unwatched(place.clone())?;
    let Some(service) = planner.cache.get::<Service>(&place.key) else {
        let routing = Routing { selector: selector(ctx), ports: ports(&sandbox.blueprint.pod_spec) };
        let draft = ctx.draft(Labels::new(), Labels::new(), DraftSpec::Service(routing));
        return ctx.create(planner, Step::CreateService, place, draft).map(Some);
    };
    match Ownership::of(&service.meta, sandbox) {
        _ if service.meta.terminating => return Ok(Some(parts::leftover(planner, &place))),
        Ownership::Leftover => return Ok(Some(parts::leftover(planner, &place))),
        Ownership::Own => ctx.adopt(planner, Step::AdoptService, &**service, true)?,
        ownership => {
            if ownership == Ownership::Adoptable && service.headless {
                ctx.adopt(planner, Step::AdoptService, &**service, true)?;
            }
            return Ok(Some(parts::name_taken(planner, Kind::Service, &service.meta)));
        }
    }

    let ports = if is_asked_for { ports(&sandbox.blueprint.pod_spec) } else { service.routing.ports.clone() };
    let routing = Routing { selector: selector(ctx), ports };
    if routing != service.routing {
        planner.confirm([ctx.pod_ref()])?;
        planner.write_or_skip(Write::new(
            Step::RepairService,
            place,
            Verb::Repair(service.meta.stamp(), Repair::Service(routing)),
        ))?;
    }
    Ok(None)
}

pub(super) fn delete(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let Some(service) = own(planner, ctx.sandbox) else { return Ok(()) };
    // It may follow from a newer spec than the cache's.
    planner.confirm_after(ctx.sandbox.to_ref(), &service.meta.stamp())?;
    // The version spares a Service that has been orphaned since.
    let delete = Verb::Delete(service.meta.uid.clone(), Some(service.meta.version));
    planner.write_or_skip(Write::new(Step::DeleteService, service.to_ref(), delete))
}

pub(super) fn place(sandbox: &Sandbox) -> Ref {
    Ref::new(Kind::Service, sandbox.meta.key.clone())
}

pub(super) fn own<'a>(planner: &Planner<'a>, sandbox: &Sandbox) -> Option<&'a Service> {
    let service = planner.cache.get::<Service>(&sandbox.meta.key)?;
    (service.meta.is_controlled_by(&sandbox.meta) && !service.meta.terminating).then_some(service)
}

/// A pod from an older controller stays selected until it has the UID label.
pub(super) fn selector(ctx: &SandboxContext) -> Labels {
    let meta = &ctx.sandbox.meta;
    let is_labelled = ctx.pod().is_none_or(|pod| pod.meta.label(label::SANDBOX_UID) == Some(&meta.uid.0));
    let uid = is_labelled.then(|| (label::SANDBOX_UID.into(), meta.uid.0.clone()));
    [(label::NAME_HASH.into(), name_hash(&meta.key.name))].into_iter().chain(uid).collect()
}

fn ports(spec: &Json) -> Vec<Port> {
    let spec = Value::Object(spec.to_map());
    let sidecars = items(&spec["initContainers"]).filter(|it| it["restartPolicy"] == "Always");
    let mut declared = BTreeMap::<(u16, &str), Vec<&str>>::new();
    for port in items(&spec["containers"]).chain(sidecars).flat_map(|container| items(&container["ports"])) {
        let text = |field: &str| port[field].as_str().filter(|text| !text.is_empty());
        if let Some(number) = port["containerPort"].as_u64().and_then(|number| number.try_into().ok()) {
            declared.entry((number, text("protocol").unwrap_or("TCP"))).or_default().extend(text("name"));
        }
    }

    // Explicit names are given out first, so that a made-up one never displaces them.
    let mut used = BTreeSet::<Text>::new();
    let explicit = declared
        .values()
        .map(|names| names.iter().map(|it| Text::from(*it)).find(|it| used.insert(it.clone())));
    let explicit = Vec::from_iter(explicit);
    let named = declared.keys().zip(explicit).map(|(&(number, protocol), name)| {
        let stem = format_smolstr!("p-{number}-{}", protocol.to_lowercase());
        let mut made_up =
            [stem.clone()].into_iter().chain((2..).map(|count| format_smolstr!("{stem}-{count}")));
        let name = name.or_else(|| made_up.find(|it| used.insert(it.clone()))).unwrap_or_default();
        Port { name, number, protocol: protocol.into(), target: format_smolstr!("{number}") }
    });
    named.collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ports_are_sorted_and_each_has_a_name_of_its_own() {
        let spec = json!({
            "containers": [
                {"ports": [{"containerPort": 90, "name": "web"}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 80}]},
                {"ports": [{"containerPort": 91, "name": "web"}, {"containerPort": 90, "protocol": "TCP"}]},
            ],
            "initContainers": [
                {"ports": [{"containerPort": 1}]},
                {"restartPolicy": "Always", "ports": [{"containerPort": 99, "name": "p-80-tcp"}]},
            ],
        });
        let ports = ports(&Json::new(serde_json::from_value(spec).unwrap()));
        assert_eq!(
            Vec::from_iter(ports.iter().map(|port| (port.number, port.name.as_str()))),
            [(53, "p-53-udp"), (80, "p-80-tcp-2"), (90, "web"), (91, "p-91-tcp"), (99, "p-80-tcp")]
        );
    }
}
