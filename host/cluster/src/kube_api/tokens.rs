//! Asks the API server whose a bearer token is.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use kube::Api;
use kube::api::PostParams;

const DEADLINE: Duration = Duration::from_secs(5);

/// None unless the token is valid, and meant for one of the audiences. With none, that is the API server.
pub async fn review_token(
    client: &kube::Client,
    token: &str,
    audiences: &[String],
) -> Result<Option<UserInfo>> {
    let spec = TokenReviewSpec { token: Some(token.into()), audiences: Some(audiences.into()) };
    let (api, review) = (Api::<TokenReview>::all(client.clone()), TokenReview { spec, ..<_>::default() });
    let reply = tokio::time::timeout(DEADLINE, api.create(&PostParams::default(), &review)).await;
    let status = reply.context("the API server does not answer")??.status.unwrap_or_default();
    // An authenticator that knows nothing of audiences accepts a token without naming any.
    let is_meant = audiences.is_empty() || status.audiences.iter().flatten().any(|it| audiences.contains(it));
    Ok(status.user.filter(|_| status.authenticated == Some(true) && is_meant))
}
