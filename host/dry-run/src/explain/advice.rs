//! What a person can do about each finding.

use berm_core::diagnosis::Finding;
use berm_core::status::CauseKind;

const SATISFY_POLICY: &str = "Give the pod what the policy asks for, or change the policy's ConfigMap.";

pub(super) fn on(finding: &Finding) -> Option<&'static str> {
    Some(match finding {
        Finding::Cause(cause) => return on_cause(cause),
        Finding::NameTaken => {
            "Delete the object that has the name, or choose another name. If it has no owner, the label \
             agents.x-k8s.io/adoptable=true lets Berm take it over."
        }
        Finding::RolledBack => {
            "Fix the cause. A change to the pod spec, or a new value of the annotation berm.dev/retry, starts it again."
        }
        Finding::Ended => {
            "A new value of the annotation berm.dev/retry starts it again. A claim then gets a new Sandbox."
        }
        Finding::Suspended => "Set the Sandbox's spec.operatingMode to Running to resume it.",
        Finding::Asleep => {
            "To wake it, send it a request through the router, or give it or its claim a new value of the annotation berm.dev/wake."
        }
        Finding::MultiplePods => "Delete all of its pods but one.",
        Finding::HeldByPolicy => SATISFY_POLICY,
        Finding::PolicyFailed => {
            "Run `berm policy undo` on the policy, set `onFailure: pass`, or delete its ConfigMap."
        }
        Finding::AtCap => {
            "Raise the pool's annotation berm.dev/max-replicas, or --max-pool-size if it has none."
        }
        Finding::Pending => "If this lasts, check that Berm runs, leads and serves this namespace.",
        Finding::Ready | Finding::Healthy | Finding::Filling => return None,
    })
}

fn on_cause(cause: &CauseKind) -> Option<&'static str> {
    use CauseKind::*;
    Some(match cause {
        WarmPoolNotFound => "Create the pool, or correct the claim's spec.warmPoolRef.",
        TemplateNotFound => "Create the template, or correct the pool's spec.sandboxTemplateRef.",
        InvalidConfiguration => {
            "Correct what the message names: the spec, a LimitRange or webhook that changes it, or a flag of Berm's."
        }
        InvalidMetadata | EnvVarsInjectionRejected | VolumeClaimTemplatesError => {
            "Correct what the message names, in the claim's spec."
        }
        ImagePullBackOff | InvalidImageName | ErrImageNeverPull => {
            "Push the image, or correct its name or pull secret. Pools, and claims that were never Ready, follow \
             a corrected template by themselves. Any other pod keeps the name that it has, so delete that pod."
        }
        CrashLoopBackOff | PodFailed | OOMKilled => {
            "`kubectl logs` on the pod, with --previous if it restarts, shows why. Delete the pod to get a new one."
        }
        PodSucceeded => "Delete the pod to run it again.",
        Other(_) => {
            "`kubectl describe pod` shows more. Once that is corrected, delete the pod to get a new one."
        }
        Disrupted => {
            "Delete the pod to get a new one on the same volumes. With `failedPodPolicy: Recreate`, Berm does that."
        }
        QuotaExceeded => {
            "Raise the ResourceQuota, or remove what uses it up. `kubectl describe quota` shows both."
        }
        Unschedulable => "Add a node that fits, or relax the pod's requests, selector or volumes.",
        SchedulingGated => "Whoever set the pod's scheduling gate must remove it.",
        CreateRefused | ResizeRefused => "Meet the API server's objection, which the message quotes.",
        StoreUnavailable => "Bring the session store back, or correct --session-store and its password.",
        Infeasible | Deferred | ResizeError => {
            "Ask for a size that the node can give, or suspend and resume the Sandbox to get a pod of the new size."
        }
        Queued => {
            "It is served in its turn. To make room, delete a claim that holds a place, or change the policy."
        }
        Refused => {
            "Meet the policy's objection. A new value of the annotation berm.dev/retry then asks again."
        }
        SnapshotRejected => SATISFY_POLICY,
        Terminating => {
            "If this lasts, see to the finalizer or node that the message names. For a node that is gone for good, \
             `kubectl delete pod --force` ends the wait."
        }
        RolledBack => {
            "Correct or revert the template. To try it again as it is, give the pool a new value of the annotation \
             berm.dev/retry."
        }
        RolloutUnavailable => {
            "Let Berm's account list, watch, create, patch and delete controllerrevisions.apps, or remove what \
             else the message says that the API server objects to."
        }
        RollingOut | Unset | Starting | NotReady | Resizing | NetworkPolicyFailed | Policy => return None,
    })
}
