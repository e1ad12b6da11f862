//! Where the objects of a kind are served, and how a request for them fails.

use hansa_drivers::Error;
use hansa_model::resource::ObjectKey;

/// Some refusals quote a whole object, between the field at their start and the reason at their end.
const LONGEST_MESSAGE: usize = 800;

/// A kind in one version of its API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Api {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Api {
    pub fn new(api_version: &str, plural: &str, namespaced: bool) -> Self {
        Self { api_version: api_version.into(), plural: plural.into(), namespaced }
    }

    /// The path of the objects in a namespace; the empty one is all of them.
    pub fn collection(&self, namespace: &str) -> String {
        let (root, plural) = (root(&self.api_version), escape(&self.plural));
        if self.namespaced && !namespace.is_empty() {
            return format!("{root}/namespaces/{}/{plural}", escape(namespace));
        }
        format!("{root}/{plural}")
    }

    pub fn object(&self, key: &ObjectKey) -> String {
        format!("{}/{}", self.collection(&key.namespace), escape(&key.name))
    }
}

/// The path of a version of an API group.
pub fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Text as one segment of a path, or one value in a query.
pub fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// A request that did not succeed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    /// The answer is about a named object, and not about a path that nothing serves.
    pub about_object: bool,
    pub message: String,
}

impl Failure {
    pub fn other(message: impl Into<String>) -> Self {
        Self { code: None, about_object: false, message: message.into() }
    }

    /// The cluster's word that there is no such object.
    pub fn is_absence(&self) -> bool {
        self.code == Some(404) && self.about_object
    }
}

impl From<Failure> for String {
    fn from(Failure { message, .. }: Failure) -> Self {
        if message.len() <= LONGEST_MESSAGE {
            return message;
        }
        let head = message.floor_char_boundary(LONGEST_MESSAGE / 2);
        let tail = message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 2);
        format!("{} … {}", &message[..head], &message[tail..])
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if failure.code == Some(409) { Self::Stale } else { Self::Failed(failure.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let roles = Api::new("rbac.authorization.k8s.io/v1", "roles", true);
        assert_eq!(
            roles.object(&ObjectKey::new("rbac.authorization.k8s.io", "Role", "shop", "a:b c+d?e#/ü")),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/a%3Ab%20c%2Bd%3Fe%23%2F%C3%BC"
        );
    }

    #[test]
    fn a_long_refusal_keeps_its_field_and_its_reason() {
        let message =
            String::from(Failure::other(format!("spec.x: {}: field is immutable", "€".repeat(9000))));
        assert!(message.starts_with("spec.x: €") && message.ends_with("€: field is immutable"));
        assert!(message.len() < LONGEST_MESSAGE + 10);
    }
}
