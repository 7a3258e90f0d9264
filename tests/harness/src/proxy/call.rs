//! Says what an HTTP request means to Kubernetes.

use http::{Method, Uri};
use serde_json::Value;

use crate::Object;

#[derive(Debug, PartialEq)]
pub struct Call {
    pub verb: &'static str,
    /// The plural and any subresource, such as `sandboxes/status`. Empty for discovery.
    pub resource: String,
    pub name: String,
}

impl Call {
    pub fn of(method: &Method, uri: &Uri, body: &Value) -> Self {
        let segments: Vec<_> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let in_group = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let in_namespace = match in_group {
            ["namespaces", _, rest @ ..] if !rest.is_empty() => rest,
            all => all,
        };
        let parameter = |key: &str| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key));
        let selected =
            parameter("fieldSelector=metadata.name%3D").or(parameter("fieldSelector=metadata.name="));
        let (resource, name) = match in_namespace {
            [] => (String::new(), ""),
            [plural] => (plural.to_string(), selected.unwrap_or(body.name())),
            [plural, name] => (plural.to_string(), *name),
            [plural, name, subresource, ..] => (format!("{plural}/{subresource}"), *name),
        };
        let verb = match *method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if matches!(parameter("watch="), Some("true" | "1")) => "watch",
            _ if name.is_empty() => "list",
            _ => "get",
        };
        Self { verb, resource, name: name.into() }
    }

    pub fn matches(&self, pattern: &str) -> bool {
        let words = [self.verb, &self.resource, &self.name];
        pattern.split(' ').zip(words).all(|(wanted, word)| wanted == "*" || wanted == word)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_read_as_kubernetes_means_them() {
        let (none, named) = (Value::Null, json!({"metadata": {"name": "s"}}));
        for (method, uri, body, expected) in [
            (Method::POST, "/api/v1/namespaces/n/pods?", &named, "create pods s"),
            (Method::PUT, "/apis/g/v1/namespaces/n/sandboxes/s/status", &named, "update sandboxes/status s"),
            (Method::GET, "/api/v1/pods?&limit=500", &none, "list pods "),
            (Method::GET, "/api/v1/namespaces/n/pods?&fieldSelector=metadata.name%3Ds", &none, "get pods s"),
            (Method::GET, "/api/v1/pods?&watch=true&resourceVersion=1", &none, "watch pods "),
            (Method::GET, "/api/v1/pods?watch=1&fieldSelector=metadata.name=s", &none, "watch pods s"),
            (Method::DELETE, "/api/v1/namespaces/n", &none, "delete namespaces n"),
        ] {
            let call = Call::of(&method, &uri.parse().unwrap(), body);
            assert_eq!(format!("{} {} {}", call.verb, call.resource, call.name), expected);
        }
    }

    #[test]
    fn a_pattern_matches_whole_words_and_may_leave_out_the_name() {
        let call = Call { verb: "update", resource: "sandboxes/status".into(), name: "s".into() };
        assert!(call.matches("update sandboxes/status") && call.matches("* * s"));
        assert!(!call.matches("update sandboxes") && !call.matches("update * other"));
    }
}
