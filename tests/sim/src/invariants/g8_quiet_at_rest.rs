//! Where the world rests: each object is served, or says truly why not. `settle` checks the silence.

use berm_core::Time;
use berm_core::keys::{annotation, label};
use berm_core::status::{Reason, RolloutRecord, was_ever_ready};
use berm_core::view::{
    Claim, Kind, Meta, Network, NetworkPolicy, Phase, Pod, Pool, Sandbox, Service, Shutdown, Template,
    Volume, type_,
};

use super::g1_served_or_cleaned::wants_session;
use super::g7_data_stays::has_expired;
use super::g7_lifetime::{is_ended, sleeps_on, subject};
use super::g9_no_bad_rollout::good_revision;
use super::{Check, Invariant, Scene, ensure, g8_held_up};
use crate::leader::MAX_POOL_SIZE;
use crate::server::Server;
use crate::settings::{ALLOWED_LABEL, FORBIDDEN_LABEL, volume_place};
use crate::users::Image;

#[derive(Clone, Debug, Default, Hash)]
pub struct QuietAtRest;

impl Invariant for QuietAtRest {
    fn held_up(&mut self, scene: &Scene) -> Check {
        g8_held_up::judge(scene)
    }

    fn at_rest(&mut self, Scene { server, store, now, .. }: &Scene) -> Check {
        server.all().try_for_each(|sandbox| judge_sandbox(server, sandbox))?;
        server.all().try_for_each(|claim| judge_claim(server, claim, store.is_some(), *now))?;
        server.all().try_for_each(|template| judge_template(server, template))?;
        server.all().try_for_each(|pool| judge_pool(server, pool))
    }
}

/// The size that calm policies give a pool.
pub(super) fn target(pool: &Pool) -> usize {
    let limit = pool.meta.annotation(annotation::MAX_REPLICAS).and_then(|limit| limit.parse().ok());
    pool.replicas.min(limit.unwrap_or(MAX_POOL_SIZE)) as usize
}

/// One member may have made way for a rollout.
pub(super) fn least_size(pool: &Pool) -> usize {
    target(pool).saturating_sub(RolloutRecord::read(pool).is_some_and(|it| it.made_way).into())
}

pub(super) fn can_fill(server: &Server, pool: &Pool) -> bool {
    let good = good_revision(|place| server.object(place), pool).filter(|_| pool.meta.parse_error.is_none());
    good.map_or_else(|| can_use_template(server, pool), |(_, has_template)| has_template)
}

fn can_use_template(server: &Server, pool: &Pool) -> bool {
    let is_usable = |it: &Template| {
        it.meta.parse_error.is_none()
            && !it.meta.terminating
            && Image::of(&it.blueprint.pod_spec) != Image::InvalidSandbox
    };
    pool.meta.parse_error.is_none()
        && server.get(&pool.meta.key.sibling(&pool.template)).is_some_and(is_usable)
}

fn judge_sandbox(server: &Server, sandbox: &Sandbox) -> Check {
    let (meta, conditions) = (&sandbox.meta, &sandbox.status.conditions);
    // A claim that became unreadable as it switched to this member leaves it as it was.
    let is_unreported = |it: &Claim| {
        it.meta.parse_error.is_some() && it.status.sandbox.as_ref().is_some_and(|it| *it != meta.key.name)
    };
    if server.all::<Claim>().any(|it| meta.is_controlled_by(&it.meta) && is_unreported(it)) {
        return Ok(());
    }
    let occupant = server.get::<Pod>(&meta.key);
    let pod = server.pods_of(meta).next();
    let service = server.get::<Service>(&meta.key);
    let own_service = service.filter(|it| it.meta.is_controlled_by(meta));
    if sandbox.lifecycle.shutdown_time.is_some() || is_ended(conditions, subject(server, sandbox)) {
        let is_cleared =
            pod.is_none() && own_service.is_none() && sandbox.lifecycle.policy == Shutdown::Retain;
        ensure!(is_cleared, "{} has expired, and something remains", meta.uid.0);
        return rests_at(meta, conditions.ready_reason(), Reason::SandboxExpired);
    }
    if server.pods_of(meta).count() > 1 && meta.parse_error.is_none() {
        return rests_at(meta, conditions.ready_reason(), Reason::MultiplePods);
    }
    let volume = server
        .get::<Volume>(&volume_place(&meta.key.name).key)
        .filter(|_| !sandbox.blueprint.volumes.is_empty());
    let lacks_volume = volume.is_some_and(|it| it.meta.label(label::NAME_HASH).is_none());
    let lacks_service = sandbox.blueprint.service == Some(true) && service.is_some() && own_service.is_none();
    let expected = match pod.map(|pod| pod.phase) {
        _ if meta.parse_error.is_some() => Reason::InvalidConfiguration,
        Some(Phase::Running) if lacks_service => Reason::ReconcilerError,
        None if sandbox.suspended => Reason::SandboxSuspended,
        None if sleeps_on(server, sandbox) => Reason::SandboxAutoSuspended,
        None if conditions.is_rolled_back() => Reason::PodFailed,
        None if lacks_volume && conditions.ready_reason() != Reason::InvalidConfiguration => {
            Reason::ReconcilerError
        }
        None if !Image::of(&sandbox.blueprint.pod_spec).is_valid() && occupant.is_none() => {
            Reason::InvalidConfiguration
        }
        None if occupant.is_some() && conditions.ready_reason() == Reason::InvalidConfiguration => {
            return Ok(());
        }
        None if occupant.is_some() => Reason::ReconcilerError,
        None => return Err(format!("{} rests without a pod", meta.uid.0)),
        // No watch shows a pod that was created late and then lost its labels.
        Some(_)
            if conditions.is_true(type_::SUSPENDED)
                && pod.is_some_and(|it| it.meta.label(label::NAME_HASH).is_none()) =>
        {
            return Ok(());
        }
        Some(_) if sandbox.is_stopped() || conditions.is_rolled_back() => {
            return Err(format!("{} rests with a pod that it should not have", meta.uid.0));
        }
        Some(Phase::Failed) => Reason::PodFailed,
        Some(Phase::Succeeded) if pod.is_some_and(|it| it.conditions.is_true(type_::DISRUPTION_TARGET)) => {
            Reason::PodFailed
        }
        Some(Phase::Succeeded) => Reason::PodSucceeded,
        Some(_) => Reason::DependenciesReady,
    };
    rests_at(meta, conditions.ready_reason(), expected)?;
    if meta.parse_error.is_some() {
        return Ok(());
    }
    // The record of an invalid pod keeps every other create from being sent too.
    if conditions.ready_reason() != Reason::InvalidConfiguration {
        let is_as_asked =
            sandbox.blueprint.service.is_none_or(|asked| asked == (own_service.is_some() || lacks_service));
        ensure!(is_as_asked, "{} rests with the wrong Service", meta.uid.0);
        ensure!(
            volume.is_some() || sandbox.blueprint.volumes.is_empty(),
            "{} rests without its volume",
            meta.uid.0
        );
    }
    ensure!(
        sandbox.status.service.is_some() == own_service.is_some(),
        "{} reports the wrong Service",
        meta.uid.0
    );
    if let Some((Service { routing, .. }, pod)) = own_service.zip(pod) {
        let selects = routing.selector.len() == 2
            && routing.selector.iter().all(|(key, value)| pod.meta.labels.get(key) == Some(value));
        ensure!(selects, "the Service of {} misses its pod", meta.uid.0);
    }
    if let Some(volume) = volume.filter(|_| !lacks_volume) {
        let (is_owned, retains) = (volume.meta.is_controlled_by(meta), sandbox.blueprint.retains_volumes);
        let may_wait = (meta.controller.is_some() || meta.label(label::POOL).is_some()) && !retains;
        ensure!(is_owned != retains || may_wait, "{} has the wrong owner", volume.meta.uid.0);
    }
    let is_stopped = sandbox.is_stopped() && occupant.is_none();
    ensure!(!is_stopped || conditions.is_true(type_::SUSPENDED), "{} does not say Suspended", meta.uid.0);
    ensure!(
        sandbox.status.pod_ips == pod.map_or(&[][..], |pod| &pod.ips),
        "{} has the wrong address",
        meta.uid.0
    );
    if let Some(pod) = pod {
        let is_from_template = meta.annotation(annotation::CLAIM_VERSION).is_some();
        let has_policy = pod.meta.label(label::TEMPLATE_REF_HASH).is_some();
        ensure!(has_policy || !is_from_template, "{} has left its NetworkPolicy", pod.meta.uid.0);
        let has = |key| pod.meta.label(key).is_some();
        let is_owned_by = |kind| meta.controller_of(kind).is_some();
        let wanted = [true, is_owned_by(Kind::Pool), is_owned_by(Kind::Claim)];
        ensure!(
            [label::NAME_HASH, label::POOL, label::CLAIM_UID].map(has) == wanted,
            "{} is mislabelled",
            pod.meta.uid.0
        );
    }
    Ok(())
}

fn judge_claim(server: &Server, claim: &Claim, has_store: bool, now: Time) -> Check {
    let (meta, conditions) = (&claim.meta, &claim.status.conditions);
    let pool = server.get::<Pool>(&meta.key.sibling(&claim.pool));
    let template = pool.and_then(|pool| server.get::<Template>(&meta.key.sibling(&pool.template)));
    let sandbox = server.sandboxes_of(meta).next();
    if has_expired(claim, now) {
        ensure!(
            sandbox.is_none() && claim.lifecycle.policy == Shutdown::Retain,
            "{} has expired, and something remains",
            meta.uid.0
        );
        return rests_at(meta, conditions.ready_reason(), Reason::ClaimExpired);
    }
    let asks_for = |key| claim.pod_metadata.labels.contains_key(key);
    let is_open = !conditions.is_rolled_back() && sandbox.is_none_or(|it| it.status.conditions.is_ready());
    if let Some(pod) =
        sandbox.filter(|_| conditions.is_ready()).and_then(|it| server.pods_of(&it.meta).next())
    {
        let has_label = pod.meta.label(ALLOWED_LABEL).is_some();
        let origin = sandbox.and_then(|it| it.meta.annotations.get(annotation::TEMPLATE_REF));
        let origin = origin.and_then(|name| server.get::<Template>(&meta.key.sibling(name)));
        let is_orphaned = origin.is_none_or(|it| it.meta.parse_error.is_some());
        ensure!(
            has_label == asks_for(ALLOWED_LABEL) || (has_label && is_orphaned),
            "{} lacks its claim's labels",
            pod.meta.uid.0
        );
    }
    let mut restored =
        server.all::<Sandbox>().filter(|it| it.meta.annotation(annotation::RESTORED) == Some(&it.meta.uid.0));
    let is_parted = sandbox.is_none() && restored.any(|it| it.recorded_claim() == Some(&meta.key.name));
    let is_hopeless = meta.parse_error.is_some() || conditions.is_rolled_back();
    ensure!(!is_parted || is_hopeless, "{} rests beside its restored Sandbox", meta.uid.0);
    let lacks_store = wants_session(claim) && !has_store && !was_ever_ready(conditions);
    let expected = match (sandbox, pool, template) {
        _ if meta.parse_error.is_some() => Reason::InvalidConfiguration,
        _ if is_open && asks_for(FORBIDDEN_LABEL) => Reason::InvalidMetadata,
        _ if is_open && lacks_store => Reason::InvalidConfiguration,
        (Some(sandbox), ..) => {
            ensure!(claim.status.pod_ips == sandbox.status.pod_ips, "{} has the wrong address", meta.uid.0);
            sandbox.status.conditions.ready_reason()
        }
        _ if conditions.is_rolled_back() => Reason::PodFailed,
        _ if server.get::<Sandbox>(&meta.key).is_some() => Reason::ReconcilerError,
        (_, None, _) => Reason::WarmPoolNotFound,
        (_, Some(pool), _) if can_fill(server, pool) && !claim.env.is_empty() => {
            Reason::EnvVarsInjectionRejected
        }
        (_, Some(pool), _) if can_fill(server, pool) => {
            return Err(format!("{} rests without a Sandbox", meta.uid.0));
        }
        (_, Some(pool), None) if pool.meta.parse_error.is_none() => Reason::TemplateNotFound,
        (_, Some(pool), Some(it))
            if !claim.env.is_empty() && pool.meta.parse_error.is_none() && it.meta.parse_error.is_none() =>
        {
            Reason::EnvVarsInjectionRejected
        }
        (_, Some(pool), _) if !can_use_template(server, pool) => Reason::InvalidConfiguration,
        _ => return Err(format!("{} rests without a Sandbox", meta.uid.0)),
    };
    rests_at(meta, conditions.ready_reason(), expected)
}

fn judge_template(server: &Server, Template { meta, network, .. }: &Template) -> Check {
    let policy =
        server.get::<NetworkPolicy>(&meta.key.sibling(&format!("{}-network-policy", meta.key.name).into()));
    let is_right = match policy.filter(|it| it.meta.is_controlled_by(meta)) {
        _ if meta.parse_error.is_some() => true,
        own if *network == Network::Unmanaged => own.is_none(),
        Some(own) => own.spec.to_map().contains_key("egress"),
        None => policy.is_some() && meta.annotation(annotation::TEMPLATE_STATUS).is_some(),
    };
    ensure!(is_right, "the template rests with the wrong NetworkPolicy");
    Ok(())
}

fn judge_pool(server: &Server, pool: &Pool) -> Check {
    let ready = server.sandboxes_of(&pool.meta).filter(|member| member.status.conditions.is_ready()).count();
    let is_explained = pool.meta.annotation(annotation::POOL_STATUS).is_some();
    ensure!(
        is_explained || ready == pool.replicas as usize,
        "the pool is short of members, and does not say why"
    );
    Ok(())
}

fn rests_at(meta: &Meta, reason: Reason, expected: Reason) -> Check {
    ensure!(reason == expected, "{} rests at {reason:?}, not {expected}", meta.uid.0);
    Ok(())
}
