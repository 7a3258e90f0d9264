//! `berm policy plan`

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use berm_authoring::policy_dir::PolicyDir;
use berm_core::hook::Hook;
use berm_dry_run::Listing;
use berm_dry_run::plan::{Change, Plan, Planner, Verb};
use berm_policy::{Mode, duration_text, one_line};
use clap::Args;

use super::args::{ClusterArgs, FailOn, PolicyDirArgs};
use crate::args::go_syntax::go_boolean;
use crate::args::{PluginArgs, Tuning, values};
use crate::output::{Format, print, print_json};
use crate::policies_in_force::{InForce, load};

const LONGEST_HORIZON: Duration = Duration::from_hours(24);
/// In each group. The JSON has them all.
const MAX_LISTED: usize = 5;
const MAX_LINE: usize = 512;

#[derive(Debug, Args)]
#[command(mut_args = go_boolean)]
#[command(
    after_help = "It takes every pod to stay as it is now. It cannot foresee claims or failures that are yet to come."
)]
pub struct PlanArgs {
    #[command(flatten)]
    policy: PolicyDirArgs,

    /// How far to move the clock forward, up to 24h
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = values::duration)]
    horizon: Duration,

    /// Which changes make the exit status 3
    #[arg(long, value_name = "CHANGES", default_value = "any")]
    fail_on: FailOn,

    /// Look only at this namespace of sandboxes [default: all]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    namespace: Option<String>,

    /// The form of the plan
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten, next_help_heading = "As the controller has them, if not from agent-sandbox-config")]
    tuning: Tuning,

    #[command(flatten)]
    plugins: PluginArgs,

    /// The names of the flags on the command line.
    #[arg(skip)]
    pub given: BTreeSet<String>,
}

pub async fn run(args: PlanArgs) -> Result<()> {
    ensure!(args.horizon <= LONGEST_HORIZON, "the horizon must be 24h at most");
    let policy = args.policy.read_for_cluster()?;
    args.cluster.admit(&policy)?;
    let connection = args.cluster.connection().await?;
    let InForce { tuning, host, notes } =
        load(&connection, args.cluster.namespace(), &args.tuning, &args.given, &args.plugins).await?;
    let candidate = policy.load(&host).await?;
    candidate.located_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    notes.into_iter().chain(caveats(&policy).map(String::from)).for_each(|note| eprintln!("note: {note}"));

    let (client, config) = (connection.client, tuning.config(0));
    let listing = Listing::take(
        &client,
        args.namespace.as_deref().filter(|it| !it.is_empty()).into_iter().collect(),
        &config,
    )
    .await?;
    let planner = Planner { client, listing, config, host, horizon: args.horizon };
    let plan = planner.plan(candidate, policy.revision.hook()).await?;
    match args.output {
        Format::Json => print_json(&plan)?,
        Format::Text => print(&render(&plan, &policy, args.horizon))?,
    }
    args.fail_on.judge(!plan.changes.is_empty(), plan.changes.iter().any(|change| change.destructive))
}

fn caveats(PolicyDir { revision, .. }: &PolicyDir) -> impl Iterator<Item = &'static str> {
    let of_hook = match revision.hook() {
        Hook::Rollback => None,
        Hook::Admit => Some("Only claims that have no Sandbox now are judged. `mode: shadow` shows more."),
        Hook::Lifetime => Some("Activity is unknown here, since only the controller hears of it."),
        Hook::Snapshot => {
            Some("Only pods whose readiness is changing now are judged. `mode: shadow` shows more.")
        }
        Hook::Scale => {
            Some("The policies are asked without the pools' history, which only the controller has.")
        }
    };
    let of_mode =
        (revision.mode() == Mode::Shadow).then_some("This is what it would do with `mode: enforce`.");
    of_hook.into_iter().chain(of_mode)
}

fn render(Plan { objects, changes }: &Plan, policy: &PolicyDir, horizon: Duration) -> String {
    let mut groups: Vec<(String, Vec<&Change>)> = Vec::new();
    for change in changes {
        let heading = heading(change);
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, members)) => members.push(change),
            None => groups.push((heading, vec![change])),
        }
    }
    let mut lines = Vec::new();
    for (heading, members) in groups {
        let mark = if members[0].destructive { "DESTRUCTIVE: " } else { "" };
        lines.push(one_line(&format!("{mark}{} × {heading}", members.len()), MAX_LINE));
        lines.extend(
            members.iter().take(MAX_LISTED).map(|it| format!("    {}", one_line(&detail(it), MAX_LINE))),
        );
        lines.extend(
            (members.len() > MAX_LISTED).then(|| format!("    and {} more", members.len() - MAX_LISTED)),
        );
        lines.push(String::new());
    }
    let destructive = Vec::from_iter(changes.iter().filter(|change| change.destructive));
    lines.push(format!(
        "{}, revision {}: within {}, {} of {objects} objects fare differently.",
        policy.name,
        policy.revision.id(),
        duration_text(horizon),
        changes.len(),
    ));
    lines.push(format!(
        "{} of those changes are destructive, {} of them to sandboxes that are handed out.\n",
        destructive.len(),
        destructive.iter().filter(|change| change.handed_out).count()
    ));
    lines.join("\n")
}

fn heading(change: &Change) -> String {
    let what = match (change.action, change.instead_of) {
        (Some(Verb::Scale), Some(Verb::Scale)) if change.destructive => return "a lower target".into(),
        (Some(Verb::Scale), Some(Verb::Scale)) => return "a higher target".into(),
        (Some(new), Some(old)) if new == old => {
            format!("{} {}", name(new), if change.destructive { "sooner" } else { "later" })
        }
        (Some(new), Some(old)) => format!("{} instead of {}", name(new), name(old)),
        (Some(new), None) => name(new).into(),
        (None, old) => format!("no more {}", old.map_or("", name)),
    };
    format!("{what}{} ({})", if change.handed_out { ", handed out" } else { "" }, change.circumstance)
}

fn name(verb: Verb) -> &'static str {
    match verb {
        Verb::Expire => "expire",
        Verb::Suspend => "suspend",
        Verb::Refuse => "refuse",
        Verb::Queue => "a wait in the queue",
        Verb::TemplateVeto => "veto by the template",
        Verb::RollBack => "roll-back",
        Verb::Retry => "retry",
        Verb::Reject => "reject",
        Verb::Scale => "a target",
        Verb::Defer => "defer",
        Verb::Fail => "failure of the plugin",
        Verb::BudgetVeto => "veto by the budget",
    }
}

fn detail(Change { subject, in_seconds, policy, reason, target, instead_of_target, .. }: &Change) -> String {
    let when = if *in_seconds == 0 {
        "now".into()
    } else {
        format!("in {}", duration_text(Duration::from_secs(*in_seconds)))
    };
    let sizes =
        instead_of_target.zip(*target).map(|(old, new)| format!(" from {old} to {new}")).unwrap_or_default();
    format!("{subject}{sizes}, {when}, by {policy}: {reason}")
}
