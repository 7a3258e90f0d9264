//! `berm run --dry-run`: prints what the controller would change.

use std::fmt;

use anyhow::{Context, Result};
use berm_cluster::Connection;
use berm_cluster::policy_configmaps::PolicySync;
use berm_cluster::preflight;
use berm_core::Config;
use berm_dry_run::{DryRun, Effect, HORIZON, Listing};
use tokio_util::sync::CancellationToken;

use super::args::RunArgs;
use crate::output::print;
use crate::plugin_host::start_host;

pub async fn run(connection: Connection, args: RunArgs, stop: CancellationToken) -> Result<()> {
    // Exit status 0 must mean that the output is complete.
    stop.run_until_cancelled(print_effects(connection, args)).await.context("the dry run was interrupted")?
}

async fn print_effects(connection: Connection, args: RunArgs) -> Result<()> {
    let sessions = args.session_store(&connection)?.is_some();
    let scope = args.scope(connection.client.default_namespace());
    preflight::check(&connection, &scope).await?;
    let tuning = args.load_tuning(&connection.client, &scope).await?;
    let host = start_host(args.plugins.limits.get()).await?;
    let mut policies = PolicySync::start(
        &connection,
        &scope.policy_namespace,
        &host,
        &args.plugins.plugin_registries,
        &<_>::default(),
    )
    .await?;
    policies.loaded().await?;

    let config = Config { sessions, ..tuning.config(fastrand::u64(..)) };
    let listing = Listing::take(&connection.client, scope.namespaces, &config).await?;
    let mut dry_run = DryRun::start(connection.client, listing, config, Some(host));
    let (muted, mut summary) = (tuning.muted(), Summary::default());
    while let Some(effect) = dry_run.next().await? {
        if !matches!(&effect, Effect::Event(notice) if muted.contains(&notice.regarding.kind)) {
            summary.count(&effect);
            print(&effect.to_string())?;
        }
    }
    print(&summary.to_string())
}

#[derive(Default, PartialEq)]
struct Summary {
    creates: usize,
    updates: usize,
    deletes: usize,
    events: usize,
}

impl Summary {
    fn count(&mut self, effect: &Effect) {
        match effect {
            Effect::Event(_) => self.events += 1,
            Effect::Write(change) if change.before.is_none() => self.creates += 1,
            Effect::Write(change) if change.after.is_none() => self.deletes += 1 + change.collected.len(),
            Effect::Write(_) => self.updates += 1,
            Effect::Asked(..) | Effect::Veto { .. } | Effect::Refused(_) => {}
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == Summary::default() {
            return writeln!(f, "Dry run: Berm would change nothing in its first {HORIZON:?}.");
        }
        let Summary { creates, updates, deletes, events } = self;
        writeln!(
            f,
            "\nDry run: nothing was written. Creates: {creates}, updates: {updates}, deletes: {deletes}, events: {events}."
        )
    }
}
