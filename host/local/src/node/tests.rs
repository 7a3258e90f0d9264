//! Drives the pure plan with a hand-turned clock.

use std::net::Ipv4Addr;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::NAME;
use super::annotation::{
    BEHAVIOR, CFS_QUOTA, CLOCK_OFFSET, OLD_KUBELET, RESIZE, RESTARTS, START_DELAY, STOP_DELAY,
};
use super::plan::{self, Facts, Labels, Step};

/// A pod that was bound at second 0.
struct World {
    pod: Value,
    second: i64,
    deleted_at: i64,
    node_labels: Labels,
}

impl World {
    fn new() -> Self {
        let pod = json!({
            "metadata": {"name": "p", "uid": "u", "generation": 1},
            "spec": {"nodeName": NAME, "containers": [{"name": "main", "image": "registry:5000/python:3"}]},
        });
        Self { pod, second: 0, deleted_at: 0, node_labels: Labels::new() }
    }

    fn annotate(&mut self, key: &str, value: &str) -> &mut Self {
        self.pod["metadata"]["annotations"][key] = value.into();
        self
    }

    fn delete(&mut self, grace: i64) -> &mut Self {
        self.deleted_at = self.second;
        self.pod["metadata"]["deletionTimestamp"] = json!(at(self.second + grace));
        self.pod["metadata"]["deletionGracePeriodSeconds"] = grace.into();
        self
    }

    fn request(&mut self, resource: &str, amount: &str) -> &mut Self {
        self.pod["spec"]["containers"][0]["resources"]["requests"][resource] = amount.into();
        self.pod["metadata"]["generation"] =
            (self.pod["metadata"]["generation"].as_i64().unwrap() + 1).into();
        self
    }

    fn pass(&mut self, seconds: i64) -> &mut Self {
        self.second += seconds;
        self
    }

    fn next(&self) -> Step {
        let facts = Facts {
            now: at(self.second),
            bound_for: SignedDuration::from_secs(self.second),
            deleted_for: SignedDuration::from_secs(self.second - self.deleted_at),
            ip: Ipv4Addr::new(127, 1, 0, 7),
            node_labels: &self.node_labels,
            ending: None,
        };
        plan::next(&serde_json::from_value::<Pod>(self.pod.clone()).unwrap(), &facts)
    }

    /// Expects one status write, and applies it.
    #[track_caller]
    fn report(&mut self) -> Value {
        let Step::Report(status) = self.next() else { panic!("expected a report, not {:?}", self.next()) };
        self.pod["status"] = json!(status);
        json!(status)
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn wait(seconds: i64) -> Step {
    Step::Wait(SignedDuration::from_secs(seconds))
}

fn condition(status: &Value, type_: &str) -> Value {
    status["conditions"].as_array().unwrap().iter().find(|found| found["type"] == type_).unwrap().clone()
}

fn state(status: &Value) -> &Value {
    &status["containerStatuses"][0]["state"]
}

#[test]
fn a_plain_pod_is_ready_in_one_report() {
    let mut world = World::new();
    let status = world.report();
    assert_eq!(status["phase"], "Running");
    assert_eq!(status["podIP"], "127.1.0.7");
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_eq!(condition(&status, "Ready")["observedGeneration"], 1);
    let image_id = status["containerStatuses"][0]["imageID"].as_str().unwrap();
    assert!(image_id.starts_with("registry:5000/python@sha256:"), "{image_id}");
    assert_eq!(world.pass(60).next(), Step::Rest);
}

#[test]
fn an_image_keeps_the_digest_it_names() {
    let mut world = World::new();
    world.pod["spec"]["containers"][0]["image"] = "python:3@sha256:abc".into();
    assert_eq!(world.report()["containerStatuses"][0]["imageID"], "python@sha256:abc");
}

#[test]
fn scheduling_waits_for_gates_and_node_labels() {
    let mut world = World::new();
    world.pod["spec"]["nodeName"] = Value::Null;
    world.pod["spec"]["nodeSelector"] = json!({"gpu": "yes"});
    world.pod["spec"]["schedulingGates"] = json!([{"name": "quota"}]);
    assert_eq!(world.next(), Step::Rest);

    world.pod["spec"]["schedulingGates"] = json!([]);
    assert_eq!(condition(&world.report(), "PodScheduled")["reason"], "Unschedulable");
    assert_eq!(world.pass(1).next(), Step::Rest);

    world.node_labels.insert("gpu".into(), "yes".into());
    assert_eq!(world.next(), Step::Bind);
}

#[test]
fn a_start_delay_holds_a_pod_only_until_it_has_started() {
    let mut world = World::new();
    let status = world.annotate(START_DELAY, "3s").report();
    assert_eq!(state(&status)["waiting"]["reason"], "ContainerCreating");
    assert_eq!(status["podIP"], Value::Null);
    assert_eq!(world.pass(1).next(), wait(2));
    assert_eq!(world.pass(2).report()["phase"], "Running");
    assert_eq!(world.annotate(START_DELAY, "1h").next(), Step::Rest);
}

#[test]
fn a_missing_image_fails_to_pull_then_backs_off_until_it_is_fixed() {
    let mut world = World::new();
    world.pod["spec"]["containers"][0]["image"] = "python:missing".into();
    assert_eq!(state(&world.report())["waiting"]["reason"], "ErrImagePull");
    let status = world.report();
    assert_eq!(state(&status)["waiting"]["reason"], "ImagePullBackOff");
    assert_eq!(status["phase"], "Pending");
    assert_eq!(world.pass(60).next(), Step::Rest);

    world.pod["spec"]["containers"][0]["image"] = "python".into();
    assert_eq!(world.report()["phase"], "Running");
}

#[test]
fn init_containers_go_first() {
    let mut world = World::new();
    world.pod["spec"]["initContainers"] = json!([
        {"name": "proxy", "image": "proxy", "restartPolicy": "Always"},
        {"name": "setup", "image": "missing"},
    ]);
    let status = world.report();
    assert_eq!(state(&status)["waiting"]["reason"], "PodInitializing");
    assert_eq!(condition(&status, "Initialized")["status"], "False");

    world.pod["spec"]["initContainers"][1]["image"] = "setup".into();
    let status = world.report();
    assert!(status["initContainerStatuses"][0]["state"]["running"].is_object());
    assert_eq!(status["initContainerStatuses"][1]["state"]["terminated"]["exitCode"], 0);
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_eq!(world.pass(1).next(), Step::Rest);
}

#[test]
fn only_a_transition_moves_a_conditions_time() {
    let mut world = World::new();
    world.report();
    let status = world.pass(5).annotate(BEHAVIOR, "unready").report();
    assert_eq!(condition(&status, "Ready")["status"], "False");
    assert_eq!(condition(&status, "Ready")["lastTransitionTime"], json!(at(5)));
    assert_eq!(condition(&status, "Initialized")["lastTransitionTime"], json!(at(0)));
    assert_eq!(state(&status)["running"]["startedAt"], json!(at(0)));
}

#[test]
fn a_readiness_gate_holds_ready_until_someone_opens_it() {
    let mut world = World::new();
    world.pod["spec"]["readinessGates"] = json!([{"conditionType": "example.com/warm"}]);
    assert_eq!(condition(&world.report(), "Ready")["reason"], "ReadinessGatesNotReady");

    let open = json!({"type": "example.com/warm", "status": "True"});
    world.pod["status"]["conditions"].as_array_mut().unwrap().push(open.clone());
    let status = world.report();
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_eq!(condition(&status, "example.com/warm"), open);
}

#[test]
fn a_crash_loop_counts_a_restart_and_then_rests() {
    let mut world = World::new();
    let status = world.annotate(BEHAVIOR, "crash-loop").report();
    assert_eq!(status["phase"], "Running");
    assert_eq!(state(&status)["waiting"]["reason"], "CrashLoopBackOff");
    assert_eq!(status["containerStatuses"][0]["lastState"]["terminated"]["exitCode"], 1);
    assert_eq!(status["containerStatuses"][0]["restartCount"], 1);
    assert_eq!(world.pass(60).next(), Step::Rest);

    let status = world.annotate(BEHAVIOR, "ready").annotate(RESTARTS, "4").report();
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_eq!(status["containerStatuses"][0]["restartCount"], 4);
}

#[test]
fn a_finished_pod_stays_finished() {
    for (behavior, phase, exit_code, reason) in [
        ("succeeded", "Succeeded", 0, None),
        ("failed", "Failed", 1, None),
        ("evicted", "Failed", 137, Some("Evicted")),
        ("node-shutdown", "Succeeded", 0, Some("Terminated")),
    ] {
        let mut world = World::new();
        world.report();
        let status = world.annotate(BEHAVIOR, behavior).report();
        assert_eq!(status["phase"], phase);
        assert_eq!(status["reason"].as_str(), reason);
        assert_eq!(state(&status)["terminated"]["exitCode"], exit_code);
        assert_eq!(condition(&status, "Ready")["status"], "False");
        assert_eq!(world.annotate(BEHAVIOR, "ready").next(), Step::Rest);
    }
}

#[test]
fn deletion_waits_out_the_stop_delay_then_reports_before_it_removes() {
    let mut world = World::new();
    world.annotate(STOP_DELAY, "2s").report();
    assert_eq!(world.pass(10).delete(30).next(), wait(2));
    assert_eq!(world.pass(2).report()["phase"], "Succeeded");
    assert_eq!(world.next(), Step::Remove);
    assert_eq!(world.delete(0).next(), Step::Rest, "only a finalizer is left");
}

#[test]
fn the_grace_period_cuts_a_stop_short() {
    let mut world = World::new();
    world.annotate(STOP_DELAY, "1h").report();
    assert_eq!(world.delete(5).next(), wait(5));
    assert_eq!(state(&world.pass(5).report())["terminated"]["exitCode"], 137);
}

#[test]
fn a_manual_pod_is_bound_and_otherwise_left_alone() {
    let mut world = World::new();
    world.annotate(BEHAVIOR, "manual").pod["spec"]["nodeName"] = Value::Null;
    assert_eq!(world.next(), Step::Bind);
    world.pod["spec"]["nodeName"] = NAME.into();
    assert_eq!(world.next(), Step::Rest);
    assert_eq!(world.delete(30).pass(60).next(), Step::Rest);
}

#[test]
fn a_mistaken_annotation_shows_in_the_status() {
    for (key, value) in
        [(BEHAVIOR, "crashloop"), (START_DELAY, "-1s"), (RESTARTS, "x"), ("local.berm.dev/slow", "1")]
    {
        let status = World::new().annotate(key, value).report();
        let waiting = &state(&status)["waiting"];
        assert_eq!(waiting["reason"], "CreateContainerConfigError");
        assert!(waiting["message"].as_str().unwrap().contains(key), "{waiting}");
    }
}

/// The CPU that is allocated and that is in effect, then each resize condition and its reason.
fn resizing(status: &Value) -> String {
    let container = &status["containerStatuses"][0];
    let mut words = vec![&container["allocatedResources"]["cpu"], &container["resources"]["requests"]["cpu"]];
    for held in status["conditions"].as_array().unwrap() {
        if held["type"].as_str().unwrap().starts_with("PodResize") {
            words.extend([&held["type"], &held["reason"]]);
        }
    }
    words.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

fn running_with_one_cpu() -> World {
    let mut world = World::new();
    assert_eq!(resizing(&world.request("cpu", "1").report()), "1 1");
    world
}

#[test]
fn a_resize_is_allocated_first_and_in_effect_later() {
    let mut world = running_with_one_cpu();
    let status = world.request("cpu", "2").report();
    assert_eq!(resizing(&status), "2 1 PodResizeInProgress");
    assert_eq!(status["observedGeneration"], world.pod["metadata"]["generation"]);
    assert_eq!(resizing(&world.request("cpu", "3").report()), "3 1 PodResizeInProgress");
    assert_eq!(resizing(&world.report()), "3 3");
    assert_eq!(world.next(), Step::Rest);
}

#[test]
fn a_resize_stops_where_the_script_says_until_it_is_reverted() {
    for (script, reports) in [
        ("in-progress", &["2 1 PodResizeInProgress"][..]),
        ("deferred", &["1 1 PodResizePending Deferred"]),
        ("infeasible", &["1 1 PodResizePending Infeasible"]),
        ("error", &["2 1 PodResizeInProgress", "2 1 PodResizeInProgress Error"]),
    ] {
        let mut world = running_with_one_cpu();
        world.annotate(RESIZE, script).request("cpu", "2");
        for expected in reports {
            assert_eq!(resizing(&world.report()), *expected);
        }
        assert_eq!(world.pass(60).next(), Step::Rest, "{script}");
        assert_eq!(resizing(&world.request("cpu", "1").report()), "1 1", "{script}");
    }
}

#[test]
fn a_resize_beyond_the_node_is_infeasible() {
    for (resource, fits, too_much) in [("cpu", "999500m", "2k"), ("memory", "4096Gi", "5e12")] {
        let is_infeasible = |amount| {
            resizing(&running_with_one_cpu().request(resource, amount).report()).ends_with("Infeasible")
        };
        assert_eq!((is_infeasible(fits), is_infeasible(too_much)), (false, true), "{resource}");
    }
}

#[test]
fn a_size_is_reported_as_the_runtime_holds_it() {
    let mut world = World::new();
    world.pod["spec"]["containers"][0]["resources"]["limits"] = json!({"memory": "1288489999500m"});
    let status = world.request("cpu", "300").report();
    let expected = json!({"requests": {"cpu": "256"}, "limits": {"memory": "1288490000"}});
    assert_eq!(status["containerStatuses"][0]["resources"], expected);

    world.pod["status"]["containerStatuses"][0]["resources"]["limits"]["memory"] = "1288490k".into();
    assert_eq!(world.next(), Step::Rest, "the API server's spelling is as good");
    assert_eq!(resizing(&world.request("cpu", "2k").report()), "300 256 PodResizePending Infeasible");
}

#[test]
fn a_resize_stays_in_progress_while_the_spec_has_a_fraction_of_a_byte() {
    let mut world = running_with_one_cpu();
    world.request("memory", "1288490188800m").request("cpu", "2").report();
    assert_eq!(resizing(&world.report()), "2 2 PodResizeInProgress");
    assert_eq!(world.pass(60).next(), Step::Rest);
    world.request("memory", "1Gi").report();
    assert_eq!(resizing(&world.report()), "2 2");
}

#[test]
fn the_clock_offset_moves_what_the_node_stamps() {
    let status = World::new().pass(700).annotate(CLOCK_OFFSET, "-10m").report();
    assert_eq!(condition(&status, "Ready")["lastTransitionTime"], json!(at(100)));
}

#[test]
fn a_switch_must_be_true_or_false() {
    for key in [CFS_QUOTA, OLD_KUBELET] {
        let status = World::new().annotate(key, "yes").report();
        assert!(state(&status)["waiting"]["message"].as_str().unwrap().contains("true or false"));
    }
}
