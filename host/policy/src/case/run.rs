//! Runs a case as the controller would ask a question, and records what happens.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berm_core::Text;
use berm_core::guard::{Bound, review};
use berm_core::hook::{
    Answer, Failure, Hook, OnFailure, Opinion, Policies, Policy, Question, Subject, consult,
};

use super::{Case, Expectation};
use crate::record::Summary;
use crate::runtime::{Level, Log, PluginHook};
use crate::table::Table;
use crate::{Host, LoadError, Plugin, Revision};

const UNDER_TEST: Text = Text::new_static("(under test)");

/// Runs cases against a revision that is not installed.
#[derive(Clone)]
pub struct CaseRunner {
    host: Host,
    revision: Revision,
    plugin_hook: Arc<PluginHook>,
}

/// The result of a case.
#[derive(Debug)]
pub struct Outcome {
    pub passed: bool,
    /// What the policy said, and the guard that overrules it.
    pub own: Summary,
    /// What the policy and the default said together, if the question was passed on to one.
    pub with_default: Option<Summary>,
    pub bounds: Vec<Bound>,
    /// Whether the subject lies within the policy's `match`. If not, the plugin was not asked.
    pub matched: bool,
    pub usage: Option<Usage>,
    /// Each line with its level.
    pub log: Vec<(&'static str, String)>,
    pub dropped_log_lines: usize,
    /// Warnings about the case's own settings.
    pub warnings: Vec<String>,
}

/// What one call took, including its instantiation.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub time: Duration,
    pub fuel: u64,
}

/// A policy that was already asked, and repeats its opinion to [`consult`].
struct Answered {
    name: Text,
    on_failure: OnFailure,
    opinion: Result<Opinion, Failure>,
}

struct Chain(Vec<Answered>);

impl CaseRunner {
    /// `plugin` is the revision's code.
    pub fn new(host: &Host, revision: &Revision, plugin: &Arc<Plugin>) -> Result<CaseRunner, LoadError> {
        Ok(CaseRunner {
            host: host.clone(),
            revision: revision.clone(),
            plugin_hook: plugin.hook(revision.hook())?.into(),
        })
    }

    pub async fn run(&self, case: &Case) -> Result<Outcome, LoadError> {
        let (runner, case) = (self.clone(), case.clone());
        self.host.on_worker(move |table| runner.run_on_worker(&case, table)).await
    }

    fn run_on_worker(&self, case: &Case, defaults: &Table) -> Outcome {
        let (spec, question) = (self.revision.spec(), &case.question);
        let matched = spec.scope.matches(&question.subject);
        let (mut usage, mut log, mut warnings) = (None, Log::default(), Vec::new());
        let settings = self.settings(case, &mut warnings);
        let opinion = match &settings {
            Err(refusal) => Err(refusal.clone()),
            Ok(_) if !matched => Ok(Opinion::None { ask_again: None }),
            Ok(settings) => {
                let started = Instant::now();
                let call = self.plugin_hook.decide(settings, question);
                (usage, log) = (Some(Usage { time: started.elapsed(), fuel: call.fuel }), call.log);
                call.result
            }
        };
        let opinion = opinion.map_err(|error| Failure::Error(error.into()));
        let own = Summary::of_opinion(&opinion);

        // Refused settings never come into force, so neither the default nor a guard applies.
        let on_failure = if settings.is_ok() { spec.on_failure } else { OnFailure::Hold };
        let passes_on = match opinion {
            Ok(Opinion::Verdict { .. }) => false,
            Ok(Opinion::None { .. }) => true,
            Err(_) => on_failure == OnFailure::Pass,
        };
        let answer = with_default(Answered { name: UNDER_TEST, on_failure, opinion }, defaults, question);
        let bounds = if settings.is_ok() { review(question, &answer) } else { Vec::new() };
        let own = own.with_veto(bounds.iter().find_map(|bound| bound.veto()).filter(|_| !passes_on));
        let together = Summary::of_answer(&answer);
        Outcome {
            passed: match &case.expectation {
                Expectation::Any => !own.is_error(),
                Expectation::Own(expected) => own.satisfies(expected),
                Expectation::Recorded(recorded) => together.clone().decision() == *recorded,
            },
            own,
            with_default: (passes_on && defaults.default_of(spec.hook).is_some()).then_some(together),
            bounds,
            matched,
            usage,
            log: log.lines.into_iter().map(|(level, line)| (level_name(level), line)).collect(),
            dropped_log_lines: log.dropped,
            warnings,
        }
    }

    /// A case's own settings must get past `check-settings`, as any others would.
    fn settings<'a>(&'a self, case: &'a Case, warnings: &mut Vec<String>) -> Result<&'a str, String> {
        let Some(settings) = &case.settings else { return Ok(&self.revision.spec().settings) };
        let findings =
            self.plugin_hook.check_settings(&settings.json).result?.map_err(|it| settings.locate(&it))?;
        warnings.extend(findings.iter().map(|finding| settings.locate(finding)));
        Ok(&settings.json)
    }
}

fn with_default(first: Answered, defaults: &Table, question: &Question) -> Answer {
    let rest = defaults.matching(question.hook(), &question.subject).map(|policy| Answered {
        name: policy.name().clone(),
        on_failure: policy.on_failure(),
        opinion: policy.decide(question),
    });
    consult(&Chain([first].into_iter().chain(rest).collect()), question)
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Debug => "debug",
        Level::Info => "info",
        Level::Warn => "warn",
        Level::Error => "error",
    }
}

impl Policies for Chain {
    type Policy = Answered;

    fn matching(&self, _: Hook, _: &Subject) -> impl Iterator<Item = &Answered> {
        self.0.iter()
    }
}

impl Policy for Answered {
    fn name(&self) -> &Text {
        &self.name
    }

    fn on_failure(&self) -> OnFailure {
        self.on_failure
    }

    fn decide(&self, _: &Question) -> Result<Opinion, Failure> {
        self.opinion.clone()
    }
}
