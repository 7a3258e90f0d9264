//! What a revision must get through before it may be swapped in.

mod recent;
pub(crate) mod sample;

use std::sync::Arc;

use berm_core::hook::Question;

pub(crate) use self::recent::Recent;
use crate::policy::{Policy, write_log};
use crate::runtime::{Call, Finding, Plugin};
use crate::{Limits, LoadError, Revision};

const MAX_WARNINGS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    /// `check-settings`, then `decide` on a sample and on recent real inputs that it matches.
    Full,
    /// Only `check-settings`. For a revision that has been in force, which no odd input may unseat.
    SettingsOnly,
}

/// A revision that passed its trial, ready for [`Host::install`](crate::Host::install).
pub struct Candidate {
    pub(crate) policy: Policy,
    warnings: Vec<String>,
    doubts: Doubts,
}

/// What a plugin found doubtful in its settings. A new comment moves their lines, but changes no
/// revision and so brings no new trial.
#[derive(Clone, Default)]
pub struct Doubts(Vec<Finding>);

impl Doubts {
    /// Each with its line and key in this spelling of the revision.
    pub fn warnings(&self, revision: &Revision) -> Vec<String> {
        self.0.iter().map(|finding| revision.place(finding)).collect()
    }
}

impl Candidate {
    /// What the plugin found doubtful in its settings, each with its line and key.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn doubts(&self) -> &Doubts {
        &self.doubts
    }
}

pub(crate) struct Audition {
    pub name: String,
    pub revision: Revision,
    pub plugin: Arc<Plugin>,
    pub trial: Trial,
    pub recent: Vec<Arc<Question>>,
}

impl Audition {
    /// Calls the plugin, so it must run on a worker thread.
    pub fn run(self, limits: &Limits) -> Result<Candidate, LoadError> {
        let Audition { name, revision, plugin, trial, recent } = self;
        let terms = revision.terms();
        let entry = plugin.entry(terms.hook)?;

        let check = entry.check_settings(&terms.settings);
        write_log(&name, &check.log);
        let findings = require(check, "while checking its settings")?
            .map_err(|finding| LoadError::invalid(revision.place(&finding)))?;
        let doubts = Doubts(findings.into_iter().take(MAX_WARNINGS).collect());
        let warnings = doubts.warnings(&revision);

        if trial == Trial::Full {
            // The log of a call that decides nothing would only mislead.
            let decide = |question: &Question| entry.decide(&terms.settings, question);
            require(decide(&sample::question(terms.hook, &terms.scope)), "on a sample input")?;
            for question in recent {
                decide(&question).result.map_err(|cause| {
                    let subject = &question.subject;
                    let subject = format!("{} {}/{}", subject.kind, subject.namespace, subject.name);
                    LoadError::unfit(format!("on a recent input about {subject}, {cause}"))
                })?;
            }
        }
        Ok(Candidate { policy: Policy::running(&name, &revision, entry, limits), warnings, doubts })
    }
}

/// The result of a call that every controller makes alike.
fn require<T>(call: Call<T>, occasion: &str) -> Result<T, LoadError> {
    let error = if call.timed_out { LoadError::unfit } else { LoadError::invalid };
    call.result.map_err(|cause| error(format!("{occasion}, {cause}")))
}
