//! What holds at rest even while something is in Berm's way: Ready is true, no claim waits beside a member
//! that suits it, and every wait has its true cause.

use berm_core::keys::annotation;
use berm_core::status::{CauseKind, ClaimState, Progress, Reason};
use berm_core::view::{Claim, Conditions, Kind, Meta, NodeTrouble, Pod, Pool, Sandbox, Size, Template};

use super::g1_served_or_cleaned::wants_session;
use super::g8_quiet_at_rest::{can_fill, least_size};
use super::{Check, Scene, ensure};
use crate::admission::Admission;
use crate::deletion::FINALIZER;
use crate::node::NODES;
use crate::server::{Server, changes_qos};
use crate::settings::FORBIDDEN_LABEL;
use crate::users::with_cpus;

pub(super) fn judge(Scene { server, store, .. }: &Scene) -> Check {
    for sandbox @ Sandbox { meta, status, .. } in server.all() {
        ensure!(
            !status.conditions.is_ready() || serving_pod(server, sandbox).is_some(),
            "{} is Ready without a pod",
            meta.uid.0
        );
        judge_cause(server, meta, &status.conditions)?;
    }
    for claim @ Claim { meta, status, .. } in server.all() {
        let mut pods = server.sandboxes_of(meta).filter_map(|it| serving_pod(server, it));
        ensure!(
            !status.conditions.is_ready() || pods.any(|it| it.ips == status.pod_ips),
            "{} is Ready without a pod",
            meta.uid.0
        );
        judge_cause(server, meta, &status.conditions)?;
        if store.is_some() || !wants_session(claim) {
            judge_wait(server, claim)?;
        }
    }
    server.all().try_for_each(|pool| judge_pool(server, pool))
}

fn serving_pod<'a>(server: &'a Server, sandbox: &'a Sandbox) -> Option<&'a Pod> {
    server.pods_of(&sandbox.meta).find(|pod| pod.is_healthy() && pod.ips == sandbox.status.pod_ips)
}

fn judge_cause(server: &Server, meta: &Meta, conditions: &Conditions) -> Check {
    let has_own_reason = meta.parse_error.is_some()
        || [Reason::MultiplePods, Reason::InvalidConfiguration].contains(&conditions.ready_reason());
    let Some(Progress { cause, .. }) =
        Progress::read(conditions).filter(|_| !has_own_reason && !conditions.is_rolled_back())
    else {
        return Ok(());
    };
    let is_true = match cause.kind {
        CauseKind::Starting | CauseKind::NotReady => false,
        CauseKind::QuotaExceeded => server.is_quota_full(),
        CauseKind::CreateRefused => {
            let is_stranger = |it: &Meta| it.controller.is_none() || it.key == meta.key;
            let mut others = server.objects().filter(|it| it.kind().is_part() || it.kind() == Kind::Sandbox);
            server.admission == Admission::Forbids
                || others.any(|it| it.meta().uid != meta.uid && is_stranger(it.meta()))
        }
        CauseKind::Terminating => {
            let names_holder = NODES.iter().chain([&FINALIZER]).any(|it| cause.message.contains(it));
            names_holder && server.objects().any(|it| it.meta().terminating)
        }
        _ => true,
    };
    ensure!(is_true, "{} waits for a false cause: {} ({})", meta.uid.0, cause.kind, cause.message);
    Ok(())
}

fn judge_wait(server: &Server, claim: &Claim) -> Check {
    let meta = &claim.meta;
    let waits = matches!(
        claim.state(),
        ClaimState::Waiting(
            Reason::DependenciesNotReady
                | Reason::ReconcilerError
                | Reason::PodTerminating
                | Reason::InvalidConfiguration
        )
    );
    let is_sized = match server.sandboxes_of(meta).next() {
        Some(_) => server.sandboxes_of(meta).any(|it| it.meta.annotation(annotation::CLAIM_SIZE).is_some()),
        // Only a Sandbox records the size that a policy gave.
        None => server.all::<Template>().any(|it| it.meta.annotation(annotation::MAX_SIZE).is_some()),
    };
    let member = suitable_member(server, claim, is_sized).filter(|_| waits && !claim.is_queued());
    member.map_or(Ok(()), |it| Err(format!("{} waits beside {}, which is Ready", meta.uid.0, it.meta.uid.0)))
}

pub(super) fn suitable_member<'a>(server: &'a Server, claim: &Claim, is_sized: bool) -> Option<&'a Sandbox> {
    let meta = &claim.meta;
    let is_sound = |meta: &Meta| meta.parse_error.is_none() && !meta.terminating;
    let could_take = is_sound(meta)
        && claim.env.is_empty()
        && !claim.pod_metadata.labels.contains_key(FORBIDDEN_LABEL)
        && !Progress::read(&claim.status.conditions).is_some_and(|it| it.must_start_cold)
        // The API gives a Sandbox of the claim's name precedence.
        && server.get::<Sandbox>(&meta.key).is_none_or(|it| it.meta.is_controlled_by(meta));
    let has_template = |pool: &Pool| {
        server.all::<Template>().any(|it| it.meta.key.name == pool.template && is_sound(&it.meta))
    };
    let is_doomed = |pod: &Pod| {
        let node = server.nodes.as_ref().zip(pod.node.as_ref()).and_then(|(nodes, node)| nodes.get(node));
        pod.disruption().is_some() || node == Some(&NodeTrouble::NotReady)
    };
    let has_class = |member: &Sandbox| {
        !is_sized || !changes_qos(&Size::of_spec(&member.blueprint.pod_spec), &Size::of_spec(&with_cpus(1)))
    };
    let pools = server.all::<Pool>().filter(|pool| could_take && is_sound(&pool.meta) && has_template(pool));
    pools.flat_map(|pool| server.sandboxes_of(&pool.meta)).find(|member| {
        member.status.conditions.is_ready()
            && !member.meta.terminating
            && !member.is_canary()
            && has_class(member)
            && serving_pod(server, member).is_some_and(|pod| !is_doomed(pod))
    })
}

/// Members that are being deleted have long stopped counting.
fn judge_pool(server: &Server, pool: &Pool) -> Check {
    let members =
        Vec::from_iter(server.sandboxes_of(&pool.meta).filter(|it| !it.meta.terminating && !it.is_canary()));
    let ready = members.iter().filter(|member| member.status.conditions.is_ready()).count();
    let counts = [pool.status.replicas, pool.status.ready_replicas].map(|count| count as usize);
    ensure!(
        counts == [members.len(), ready],
        "the pool says {counts:?}, with {ready} of {} ready",
        members.len()
    );
    let is_refused = members.iter().any(|it| server.pods_of(&it.meta).next().is_none());
    let must_be_full = can_fill(server, pool) && !pool.meta.terminating && !is_refused;
    ensure!(
        !must_be_full || members.len() >= least_size(pool),
        "the pool stays short, though nothing is refused"
    );
    Ok(())
}
