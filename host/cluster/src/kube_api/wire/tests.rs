use berm_core::status::was_ever_ready;
use berm_core::view::{Kind, Object, Version};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::clock::time;

fn sandbox(name: &str, spec: Value, status: Value) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": "7"}, "spec": spec, "status": status})
}

fn good_spec() -> Value {
    json!({"podTemplate": {"spec": {"containers": [], "fieldFromTheFuture": {"a": 1}}}})
}

fn read_sandbox(json: &Value) -> std::sync::Arc<berm_core::view::Sandbox> {
    let Object::Sandbox(sandbox) = object(Kind::Sandbox, &json.to_string()).unwrap() else { unreachable!() };
    sandbox
}

#[test]
fn an_unreadable_spec_names_the_field_and_spares_the_rest_of_the_list() {
    let items =
        [sandbox("bad", json!({"podTemplate": 5}), json!(null)), sandbox("good", good_spec(), json!(null))];
    let list = json!({"metadata": {"resourceVersion": "9", "continue": ""}, "items": items});
    let page = page(Kind::Sandbox, &list.to_string()).unwrap();
    assert_eq!((page.as_of, page.next), (Version(9), None));
    let parse_errors: Vec<_> =
        page.objects.iter().map(|object| object.meta().parse_error.as_deref()).collect();
    assert!(
        matches!(parse_errors[..], [Some(parse_error), None] if parse_error.starts_with("podTemplate: ")),
        "{parse_errors:?}"
    );
}

#[test]
fn an_unreadable_status_counts_as_once_ready() {
    let conditions = |status| read_sandbox(&sandbox("s", good_spec(), status)).status.conditions.clone();
    assert!(was_ever_ready(&conditions(json!({"conditions": "nonsense"}))));
    assert!(!was_ever_ready(&conditions(json!(null))));
}

#[test]
fn unknown_fields_of_a_pod_spec_pass_through() {
    let read = read_sandbox(&sandbox("s", good_spec(), json!(null)));
    let written = json!(blueprint::BlueprintSpec::from(&read.blueprint));
    assert_eq!(written["podTemplate"]["spec"], good_spec()["podTemplate"]["spec"]);
}

#[test]
fn a_status_is_written_back_as_it_was_read() {
    let condition = json!({
        "type": "Other", "status": "Unknown", "reason": "R", "message": "two\nlines",
        "lastTransitionTime": "2026-01-02T03:04:05Z",
    });
    let status = json!({
        "conditions": [condition], "podIPs": ["::1"], "nodeName": "n", "serviceFQDN": "s.ns",
        "service": null, "selector": null,
    });
    let read = read_sandbox(&sandbox("s", good_spec(), status.clone()));
    assert_eq!(json!(resources::SandboxStatus::from(&read.status)), status);
}

#[test]
fn text_from_a_node_becomes_one_plain_line() {
    let pod = json!({"metadata": {"resourceVersion": "1"}, "status": {"message": "a\n\u{1b}[31mb"}});
    let Object::Pod(pod) = object(Kind::Pod, &pod.to_string()).unwrap() else { unreachable!() };
    assert_eq!(pod.message, "a [31mb");
}

#[test]
fn the_last_second_of_9999_is_a_deadline_like_any_other() {
    let mut spec = good_spec();
    spec["shutdownTime"] = "9999-12-31T23:59:59Z".into();
    let read = read_sandbox(&sandbox("s", spec, json!(null)));
    assert_eq!((&read.meta.parse_error, read.lifecycle.shutdown_time), (&None, Some(time(Timestamp::MAX))));
}

#[test]
fn a_stored_revision_reads_and_writes_back_unless_it_has_another_format() {
    let volume = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}});
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": good_spec()["podTemplate"]["spec"]});
    let spec = json!({"podTemplate": pod, "volumeClaimTemplates": [volume], "service": true});
    let data = |format| json!({"format": format, "template": "t", "hash": "00ff", "spec": spec});
    let read = |format| {
        let stored = json!({"metadata": {"resourceVersion": "7"}, "revision": 3, "data": data(format)});
        let Object::Revision(revision) = object(Kind::Revision, &stored.to_string()).unwrap() else {
            unreachable!()
        };
        revision
    };
    let known = read(1);
    assert_eq!((known.number, &known.meta.parse_error), (3, &None));
    assert_eq!(json!(revision::Data::from(&known.template)), data(1));
    assert!(read(2).meta.parse_error.is_some());
}

#[test]
fn a_reply_and_its_watch_event_are_decoded_once() {
    let json = sandbox("twice", good_spec(), json!(null));
    let Object::Sandbox(replied) = object(Kind::Sandbox, &format!("{json}\n")).unwrap() else {
        unreachable!()
    };
    let line = json!({"type": "MODIFIED", "object": json}).to_string();
    let Ok(WatchEvent::Change(_, seen)) = watch_event(Kind::Sandbox, &line) else { unreachable!() };
    assert!(
        matches!(seen.object, Some(Object::Sandbox(watched)) if std::sync::Arc::ptr_eq(&replied, &watched))
    );
    assert_eq!(object(Kind::Template, &json.to_string()).unwrap().kind(), Kind::Template);
}

#[test]
fn a_fault_after_a_pod_spec_or_in_it_is_named_by_its_field() {
    let error = |spec| read_sandbox(&sandbox("s", spec, json!(null))).meta.parse_error.clone().unwrap();
    assert!(error(json!({"podTemplate": {"spec": {}}, "service": 5})).starts_with("service: "));
    assert!(error(json!({"podTemplate": {"spec": 5}})).starts_with("podTemplate.spec: "));
}
