//! The flags of upstream's router that Berm's has no use for.

use crate::args::unused::Flag::{Boolean, Valued};
use crate::args::unused::Unused;

pub const UNUSED: Unused = Unused {
    ignored: &[
        (
            "the router finds every pod by a watch, and never by DNS or a caller's address",
            &[Boolean("cache-enabled"), Valued("cluster-domain"), Boolean("allow-loopback-pod-ip")],
        ),
        ("--proxy-timeout covers the wait for headers too", &[Valued("response-header-timeout")]),
        (
            "a dial is tried again for as long as the pod may be starting",
            &[
                Valued("upstream-max-retries"),
                Valued("upstream-retry-initial-delay"),
                Valued("upstream-retry-max-delay"),
            ],
        ),
        (
            "the router passes trace headers on, and exports only to Prometheus",
            &[Boolean("enable-tracing"), Boolean("enable-otel-metrics")],
        ),
    ],
    refused: &[
        ("Berm's router goes by headers only, never by path", &[Valued("path-routing-prefix")]),
        (
            "Berm's router takes a token only from the Authorization header, never from a cookie",
            &[
                Valued("authz-cookie-name"),
                Valued("authz-cookie-query-param"),
                Valued("authz-cookie-allowed-origins"),
            ],
        ),
        (
            "Berm's router has no scoped tokens. --authz-mode=rbac confines a token to named sandboxes",
            &[
                Valued("authz-scoped-token-secret-file"),
                Valued("authz-scoped-token-verification-keys-file"),
                Valued("authz-scoped-token-v1-accept-until"),
            ],
        ),
        ("Berm's router checks no client certificates", &[Valued("mtls-mode"), Valued("tls-client-ca-file")]),
        ("Berm's router reads no file of flags. Put them on the command line", &[Valued("config")]),
    ],
};
