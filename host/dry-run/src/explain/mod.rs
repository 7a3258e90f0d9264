//! Why an object is as it is, and what happens next: found by running the planner on it, with reads alone.

mod advice;
mod chain;
mod forecast;

use std::time::Duration;

use anyhow::Result;
use berm_cluster::clock::now;
use berm_core::diagnosis::{Diagnosis, Evidence, Finding, lacks_session_store};
use berm_core::hook::Hook;
use berm_core::keys::annotation;
use berm_core::status::StatusAnnotation;
use berm_core::view::{Claim, Kind, Object, Ref, View};
use berm_core::{Config, Overlay, Text};
use berm_policy::{Host, Summary};
use serde::{Serialize, Serializer};

use self::chain::Chain;
pub use self::chain::Link;
use self::forecast::Forecast;
pub use self::forecast::NextStep;
use crate::dry_run::{DryRun, Listing};

/// As JSON, this is a public format. Its texts come from users and plugins, and are not sanitized.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub kind: &'static str,
    pub namespace: Text,
    pub name: Text,
    pub cause: Text,
    pub message: Text,
    /// The kubelet's message about a container that is not running.
    pub detail: Option<Text>,
    /// What keeps a running sandbox from being put to sleep.
    pub kept_awake: Option<Text>,
    pub operation: Option<Operation>,
    pub chain: Vec<Link>,
    pub policies: Vec<PolicyAnswer>,
    pub vetoes: Vec<String>,
    pub next: Vec<NextStep>,
    pub advice: Option<&'static str>,
    /// What this explanation could not take into account.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Operation {
    pub name: Text,
    pub attempt: u32,
    #[serde(rename = "elapsedSeconds", serialize_with = "seconds")]
    pub elapsed: Duration,
}

#[derive(Debug, Serialize)]
pub struct PolicyAnswer {
    pub hook: &'static str,
    pub policy: Text,
    pub revision: Text,
    pub answer: Summary,
}

/// Without a `host`, it only reads what the objects say.
pub async fn explain(
    client: &kube::Client,
    object_ref: &Ref,
    config: Config,
    host: Option<Host>,
) -> Result<Explanation> {
    let listing =
        Listing::take(client, [object_ref.key.namespace.as_str()].into_iter().collect(), &config).await?;
    let chain = Chain::around(&listing.overlay, object_ref)?;
    let sessions = chain.actors.iter().any(|actor| has_session(actor, &listing.overlay));
    // A dry run would take a gradual pool for an ordinary one.
    let lacks_revisions = listing.lacks_revisions() && chain.is_of_gradual_pool;
    let host = host.filter(|_| !lacks_revisions);
    let has_policies = host.is_some();
    let mut dry_run = DryRun::start(client.clone(), listing, Config { sessions, ..config }, host);
    dry_run.focus_on(chain.actors.clone(), None);
    let forecast = Forecast::make(&mut dry_run, &chain.subject).await;
    // Without the policies, a dry run foretells nothing. It still finds a name that is taken, if it may read that.
    let forecast = if has_policies { forecast? } else { Forecast::none(&chain.subject) };

    let evidence = Evidence {
        stored: &chain.subject,
        planned: &forecast.subject,
        sandbox: chain.actors.iter().find(|it| it.kind() == Kind::Sandbox),
        rulings: forecast.rulings().collect(),
        steps: dry_run.take_steps(),
    };
    let Diagnosis { finding, message, attempt } = evidence.diagnose();
    let calls = forecast
        .evaluations
        .iter()
        .flat_map(|(_, asked)| asked.calls.iter().map(|call| (asked.question.hook(), call)));
    let policies = calls.map(|(hook, call)| PolicyAnswer {
        hook: hook.name(),
        policy: call.policy.clone(),
        revision: call.revision.clone(),
        answer: call.summary(),
    });
    let was_asked = |hook| forecast.evaluations.iter().any(|(_, asked)| asked.question.hook() == hook);
    let no_history =
        "The scale policies were asked without the pool's history, which only the controller has.";
    let no_revisions = "This account may not list ControllerRevisions, so this is only what the objects say.";
    let no_activity = "The lifetime policies were asked without the activity, which only the controller has.";
    let notes = [
        was_asked(Hook::Scale).then_some(no_history),
        was_asked(Hook::Lifetime).then_some(no_activity),
        lacks_revisions.then_some(no_revisions),
    ];
    let mut vetoes = forecast.vetoes.clone();
    if let Some(StatusAnnotation { policy: Some(policy), capped: true, .. }) =
        StatusAnnotation::read(chain.subject.meta())
    {
        vetoes = vec![forecast::veto(Hook::Scale, &policy, berm_core::guard::Guard::PoolSize)];
    }
    Ok(Explanation {
        kind: object_ref.kind.name(),
        namespace: object_ref.key.namespace.clone(),
        name: object_ref.key.name.clone(),
        advice: advice::on(&finding).or(forecast.failing_hook().and(advice::on(&Finding::PolicyFailed))),
        detail: chain.detail.filter(|detail| !message.contains(detail.as_str())),
        kept_awake: chain.kept_awake,
        cause: finding.name().into(),
        message,
        operation: attempt.map(|(operation, attempt, since)| Operation {
            name: operation.name(),
            attempt,
            elapsed: now().since(since),
        }),
        chain: chain.links,
        policies: policies.collect(),
        vetoes,
        notes: notes.into_iter().flatten().map(String::from).collect(),
        next: forecast.next,
    })
}

pub(crate) fn has_session(actor: &Object, cluster: &Overlay) -> bool {
    actor.meta().annotation(annotation::SESSION).is_some()
        && !Claim::unwrap(actor).is_some_and(|claim| lacks_session_store(claim, cluster))
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    duration.as_secs().serialize(serializer)
}
