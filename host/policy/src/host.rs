//! The one handle through which questions are asked and policies are swapped.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use berm_core::Text;
use berm_core::hook::{DEFAULT_POLICY, Hook, InstalledPolicy, Policies, Question};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use crate::code::{BUILTINS, Builtin};
use crate::compile::SharedPlugins;
use crate::defaults::Defaults;
use crate::policy::Policy;
use crate::queued::{Queued, Slot};
use crate::registry::{Login, Remote};
use crate::runtime::Runtime;
use crate::shadow::{self, Comparison, Shadows};
use crate::table::{Chain, Pause, Table};
use crate::trial::{Recent, Validation};
use crate::worker_pool::KeyedWorkerPool;
use crate::{
    Candidate, CandidateEvaluator, Code, Compiler, Evaluation, Limits, LoadError, Mode, Plugin, Revision,
    Trial, lock,
};

/// A worker's stack beyond the plugin's share. Wasmtime aborts the process if it runs short.
const HOST_STACK: usize = 2 * 1024 * 1024;

/// Holds the policies in force, and runs them on threads of its own.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    limits: Limits,
    plugins: SharedPlugins,
    table: Mutex<Arc<Table>>,
    policies: watch::Sender<Vec<InstalledPolicy>>,
    defaults: Defaults,
    recent: Recent,
    workers: KeyedWorkerPool<Queue>,
    /// For questions that no policy matches. Slow plugins cannot occupy these workers.
    default_workers: KeyedWorkerPool<Hook>,
    shadows: Shadows,
    trials: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Queue {
    Questions(Chain),
    Trial(u64),
}

impl Host {
    /// Returns once the defaults are in force.
    pub async fn start(limits: Limits, compiler: Compiler) -> anyhow::Result<Host> {
        let host = Host::without_defaults(limits, compiler)?;
        host.load_defaults().await?;
        Ok(host)
    }

    /// Its questions and trials wait for [`load_defaults`](Host::load_defaults).
    pub fn without_defaults(limits: Limits, compiler: Compiler) -> anyhow::Result<Host> {
        let workers = limits.workers.max(1);
        let stack_size = limits.stack.saturating_add(HOST_STACK);
        let calls = u32::from(workers) + Hook::ALL.len() as u32 + u32::from(shadow::WORKERS);
        let runtime = Runtime::new(limits.clone(), calls)?;
        Ok(Host(Arc::new(Inner {
            limits,
            plugins: SharedPlugins::new(runtime, compiler),
            table: Mutex::default(),
            policies: watch::Sender::default(),
            defaults: Defaults::default(),
            recent: Recent::default(),
            workers: KeyedWorkerPool::start(workers.into(), stack_size)?,
            default_workers: KeyedWorkerPool::start(Hook::ALL.len(), stack_size)?,
            shadows: Shadows::start(stack_size)?,
            trials: AtomicU64::new(0),
        })))
    }

    /// Resolves once a question or a trial waits for the defaults.
    pub async fn defaults_needed(&self) {
        self.0.defaults.until_needed().await;
    }

    /// Does nothing if they are in force already.
    pub async fn load_defaults(&self) -> anyhow::Result<()> {
        if self.0.defaults.are_loaded() {
            return Ok(());
        }
        let load = |builtin: &'static Builtin| {
            Some(self.clone().load_default(builtin.name, builtin.hook?, builtin.as_default?))
        };
        let loads: JoinSet<_> = BUILTINS.iter().filter_map(load).collect();
        loads.join_all().await.into_iter().collect::<anyhow::Result<()>>()?;
        self.0.defaults.mark_loaded().into_iter().for_each(|held| self.submit(held));
        Ok(())
    }

    async fn load_default(self, name: &str, hook: Hook, yaml: &str) -> anyhow::Result<()> {
        let load = async {
            let revision = Revision::parse(hook, yaml, |_| None)?;
            let plugin = self.compile(revision.code()).await?;
            self.run_trial(DEFAULT_POLICY, &revision, plugin, Trial::Full).await
        };
        let default = load.await.with_context(|| format!("cannot load builtin:{name}"))?;
        self.edit_table(|table| table.add_default(default.policy));
        Ok(())
    }

    /// Queues a question, and calls `reply` exactly once. That gets `None`, and no plugin is called, if
    /// the question is withdrawn or the policies that match it change before its turn comes.
    ///
    /// It waits only behind questions that match the same policies, so a `reply` that blocks delays
    /// only those.
    pub fn ask(&self, question: Question, reply: impl FnOnce(Option<Evaluation>) + Send + 'static) -> Queued {
        let question = Arc::new(question);
        self.0.recent.remember(question.clone());
        let slot: Slot = Arc::new(Mutex::new(Some((question, Box::new(reply)))));
        if !self.0.defaults.hold(&slot) {
            self.submit(slot.clone());
        }
        Queued(slot)
    }

    fn submit(&self, slot: Slot) {
        let Some(question) = lock(&slot).as_ref().map(|(question, _)| question.clone()) else { return };
        let (hook, chain) = (question.hook(), self.table().chain(&question));
        let (host, queued_for) = (self.clone(), chain.clone());
        let job = move || {
            let Some((question, reply)) = lock(&slot).take() else { return };
            let table = host.table();
            if table.chain(&question) == queued_for {
                host.answer(&table, &question, |evaluation| reply(Some(evaluation)));
            } else {
                reply(None);
            }
        };
        if chain.is_empty() {
            self.0.default_workers.submit(hook, job);
        } else {
            self.0.workers.submit(Queue::Questions(chain), job);
        }
    }

    fn answer(&self, table: &Table, question: &Arc<Question>, reply: impl FnOnce(Evaluation)) {
        let (hook, shadows) = (question.hook(), table.shadows(question));
        let mut evaluation = Evaluation::run(table.matching(hook, &question.subject), question.clone());
        if shadows.is_empty() {
            return reply(evaluation);
        }
        evaluation.is_shadowed = true;
        let real = evaluation.answer.ruling.clone();
        reply(evaluation);
        shadows.into_iter().for_each(|shadow| self.0.shadows.ask(shadow, question, &real));
    }

    /// From now on, tells `observer` the hook, the policy and the outcome of each question that a
    /// shadow matches. It is called from worker threads.
    pub fn observe_shadows(&self, observer: impl Fn(Hook, &str, Comparison) + Send + Sync + 'static) {
        self.0.shadows.observe(Arc::new(observer));
    }

    /// Every policy, loading ones too. It is notified after each change.
    ///
    /// A call that was running at that moment still replies with the old policies' answer.
    pub fn policies(&self) -> watch::Receiver<Vec<InstalledPolicy>> {
        self.0.policies.subscribe()
    }

    /// Compiles `code`, or returns it at once if it is still in use. Dropping the future ends the
    /// compilation.
    pub async fn compile(&self, code: &Code) -> Result<Arc<Plugin>, LoadError> {
        self.compile_as(code, |_| async { Ok(Login::ANONYMOUS) }).await
    }

    /// As [`compile`](Host::compile), but calls `login` if it must pull the code. Whether the registry
    /// is allowed is for the caller to check.
    pub async fn compile_as<'a, F: Future<Output = Result<Login, LoadError>>>(
        &self,
        code: &'a Code,
        login: impl FnOnce(&'a Remote) -> F,
    ) -> Result<Arc<Plugin>, LoadError> {
        self.0.plugins.get(code, login).await
    }

    /// Tries a revision, whose code `plugin` is, without changing any answer.
    pub async fn try_out(
        &self,
        name: &str,
        revision: &Revision,
        plugin: Arc<Plugin>,
        trial: Trial,
    ) -> Result<Candidate, LoadError> {
        self.0.defaults.until_loaded().await;
        self.run_trial(name, revision, plugin, trial).await
    }

    async fn run_trial(
        &self,
        name: &str,
        revision: &Revision,
        plugin: Arc<Plugin>,
        trial: Trial,
    ) -> Result<Candidate, LoadError> {
        let recent = self.0.recent.matching(revision.spec());
        let validation =
            Validation { name: name.to_owned(), revision: revision.clone(), plugin, trial, recent };
        let limits = self.0.limits.clone();
        self.on_worker(move |table| validation.run(table, &limits)).await?
    }

    /// Runs `job` where a plugin may be called, in a queue of its own.
    pub(crate) async fn on_worker<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Table) -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        let (report, outcome) = oneshot::channel();
        let host = self.clone();
        let queue = Queue::Trial(self.0.trials.fetch_add(1, Ordering::Relaxed));
        self.0.workers.submit(queue, move || drop(report.send(job(&host.table()))));
        outcome.await.map_err(|_| LoadError::unavailable("the trial ended in a panic"))
    }

    /// Runs `job` on a worker, where it can ask the candidate any number of questions.
    pub async fn with_evaluator<T: Send + 'static>(
        &self,
        candidate: Candidate,
        job: impl FnOnce(&CandidateEvaluator) -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        self.on_worker(move |table| {
            job(&CandidateEvaluator { candidate: &candidate.policy, followers: &[], table })
        })
        .await
    }

    /// The name and revision of each policy that is enforced.
    pub fn in_force(&self) -> Vec<(Text, Text)> {
        self.table().in_force()
    }

    /// Swaps the candidate in for whatever has its name, whichever hook that was for.
    pub fn install(&self, Candidate { policy, .. }: Candidate) {
        let name = policy.name.clone();
        self.edit_table(|table| table.replace(&name, [policy]));
    }

    /// Makes a policy known before it is loaded. Until it is installed or removed, the calls that
    /// any of `revisions` would get fail as [`Loading`](berm_core::hook::Failure::Loading).
    pub fn reserve(&self, name: &str, revisions: &[Revision]) {
        let enforced = revisions.iter().filter(|revision| revision.mode() == Mode::Enforce);
        let placeholders = enforced.map(|revision| Policy::loading(name, revision));
        self.edit_table(|table| table.replace(name, placeholders));
    }

    pub fn remove(&self, name: &str) {
        self.edit_table(|table| {
            table.replace(name, []);
            table.pauses.remove(name);
        });
    }

    /// Call it before that revision is installed, and after each change.
    pub fn set_pause(&self, name: &str, pause: Pause) {
        if self.table().pauses.get(name) != Some(&pause) {
            self.edit_table(|table| drop(table.pauses.insert(name.into(), pause)));
        }
    }

    fn table(&self) -> Arc<Table> {
        lock(&self.0.table).clone()
    }

    fn edit_table(&self, edit: impl FnOnce(&mut Table)) {
        let mut table = lock(&self.0.table);
        let previous = table.clone();
        edit(Arc::make_mut(&mut table));
        // Under the lock, so that the lists are published in the order of the edits.
        self.0.policies.send_replace(table.installed());
        // Freeing a plugin takes a while, so release the lock first.
        drop(table);
        drop(previous);
    }
}
