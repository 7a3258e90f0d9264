//! Starting over a namespace that another controller has served.

mod predecessor;

use std::collections::BTreeMap;

use berm_harness::Change;
use berm_harness::prelude::*;

use self::predecessor::{AGENT, Predecessor};
use crate::BERM;
use crate::support::*;

const MEMBERS: [&str; 2] = ["agent-one", "agent-two"];
/// A claim, its Sandbox and its pod. The oldest controllers gave a claim a pod that had no Sandbox.
const BINDINGS: [(&str, &str, &str); 3] =
    [("warm", "agent-taken", "agent-taken"), ("cold", "cold", "cold"), ("ancient", "ancient", "agent-bare")];

#[tokio::test]
async fn a_takeover_disturbs_nothing_hands_out_the_old_members_and_goes_quiet() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    let predecessor = Predecessor(&namespace);
    predecessor.pool(&MEMBERS).await?;
    predecessor.direct("direct").await?;
    predecessor.suspended("asleep").await?;
    for (claim, sandbox, pod) in BINDINGS {
        predecessor.claim(claim, sandbox, pod).await?;
    }
    let (pods, services, volumes, sandboxes, claims) = tokio::try_join!(
        namespace.record(POD),
        namespace.record(SERVICE),
        namespace.record(VOLUME),
        namespace.record(SANDBOX),
        namespace.record(CLAIM),
    )?;

    let berm = cluster.berm(&namespace).start().await?;
    let mut test = Test { berm, namespace, cluster };
    let selects_by_uid = |service: &Value| service["spec"]["selector"][SANDBOX_UID].is_string();
    test.wait_list(SERVICE, |all| all.iter().all(selects_by_uid)).await?;
    witness(&test).await?;
    for history in [&pods, &services, &volumes, &sandboxes] {
        let mut made = created(history).await?;
        made.retain(|object| !object.name().starts_with(WITNESS));
        assert!(made.is_empty(), "nothing was missing, but Berm made {made:#?}");
    }

    let mut served = Vec::new();
    for name in ["first", "second"] {
        served.push(bound(&serve(&test, CLAIM, claim(name, AGENT)).await?).to_owned());
    }
    served.sort();
    assert_eq!(served, MEMBERS);
    full(&test, AGENT, MEMBERS.len()).await?;
    assert_quiet_across_a_restart(&mut test).await?;

    for history in [&pods, &services, &volumes, &sandboxes, &claims] {
        for Change { seen, object, .. } in history.changes().await? {
            assert!(seen != Seen::Deleted && !object.is_terminating(), "deleted: {object:#}");
        }
    }
    for (claim, sandbox, _) in BINDINGS {
        for version in claims.versions(claim).await? {
            assert!(version.is_ready() && bound(&version) == sandbox, "{version:#}");
        }
    }
    for name in BINDINGS.map(|(_, sandbox, _)| sandbox).into_iter().chain(MEMBERS).chain(["direct"]) {
        for version in sandboxes.versions(name).await? {
            assert!(version.is_ready(), "{version:#}");
        }
    }
    for version in sandboxes.versions("asleep").await? {
        assert!(version.is("Suspended") && version.reason("Ready") == "SandboxSuspended", "{version:#}");
    }
    assert_services_kept_their_pods(services.changes().await?, pods.changes().await?);

    // The suspended Sandbox's Service got its new selector while it had no pod.
    test.patch(SANDBOX, "asleep", mode("Running")).await?;
    let pod = test.wait(POD, "asleep", Value::is_ready).await?;
    assert!(selects(&test.get(SERVICE, "asleep").await?, &pod), "{pod:#}");
    assert_eq!(pod.text("/spec/volumes/0/persistentVolumeClaim/claimName"), "work-asleep");
    Ok(())
}

/// Replays both kinds in the order of etcd's revisions, which are the resource versions of all kinds.
fn assert_services_kept_their_pods(services: Vec<Change>, pods: Vec<Change>) {
    let mut changes = [services, pods].concat();
    changes.sort_by_key(|change| change.object.version());
    let mut by_sandbox = BTreeMap::<&str, (Option<&Value>, Option<&Value>)>::new();
    for Change { object, .. } in &changes {
        let (service, pod) = by_sandbox.entry(object.controller().text("/uid")).or_default();
        let is_pod = object["spec"]["containers"].is_array();
        *(if is_pod { &mut *pod } else { &mut *service }) = Some(object);
        if let (Some(service), Some(pod)) = (service, pod) {
            assert!(selects(service, pod), "{service:#}\nlost its pod\n{pod:#}");
        }
    }
}

fn selects(service: &Value, pod: &Value) -> bool {
    let selector = service["spec"]["selector"].as_object().filter(|selector| !selector.is_empty());
    selector.is_some_and(|selector| selector.iter().all(|(key, value)| pod.label(key) == value.as_str()))
}

#[test]
#[should_panic = "lost its pod"]
fn a_selector_that_runs_ahead_of_the_pods_label_is_noticed() {
    let at = |version: &str, object: Value| Change {
        seen: Seen::Modified,
        object: object.with(json!({"metadata": {"resourceVersion": version}})),
        at: std::time::Instant::now(),
    };
    let service = object(SERVICE, "s").with(json!({"spec": {"selector": {SANDBOX_UID: "u"}}}));
    let pods = vec![at("1", pod("s")), at("3", pod("s").with_label(SANDBOX_UID, "u"))];
    assert_services_kept_their_pods(vec![at("2", service)], pods);
}
