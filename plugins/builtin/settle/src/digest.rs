use serde::Deserialize;

/// An image's digest, written as `sha256:HEX` or `NAME@sha256:HEX`. The name is dropped, since
/// runtimes and mirrors spell it differently.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn identifies(&self, image_id: &str) -> bool {
        without_name(image_id).eq_ignore_ascii_case(&self.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(reference: String) -> Result<Self, String> {
        let digest = without_name(reference.trim());
        match digest.strip_prefix("sha256:") {
            Some(hex) if hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self(digest.to_owned()))
            }
            _ => Err(format!("expected `sha256:` and 64 hexadecimal digits, found `{reference}`")),
        }
    }
}

fn without_name(reference: &str) -> &str {
    reference.rsplit_once('@').map_or(reference, |(_, digest)| digest)
}
