//! Who may reach a sandbox (G12). The API server says, and its answers are kept for a while.

use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use berm_cluster::kube_api::review_token;
use berm_cluster::sanitize;
use berm_core::view::Key;
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;
use lru::LruCache;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout};

use crate::error::Error;
use crate::{Authz, AuthzMode, lock};

/// Callers with no right at all can cause reviews, so the API server gets only so many at once.
const MAX_REVIEWS: usize = 16;
const DEADLINE: Duration = Duration::from_secs(5);

type TokenHash = [u8; 32];

pub struct Authorizer {
    client: kube::Client,
    settings: Authz,
    reviews: Semaphore,
    users: Answers<TokenHash, Option<Arc<UserInfo>>>,
    rights: Answers<(TokenHash, Key), bool>,
}

/// Requests that come together share one review. A failure is not kept.
struct Answers<K, V>(Mutex<LruCache<K, (Instant, Answer<V>)>>);

type Answer<V> = Arc<OnceCell<V>>;

impl<K: Hash + Eq, V> Answers<K, V> {
    fn get(&self, key: K, ttl: Duration) -> Answer<V> {
        let (mut answers, now) = (lock(&self.0), Instant::now());
        let entry = answers.get_or_insert_mut(key, || (now, Arc::default()));
        if now.duration_since(entry.0) > ttl {
            *entry = (now, Arc::default());
        }
        entry.1.clone()
    }
}

impl Authorizer {
    pub fn new(client: kube::Client, settings: Authz) -> Authorizer {
        let users = Answers(LruCache::new(settings.cache_size).into());
        let rights = Answers(LruCache::new(settings.cache_size).into());
        Authorizer { client, settings, reviews: Semaphore::new(MAX_REVIEWS), users, rights }
    }

    /// The answer is the same whether or not the sandbox exists.
    pub async fn check(&self, headers: &HeaderMap, sandbox: &Key) -> Result<(), Error> {
        match (self.settings.mode, bearer_token(headers)) {
            (AuthzMode::AllowAll, _) | (AuthzMode::TokenReview { require_token: false }, None) => Ok(()),
            (_, None) => Err(unauthenticated()),
            // Boxed, so that this rare path does not enlarge every request's future.
            (_, Some(token)) => Box::pin(self.check_token(token, sandbox)).await,
        }
    }

    async fn check_token(&self, token: &str, sandbox: &Key) -> Result<(), Error> {
        let Authz { mode, audiences, ttl, .. } = &self.settings;
        let hash = TokenHash::from(Sha256::digest(token));
        let review = async { Ok(review_token(&self.client, token, audiences).await?.map(Arc::new)) };
        let user = self.answer(&self.users.get(hash, *ttl), review).await?.ok_or_else(unauthenticated)?;
        let right = (*mode == AuthzMode::Rbac).then(|| self.rights.get((hash, sandbox.clone()), *ttl));
        match right {
            Some(right) if !self.answer(&right, self.review_access(&user, sandbox)).await? => {
                Err(Error::new(StatusCode::FORBIDDEN, "forbidden", "forbidden"))
            }
            _ => Ok(()),
        }
    }

    async fn answer<V: Clone>(
        &self,
        kept: &OnceCell<V>,
        review: impl Future<Output = Result<V>>,
    ) -> Result<V, Error> {
        let ask = async || {
            let turn = timeout(DEADLINE, self.reviews.acquire()).await;
            let _turn =
                turn.map_err(|_| Error::unavailable("overloaded", "Too many tokens wait for a review."))?;
            review.await.map_err(|error| {
                tracing::warn!(error = %sanitize(&format!("{error:#}")), "Cannot review a caller");
                Error::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "review-failed",
                    "The token could not be reviewed.",
                )
            })
        };
        kept.get_or_try_init(ask).await.cloned()
    }

    async fn review_access(&self, user: &UserInfo, sandbox: &Key) -> Result<bool> {
        let UserInfo { username, uid, groups, extra } = user.clone();
        let resource = ResourceAttributes {
            verb: Some("create".into()),
            group: Some("agents.x-k8s.io".into()),
            resource: Some("sandboxes".into()),
            subresource: Some("proxy".into()),
            namespace: Some(sandbox.namespace.to_string()),
            name: Some(sandbox.name.to_string()),
            ..<_>::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: username,
            uid,
            groups,
            extra,
            resource_attributes: Some(resource),
            ..<_>::default()
        };
        let (api, review) = (Api::all(self.client.clone()), SubjectAccessReview { spec, ..<_>::default() });
        let reply = timeout(DEADLINE, api.create(&PostParams::default(), &review)).await;
        Ok(reply.context("the API server does not answer")??.status.is_some_and(|it| it.allowed))
    }
}

fn unauthenticated() -> Error {
    Error::new(StatusCode::UNAUTHORIZED, "unauthenticated", "unauthenticated")
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}
