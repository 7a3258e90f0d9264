//! The status as one screen of 80 columns. What is in trouble comes first, since the rest may be cut.

use std::collections::BTreeMap;
use std::time::Duration;

use berm_cluster::policy_configmaps::PolicySummary;
use berm_dry_run::status::{Counts, PoolStatus, Waiting};
use berm_policy::{duration_text, one_line};

use super::Report;
use crate::output::table;

const WIDTH: usize = 80;
const MAX_ROWS: usize = 12;
const MAX_NAME: usize = 30;

pub(super) fn render(report: &Report) -> String {
    let Report { namespace, status, notes, .. } = report;
    let place = namespace.as_ref().map_or("All namespaces".into(), |name| format!("Namespace {name}"));
    let mut head = vec![place, counts("Claims:   ", &status.claims), counts("Sandboxes:", &status.sandboxes)];
    head.extend(notes.iter().map(|note| one_line(note, 4 * WIDTH)));
    let sections = [head, pools(report), waiting(report), policies(report)];
    let sections = sections.into_iter().filter(|lines| !lines.is_empty());
    let lines = |lines: Vec<String>| lines.iter().map(|line| cut(line, WIDTH) + "\n").collect::<String>();
    Vec::from_iter(sections.map(lines)).join("\n")
}

fn counts(title: &str, Counts { total, ready, sleeping }: &Counts) -> String {
    format!("{title} {total}, of which {ready} ready and {sleeping} asleep")
}

fn pools(report: &Report) -> Vec<String> {
    let mut pools = Vec::from_iter(&report.status.pools);
    pools
        .sort_by_key(|it| (it.cause.as_deref().is_none_or(|cause| cause == "Policy"), it.ready >= it.target));
    let row = |pool: &PoolStatus| {
        let launches = pool.warm_claims + pool.cold_claims;
        let warm = (u64::from(pool.warm_claims) * 100).checked_div(launches.into());
        [
            name(report, &format!("{}/{}", pool.namespace, pool.name)),
            format!("{}/{}", pool.ready, pool.target),
            warm.map_or("-".into(), |share| format!("{share}% of {launches}")),
            pool.rollout.unwrap_or("-").into(),
            pool.cause.clone().unwrap_or("-".into()),
        ]
    };
    section(["POOL", "READY", "WARM", "ROLLOUT", "CAUSE"], pools.into_iter().map(row).collect())
}

fn waiting(report: &Report) -> Vec<String> {
    let row = |it: &Waiting| {
        let longest = duration_text(Duration::from_secs(it.longest_seconds));
        [
            cut(&it.cause, 22),
            it.claims.to_string(),
            it.handed_out.to_string(),
            longest,
            name(report, &it.oldest),
        ]
    };
    section(
        ["WAITING FOR", "CLAIMS", "IN USE", "LONGEST", "OLDEST"],
        report.status.waiting.iter().map(row).collect(),
    )
}

fn policies(report: &Report) -> Vec<String> {
    let mut held = BTreeMap::<&str, usize>::new();
    report.status.rolled_back.iter().for_each(|it| *held.entry(&it.policy).or_default() += 1);
    let mut policies = Vec::from_iter(&report.policies);
    policies.sort_by_key(|it| (trouble(it).is_none(), !held.contains_key(it.name.as_str())));
    let mut row = |it: &PolicySummary| {
        let count = held.remove(it.name.as_str()).unwrap_or(0);
        [cut(&it.name, MAX_NAME), it.hook.clone(), it.state.clone(), count.to_string()]
    };
    let listed = Vec::from_iter(policies.iter().map(|it| row(it)));
    // The default, and those that were deleted or may not be read.
    let others =
        held.iter().map(|(name, count)| [cut(name, MAX_NAME), "-".into(), "-".into(), count.to_string()]);
    let mut lines = section(["POLICY", "HOOK", "STATE", "ROLLED BACK"], others.chain(listed).collect());
    lines.extend(
        policies
            .into_iter()
            .filter_map(trouble)
            .take(MAX_ROWS)
            .map(|it| format!("! {}", one_line(&it, 4 * WIDTH))),
    );
    lines
}

fn trouble(policy: &PolicySummary) -> Option<String> {
    Some(format!("{}: {}", policy.name, policy.problem()?))
}

fn section<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let more = rows.len().saturating_sub(MAX_ROWS);
    let mut lines = table([headings.map(String::from)].into_iter().chain(rows.into_iter().take(MAX_ROWS)));
    lines.extend((more > 0).then(|| format!("and {more} more, which -o json shows")));
    lines
}

/// `NAMESPACE/NAME`, without a namespace that all share. The end of a name tells most, so the middle is cut.
fn name(report: &Report, full: &str) -> String {
    let name = report.namespace.as_ref().and(full.split_once('/')).map_or(full, |(_, name)| name);
    let letters = Vec::from_iter(name.chars());
    if letters.len() <= MAX_NAME {
        return name.into();
    }
    let (start, end) = (&letters[..MAX_NAME / 2], &letters[letters.len() - (MAX_NAME / 2 - 1)..]);
    start.iter().chain(&['…']).chain(end).collect()
}

fn cut(text: &str, width: usize) -> String {
    match text.chars().count() > width {
        true => text.chars().take(width - 1).chain(['…']).collect(),
        false => text.into(),
    }
}
