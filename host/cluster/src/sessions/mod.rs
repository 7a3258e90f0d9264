//! Sends the core's session requests to Valkey or Redis, with no retries.

mod format;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use berm_core::Digest;
use berm_core::session::{Entry, Record, Reply, Request, Revision};
use berm_core::view::{Key, Namespaces, Uid};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, Script};
use tokio::sync::Mutex;

use crate::sanitize::sanitize;

const DEADLINE: Duration = Duration::from_secs(5);
const RECORD_PREFIX: &str = "session:";
const ENTRIES: &str = "berm:session-revisions";
/// The two sorted sets that routers read, then Berm's own set of ids and hash of entries.
const INDEXES: [&str; 4] = ["session:expiry", "session:last_activity", "berm:sessions", ENTRIES];

static WRITE: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("intact.lua"), include_str!("write.lua"))));
static AUDIT: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("intact.lua"), include_str!("audit.lua"))));
static ADOPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("adopt.lua")));

#[derive(Clone)]
pub struct SessionStore {
    client: Client,
    /// Marks this cluster's entries, since another may share the store.
    cluster: Digest,
    /// Dropped after any failure. redis's `ConnectionManager` would keep one that hangs or failed to log in.
    connection: Arc<Mutex<Option<MultiplexedConnection>>>,
}

impl SessionStore {
    /// It does not connect yet. The error never quotes the URL, which may hold a password.
    pub fn new(url: &str, password: Option<&str>, cluster: Digest) -> Result<SessionStore> {
        let mut info = url.trim().into_connection_info().map_err(|error| {
            anyhow!("expected redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS ({error})")
        })?;
        if let Some(password) = password {
            let settings = info.redis_settings().clone().set_password(password);
            info = info.set_redis_settings(settings);
        }
        Ok(SessionStore { client: Client::open(info)?, cluster, connection: Arc::default() })
    }

    /// Host and port.
    pub fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    /// An audit leaves out the entries of other namespaces: another Berm may serve those.
    /// It leaves out those of other clusters too, and those of none, unless they are of one of `claims`.
    pub(crate) async fn send(
        self,
        request: Request,
        namespaces: Namespaces,
        claims: HashSet<Uid>,
    ) -> (Request, Reply) {
        let attempt = async {
            match &request {
                Request::Write { id, claim, revision, record } => {
                    self.write(id, claim, *revision, record.as_ref()).await.map(Reply::Written)
                }
                Request::Audit => self.audit(&namespaces, &claims).await.map(Reply::Audited),
            }
        };
        let outcome = tokio::time::timeout(DEADLINE, attempt).await;
        let reply = outcome.unwrap_or_else(|_| Err(anyhow!("no answer within {DEADLINE:?}"))).unwrap_or_else(
            |error| {
                // If the lock is held, a new connection is on its way already.
                self.connection.try_lock().into_iter().for_each(|mut connection| *connection = None);
                Reply::failed(&sanitize(&format!(
                    "the store at {}: {}",
                    self.address(),
                    self.without_password(&error)
                )))
            },
        );
        (request, reply)
    }

    /// A server or proxy that does not know AUTH quotes its arguments back.
    fn without_password(&self, error: &anyhow::Error) -> String {
        match self.client.get_connection_info().redis_settings().password() {
            Some(password) if !password.is_empty() => error.to_string().replace(password, "***"),
            _ => error.to_string(),
        }
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let mut shared = self.connection.lock().await;
        if let Some(connection) = &*shared {
            return Ok(connection.clone());
        }
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(shared.insert(self.client.get_multiplexed_async_connection_with_config(&config).await?).clone())
    }

    async fn write(
        &self,
        id: &Uid,
        claim: &Key,
        at: Revision,
        record: Option<&Record>,
    ) -> Result<Option<Entry>> {
        let mut script = WRITE.key(format!("{RECORD_PREFIX}{}", id.0));
        script
            .key(&INDEXES)
            .arg(id.0.as_str())
            .arg(format::entry(claim, at, record.map_or(Digest::EMPTY, Record::digest), self.cluster))
            .arg(&[claim.namespace.as_str(), claim.name.as_str()])
            .arg(record.map(|record| format::record(id, claim, record).to_string()).unwrap_or_default())
            .arg(record.map_or(0, |record| record.expires.whole_seconds()))
            .arg(jiff::Timestamp::now().as_second());
        let stored: Option<(String, bool)> = script.invoke_async(&mut self.connect().await?).await?;
        let read = |(text, is_intact): (String, bool)| {
            format::read_entry(&text, is_intact).context("its entry cannot be read")
        };
        stored.map(read).transpose()
    }

    async fn audit(&self, namespaces: &Namespaces, claims: &HashSet<Uid>) -> Result<Vec<(Uid, Entry)>> {
        let (mut connection, mut cursor, mut entries) = (self.connect().await?, 0, Vec::new());
        loop {
            let page: Vec<(String, String, bool)>;
            (cursor, page) = AUDIT
                .key(&INDEXES)
                .arg::<u64>(cursor)
                .arg(RECORD_PREFIX)
                .invoke_async(&mut connection)
                .await?;
            let mut adoptions = Vec::new();
            for (id, text, is_intact) in page {
                let (id, entry) = (Uid(id.into()), format::read_entry(&text, is_intact));
                let Some(entry) = entry.filter(|it| namespaces.contains(&it.claim.namespace)) else {
                    continue;
                };
                if format::cluster_of(&text) == Some(self.cluster) {
                    entries.push((id, entry));
                } else if claims.contains(&id)
                    && let Some(adopted) = format::adopted(&text, self.cluster)
                {
                    adoptions.extend([id.0.to_string(), text, adopted]);
                    entries.push((id, entry));
                }
            }
            if !adoptions.is_empty() {
                ADOPT.key(ENTRIES).arg(adoptions).invoke_async::<()>(&mut connection).await?;
            }
            if cursor == 0 {
                return Ok(entries);
            }
        }
    }
}
