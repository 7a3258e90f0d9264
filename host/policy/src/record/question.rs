//! The form of a question: `now`, `subject` and `input`.

use berm_core::Time;
use berm_core::hook::{Hook, Input, Question, Scope, Subject, rollback, scale, snapshot};
use serde_json::Value;

use super::form::{Blank, Form, Reader, object};
use super::{defaults, names};
use crate::LoadError;
use crate::document::Field;

pub(super) const CLAIM_SECONDS: usize = 600;

/// A subject that is not spelt out lies within `scope`.
pub(crate) fn read_question(
    hook: Hook,
    scope: &Scope,
    [now, subject, input]: [Option<Field>; 3],
    reader: &mut Reader,
) -> Result<Question, LoadError> {
    reader.now = read_over(reader.now, now.as_ref(), reader)?;
    let input = match hook {
        Hook::Rollback => Input::Rollback(complete(defaults::rollback, input, reader)?),
        Hook::Snapshot => Input::Snapshot(complete(defaults::snapshot, input, reader)?),
        Hook::Scale => Input::Scale(complete(defaults::scale, input, reader)?),
    };
    let subject = read_over(defaults::subject(scope, &input), subject.as_ref(), reader)?;
    Ok(Question { now: reader.now, subject, input })
}

pub(super) fn write_input(input: &Input) -> Value {
    match input {
        Input::Rollback(input) => input.write(),
        Input::Snapshot(input) => input.write(),
        Input::Scale(input) => input.write(),
    }
}

/// Some defaults depend on other fields, so it reads twice: first to choose the defaults.
fn complete<T: Form + Default>(
    defaults: fn(&T, Time) -> T,
    field: Option<Field>,
    reader: &mut Reader,
) -> Result<T, LoadError> {
    let quiet = &mut Reader { warnings: Vec::new(), ..*reader };
    let given = read_over(T::default(), field.as_ref(), quiet)?;
    read_over(defaults(&given, reader.now), field.as_ref(), reader)
}

fn read_over<T: Form>(mut value: T, field: Option<&Field>, reader: &mut Reader) -> Result<T, LoadError> {
    field.map(|field| value.read(field, reader)).transpose()?;
    Ok(value)
}

object!(Subject {
    "kind": kind in names::kind,
    "namespace": namespace,
    "name": name,
    "labels": labels,
    "annotations": annotations,
    "template": template,
    "pool": pool,
});

object!(rollback::Input {
    "operation": operation in names::operation,
    "cause": cause in names::cause,
    "message": message,
    "attempt": attempt,
    "elapsed": elapsed,
    "podHealthy": pod_healthy,
    "podPhase": pod_phase in names::phase,
    "sinceScheduled": since_scheduled,
    "handedOut": handed_out,
    "poolMember": pool_member,
    "gracePeriod": grace_period,
    "failedPodPolicy": failed_pod_policy in names::failed_pod_policy,
});

object!(snapshot::Input {
    "settled": settled in names::settled,
    "proposed": proposed in names::proposed,
    "operation": operation in names::operation,
    "pod": pod,
});

object!(snapshot::Pod {
    "uid": uid,
    "generation": generation,
    "phase": phase in names::phase,
    "node": node,
    "conditions": conditions,
    "annotations": annotations,
    "containers": containers,
});

object!(snapshot::Condition {
    "name": name,
    "status": status in names::status,
    "reason": reason,
    "message": message,
    "age": age,
});

object!(snapshot::Container {
    "name": name,
    "init": init,
    "state": state in names::container_state,
    "reason": reason,
    "ready": ready,
    "restartCount": restart_count,
    "image": image,
    "imageId": image_id,
});

object!(scale::Input {
    "replicas": replicas,
    "maxReplicas": max_replicas,
    "members": members,
    "failures": failures,
    "warmUps": warm_ups,
    "claims": claims,
    "history": history,
    "previousTarget": previous_target,
    "previousTargetAt": previous_target_at,
});

object!(scale::Members {
    "ready": ready,
    "starting": starting,
    "unschedulable": unschedulable,
    "terminating": terminating,
    "inFlight": in_flight,
});

object!(scale::Failure {
    "at": at,
    "cause": cause in names::cause,
});

object!(scale::WarmUp {
    "at": at,
    "took": took,
});

/// Seconds in a row with the same claims. Most pools are idle for most of ten minutes.
struct Stretch {
    warm: u32,
    cold: u32,
    seconds: u64,
}

object!(Stretch {
    "warm": warm,
    "cold": cold,
    "seconds": seconds,
});

impl Blank for Stretch {
    fn blank(_: Time) -> Stretch {
        Stretch { warm: 0, cold: 0, seconds: 1 }
    }
}

impl Form for Vec<scale::Claims> {
    fn write(&self) -> Value {
        let stretch = |run: &[scale::Claims]| Stretch {
            warm: run[0].warm,
            cold: run[0].cold,
            seconds: run.len() as u64,
        };
        self.chunk_by(PartialEq::eq).map(|run| stretch(run).write()).collect()
    }

    fn read(&mut self, list: &Field, reader: &mut Reader) -> Result<(), LoadError> {
        let stretches: Vec<Stretch> = read_over(Vec::new(), Some(list), reader)?;
        let covered = stretches.iter().fold(0, |sum: u64, stretch| sum.saturating_add(stretch.seconds));
        let Some(idle) = (CLAIM_SECONDS as u64).checked_sub(covered) else {
            return Err(
                list.error(format!("covers {covered} seconds, but a plugin sees only {CLAIM_SECONDS}"))
            );
        };
        let padding = Stretch { warm: 0, cold: 0, seconds: if reader.recorded { 0 } else { idle } };
        let expand =
            |Stretch { warm, cold, seconds }| (0..seconds).map(move |_| scale::Claims { warm, cold });
        *self = [padding].into_iter().chain(stretches).flat_map(expand).collect();
        Ok(())
    }
}
