//! Advances the clock, with nothing else changing, until the planner does more than update a status.

use std::time::Duration;

use anyhow::Result;
use berm_core::Step;
use berm_core::diagnosis::{Diagnosis, Finding};
use berm_core::guard::Guard;
use berm_core::hook::{Failure, Hook, Input, Ruling};
use berm_core::status::CauseKind;
use berm_core::view::{Kind, Object, Ref};
use berm_policy::{Evaluation, duration_text};
use serde::{Serialize, Serializer};

use crate::dry_run::{Change, DryRun, Effect};

/// A status write that the planner defers by no more than this counts as the current status.
const PRESENT: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize)]
pub struct NextStep {
    /// None for what goes on all the time, or never happens.
    #[serde(rename = "inSeconds", serialize_with = "optional_seconds")]
    pub after: Option<Duration>,
    pub what: String,
}

pub(super) struct Forecast {
    /// With the status that it has, or would have if a controller ran.
    pub subject: Object,
    /// The last policy evaluation before the clock advanced, for each object and hook.
    pub evaluations: Vec<(Ref, Evaluation)>,
    pub vetoes: Vec<String>,
    pub next: Vec<NextStep>,
}

impl Forecast {
    pub fn none(subject: &Object) -> Forecast {
        Forecast { subject: subject.clone(), evaluations: Vec::new(), vetoes: Vec::new(), next: Vec::new() }
    }

    pub async fn make(dry_run: &mut DryRun, subject: &Object) -> Result<Forecast> {
        let (mut forecast, object_ref) = (Forecast::none(subject), subject.to_ref());
        while let Some(effect) = dry_run.next().await? {
            let after = dry_run.elapsed();
            match effect {
                Effect::Write(change) => {
                    if let Some(what) = action(&change) {
                        // A subject with no status takes its diagnosis from this write.
                        if change.call.target == object_ref && Diagnosis::of(&forecast.subject).is_none() {
                            forecast.subject = change
                                .after
                                .filter(|_| is_rollback_retry_or_refusal(change.call.step))
                                .unwrap_or(forecast.subject);
                        }
                        forecast.next.push(NextStep { after: Some(after), what });
                        return Ok(forecast);
                    }
                    if let Some(reported) = dry_run.object(&object_ref).filter(|_| after <= PRESENT) {
                        forecast.subject = reported.clone();
                    }
                }
                Effect::Asked(actor, asked) if after.is_zero() => {
                    forecast.evaluations.retain(|(earlier, it)| {
                        (earlier, it.question.hook()) != (&actor, asked.question.hook())
                    });
                    forecast.evaluations.push((actor, asked));
                }
                Effect::Veto { hook, policy, guard, .. } if after.is_zero() => {
                    forecast.vetoes.push(veto(hook, &policy, guard));
                    forecast.vetoes.dedup();
                }
                Effect::Refused(call) if forecast.next.is_empty() => {
                    let what = match call {
                        Some(call) => {
                            let (verb, kind) = (call.verb.name(), call.target.kind.name());
                            let is_invalid = Diagnosis::of(&forecast.subject)
                                .is_some_and(|it| it.is(CauseKind::InvalidConfiguration));
                            let pause = if is_invalid { "5m" } else { "30s" };
                            format!("Berm keeps trying to {verb} the {kind}, at most {pause} apart")
                        }
                        None => "Berm writes the session record again, when the policy says and once the \
                                 store is back"
                            .into(),
                    };
                    forecast.next.push(NextStep { after: None, what });
                }
                _ => {}
            }
        }
        if let Some(hook) = forecast.failing_hook() {
            forecast.next.push(NextStep {
                after: None,
                what: format!("Berm keeps asking the {hook} policy, at most 1m apart"),
            });
        }
        if forecast.next.is_empty() {
            let hours = Duration::from_hours(dry_run.elapsed().as_secs() / 3600);
            let may_turn_idle = forecast.evaluations.iter().any(|(_, asked)| {
                let is_awake = matches!(&asked.question.input, Input::Lifetime(it) if it.ready_for.is_some());
                is_awake && asked.answer.ask_again.is_some()
            });
            let what = match dry_run.is_idle() || hours >= Duration::from_hours(24) {
                _ if may_turn_idle => {
                    "Berm asks the lifetime policies again, with the activity by then".into()
                }
                true => "Berm does nothing until something changes".into(),
                false => {
                    let minutes = Duration::from_mins(dry_run.elapsed().as_secs() / 60);
                    format!("Berm waits for at least {}, unless something changes", duration_text(minutes))
                }
            };
            forecast.next.push(NextStep { after: None, what });
        }
        Ok(forecast)
    }

    pub fn rulings(&self) -> impl Iterator<Item = (Hook, &Ruling)> {
        self.evaluations.iter().map(|(_, asked)| (asked.question.hook(), &asked.answer.ruling))
    }

    /// The hook of a policy that holds things up by failing.
    pub fn failing_hook(&self) -> Option<Hook> {
        let has_failed =
            |ruling: &Ruling| matches!(ruling, Ruling::Failed { failure: Failure::Error(_), .. });
        self.rulings().find(|(_, ruling)| has_failed(ruling)).map(|(hook, _)| hook)
    }
}

pub(super) fn veto(hook: Hook, policy: &str, guard: Guard) -> String {
    format!("The {hook} policy {policy} {}", guard.explanation())
}

fn is_rollback_retry_or_refusal(step: Step) -> bool {
    use Step::*;
    matches!(step, RollBackClaim | RollBackPod | RetryClaim | RetryPod | RetryMember | RefuseClaim)
}

/// Describes a write. `None` for one that only updates a status or metadata.
fn action(Change { call, before, after, .. }: &Change) -> Option<String> {
    use Step::*;
    let object = format!("the {} {}", call.target.kind.name(), call.target.key.name);
    let [was, is] = [before, after].map(|object| object.as_ref().and_then(Diagnosis::of));
    let has_changed = was.map(|it| it.finding) != is.as_ref().map(|it| it.finding.clone());
    let why = is.map(|it| it.message).unwrap_or_default();
    Some(match call.step {
        RollBackClaim | RollBackPod => format!("Berm gives up on {object}. {why}"),
        RetryClaim | RetryPod | RetryMember => format!("Berm starts a new attempt for {object}. {why}"),
        RollBackResize => "Berm returns the pod to its earlier size".into(),
        ResizePod | RetryResize => "Berm sends the new size to the pod".into(),
        Resized => "Berm reports the resize as ended".into(),
        ClaimReady | SandboxReady if has_changed => format!("Berm reports {object} as Ready"),
        ExpireClaim | ExpireSandbox if has_changed => format!("Berm ends {object}. {why}"),
        EndSandbox => format!("Berm ends {object}. {why}"),
        Sleep if has_changed => format!("Berm removes the pod of {object}. {why}"),
        Wake => format!("Berm wakes {object}"),
        RefuseClaim => format!("Berm refuses {object}. {why}"),
        GiveUpSize => "Berm gives up the member, and starts the claim cold at its size".into(),
        LiftRollBack | LiftClaimRollBack | ReviveClaim | ReviveSandbox | RestartClaim | Resume => {
            format!("Berm starts {object} again")
        }
        Unbind
            if call.target.kind == Kind::Claim
                && before.as_ref().and_then(Diagnosis::of).is_some_and(|it| it.finding == Finding::Ready) =>
        {
            "Berm gives the claim a new Sandbox, since its own is gone".into()
        }
        TakeMember | TakeBack => format!("Berm gives {object} to the claim"),
        CreateMember => "Berm creates members".into(),
        BeginRollout | CreateCanary => "Berm starts canaries of the new template".into(),
        StoreRevision | AcceptRevision => {
            "Berm takes the template that has proved itself as the good one".into()
        }
        ReplaceMember => "Berm replaces old members".into(),
        MakeWay => "Berm removes one old member, to make room for the new template".into(),
        RetryRollout => "Berm replaces the canaries".into(),
        RollBackRollout => "Berm removes the canaries, and holds the pool at its last good revision".into(),
        _ if before.is_none() => format!("Berm creates {object}"),
        _ if after.is_none() => format!("Berm deletes {object}"),
        _ => return None,
    })
}

fn optional_seconds<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    duration.map(|duration| duration.as_secs()).serialize(serializer)
}
