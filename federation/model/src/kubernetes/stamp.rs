//! How a [`Stamp`] is kept on an object: in its own annotations, with a label for watches to select.

use serde_json::Value;

use super::{map_at, remove, text};
use crate::resource::{ObjectKey, Stamp};

/// The label selector for everything that Hansa wrote.
pub const SELECTOR: &str = "hansa.dev/managed=true";

const LABEL: &str = "hansa.dev/managed";
const FORMAT: &str = "v1";
const ANNOTATIONS: [&str; 7] = [
    "hansa.dev/stamp",
    "hansa.dev/template",
    "hansa.dev/revision",
    "hansa.dev/object",
    "hansa.dev/digest",
    "hansa.dev/group",
    "hansa.dev/version",
];

pub(super) fn write(metadata: &mut Value, stamp: &Stamp) {
    let ObjectKey { group, kind, namespace, name } = &stamp.key;
    let values = [
        FORMAT.to_owned(),
        stamp.template.to_string(),
        stamp.revision.to_string(),
        format!("{group}/{kind}/{namespace}/{name}"),
        stamp.digest.to_string(),
        stamp.group.clone(),
        stamp.version.to_string(),
    ];
    for (name, value) in ANNOTATIONS.into_iter().zip(values) {
        map_at(metadata, "annotations")[name] = value.into();
    }
    map_at(metadata, "labels")[LABEL] = "true".into();
}

/// `None` unless the stamp is whole.
pub(super) fn read(metadata: &Value) -> Option<Stamp> {
    let [format, template, revision, object, digest, group, version] =
        ANNOTATIONS.map(|name| metadata["annotations"][name].as_str());
    let mut key = object.filter(|_| format == Some(FORMAT))?.splitn(4, '/');
    Some(Stamp {
        template: template?.parse().ok()?,
        revision: revision?.parse().ok()?,
        key: ObjectKey::new(key.next()?, key.next()?, key.next()?, key.next()?),
        digest: digest?.parse().ok()?,
        group: group?.into(),
        version: version?.parse().ok()?,
    })
}

pub(super) fn is_labelled(metadata: &Value) -> bool {
    text(&metadata["labels"][LABEL]) == "true"
}

pub(super) fn erase(metadata: &mut Value) {
    for name in ANNOTATIONS {
        remove(map_at(metadata, "annotations"), name);
    }
    remove(map_at(metadata, "labels"), LABEL);
}
