//! The little that Berm reads of a pod.

use berm_core::Text;
use berm_core::view::{self, Container, ContainerState, Meta, Phase};
use serde::Deserialize;

use super::conditions::{self, Condition};
use super::plain;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    node_name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    phase: Text,
    reason: String,
    message: String,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<Address>,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
struct Address {
    ip: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    state: State,
    ready: bool,
    restart_count: i32,
    image: String,
    #[serde(rename = "imageID")]
    image_id: String,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Detail>,
    running: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    reason: String,
    message: String,
    exit_code: i32,
}

pub(super) fn read(meta: Meta, spec: Spec, status: Status) -> view::Pod {
    let mut conditions = conditions::read(status.conditions);
    for condition in &mut conditions.0 {
        (condition.reason, condition.message) = (plain(&condition.reason), plain(&condition.message));
    }
    let init = status.init_container_statuses.into_iter().map(|it| container(it, true));
    let phases = [Phase::Running, Phase::Succeeded, Phase::Failed, Phase::Unknown];
    view::Pod {
        meta,
        phase: phases.into_iter().find(|phase| phase.name() == status.phase).unwrap_or_default(),
        reason: plain(&status.reason),
        message: plain(&status.message),
        node: spec.node_name,
        ips: status.pod_ips.into_iter().map(|address| address.ip).collect(),
        conditions,
        containers: init
            .chain(status.container_statuses.into_iter().map(|it| container(it, false)))
            .collect(),
    }
}

fn container(status: ContainerStatus, init: bool) -> Container {
    let (state, detail) = match status.state {
        State { terminated: Some(it), .. } => (ContainerState::Terminated { exit_code: it.exit_code }, it),
        State { running: Some(it), .. } => (ContainerState::Running, it),
        State { waiting, .. } => (ContainerState::Waiting, waiting.unwrap_or_default()),
    };
    Container {
        name: plain(&status.name),
        init,
        state,
        reason: plain(&detail.reason),
        message: plain(&detail.message),
        ready: status.ready,
        restart_count: status.restart_count.try_into().unwrap_or(0),
        image: plain(&status.image),
        image_id: plain(&status.image_id),
    }
}
