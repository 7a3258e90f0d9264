//! What `berm policy test` prints.

use berm_core::guard::Bound;
use berm_core::hook::Input;
use berm_policy::{Case, Expectation, Outcome, Usage, duration_text, one_line};
use clap::builder::styling::{AnsiColor, Style};

use crate::policy_dir::PolicyDir;

const PASSED: Style = AnsiColor::Green.on_default();
const FAILED: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default();
const DIM: Style = Style::new().dimmed();

const MAX_LINE: usize = 1024;

/// Counts the results. Each method returns the lines to print.
#[derive(Default)]
pub struct Report {
    pub failed: usize,
    pub warnings: usize,
    passed: usize,
    /// The most time and the most fuel that any call has used.
    peak: Option<Usage>,
    quiet: bool,
    colour: bool,
}

impl Report {
    pub fn new(quiet: bool, colour: bool) -> Report {
        Report { quiet, colour, ..Report::default() }
    }

    pub fn heading(PolicyDir { name, revision, .. }: &PolicyDir) -> String {
        format!("{}: {:?} on the {} hook\n\n", one_line(name, MAX_LINE), revision.code(), revision.hook())
    }

    pub fn warning(&mut self, warning: &str) -> String {
        self.warnings += 1;
        format!("{} {}\n", self.paint(WARNING, "warning:"), one_line(warning, MAX_LINE))
    }

    pub fn case(&mut self, case: &Case, outcome: &Outcome) -> String {
        let mut text: String = outcome.warnings.iter().map(|warning| self.warning(warning)).collect();
        *if outcome.passed { &mut self.passed } else { &mut self.failed } += 1;
        let most = |a: Usage, b: Usage| Usage { time: a.time.max(b.time), fuel: a.fuel.max(b.fuel) };
        self.peak = self.peak.into_iter().chain(outcome.usage).reduce(most);
        if outcome.passed && self.quiet {
            return text;
        }

        let mark = if outcome.passed { self.paint(PASSED, "ok  ") } else { self.paint(FAILED, "FAIL") };
        let title = match &case.name {
            Some(name) if outcome.passed => name,
            Some(name) => &format!("{name} ({})", case.place),
            None => &case.place,
        };
        let used = outcome.usage.map(|usage| self.paint(DIM, &format!("  [{}]", cost(usage))));
        text += &format!("{mark}  {}{}\n", one_line(title, MAX_LINE), used.unwrap_or_default());
        for (label, detail) in details(case, outcome) {
            let style = if label == "guard" { WARNING } else { DIM };
            text += &format!("      {} {detail}\n", self.paint(style, &format!("{label:9}")));
        }
        text
    }

    pub fn summary(&self, skipped: usize) -> String {
        let Report { passed, failed, .. } = self;
        let mut text: String = match passed + failed {
            0 => "There are no cases, so only the settings and a sample input were tried.".into(),
            _ => format!("\n{passed} passed, {failed} failed"),
        };
        if skipped > 0 {
            text += &format!(", {skipped} skipped");
        }
        if let Some(peak) = self.peak {
            text += &format!("; at most {} for a call", cost(peak));
        }
        text + "\n"
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.into() }
    }
}

fn details(case: &Case, outcome: &Outcome) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    match &case.expectation {
        _ if outcome.passed => {}
        Expectation::Any => lines.push(("expected", "anything but an error".into())),
        Expectation::Own(expected) => lines.push(("expected", expected.to_string())),
        Expectation::Recorded(recorded) => lines.push(("recorded", recorded.to_string())),
    }
    lines.push((if outcome.passed { "answer" } else { "actual" }, outcome.own.to_string()));
    if !outcome.matched {
        lines.push(("note", "the subject is outside `match`, so the plugin was not asked".into()));
    }
    if matches!(&case.question.input, Input::Scale(pool) if pool.replicas == 0) {
        lines.push(("note", "the controller empties a pool of 0 replicas, and asks no policy".into()));
    }
    lines.extend(outcome.with_default.iter().map(|answer| ("default", answer.to_string())));
    lines.extend(outcome.bounds.iter().map(|&bound| ("guard", effect(bound))));
    lines.extend(outcome.log.iter().map(|(level, line)| ("log", format!("{level}: {line}"))));
    if outcome.dropped_log_lines > 0 {
        lines.push(("log", format!("({} more lines were over the limit)", outcome.dropped_log_lines)));
    }
    lines
}

fn effect(bound: Bound) -> String {
    match bound {
        Bound::HandedOut => {
            "Berm waits instead: a sandbox that was handed out is not given up for its session record".into()
        }
        Bound::KeptPlace => {
            "Berm serves the claim instead: one that has lost its Sandbox is never refused".into()
        }
        Bound::LossOfReadiness => {
            "Berm accepts the loss of readiness: the pod is a pool member, or has been unready too long"
                .into()
        }
        Bound::LossHeldFor(left) => {
            format!("Berm accepts the loss of readiness after {} at the latest", duration_text(left))
        }
        Bound::Target(limit) => format!("Berm lowers the target to {limit}, the pool's maxReplicas"),
        Bound::Delay { asked, granted } => {
            format!("Berm makes the delay {} instead of {}", duration_text(granted), duration_text(asked))
        }
    }
}

fn cost(Usage { time, fuel }: Usage) -> String {
    let fuel = match fuel {
        ..10_000 => fuel.to_string(),
        10_000..1_000_000 => format!("{}k", fuel / 1000),
        _ => format!("{:.1}M", fuel as f64 / 1e6),
    };
    format!("{:.2} ms, {fuel} fuel", time.as_secs_f64() * 1e3)
}
