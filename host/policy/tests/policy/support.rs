use berm_core::Time;
use berm_core::hook::{Action, Answer, Failure, Hook, Input, Question, Ruling, Subject, scale};
use berm_policy::{Candidate, Compiler, Host, Limits, LoadError, Queued, Revision, Trial};
use tokio::sync::{OnceCell, oneshot};

pub const HEADROOM: &[u8] = include_bytes!("../../../../plugins/dist/headroom.wasm");

/// For tests that are not about the deadline, so that they do not depend on the machine's speed.
pub fn unhurried() -> Limits {
    Limits { call_time: std::time::Duration::from_secs(600), ..Limits::default() }
}

pub async fn start(limits: Limits) -> Host {
    let compiler = Compiler::child_of_current_exe_with(crate::child::ARGUMENTS).unwrap();
    Host::start(limits, compiler).await.unwrap()
}

/// A namespace of its own on a host that the tests share, since starting one compiles three plugins.
pub struct Tenant {
    pub host: Host,
    pub namespace: String,
}

impl Tenant {
    pub async fn new() -> Tenant {
        static HOST: OnceCell<Host> = OnceCell::const_new();
        Tenant::on(HOST.get_or_init(|| start(unhurried())).await.clone())
    }

    pub fn on(host: Host) -> Tenant {
        static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        Tenant { host, namespace: format!("t{}", COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) }
    }

    pub fn name(&self, policy: &str) -> String {
        format!("{}-{policy}", self.namespace)
    }

    /// `yaml` limited to this tenant, with `plugin` as the file `plugin.wasm`.
    pub fn revision(&self, hook: Hook, yaml: &str, plugin: &[u8]) -> Revision {
        let yaml = format!("{yaml}\nmatch: {{namespaces: [{}]}}", self.namespace);
        Revision::parse(hook, &yaml, |_| Some(plugin)).unwrap()
    }

    pub fn scale_revision(&self, extra_yaml: &str, plugin: &[u8]) -> Revision {
        self.revision(Hook::Scale, &format!("plugin: plugin.wasm\n{extra_yaml}"), plugin)
    }

    pub async fn load(&self, policy: &str, revision: &Revision) -> Result<Candidate, LoadError> {
        let plugin = self.host.compile(revision.code()).await?;
        self.host.try_out(&self.name(policy), revision, plugin, Trial::Full).await
    }

    pub async fn install(&self, policy: &str, revision: &Revision) {
        self.host.install(self.load(policy, revision).await.unwrap());
    }

    pub async fn rejection(&self, plugin: &[u8]) -> LoadError {
        self.load("bad", &self.scale_revision("", plugin)).await.err().expect("it should be rejected")
    }

    pub fn question(&self, input: Input) -> Question {
        let subject = Subject {
            kind: "SandboxWarmPool".into(),
            namespace: self.namespace.as_str().into(),
            name: "pool".into(),
            ..Subject::default()
        };
        Question { now: Time(1_000_000), subject, input }
    }

    pub fn pool_of(&self, replicas: u32) -> Question {
        self.question(Input::Scale(scale::Input { replicas, max_replicas: 100, ..scale::Input::default() }))
    }

    /// The question is queued at once, whether or not the future is polled.
    pub fn ask(&self, question: Question) -> impl Future<Output = Answer> + use<> {
        let (queued, answer) = self.queue(question);
        async move {
            let _queued = queued;
            answer.await.unwrap().expect("it was dropped")
        }
    }

    pub fn queue(&self, question: Question) -> (Queued, oneshot::Receiver<Option<Answer>>) {
        let (reply, answer) = oneshot::channel();
        (self.host.ask(question, move |asked| drop(reply.send(asked.map(|it| it.answer)))), answer)
    }
}

pub fn verdict(answer: &Answer) -> (&str, Action) {
    match &answer.ruling {
        Ruling::Verdict { policy, action, .. } => (policy, action.clone()),
        other => panic!("expected a verdict, not {other:?}"),
    }
}

pub fn target(answer: &Answer) -> u32 {
    match verdict(answer) {
        (_, Action::Scale(action)) => action.target,
        other => panic!("expected a target, not {other:?}"),
    }
}

pub fn error(answer: &Answer) -> &str {
    match &answer.ruling {
        Ruling::Failed { failure: Failure::Error(error), .. } => error,
        other => panic!("expected an error, not {other:?}"),
    }
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected `{expected}` in: {text}");
}
