//! `berm policy wait`

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use berm_cluster::policy_configmaps::PolicySummary;
use berm_policy::{duration_text, one_line};
use clap::Args;
use tokio::time::Instant;

use super::args::ClusterArgs;
use crate::args::values;
use crate::output::print;

const POLL: Duration = Duration::from_millis(500);
const MAX_LINE: usize = 2048;

#[derive(Debug, Args)]
pub struct WaitArgs {
    /// Wait only for these, and also until they exist [default: every policy]
    #[arg(value_name = "NAME", value_parser = values::object_name)]
    names: Vec<String>,

    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(WaitArgs { names, timeout, cluster }: WaitArgs) -> Result<()> {
    let (client, deadline) = (cluster.connect().await?, Instant::now().checked_add(timeout));
    loop {
        let mut policies = client.list().await?;
        policies.retain(|policy| names.is_empty() || names.contains(&policy.name));
        let missing = names.iter().filter(|name| policies.iter().all(|policy| policy.name != **name));
        let pending = policies.iter().filter(|policy| policy.is_pending()).map(|policy| &policy.name);
        let awaited = Vec::from_iter(pending.chain(missing).map(String::as_str)).join(", ");
        if awaited.is_empty() {
            return report(&policies, cluster.namespace());
        } else if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            bail!(
                "there is no answer on {awaited} after {}. Is a controller running with --policy-namespace {}?",
                duration_text(timeout),
                cluster.namespace()
            );
        }
        tokio::time::sleep(POLL).await;
    }
}

fn report(policies: &[PolicySummary], namespace: &str) -> Result<()> {
    if policies.is_empty() {
        eprintln!("There are no policies in the namespace {namespace}.");
    }
    for PolicySummary { name, state, error, .. } in policies {
        let error = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        print(&format!("{}\n", one_line(&format!("{name} is {state}{error}"), MAX_LINE)))?;
    }
    let rejected = Vec::from_iter(policies.iter().filter(|it| it.error.is_some()).map(|it| it.name.as_str()));
    ensure!(rejected.is_empty(), "the controller has rejected {}", rejected.join(", "));
    Ok(())
}
