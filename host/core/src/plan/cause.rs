//! The cause that follows from a pod's status, or from a refused write.

use smol_str::format_smolstr;

use super::deletion;
use crate::api::{Refusal, RefusalKind};
use crate::report::Report;
use crate::status::{Cause, CauseKind};
use crate::view::{Container, ContainerState, Phase, Pod, View};

impl Cause {
    pub(super) fn refused_create(refusal: &Refusal) -> Cause {
        let kind = match refusal.kind {
            RefusalKind::Quota => CauseKind::QuotaExceeded,
            RefusalKind::Invalid => CauseKind::InvalidConfiguration,
            RefusalKind::Infeasible | RefusalKind::Throttled(_) | RefusalKind::Other => {
                CauseKind::CreateRefused
            }
        };
        Cause::new(kind, refusal.message.clone())
    }

    /// Why a pod is not healthy. `was_ready` tells a lapse from a start.
    pub(super) fn of_pod(pod: &Pod, was_ready: bool) -> Cause {
        if pod.meta.terminating {
            return deletion::of_pod(pod);
        }
        let trouble = match pod.phase {
            Phase::Succeeded => Some(match pod.disruption() {
                Some(it) => {
                    Cause::quoting("Kubernetes stopped the pod", CauseKind::Disrupted.name(), &it.message)
                }
                None => Cause::new(CauseKind::PodSucceeded, "The pod has finished"),
            }),
            Phase::Failed => Some(Cause::of_failed(pod)),
            _ => pod
                .held_by_scheduler()
                .map(|held| Cause::quoting("The pod has no node", &held.reason, &held.message))
                .or_else(|| pod.containers.iter().find_map(Cause::of_container)),
        };
        let unready =
            pod.containers.iter().find(|it| it.state == ContainerState::Running && !it.ready && !it.init);
        let is_lapse = was_ready && pod.phase != Phase::Pending;
        let kind = if is_lapse { CauseKind::NotReady } else { CauseKind::Starting };
        trouble.unwrap_or_else(|| match unready {
            Some(it) => Cause::new(kind, format_smolstr!("Container {} runs, but is not ready", it.name)),
            None if is_lapse => Cause::new(kind, "The pod is not ready"),
            None => Cause::starting(),
        })
    }

    /// The Event for an object that is stuck on this.
    pub(super) fn warning(&self, regarding: &impl View) -> Report {
        Report::warning(regarding, self.kind.clone(), self.message.clone())
    }

    fn of_failed(pod: &Pod) -> Cause {
        if !pod.reason.is_empty() {
            return Cause::quoting("The pod failed", &pod.reason, &pod.message);
        }
        let Some((container, code)) = pod.containers.iter().find_map(|it| Some((it, failing_exit(it)?)))
        else {
            return Cause::new(CauseKind::PodFailed, "The pod failed");
        };
        let kind = if container.reason == "OOMKilled" { CauseKind::OOMKilled } else { CauseKind::PodFailed };
        let message = format_smolstr!("Container {} exited with code {code} ({kind})", container.name);
        Cause::new(kind, message)
    }

    /// The kubelet alternates between a failure and its back-off. Both give the same cause and
    /// message here, so that a stuck pod costs no writes.
    fn of_container(container: &Container) -> Option<Cause> {
        let Container { name, image, reason, .. } = container;
        let crash_loop = || {
            Cause::new(
                CauseKind::CrashLoopBackOff,
                format_smolstr!("Container {name} keeps exiting (CrashLoopBackOff)"),
            )
        };
        match (container.state, reason.as_str()) {
            (ContainerState::Waiting, "" | "ContainerCreating" | "PodInitializing") => None,
            (ContainerState::Waiting, "ErrImagePull" | "ImagePullBackOff") => Some(Cause::new(
                CauseKind::ImagePullBackOff,
                format_smolstr!("Container {name} cannot pull the image {image} (ImagePullBackOff)"),
            )),
            (ContainerState::Waiting, "CrashLoopBackOff") => Some(crash_loop()),
            (ContainerState::Waiting, _) => {
                Some(Cause::quoting(&format!("Container {name} cannot start"), reason, &container.message))
            }
            _ => failing_exit(container).filter(|_| container.restart_count > 0).map(|_| crash_loop()),
        }
    }

    fn quoting(what: &str, reason: &str, detail: &str) -> Cause {
        // The name is stored as one word of the record, and whoever writes pod status chooses it.
        let name: String = reason.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        let kind = match CauseKind::parse(&name) {
            // `Queued` means Berm's admission queue, and restarts a claim's clock in each plan.
            CauseKind::Unset | CauseKind::Queued => CauseKind::NotReady,
            kind => kind,
        };
        let colon = if detail.is_empty() { "" } else { ": " };
        let message = format_smolstr!("{what} ({kind}){colon}{detail}");
        Cause::new(kind, message)
    }
}

fn failing_exit(container: &Container) -> Option<i32> {
    match container.state {
        ContainerState::Terminated { exit_code } if exit_code != 0 => Some(exit_code),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(state: ContainerState, reason: &str, message: &str) -> Pod {
        let (reason, message) = (reason.into(), message.into());
        let container = Container { state, reason, message, restart_count: 3, ..Container::default() };
        Pod { containers: vec![container], ..Pod::default() }
    }

    #[test]
    fn a_failure_and_its_back_off_are_one_cause() {
        let cause = |state, reason, message| Cause::of_pod(&pod(state, reason, message), false);
        let waiting = ContainerState::Waiting;
        assert_eq!(
            cause(waiting, "ErrImagePull", "not found"),
            cause(waiting, "ImagePullBackOff", "back-off")
        );
        let exited = ContainerState::Terminated { exit_code: 1 };
        assert_eq!(cause(exited, "Error", ""), cause(waiting, "CrashLoopBackOff", "back-off 10s"));
    }

    #[test]
    fn a_reason_cannot_add_fields_to_the_record() {
        let cause = Cause::of_pod(&pod(ContainerState::Waiting, "X pod=victim]", ""), false);
        assert_eq!(cause.kind.name(), "Xpodvictim");
    }

    #[test]
    fn a_reason_cannot_pass_for_the_admission_queue() {
        for reason in ["Queued", "?"] {
            assert_eq!(
                Cause::of_pod(&pod(ContainerState::Waiting, reason, ""), false).kind,
                CauseKind::NotReady
            );
        }
    }
}
