//! `berm policy list`

use anyhow::Result;
use berm_cluster::policy_configmaps::PolicySummary;
use clap::Args;

use super::args::ClusterArgs;
use crate::output::{Format, print, print_json, table};

const HEADINGS: [&str; 6] = ["NAME", "HOOK", "PRIORITY", "STATE", "REVISION", "ERROR"];

#[derive(Debug, Args)]
pub struct ListArgs {
    /// The form of the list
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: ListArgs) -> Result<()> {
    let policies = args.cluster.connect().await?.list().await?;
    match args.output {
        Format::Json => print_json(&policies),
        Format::Text if policies.is_empty() => {
            eprintln!("There are no policies in the namespace {}.", args.cluster.namespace());
            Ok(())
        }
        Format::Text => {
            let rows = [HEADINGS.map(String::from)].into_iter().chain(policies.into_iter().map(cells));
            print(&(table(rows).join("\n") + "\n"))
        }
    }
}

fn cells(policy: PolicySummary) -> [String; HEADINGS.len()] {
    let (error, PolicySummary { name, hook, priority, state, revision, .. }) = (policy.problem(), policy);
    let priority = priority.map(|priority| priority.to_string());
    [Some(name), Some(hook), priority, Some(state), revision, error]
        .map(|cell| cell.filter(|text| !text.is_empty()).unwrap_or("-".into()))
}
