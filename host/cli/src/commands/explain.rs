//! `berm explain`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berm_cluster::kube_api::kind_named;
use berm_cluster::leader;
use berm_core::view::{Key, Ref};
use berm_dry_run::explain::{Explanation, NextStep, explain};
use berm_policy::one_line;
use clap::Args;

use crate::args::go_syntax::go_boolean;
use crate::args::{DEFAULT_NAMESPACE, PluginArgs, Tuning, connect, values};
use crate::output::{Format, print, print_json, rounded, table};
use crate::policies_in_force::{InForce, load};

const MAX_LINE: usize = 1024;

#[derive(Debug, Args)]
#[command(mut_args = go_boolean)]
pub struct ExplainArgs {
    /// A sandboxclaim, sandbox, sandboxwarmpool (swp), sandboxtemplate or pod, as kubectl names it
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required = true)]
    object: Vec<String>,

    /// The object's namespace [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = values::namespace)]
    namespace: Option<String>,

    /// The form of the explanation
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// The namespace from which the controller reads policies
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAMESPACE, value_parser = values::policy_namespace)]
    policy_namespace: String,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    #[command(flatten, next_help_heading = "As the controller has them, if not from agent-sandbox-config")]
    tuning: Tuning,

    #[command(flatten)]
    plugins: PluginArgs,

    /// The names of the flags on the command line.
    #[arg(skip)]
    pub given: BTreeSet<String>,
}

pub async fn run(args: ExplainArgs) -> Result<()> {
    let object = args.object.join("/");
    let (kind, name) =
        object.split_once('/').context("name the object as KIND/NAME, such as sandboxclaim/agent")?;
    let kind = kind_named(kind).map_err(anyhow::Error::msg)?;
    ensure!(!name.is_empty(), "the name is missing from {object:?}");
    let connection = connect(args.kubeconfig.as_deref()).await?;
    let (client, own) = (&connection.client, args.policy_namespace.as_str());
    let namespace =
        args.namespace.as_deref().filter(|it| !it.is_empty()).unwrap_or(client.default_namespace());
    let object_ref = Ref::new(kind, Key { namespace: namespace.into(), name: name.into() });

    let mut notes = Vec::new();
    // A tenant who may not read the policy namespace still gets the cause.
    let (tuning, host) = match load(&connection, own, &args.tuning, &args.given, &args.plugins).await {
        Ok(InForce { tuning, host, notes: more }) => {
            notes.extend(more);
            (tuning, Some(host))
        }
        Err(error) => {
            notes.push(format!("No policy was asked, so this is only what the objects say: {error:#}"));
            (args.tuning.clone(), None)
        }
    };
    let mut explanation = explain(client, &object_ref, tuning.config(0), host).await?;
    if let Some(age) = leader::leaderless_for(client.clone(), own).await {
        notes
            .push(format!("No controller has led for {}, and nothing happens until one does.", rounded(age)));
    }
    explanation.notes.append(&mut notes);
    match args.output {
        Format::Json => print_json(&explanation),
        Format::Text => print(&render(&explanation)),
    }
}

fn render(it: &Explanation) -> String {
    let mut text = String::new();
    let mut section = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            let _ =
                writeln!(text, "{}{}", if text.is_empty() { "" } else { "\n" }, one_line(title, MAX_LINE));
            lines.iter().for_each(|line| text.extend(["  ", line, "\n"]));
        }
    };
    let plain = |line: &str| one_line(line, MAX_LINE);

    let mut cause = vec![plain(&it.message)];
    cause.extend(it.kept_awake.as_deref().map(plain));
    cause.extend(it.detail.iter().map(|detail| plain(&format!("The node says: {detail}"))));
    cause.extend(
        it.operation
            .iter()
            .map(|it| format!("During {}, attempt {}, for {}", it.name, it.attempt, rounded(it.elapsed))),
    );
    section(&format!("{} {}/{}: {}", it.kind, it.namespace, it.name, it.cause), cause);
    section(
        "Chain",
        table(it.chain.iter().map(|link| [link.kind.into(), link.name.to_string(), link.state.clone()])),
    );
    section(
        "Policies",
        table(it.policies.iter().map(|it| [it.hook.into(), it.policy.to_string(), it.answer.to_string()])),
    );
    section("Vetoes", it.vetoes.iter().map(|veto| plain(veto)).collect());
    section("Next", it.next.iter().map(|next| plain(&timed(next))).collect());
    section("To fix it", it.advice.map(String::from).into_iter().collect());
    section("Notes", it.notes.iter().map(|note| plain(note)).collect());
    text
}

fn timed(NextStep { after, what }: &NextStep) -> String {
    match after {
        Some(after) if after.as_secs() == 0 => format!("Now: {what}"),
        Some(after) => format!("In {}, unless something changes: {what}", rounded(*after)),
        None => what.clone(),
    }
}
