//! Sorts the decisions that change into a bounded number of groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berm_core::guard::{Bound, review};
use berm_core::hook::{Answer, Question, Ruling};
use berm_policy::{Decision, Replayed, Summary, one_line};

use crate::journal::Skipped;
use crate::policy_dir::PolicyDir;

/// Beyond this many groups, new circumstances are all counted as "others".
const MAX_GROUPS: usize = 200;
const MAX_LINE: usize = 1024;

#[derive(Default)]
pub struct Changes {
    /// How many were replayed.
    pub decisions: u64,
    pub(super) skipped: Skipped,
    not_asked: u64,
    asked_sooner: u64,
    passed_over: u64,
    groups: BTreeMap<GroupKey, Group>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    is_destructive: bool,
    change: String,
    circumstance: String,
}

struct Group {
    count: u64,
    /// The group's first decision: where it is, the old answer and the new.
    example: [String; 3],
}

impl Changes {
    pub(super) fn count(
        &mut self,
        decision: &Decision,
        replayed: Replayed,
        location: impl FnOnce() -> String,
    ) {
        self.decisions += 1;
        let new = match replayed {
            Replayed::Changed(answer) => answer,
            Replayed::NotAsked => return self.not_asked += 1,
            Replayed::AskedSooner => return self.asked_sooner += 1,
            Replayed::PassedOver => return self.passed_over += 1,
            Replayed::Same => return,
        };
        let Decision { question, answer: old, .. } = decision;
        let mut key = GroupKey::of(question, old, &new);
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(&key) {
            key.circumstance = "others".into();
        }
        let subject = &question.subject;
        let group = self.groups.entry(key).or_insert_with(|| Group {
            count: 0,
            example: [
                format!("first: {}, {} {}/{}", location(), subject.kind, subject.namespace, subject.name),
                format!("was:   {}", describe(old)),
                format!("now:   {}", describe(&new)),
            ],
        });
        group.count += 1;
    }

    pub fn changed(&self) -> u64 {
        self.groups.values().map(|group| group.count).sum()
    }

    pub fn destructive(&self) -> u64 {
        self.groups.iter().filter(|(key, _)| key.is_destructive).map(|(_, group)| group.count).sum()
    }

    pub fn report(&self, PolicyDir { name, revision, .. }: &PolicyDir) -> String {
        let plain = |line: &str| one_line(line, MAX_LINE);
        let mut groups = Vec::from_iter(&self.groups);
        groups.sort_by_key(|(key, group)| Reverse((key.is_destructive, group.count)));
        let mut text = String::new();
        for (GroupKey { is_destructive, change, circumstance }, Group { count, example }) in groups {
            let mark = if *is_destructive { "DESTRUCTIVE: " } else { "" };
            text += &format!("{mark}{count} × {change} ({})\n", plain(circumstance));
            example.iter().for_each(|line| text.extend(["    ", &plain(line), "\n"]));
            text.push('\n');
        }
        text += &format!(
            "{}, revision {}: {} of {} {} decisions change, {} of them destructively.\n",
            plain(name),
            revision.id(),
            self.changed(),
            self.decisions,
            revision.hook(),
            self.destructive(),
        );
        for (count, what) in [
            (
                self.asked_sooner,
                "Unchanged, but it wants to be asked again sooner and may decide otherwise then",
            ),
            (self.passed_over, "Unchanged, but only since it failed and `onFailure` is `pass`"),
            (self.not_asked, "Outside its match, or decided before its turn"),
            (self.skipped.other_hooks, "Lines of other hooks"),
            (self.skipped.cut_short, "Lines cut short"),
            (self.skipped.foreign, "Lines that are no decisions"),
        ] {
            text.extend((count > 0).then(|| format!("{what}: {count}\n")));
        }
        text
    }
}

impl GroupKey {
    fn of(question: &Question, old: &Answer, new: &Answer) -> GroupKey {
        let Question { input, subject, .. } = question;
        let (before, after) = (old.ruling.action(), new.ruling.action());
        let bounds = review(question, new);
        let change = match input.describe_change(before, after) {
            Some(change) if verdict(old) == verdict(new) => change.into(),
            _ => {
                let veto = bounds.iter().find_map(|bound| bound.veto());
                let vetoed = veto.map(|guard| format!(", limited by the guard {}", guard.name()));
                format!("{} → {}{}", verdict(old), verdict(new), vetoed.unwrap_or_default())
            }
        };
        let becomes_a_wait = bounds.contains(&Bound::HandedOut);
        let is_destructive = input.is_destructive(before, after) && !becomes_a_wait;
        GroupKey { is_destructive, change, circumstance: input.replay_group(subject) }
    }
}

fn verdict(answer: &Answer) -> &'static str {
    match &answer.ruling {
        Ruling::Verdict { action, .. } => action.name(),
        Ruling::NoOpinion => "no-opinion",
        Ruling::Failed { .. } => "error",
    }
}

fn describe(answer: &Answer) -> String {
    match &answer.ruling {
        Ruling::Verdict { policy, .. } | Ruling::Failed { policy, .. } => {
            format!("{}, by {policy}", Summary::of_answer(answer))
        }
        Ruling::NoOpinion => Summary::of_answer(answer).to_string(),
    }
}
