//! Policies whose verdicts are compared with the real answer, but never carried out.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berm_core::hook::{Action, Answer, Failure, Hook, Opinion, Policy as _, Question, Ruling};
use tokio::sync::Semaphore;

use crate::lock;
use crate::policy::{LogLimit, Policy};
use crate::worker_pool::KeyedWorkerPool;

/// All shadows share one thread, so together they take at most one core.
pub(crate) const WORKERS: u16 = 1;
/// The [places](Question::places) for questions that wait for one shadow. Further ones are skipped.
const BACKLOG: usize = 256;
const DIFFERENCES_LOGGED_PER_SECOND: usize = 10;
const RECHECK: Duration = Duration::from_secs(5);
/// A wait ends, but every sandbox has a lifetime for as long as it exists, so it is asked about less often.
const RECHECK_LIFETIME: Duration = Duration::from_secs(60);

/// How a shadow's opinion on one question compares with the real answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Different,
    NoOpinion,
    Failed,
    /// It was too far behind to be asked.
    Skipped,
}

impl Comparison {
    pub fn name(self) -> &'static str {
        match self {
            Comparison::Same => "same",
            Comparison::Different => "different",
            Comparison::NoOpinion => "no-opinion",
            Comparison::Failed => "failed",
            Comparison::Skipped => "skipped",
        }
    }
}

type Observer = Arc<dyn Fn(Hook, &str, Comparison) + Send + Sync>;

/// A policy in shadow mode.
pub(crate) struct Shadow {
    pub policy: Policy,
    backlog: Arc<Semaphore>,
    log_limit: Mutex<LogLimit>,
}

/// Asks shadows, away from the threads that give real answers.
pub(crate) struct Shadows {
    workers: KeyedWorkerPool<u64>,
    observer: Mutex<Observer>,
}

impl Shadows {
    pub fn start(stack_size: usize) -> io::Result<Shadows> {
        let workers = KeyedWorkerPool::start(WORKERS.into(), stack_size)?;
        Ok(Shadows { workers, observer: Mutex::new(Arc::new(|_, _, _| {})) })
    }

    pub fn observe(&self, observer: Observer) {
        *lock(&self.observer) = observer;
    }

    /// Queues the question without blocking.
    pub fn ask(&self, shadow: &Arc<Shadow>, question: &Arc<Question>, real: &Ruling) {
        let (observer, hook) = (lock(&self.observer).clone(), question.hook());
        let Ok(places) = shadow.backlog.clone().try_acquire_many_owned(question.places()) else {
            return observer(hook, &shadow.policy.name, Comparison::Skipped);
        };
        // Weak, so that a replaced revision does not go on working through its backlog.
        let (queued, question, real) = (Arc::downgrade(shadow), question.clone(), real.clone());
        self.workers.submit(shadow.policy.serial, move || {
            let Some(shadow) = queued.upgrade() else { return };
            drop(places);
            observer(hook, &shadow.policy.name, shadow.compare(&question, &real));
        });
    }
}

/// Makes the controller ask again soon about a subject that is left as it is. Otherwise a shadow
/// would see it only once, and never show a rule such as "give up after 30 s".
pub(crate) fn schedule_recheck(hook: Hook, answer: &mut Answer) {
    let recheck = match hook {
        Hook::Rollback => is_like_no_opinion(&answer.ruling).then_some(RECHECK),
        Hook::Lifetime => is_like_no_opinion(&answer.ruling).then_some(RECHECK_LIFETIME),
        // A claim may wait under any verdict, and is not asked about once it is served or refused.
        Hook::Admit => Some(RECHECK),
        Hook::Snapshot | Hook::Scale => None,
    };
    answer.ask_again = answer.ask_again.into_iter().chain(recheck).min();
}

fn is_like_no_opinion(ruling: &Ruling) -> bool {
    *ruling == Ruling::NoOpinion || ruling.action().is_some_and(Action::is_like_no_opinion)
}

impl Shadow {
    pub fn new(policy: Policy) -> Shadow {
        let log_limit = LogLimit::per_second(DIFFERENCES_LOGGED_PER_SECOND).into();
        Shadow { policy, backlog: Semaphore::new(BACKLOG).into(), log_limit }
    }

    fn compare(&self, question: &Question, real: &Ruling) -> Comparison {
        let (policy, hook, subject) = (self.policy.name.as_str(), question.hook(), &question.subject);
        let subject = format_args!("{} {}/{}", subject.kind, subject.namespace, subject.name);
        let may_log = || lock(&self.log_limit).take(1) == 1;
        match self.policy.decide(question) {
            Ok(Opinion::None { .. }) => Comparison::NoOpinion,
            Ok(Opinion::Verdict { action, .. }) if agrees(&action, real) => Comparison::Same,
            Ok(Opinion::Verdict { action, reason }) => {
                if may_log() {
                    let (would, real) = (action.outcome(), describe_ruling(real));
                    tracing::info!(policy, %hook, would, %reason, real, "A shadow differs on {subject}");
                }
                Comparison::Different
            }
            Err(failure) => {
                if let Failure::Error(error) = failure
                    && may_log()
                {
                    tracing::warn!(policy, %hook, %error, "A shadow failed on {subject}");
                }
                Comparison::Failed
            }
        }
    }
}

fn agrees(action: &Action, real: &Ruling) -> bool {
    if action.is_like_no_opinion() {
        is_like_no_opinion(real)
    } else {
        real.action().map(Action::outcome) == Some(action.outcome())
    }
}

fn describe_ruling(ruling: &Ruling) -> String {
    match ruling {
        Ruling::Verdict { policy, action, .. } => format!("{} by {policy}", action.outcome()),
        Ruling::NoOpinion => "no opinion".into(),
        Ruling::Failed { policy, .. } => format!("a failure of {policy}"),
    }
}
