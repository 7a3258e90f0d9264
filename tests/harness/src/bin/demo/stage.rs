//! What the story acts with and observes through.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use berm_harness::{Audit, CONFIG_MAP, Namespace, Object, PATIENCE, python};
use berm_local::{ScratchDir, Tools};
use jiff::Timestamp;
use serde_json::Value;

use crate::local::Local;
use crate::screen::Screen;

/// Commands run here, so that they read as a newcomer would type them.
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The users of `berm local`, as its audit log names them.
pub const ADMIN: &str = "admin";
pub const CONTROLLER: &str = "berm";

pub struct Stage<'a> {
    pub screen: &'a Screen,
    pub default: Namespace,
    pub policies: Namespace,
    pub audit: Audit,
    kubectl: PathBuf,
    kubeconfig: PathBuf,
    router: PathBuf,
    /// Keeps kubectl from writing to the user's home.
    kubectl_cache: ScratchDir,
}

impl<'a> Stage<'a> {
    /// Waits for `berm local` to be ready.
    pub async fn set(local: &Local, screen: &'a Screen) -> Result<Self> {
        let kubeconfig = local.announced("export KUBECONFIG=").await?;
        let audit = Audit::new(&local.announced("Audit log: ").await?);
        screen.result(&format!("Up in {:.1} s.", screen.elapsed().as_secs_f64()));
        let client = berm_local::connect(&kubeconfig).await?;
        Ok(Self {
            screen,
            default: Namespace::new(client.clone(), "default"),
            policies: Namespace::new(client, "berm-system"),
            audit,
            kubectl: Tools::find()?.kubectl,
            kubeconfig,
            router: local.announced("export BERM_ROUTER=").await?,
            kubectl_cache: ScratchDir::new("berm-kubectl-")?,
        })
    }

    /// Shows a command and runs it, for its effect.
    pub async fn run(&self, arguments: &str) -> Result<()> {
        self.kubectl(arguments).await.map(drop)
    }

    /// Shows a command and what it prints.
    pub async fn show(&self, arguments: &str) -> Result<()> {
        self.screen.quote(&self.kubectl(arguments).await?);
        Ok(())
    }

    async fn kubectl(&self, arguments: &str) -> Result<String> {
        self.screen.command(&format!("kubectl {}", arguments.replace('\n', " \\\n       ")));
        self.output(&self.kubectl, arguments).await
    }

    /// Shows a script's name, runs it, and returns what it printed.
    pub async fn python(&self, script: &str) -> Result<String> {
        self.screen.command(&format!("python {script}"));
        tokio::time::timeout(PATIENCE, self.output(&python()?, script))
            .await
            .context("the script does not end")?
    }

    async fn output(&self, program: &Path, arguments: &str) -> Result<String> {
        let output = tokio::process::Command::new(program)
            .args(arguments.split_whitespace())
            // No proxy is meant for loopback.
            .env_clear()
            .env("BERM_ROUTER", &self.router)
            .current_dir(Path::new(REPOSITORY))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubectl_cache.path())
            .kill_on_drop(true)
            .output()
            .await
            .with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(
            output.status.success(),
            "{} failed: {}",
            program.display(),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Shows a new policy's `policy.yaml`, and waits until Berm enforces it.
    pub async fn policy_in_force(&self, name: &str) -> Result<Value> {
        let policy = self
            .policies
            .wait(CONFIG_MAP, name, |policy| policy.annotation("berm.dev/state").is_some())
            .await?;
        self.quote_policy(&policy);
        let error = policy.annotation("berm.dev/error").unwrap_or_default();
        ensure!(
            policy.annotation("berm.dev/state") == Some("Active"),
            "the policy {name} is not active: {error}"
        );
        let delay =
            self.last_write(CONTROLLER, name).await?.duration_since(self.last_write(ADMIN, name).await?);
        self.screen.result(&format!("In force {} ms later.", delay.as_millis()));
        Ok(policy)
    }

    /// When the API server received `user`'s latest write to a policy.
    async fn last_write(&self, user: &str, policy: &str) -> Result<Timestamp> {
        let writes = self.audit.writes_by(user).await?;
        let write = writes.iter().rfind(|write| write.resource == "configmaps" && write.name == policy);
        Ok(write.with_context(|| format!("the audit log has no write by {user} to {policy}"))?.received)
    }

    pub fn quote_policy(&self, policy: &Value) {
        let lines = policy.text("/data/policy.yaml").lines();
        lines.filter(|line| !line.starts_with('#')).for_each(|line| self.screen.quote(line));
    }
}
