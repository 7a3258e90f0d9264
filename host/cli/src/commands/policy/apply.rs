//! `berm policy apply`

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use berm_authoring::check::check;
use berm_cluster::policy_configmaps::{PolicyClient, PolicySummary, manifest};
use berm_policy::{Limits, MAX_CONFIG_MAP, one_line};
use clap::Args;
use flate2::Compression;
use flate2::read::GzEncoder;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::Serialize;

use super::args::{ClusterArgs, PolicyDirArgs};
use crate::args::values;
use crate::output::print;
use crate::plugin_host::start_caching_host;

/// A plain `kubectl apply` copies the whole manifest into an annotation, which may be this large.
const MAX_ANNOTATIONS: usize = 256 * 1024;
const MAX_LINE: usize = 2048;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

#[derive(Debug, Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    policy: PolicyDirArgs,

    /// Print the ConfigMap as YAML, and leave the cluster alone
    #[arg(long)]
    print: bool,

    /// How long to wait for the controller's answer. 0 does not wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::duration)]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: ApplyArgs) -> Result<()> {
    let policy = args.policy.read_for_cluster()?;
    args.cluster.admit(&policy)?;
    let name = &policy.name;
    let (revision, namespace) = (&policy.revision, args.cluster.namespace());
    let room = MAX_CONFIG_MAP.saturating_sub(revision.yaml().len());
    let plugin = revision.code().file().map(|(key, code)| pack(key, code, room)).transpose()?;
    let manifest = manifest(namespace, name, revision.hook(), revision.yaml(), plugin);
    if args.print {
        // No controller answers for what is printed. Other plugins may take long to compile, or need a login.
        if revision.code().is_builtin() {
            let host = start_caching_host(Limits::default()).await?;
            check(&host, &policy).await?.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        return print_manifest(&manifest);
    }

    let client = args.cluster.connect().await?;
    let written = client.write(&manifest).await?;
    await_answer(&client, &written, args.timeout, namespace).await
}

/// Says what the controller makes of a policy that was just written.
pub async fn await_answer(
    client: &PolicyClient,
    written: &ConfigMap,
    timeout: Duration,
    namespace: &str,
) -> Result<()> {
    let name = written.name_any();
    if timeout.is_zero() {
        return print(&format!("{name} is written. `berm policy list` will show the answer.\n"));
    }
    let status = tokio::time::timeout(timeout, client.wait_for_status(written)).await.map_err(|_| {
        anyhow!(
            "{name} was written, but no controller answered within {timeout:?}. Is one running with \
             --policy-namespace {namespace}? `berm policy list` will show a later answer."
        )
    })?;
    report(status?)
}

/// Gzips the plugin, and gives up as soon as it cannot fit.
fn pack<'a>(key: &'a str, code: &[u8], room: usize) -> Result<(&'a str, Vec<u8>)> {
    let stream: &mut dyn Read = if code.starts_with(GZIP_MAGIC) {
        &mut &*code
    } else {
        &mut GzEncoder::new(code, Compression::default())
    };
    let mut packed = Vec::new();
    stream
        .take(room as u64 + 1)
        .read_to_end(&mut packed)
        .with_context(|| format!("cannot compress {key}"))?;
    ensure!(
        packed.len() <= room,
        "{key} is {:.1} MiB, and even gzipped does not fit the 1 MiB of a ConfigMap. Send it to a registry \
         with `berm policy push`, and put the oci:// reference that it prints in policy.yaml.",
        code.len() as f64 / f64::from(1 << 20),
    );
    Ok((key, packed))
}

fn print_manifest(manifest: &ConfigMap) -> Result<()> {
    /// The usual field order of a manifest. `ConfigMap`'s own is alphabetical, which puts the plugin first.
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Ordered<M, D, B> {
        api_version: &'static str,
        kind: &'static str,
        metadata: M,
        data: D,
        #[serde(skip_serializing_if = "Option::is_none")]
        binary_data: Option<B>,
    }
    let ConfigMap { metadata, data, binary_data, .. } = manifest;
    let binary_data = binary_data.as_ref();
    let yaml = serde_saphyr::to_string(&Ordered {
        api_version: "v1",
        kind: "ConfigMap",
        metadata,
        data,
        binary_data,
    })?;
    if yaml.len() > MAX_ANNOTATIONS * 9 / 10 {
        eprintln!("note: a manifest this large may need `kubectl apply --server-side`");
    }
    print(&yaml)
}

fn report(PolicySummary { name, hook, state, revision, error, warnings, .. }: PolicySummary) -> Result<()> {
    // Anyone who may edit the ConfigMap can have written these.
    let plain = |text: &str| one_line(text, MAX_LINE);
    let revision = revision.map_or("no revision".into(), |id| format!("revision {}", plain(&id)));
    if let Some(error) = error {
        bail!("{name} was rejected, and {revision} stays in force: {}", plain(&error));
    }
    warnings.iter().for_each(|warning| eprintln!("warning: {}", plain(warning)));
    print(&format!("{name} is {} on the {hook} hook, as {revision}\n", plain(&state)))
}
