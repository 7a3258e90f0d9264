//! Checks at start-up that the API server answers, serves the CRDs and grants enough permissions.
//!
//! It only reads. An access review could check write permissions too, but audit logs record it as
//! a create, and a restart of an idle controller must write nothing but the Lease.

mod permissions;
#[cfg(test)]
mod tests;

use std::time::Duration;

use berm_core::view::Namespaces;
use futures::future::join_all;
use http::StatusCode;
use kube::Client;
use kube::client::Body;
use kube::core::Status;

use self::permissions::Permission;
pub use self::permissions::Scope;
use crate::Connection;
use crate::kube_api::crds::VERSION;
use crate::leader::LEASE_NAME;

const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum PreflightError {
    #[error(
        "no cluster: cannot reach a Kubernetes API server at {server}: {cause}\n\
         Check that KUBECONFIG names a running cluster, or start one with `berm local`."
    )]
    NoCluster { server: String, cause: String },
    #[error(
        "the API server at {server} does not accept these credentials (401 Unauthorized)\n\
         Renew the token or certificate in the kubeconfig."
    )]
    Unauthorized { server: String },
    #[error(
        "CRDs are missing: the cluster does not serve {VERSION} of {}\n\
         Install them with `berm crds | kubectl apply -f -`.",
        resources.join(", ")
    )]
    NoCrds { resources: Vec<String> },
    #[error(
        "too few rights. The API server said:\n  {}\n\
         Grant that account these permissions through RBAC. With --namespace, Roles are enough.\n  {}",
        refusals.join("\n  "),
        needed.join("\n  ")
    )]
    TooFewRights { refusals: Vec<String>, needed: Vec<String> },
}

enum ProbeError {
    Unreachable(String),
    Unauthorized,
    NotServed,
    Forbidden(String),
}

/// Tries each kind of read that the controller will make.
pub async fn check(connection: &Connection, scope: &Scope) -> Result<(), PreflightError> {
    check_all(connection, &scope.permissions()).await
}

/// Likewise for a router.
pub async fn check_router(connection: &Connection, namespaces: &Namespaces) -> Result<(), PreflightError> {
    check_all(connection, &permissions::of_router(namespaces)).await
}

async fn check_all(connection: &Connection, permissions: &[Permission<'_>]) -> Result<(), PreflightError> {
    let outcomes = join_all(permissions.iter().map(|permission| probe(&connection.client, permission))).await;

    let server = connection.server.clone();
    let (mut resources, mut refusals) = (Vec::new(), Vec::new());
    for (permission, outcome) in permissions.iter().zip(outcomes) {
        match outcome {
            Ok(()) => {}
            Err(ProbeError::Unreachable(cause)) => return Err(PreflightError::NoCluster { server, cause }),
            Err(ProbeError::Unauthorized) => return Err(PreflightError::Unauthorized { server }),
            Err(ProbeError::NotServed) if permission.group.is_empty() => {
                let cause = format!("the server there does not serve {}", permission.plural);
                return Err(PreflightError::NoCluster { server, cause });
            }
            Err(ProbeError::NotServed) if resources.contains(&permission.resource()) => {}
            Err(ProbeError::NotServed) => resources.push(permission.resource()),
            Err(ProbeError::Forbidden(message)) => refusals.push(message),
        }
    }
    if !resources.is_empty() {
        return Err(PreflightError::NoCrds { resources });
    }
    if !refusals.is_empty() {
        return Err(PreflightError::TooFewRights {
            refusals,
            needed: permissions.iter().map(Permission::to_string).collect(),
        });
    }
    Ok(())
}

async fn probe(client: &Client, permission: &Permission<'_>) -> Result<(), ProbeError> {
    let path = permission.collection_path();
    if permission.verbs.contains(&"watch") {
        read(client, format!("{path}?limit=1")).await?;
        // No object has this label, so none is sent.
        read(client, format!("{path}?watch=true&timeoutSeconds=1&labelSelector=berm.dev%2Fpreflight")).await
    } else if permission.plural == "leases" {
        match read(client, format!("{path}/{LEASE_NAME}")).await {
            Err(ProbeError::NotServed) => Ok(()),
            outcome => outcome,
        }
    } else {
        Ok(())
    }
}

async fn read(client: &Client, path: String) -> Result<(), ProbeError> {
    match tokio::time::timeout(DEADLINE, status_of(client, path)).await {
        // A kind whose cache is still filling answers 429.
        Ok(Ok((status, _))) if status.is_success() || status == StatusCode::TOO_MANY_REQUESTS => Ok(()),
        Ok(Ok((StatusCode::UNAUTHORIZED, _))) => Err(ProbeError::Unauthorized),
        Ok(Ok((StatusCode::FORBIDDEN, message))) => Err(ProbeError::Forbidden(message)),
        Ok(Ok((StatusCode::NOT_FOUND, _))) => Err(ProbeError::NotServed),
        Ok(Ok((_, message))) => Err(ProbeError::Unreachable(format!("it answered: {message}"))),
        Ok(Err(error)) => Err(ProbeError::Unreachable(error.root_cause().to_string())),
        Err(_) => Err(ProbeError::Unreachable(format!("no answer within {DEADLINE:?}"))),
    }
}

/// The status of a GET and, unless it succeeded, the server's explanation.
async fn status_of(client: &Client, path: String) -> anyhow::Result<(StatusCode, String)> {
    let response = client.send(http::Request::get(path).body(Body::empty())?).await?;
    let status = response.status();
    if status.is_success() {
        return Ok((status, String::new()));
    }
    let body = response.into_body().collect_bytes().await?;
    let message = serde_json::from_slice::<Status>(&body).map(|status| status.message).unwrap_or_default();
    Ok((status, if message.is_empty() { status.to_string() } else { message }))
}
