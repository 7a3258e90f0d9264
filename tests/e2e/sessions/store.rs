//! A Valkey, read as a router would read it.

use anyhow::Context;
use berm_harness::poll;
use berm_harness::prelude::*;
use berm_local::{Valkey, ValkeyOptions};
use redis::FromRedisValue;
use redis::aio::MultiplexedConnection;

pub struct Store {
    pub valkey: Valkey,
    connection: MultiplexedConnection,
}

impl Store {
    pub async fn start() -> Result<Self> {
        Self::start_with(ValkeyOptions::default()).await
    }

    pub async fn start_with(options: ValkeyOptions) -> Result<Self> {
        let credentials = options.password.as_ref().map(|it| format!(":{it}@")).unwrap_or_default();
        let valkey = Valkey::start(options).await?;
        let client = redis::Client::open(format!("redis://{credentials}{}", valkey.address()))?;
        let config =
            redis::AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(Self { connection: client.get_multiplexed_async_connection_with_config(&config).await?, valkey })
    }

    /// Runs a command whose words have no spaces.
    pub async fn run<T: FromRedisValue>(&self, line: &str) -> Result<T> {
        let mut command = redis::Cmd::new();
        command.arg(Vec::from_iter(line.split(' ')));
        command.query_async(&mut self.connection.clone()).await.with_context(|| line.to_owned())
    }

    /// The claim's record, or null.
    pub async fn record(&self, claim: &Value) -> Result<Value> {
        let text: Option<String> = self.run(&format!("GET session:{}", claim.uid())).await?;
        Ok(serde_json::from_str(text.as_deref().unwrap_or("null"))?)
    }

    /// The claim's score in `session:expiry` and in `session:last_activity`.
    pub async fn scores(&self, claim: &Value) -> Result<[Option<i64>; 2]> {
        let [expiry, activity] =
            ["expiry", "last_activity"].map(|index| format!("ZSCORE session:{index} {}", claim.uid()));
        Ok([self.run(&expiry).await?, self.run(&activity).await?])
    }

    /// Waits until the claim's record, or null, satisfies `wanted`.
    pub async fn wait(&self, claim: &Value, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let found = poll(|| async { Ok(Some(self.record(claim).await?).filter(&wanted)) }).await?;
        let last = self.record(claim).await?;
        found.with_context(|| format!("gave up on the record of {}, which is {last:#}", claim.name()))
    }

    /// Waits until the claim's record is gone, and expects its index entries to have gone with it.
    pub async fn wait_gone(&self, claim: &Value) -> Result<()> {
        self.wait(claim, Value::is_null).await?;
        assert_eq!(self.scores(claim).await?, [None, None]);
        assert!(!self.run::<bool>(&format!("SISMEMBER berm:sessions {}", claim.uid())).await?);
        Ok(())
    }
}
