//! `berm policy lift`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use berm_cluster::kube_api::{annotate, read};
use berm_core::keys::annotation::RETRY;
use berm_core::status::RollBack;
use berm_core::view::Object;
use berm_dry_run::Listing;
use berm_dry_run::status::rolled_back;
use berm_policy::one_line;
use clap::Args;

use crate::args::{connect, values};
use crate::output::print;

const MAX_CONFLICTS: u32 = 5;
const MAX_LINE: usize = 512;

#[derive(Debug, Args)]
#[command(after_help = "Undo or fix the policy first, or it may roll them back again.")]
pub struct LiftArgs {
    /// The policy that rolled them back. It need not exist any more. The built-in one is `(default)`
    name: String,

    /// Only list them
    #[arg(long)]
    dry_run: bool,

    /// Look only in this namespace of sandboxes [default: all]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    namespace: Option<String>,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub async fn run(LiftArgs { name, dry_run, namespace, kubeconfig }: LiftArgs) -> Result<()> {
    let client = connect(kubeconfig.as_deref()).await?.client;
    let listing = Listing::take_owners(&client, namespace.as_deref().filter(|it| !it.is_empty())).await?;
    let held = Vec::from_iter(rolled_back(&listing).filter(|(_, roll_back)| roll_back.policy == name));
    let (value, mut failed) = (jiff::Timestamp::now().to_string(), 0);
    for (object, RollBack { why, .. }) in &held {
        let place = object.to_ref();
        let line = match dry_run {
            true => format!("would lift {place}: {why}"),
            // One failure must not stop the others from being lifted.
            false => match lift(&client, object, &name, &value).await {
                Ok(()) => format!("lifted {place}"),
                Err(error) => {
                    failed += 1;
                    format!("FAILED to lift {place}: {error:#}")
                }
            },
        };
        print(&format!("{}\n", one_line(&line, MAX_LINE)))?;
    }
    if held.is_empty() {
        eprintln!("The policy {name:?} holds nothing rolled back.");
    }
    ensure!(failed == 0, "{failed} of {} are still rolled back", held.len());
    Ok(())
}

async fn lift(client: &kube::Client, listed: &Object, policy: &str, value: &str) -> Result<()> {
    let mut object = listed.clone();
    for _ in 0..MAX_CONFLICTS {
        if annotate(client, &object, RETRY, value).await? {
            return Ok(());
        }
        match read(client, &listed.to_ref()).await? {
            Some(newer) if RollBack::of(&newer).is_some_and(|it| it.policy == policy) => object = newer,
            Some(_) | None => return Ok(()),
        }
    }
    bail!("it keeps changing")
}
