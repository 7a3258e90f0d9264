//! `berm policy list`

use anyhow::Result;
use berm_cluster::policies::Standing;
use berm_policy::one_line;
use clap::{Args, ValueEnum};

use super::cluster::ClusterArgs;
use crate::print;

const HEADINGS: [&str; 6] = ["NAME", "HOOK", "PRIORITY", "STATE", "REVISION", "ERROR"];
const MAX_CELL: usize = 1024;

#[derive(Debug, Args)]
pub struct ListArgs {
    /// The form of the list
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Table,
    Json,
}

pub async fn run(args: ListArgs) -> Result<()> {
    let policies = args.cluster.connect().await?.list().await?;
    match args.output {
        Format::Json => print(&format!("{}\n", serde_json::to_string_pretty(&policies)?)),
        Format::Table if policies.is_empty() => {
            eprintln!("There are no policies in the namespace {}.", args.cluster.namespace());
            Ok(())
        }
        Format::Table => print(&table(policies)),
    }
}

fn table(policies: Vec<Standing>) -> String {
    let rows =
        Vec::from_iter([HEADINGS.map(String::from)].into_iter().chain(policies.into_iter().map(cells)));
    let widths: [usize; HEADINGS.len()] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; HEADINGS.len()]| {
        let padded: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

fn cells(
    Standing { name, hook, priority, state, revision, error, .. }: Standing,
) -> [String; HEADINGS.len()] {
    let priority = priority.map(|priority| priority.to_string());
    [Some(name), Some(hook), priority, Some(state), revision, error]
        .map(|cell| cell.filter(|text| !text.is_empty()).map_or("-".into(), |text| one_line(&text, MAX_CELL)))
}
