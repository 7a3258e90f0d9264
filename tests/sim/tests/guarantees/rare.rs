//! Schedules that once broke a guarantee, and that are too rare for a short run to draw again.

use std::time::Duration;

use berm_core::api::RefusalKind;
use berm_core::hook::lifetime;
use berm_core::view::{Kind, NodeTrouble, Shutdown};
use berm_sim::cluster::ClusterMove::{Delete, Quota, Restore, SetNode, Wipe};
use berm_sim::deletion::Propagation;
use berm_sim::node::Fate;
use berm_sim::plugins::{Gate, Plugins};
use berm_sim::routers::RouterMove;
use berm_sim::settings::{ALLOWED_LABEL, Relic, Setting};
use berm_sim::users::{Image, POOL, User, place};
use berm_sim::{History, Kinds, Move, Which};

/// Fails if a guarantee breaks.
fn story_of(moves: Vec<Move>) -> String {
    let (story, outcome) = History { moves, only: None }.tell();
    assert_eq!(outcome.err().map(|violation| violation.to_string()), None);
    story.join("\n")
}

#[test]
fn a_pool_with_an_outdated_member_and_an_orphan_comes_to_rest() {
    let story = story_of(vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::ScalePool(1)),
        Move::Flow(0, Kinds::NONE),
        Move::DoChores,
        Move::Flow(0, Kinds::NONE),
        Move::User(User::CreateClaim("a".into())),
        Move::Kill(0),
        Move::User(User::Set(place(Kind::Pool, POOL), Setting::Recreate(true))),
        Move::Node("pool-bqxfz".into(), Fate::Gone),
        Move::Flow(0, Kinds(Kinds::of(&[Kind::Service]).0 | Kinds::STORE.0)),
        Move::User(User::Plant(Relic::OwnerlessMember)),
        Move::Deliver(0, Kind::Service),
        Move::Deliver(0, Kind::Sandbox),
        Move::User(User::EditTemplate(Image::Other)),
        Move::User(User::Set(place(Kind::Claim, "a"), Setting::PodLabel(Some(ALLOWED_LABEL)))),
    ]);
    assert!(story.contains("DeleteStale"), "{story}");
}

#[test]
fn a_sandbox_whose_pod_lost_its_labels_adopts_no_second_one() {
    let story = story_of(vec![
        Move::User(User::CreateSandbox("t".into())),
        Move::Flow(0, Kinds::NONE),
        Move::Kill(0),
        Move::User(User::CreateAdoptablePod("s".into())),
        Move::User(User::Set(place(Kind::Sandbox, "t"), Setting::LegacyName("s"))),
        Move::User(User::StripLabels("t".into())),
    ]);
    assert!(story.contains("ForgetPodName") && !story.contains("AdoptPod"), "{story}");
}

#[test]
fn a_sandbox_that_waits_for_a_quota_and_for_anothers_write_does_not_requeue_itself() {
    let (flow, batch) = (Move::Flow(0, Kinds::NONE), Move::Batch(0, Kinds::NONE));
    let take_back = Which { verb: "edit", target: place(Kind::Sandbox, "stray") };
    let mut moves = vec![
        Move::User(User::Plant(Relic::OwnerlessMember)),
        Move::User(User::ScalePool(1)),
        flow.clone(),
        Move::DoChores,
        Move::User(User::CreateClaim("a".into())),
        flow,
    ];
    moves.extend([Wipe, Restore, Restore, Restore].map(Move::Cluster));
    moves.extend(vec![batch; 3]);
    moves.push(Move::Refuse(0, take_back, RefusalKind::Throttled(Duration::from_secs(1))));
    moves.extend([Wipe, Quota(Some(0))].map(Move::Cluster));
    moves.push(Move::Flow(0, Kinds::of(&[Kind::Sandbox, Kind::NetworkPolicy])));
    let story = story_of(moves);
    assert!(story.contains("`create Pod stray`: refused"), "{story}");
}

#[test]
fn a_pool_refills_after_members_that_fail_alike_in_one_millisecond() {
    let mut moves = vec![Move::User(User::EditTemplate(Image::One)), Move::User(User::ScalePool(1))];
    for member in ["pool-bqxfz", "pool-xjwjk", "pool-h89sn"] {
        moves.extend([Move::Flow(0, Kinds::NONE), Move::Node(member.into(), Fate::Disrupted)]);
    }
    assert_eq!(story_of(moves).matches("DeleteFailedMember").count(), 3);
}

#[test]
fn a_rolled_back_pod_that_loses_its_labels_is_still_deleted() {
    let delete = Which { verb: "delete", target: place(Kind::Pod, "s") };
    let mut moves = vec![
        Move::User(User::CreateSandbox("s".into())),
        Move::Flow(0, Kinds::NONE),
        Move::SwapPolicy(Plugins::RollBack),
        Move::User(User::AskForRetry(place(Kind::Sandbox, "s"))),
        Move::Node("s".into(), Fate::CrashLoop),
    ];
    moves.extend(vec![Move::Batch(0, Kinds::NONE); 3]);
    moves.push(Move::Refuse(0, delete, RefusalKind::Throttled(Duration::from_secs(1))));
    moves.push(Move::User(User::StripLabels("s".into())));
    let story = story_of(moves);
    assert!(story.contains("`delete Pod s` from the leader is refused"), "{story}");
}

#[test]
fn a_part_that_is_orphaned_just_before_its_delete_is_spared() {
    let (template, sandbox) = (place(Kind::Template, "template"), place(Kind::Sandbox, "s"));
    let policy = place(Kind::NetworkPolicy, "template-network-policy");
    for (owner, part, [wanted, unwanted]) in [
        (template, policy, [true, false].map(Setting::NetworkPolicy)),
        (sandbox, place(Kind::Service, "s"), [Some(true), Some(false)].map(Setting::Service)),
    ] {
        let story = story_of(vec![
            Move::User(User::EditTemplate(Image::One)),
            Move::User(User::CreateSandbox("s".into())),
            Move::User(User::Set(owner.clone(), wanted)),
            Move::Flow(0, Kinds::NONE),
            Move::User(User::Set(owner.clone(), unwanted)),
            Move::Batch(0, Kinds::NONE),
            Move::Batch(0, Kinds::NONE),
            Move::Cluster(Delete(owner, Propagation::Orphan)),
            Move::CollectGarbage(part.clone()),
        ]);
        let part = format!("{:?} {}", part.kind, part.key.name);
        assert!(story.contains(&format!("`delete {part}`: conflict")), "{story}");
        assert!(!story.contains(&format!("{part} is gone")), "{story}");
    }
}

#[test]
fn a_pool_refills_when_an_edit_of_its_template_hides_that_a_member_failed() {
    let flow = |seat| Move::Flow(seat, Kinds::NONE);
    let mut moves = vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::Plant(Relic::OwnerlessMember)),
        Move::User(User::ScalePool(1)),
        flow(0),
        Move::DoChores,
        Move::User(User::CreateClaim("a".into())),
        flow(0),
        Move::Overlap,
        Move::Cluster(Wipe),
        flow(1),
    ];
    moves.extend(vec![Move::Cluster(Restore); 5]);
    moves.extend(vec![Move::Batch(0, Kinds::NONE); 2]);
    moves.extend([
        Move::Flow(1, Kinds::of(&[Kind::Sandbox, Kind::Template, Kind::Service])),
        Move::Node("pool-bqxfz".into(), Fate::Succeeded),
        Move::User(User::EditTemplate(Image::Other)),
    ]);
    let story = story_of(moves);
    assert!(story.contains("DeleteFailedMember") && story.contains("DeleteStale"), "{story}");
}

#[test]
fn a_member_that_was_repaired_by_hand_and_then_restored_does_not_prove_its_template() {
    let story = story_of(vec![
        Move::User(User::ScalePool(1)),
        Move::User(User::Set(place(Kind::Pool, POOL), Setting::Gradual(Some(1)))),
        Move::User(User::EditTemplate(Image::InvalidPod)),
        Move::Flow(0, Kinds::NONE),
        Move::User(User::Resize("pool-bqxfz".into(), 3)),
        Move::Cluster(Wipe),
    ]);
    assert!(story.contains("AdoptMember") && story.contains("RollBackRollout"), "{story}");
}

#[test]
fn a_drain_ends_though_its_sandbox_is_suspended_and_expires_at_once() {
    let set = |setting| Move::User(User::Set(place(Kind::Sandbox, "s"), setting));
    let story = story_of(vec![
        Move::Router(RouterMove::Configure),
        Move::Router(RouterMove::Start(0)),
        Move::User(User::CreateSandbox("s".into())),
        set(Setting::Annotation("berm.dev/lifetime", Some("suspend"))),
        Move::Flow(0, Kinds::NONE),
        Move::DoChores,
        Move::Router(RouterMove::Flow(0)),
        Move::SwapPolicy(Plugins::Lifetime(lifetime::Action::Suspend)),
        Move::Flow(0, Kinds::NONE),
        set(Setting::Deadline(Some(0), Shutdown::Retain)),
        Move::User(User::Suspend("s".into())),
    ]);
    assert!(story.contains("draining") && story.contains("ExpireSandbox"), "{story}");
}

#[test]
fn a_busy_probe_that_cannot_be_sent_does_not_keep_a_refused_resize_reading() {
    for probe in ["?", "80/"] {
        let set = |key, value| {
            Move::User(User::Set(place(Kind::Sandbox, "s"), Setting::Annotation(key, Some(value))))
        };
        let story = story_of(vec![
            Move::Router(RouterMove::Configure),
            Move::User(User::CreateSandbox("s".into())),
            set("berm.dev/lifetime", "suspend"),
            set("berm.dev/busy-probe", probe),
            Move::Flow(0, Kinds::NONE),
            Move::DoChores,
            Move::Router(RouterMove::Flow(0)),
            Move::SwapPolicy(Plugins::Lifetime(lifetime::Action::Suspend)),
            Move::User(User::Resize("s".into(), 0)),
            Move::Flow(0, Kinds::NONE),
            Move::Wait(11_000),
            Move::Flow(0, Kinds::NONE),
        ]);
        assert!(story.contains("VerdictVetoed") && story.contains("ResizeRefused"), "{story}");
    }
}

#[test]
fn a_resent_cold_start_is_not_held_to_a_limit_that_came_after_it() {
    let create = Which { verb: "create", target: place(Kind::Sandbox, "c") };
    let story = story_of(vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::ScalePool(1)),
        Move::SwapPolicy(Plugins::Gate(Gate { group: Some("x"), ..Gate::ONE_AT_A_TIME })),
        Move::User(User::CreateClaim("b".into())),
        Move::Flow(0, Kinds::NONE),
        Move::User(User::CreateClaim("c".into())),
        Move::Deliver(0, Kind::Claim),
        Move::SwapPolicy(Plugins::Budgeted(0)),
        Move::Wait(20_000),
        Move::SwapPolicy(Plugins::Gate(Gate::ONE_AT_A_TIME)),
        Move::Answer(0, place(Kind::Claim, "c")),
        Move::Refuse(0, create, RefusalKind::Throttled(Duration::from_secs(1))),
        Move::Wait(61_000),
    ]);
    assert!(story.contains("Throttled") && story.contains("Sandbox-c#1 of Claim-c#1"), "{story}");
}

#[test]
fn a_cold_start_that_lands_after_its_own_resend_still_has_its_place() {
    let create = Which { verb: "create", target: place(Kind::Sandbox, "c") };
    let story = story_of(vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::ScalePool(0)),
        Move::Flow(0, Kinds::NONE),
        Move::User(User::CreateClaim("c".into())),
        Move::Deliver(0, Kind::Claim),
        Move::TimeOut(0, create.clone()),
        Move::Wait(1000),
        Move::Flow(0, Kinds::NONE),
        Move::SwapPolicy(Plugins::Gate(Gate { cold: false, ..Gate::ONE_AT_A_TIME })),
        Move::User(User::Delete(place(Kind::Sandbox, "c"))),
        Move::Flow(0, Kinds::NONE),
        Move::LandLate(create),
        Move::User(User::CreateClaim("a".into())),
        Move::Flow(0, Kinds::of(&[Kind::Sandbox])),
    ]);
    assert!(story.contains("Sandbox-c#2") && story.contains("[1 QueueClaim] Claim-a#1"), "{story}");
}

#[test]
fn a_queued_claim_that_gets_its_sandbox_back_is_not_planned_without_end() {
    let story = story_of(vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::ScalePool(2)),
        Move::User(User::CreateClaim("a".into())),
        Move::Flow(0, Kinds::NONE),
        Move::SwapPolicy(Plugins::Gate(Gate { max_claims: 2, group: Some("x"), ..Gate::ONE_AT_A_TIME })),
        Move::User(User::ScalePool(0)),
        Move::User(User::CreateClaim("b".into())),
        Move::Cluster(SetNode("node-b", Some(NodeTrouble::Cordoned))),
        Move::Flow(0, Kinds::of(&[Kind::Sandbox, Kind::Volume])),
        Move::Cluster(Wipe),
        Move::Cluster(Restore),
        Move::Cluster(Restore),
        Move::Cluster(Restore),
        Move::Cluster(Restore),
        Move::Relist(0, Kind::Sandbox),
    ]);
    assert!(story.contains("QueueClaim") && story.contains("SandboxRestored on Claim-b#2"), "{story}");
}

#[test]
fn a_canary_that_was_edited_before_a_restore_proves_nothing() {
    let story = story_of(vec![
        Move::User(User::EditTemplate(Image::One)),
        Move::User(User::ScalePool(1)),
        Move::User(User::Set(place(Kind::Pool, POOL), Setting::Gradual(Some(2)))),
        Move::Wait(1000),
        Move::Flow(0, Kinds::NONE),
        Move::DoChores,
        Move::Wait(1000),
        Move::Flow(0, Kinds::NONE),
        Move::SwapPolicy(Plugins::Wild(553)),
        Move::Wait(11_000),
        Move::Wait(11_000),
        Move::Flow(0, Kinds::NONE),
        Move::Wait(100),
        Move::User(User::EditTemplate(Image::InvalidPod)),
        Move::Wait(11_000),
        Move::Flow(0, Kinds::NONE),
        Move::User(User::Resize("pool-nrnl6".into(), 1)),
        Move::Cluster(Wipe),
    ]);
    assert!(
        story.contains("[1 CreateCanary] Sandbox-pool-nrnl6#1") && !story.contains("RolloutAccepted"),
        "{story}"
    );
}
