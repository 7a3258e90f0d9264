//! `berm rollout wait`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use berm_cluster::kube_api::read;
use berm_core::diagnosis::RolloutOutcome;
use berm_core::keys::annotation;
use berm_core::status::{CauseKind, RolloutRecord, StatusAnnotation};
use berm_core::view::{Key, Pool, Ref, Template, View};
use berm_policy::{duration_text, one_line};
use clap::{Args, Subcommand};

use crate::args::{connect, values};
use crate::output::print;

const POLL: Duration = Duration::from_millis(500);
const MAX_LINE: usize = 1024;

#[derive(Debug, Subcommand)]
pub enum RolloutCommand {
    /// Wait until a gradual pool has rolled out its template, or has rolled it back
    #[command(after_help = include_str!("help/rollout.txt"))]
    Wait(WaitArgs),
}

#[derive(Debug, Args)]
pub struct WaitArgs {
    /// The name of a SandboxWarmPool
    pool: String,

    /// The pool's namespace [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = values::namespace)]
    namespace: Option<String>,

    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = values::duration)]
    timeout: Duration,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

/// The error for a rollout that was given up. It has an exit code of its own.
#[derive(Debug)]
pub struct RolledBack(String);

impl std::fmt::Display for RolledBack {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RolledBack {}

pub async fn run(RolloutCommand::Wait(args): RolloutCommand) -> Result<()> {
    let client = connect(args.kubeconfig.as_deref()).await?.client;
    let namespace =
        args.namespace.as_deref().filter(|it| !it.is_empty()).unwrap_or(client.default_namespace());
    let key = Key { namespace: namespace.into(), name: args.pool.as_str().into() };
    let (deadline, mut last_said) = (tokio::time::Instant::now().checked_add(args.timeout), String::new());
    loop {
        let pool: Pool = get(&client, key.clone()).await?;
        let template: Template = get(&client, key.sibling(&pool.template)).await?;
        let place = pool.to_ref();
        match RolloutOutcome::of(&pool, &template) {
            RolloutOutcome::NotGradual => {
                bail!("{place} lacks the annotation `{}: gradual`", annotation::ROLLOUT)
            }
            RolloutOutcome::Complete => return print(&format!("{place} has rolled out its template\n")),
            RolloutOutcome::RolledBack(why) => {
                bail!(RolledBack(format!(
                    "{place} is held at its last good revision. {}",
                    one_line(&why, MAX_LINE)
                )))
            }
            RolloutOutcome::Open => {}
        }
        // A RolledBack status is about an earlier template, so it is not shown.
        let status = StatusAnnotation::read(&pool.meta).filter(|it| it.cause != CauseKind::RolledBack);
        let status = match (status, RolloutRecord::read(&pool)) {
            (Some(it), _) => one_line(&format!("{}: {}", it.cause, it.message), MAX_LINE),
            (None, Some(_)) => "Waiting for the controller".into(),
            (None, None) => "Waiting for the pool's first good revision".into(),
        };
        if deadline.is_some_and(|deadline| deadline <= tokio::time::Instant::now()) {
            bail!("the rollout of {place} has not ended within {}. {status}", duration_text(args.timeout));
        }
        if status != last_said {
            eprintln!("{status}");
            last_said = status;
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn get<T: View>(client: &kube::Client, key: Key) -> Result<T> {
    let place = Ref::new(T::KIND, key);
    let object = read(client, &place).await.with_context(|| format!("cannot read {place}"))?;
    let view = object.as_ref().and_then(T::unwrap).with_context(|| format!("there is no {place}"))?;
    match &view.meta().parse_error {
        Some(parse_error) => bail!("the spec of {place} cannot be read: {parse_error}"),
        None => Ok(T::clone(view)),
    }
}
