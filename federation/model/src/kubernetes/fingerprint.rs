//! A digest of the part of an object that Hansa owns.
//!
//! The API server records which fields each manager set, and takes a field away from its manager when anyone
//! else changes or removes it. So the record and the values under it change with every edit to what Hansa
//! wrote, and not with defaults, status or the fields that others add.

use serde_json::{Map, Value, json};

use super::apply::FIELD_MANAGER;
use super::items;
use crate::digest::{Digest, to_json};

pub(super) fn fingerprint(object: &Value) -> Digest {
    let metadata = &object["metadata"];
    let ours = items(&metadata["managedFields"]).iter().find(|entry| {
        entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
    });
    let mut values = Vec::new();
    let Some(entry) = ours else {
        // The record was wiped, or an aggregated API keeps none: all that a person can write counts.
        let fields = object.as_object().into_iter().flatten();
        let written = |name: &str| !["apiVersion", "kind", "metadata", "status"].contains(&name);
        values.extend(fields.filter(|(name, _)| written(name)).map(|(_, value)| value));
        return Digest::of(to_json(&json!([metadata["labels"], metadata["annotations"], values])));
    };
    collect(&entry["fieldsV1"], object, &mut values);
    Digest::of(to_json(&(&entry["fieldsV1"], values)))
}

/// Walks a set in the `FieldsV1` notation: `f:` names a field and `k:` an item of a list, by its keys. A `v:`
/// holds its value itself.
fn collect<'a>(set: &Value, value: &'a Value, values: &mut Vec<&'a Value>) {
    let Some(members) = set.as_object().filter(|members| !members.is_empty()) else {
        // A map here is either owned whole, and lost on any change, or was applied empty, for others to fill.
        values.push(if value.is_object() { &Value::Null } else { value });
        return;
    };
    for (member, inner) in members {
        let child = match member.split_once(':') {
            Some(("f", name)) => value.get(name),
            Some(("k", keys)) => {
                let keys: Map<String, Value> = serde_json::from_str(keys).unwrap_or_default();
                items(value).iter().find(|item| keys.iter().all(|(name, key)| item[name] == *key))
            }
            _ => continue,
        };
        collect(inner, child.unwrap_or(&Value::Null), values);
    }
}
