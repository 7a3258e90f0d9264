//! `berm policy history` and `berm policy undo`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berm_cluster::policy_configmaps::{PastRevision, PolicyClient};
use berm_policy::one_line;
use clap::Args;
use kube::ResourceExt;

use super::apply::await_answer;
use super::args::ClusterArgs;
use crate::args::values;
use crate::output::{Format, print, print_json, table};

const HEADINGS: [&str; 4] = ["NUMBER", "REVISION", "STORED", "CHANGE"];
const MAX_CHANGE: usize = 72;
const MAX_LINE: usize = 2048;

#[derive(Debug, Args)]
pub struct HistoryArgs {
    /// The policy's ConfigMap
    #[arg(value_parser = values::object_name)]
    name: String,

    /// Print the policy.yaml of this revision, given by its number or ID
    #[arg(long, value_name = "REVISION", conflicts_with = "output")]
    show: Option<String>,

    /// The form of the list
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Debug, Args)]
#[command(after_help = "It lifts no roll-back: `berm policy lift` does that.")]
pub struct UndoArgs {
    /// The policy's ConfigMap
    #[arg(value_parser = values::object_name)]
    name: String,

    /// A number or an ID from `berm policy history` [default: the newest that differs from what is written]
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,

    /// How long to wait for the controller's answer. 0 does not wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn show(args: HistoryArgs) -> Result<()> {
    let (_, revisions) = args.cluster.connect().await?.history(&args.name).await?;
    match (&args.show, args.output) {
        (Some(wanted), _) => {
            // Its author may have put anything in a comment.
            let text = &find(&revisions, wanted)?.policy;
            print(&text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""))
        }
        (None, Format::Json) => print_json(&revisions),
        (None, Format::Text) if revisions.is_empty() => {
            eprintln!("{} has had no good revision.", args.name);
            Ok(())
        }
        (None, Format::Text) => {
            let rows = revisions.iter().enumerate().map(|(at, past)| cells(past, revisions.get(at + 1)));
            print(&(table([HEADINGS.map(String::from)].into_iter().chain(rows)).join("\n") + "\n"))
        }
    }
}

pub async fn undo(UndoArgs { name, to, timeout, cluster }: UndoArgs) -> Result<()> {
    let client = cluster.connect().await?;
    let (policy, revisions) = client.history(&name).await?;
    let wanted = match &to {
        Some(wanted) => find(&revisions, wanted)?,
        None => {
            revisions.iter().find(|past| !PolicyClient::is_written(&policy, past)).with_context(|| {
                format!("{name} has no earlier good revision. To stop it, delete it or set `mode: shadow`")
            })?
        }
    };
    let is_stopped = revisions.iter().any(|past| past.in_force && past.is_shadow());
    ensure!(
        to.is_some() || !is_stopped || wanted.is_shadow(),
        "{name} is in shadow mode, which may be what stopped revision {}. To enforce a revision again, choose \
         it from `berm policy history {name}` with --to",
        wanted.number
    );
    if wanted.in_force && to.is_none() {
        eprintln!(
            "note: this only drops an edit that never came into force. Undo again to leave revision {}",
            wanted.number
        );
    }
    let written = client.restore(&policy, wanted).await?;
    if let Some(manager) = policy.labels().get("app.kubernetes.io/managed-by") {
        let manager = one_line(manager, MAX_LINE);
        eprintln!("note: {manager} manages {name}, so undo the change in its source too");
    }
    await_answer(&client, &written, timeout, cluster.namespace()).await
}

fn find<'a>(revisions: &'a [PastRevision], wanted: &str) -> Result<&'a PastRevision> {
    let found = revisions.iter().find(|past| past.revision == wanted || past.number.to_string() == wanted);
    found.with_context(|| {
        let numbers = Vec::from_iter(revisions.iter().map(|past| past.number.to_string()));
        format!("there is no revision {wanted:?}; the history has [{}]", numbers.join(", "))
    })
}

fn cells(past: &PastRevision, earlier: Option<&PastRevision>) -> [String; HEADINGS.len()] {
    let mark = if past.in_force { " (in force)" } else { "" };
    let stored = past.stored_at.map(|time| time.to_string()).unwrap_or_default();
    let change = earlier.map_or("-".into(), |earlier| first_change(&earlier.policy, &past.policy));
    [format!("{}{mark}", past.number), past.revision.clone(), stored, one_line(&change, MAX_CHANGE)]
}

/// The first line that was added, or else removed.
fn first_change(old: &str, new: &str) -> String {
    let only_in = |one: &str, other: &str| {
        one.lines().map(str::trim).find(|line| other.lines().all(|it| it.trim() != *line)).map(String::from)
    };
    let added = only_in(new, old).map(|line| format!("added: {line}"));
    added
        .or_else(|| Some(format!("removed: {}", only_in(old, new)?)))
        .unwrap_or("another plugin, hook or order".into())
}
