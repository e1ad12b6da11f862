//! The fence as a `coordination.k8s.io` Lease.

use serde_json::{Value, json};

use super::text;
use crate::fence::{ABANDONED_AFTER, Lease};

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "hansa-fence";

/// The object that replaces the one at `version`, as [`read`] gave it, or that creates the first.
pub fn write(lease: &Lease, version: Option<&str>) -> Value {
    let mut object = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": NAME, "namespace": NAMESPACE, "annotations": {
            "hansa.dev/fence": "v1",
            "hansa.dev/group": lease.group,
            "hansa.dev/cluster": lease.cluster,
            "hansa.dev/version": lease.version.to_string(),
        }},
        "spec": {"holderIdentity": lease.holder, "leaseDurationSeconds": ABANDONED_AFTER.as_secs()},
    });
    if let Some(version) = version {
        let (uid, resource_version) = version.split_once('/').unwrap_or((version, version));
        let metadata = &mut object["metadata"];
        // Without the UID, replacing a Lease that has been deleted would create it.
        metadata["uid"] = uid.into();
        metadata["resourceVersion"] = resource_version.into();
        // A write that changes nothing keeps its version, and would not count as a renewal.
        metadata["annotations"]["hansa.dev/follows"] = resource_version.into();
    }
    object
}

/// The lease and its version. One that Hansa did not write belongs to no group, and lapses like a stranger's.
pub fn read(object: &Value) -> (Lease, String) {
    let metadata = &object["metadata"];
    let annotation = |name: &str| text(&metadata["annotations"][name]);
    let lease = Lease {
        group: annotation("hansa.dev/group").into(),
        cluster: annotation("hansa.dev/cluster").into(),
        version: annotation("hansa.dev/version").parse().unwrap_or_default(),
        holder: text(&object["spec"]["holderIdentity"]).into(),
    };
    (lease, format!("{}/{}", text(&metadata["uid"]), text(&metadata["resourceVersion"])))
}
