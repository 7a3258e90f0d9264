//! `berm status`

mod screen;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use berm_cluster::clock::now;
use berm_cluster::policy_configmaps::{PolicyClient, PolicySummary};
use berm_cluster::{Connection, leader};
use berm_dry_run::Listing;
use berm_dry_run::status::Status;
use clap::Args;
use serde::Serialize;

use crate::args::{DEFAULT_NAMESPACE, connect, values};
use crate::output::{Format, print_if_read, rounded};

const REFRESH: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// The namespace to show [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = values::namespace)]
    namespace: Option<String>,

    /// Show every namespace
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Show it again every two seconds, until Ctrl-C
    #[arg(long, short)]
    watch: bool,

    /// The form of the status. The JSON leaves nothing out
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// The namespace from which the controller reads policies
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAMESPACE, value_parser = values::policy_namespace)]
    policy_namespace: String,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    /// `None` is all of them.
    namespace: Option<String>,
    #[serde(flatten)]
    status: Status,
    policies: Vec<PolicySummary>,
    notes: Vec<String>,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let connection = connect(args.kubeconfig.as_deref()).await?;
    let own = args
        .namespace
        .as_deref()
        .filter(|it| !it.is_empty())
        .unwrap_or(connection.client.default_namespace());
    let namespace = (!args.all_namespaces).then_some(own);
    let mut is_first = true;
    loop {
        let text = match (gather(&connection, namespace, &args.policy_namespace).await, args.output) {
            // An incident is when the API server is least reliable.
            (Err(error), _) if !is_first => {
                eprintln!("error: {error:#}");
                String::new()
            }
            (report, Format::Json) => format!("{}\n", serde_json::to_string_pretty(&report?)?),
            (report, Format::Text) => {
                let start = match (args.watch && io::stdout().is_terminal(), is_first) {
                    (true, _) => CLEAR_SCREEN,
                    (false, true) => "",
                    (false, false) => "\n",
                };
                format!("{start}{}", screen::render(&report?))
            }
        };
        if !print_if_read(&text)? || !args.watch {
            return Ok(());
        }
        is_first = false;
        tokio::time::sleep(REFRESH).await;
    }
}

async fn gather(connection: &Connection, namespace: Option<&str>, policy_namespace: &str) -> Result<Report> {
    let policies = PolicyClient::new(connection, policy_namespace);
    let (listing, policies, leaderless) = tokio::join!(
        Listing::take_owners(&connection.client, namespace),
        policies.list(),
        leader::leaderless_for(connection.client.clone(), policy_namespace),
    );
    let mut notes = Vec::from_iter(
        leaderless
            .map(|age| format!("No controller has led for {}, so all this may be stale.", rounded(age))),
    );
    // A tenant may not read the policies, and still sees the rest.
    let policies =
        policies.inspect_err(|error| notes.push(format!("No policy is shown: {}", error.root_cause())));
    let status = Status::of(&listing?, now());
    Ok(Report { namespace: namespace.map(Into::into), status, policies: policies.unwrap_or_default(), notes })
}
