//! How local changes are shown, by hub and agent alike.

use anyhow::{Result, bail};
use hansa_model::local::LocalChange;
use hansa_model::name::{QualifiedName, quoted};

use super::report::section;
use super::{one_line, remark, say};

fn expiry(change: &LocalChange) -> String {
    change.expires_at.map_or("never".into(), |time| format!("{time:.0}"))
}

/// Prints nothing if there is none.
pub fn table<'a>(changes: impl IntoIterator<Item = &'a LocalChange>) -> Result<()> {
    let rows = changes.into_iter().map(|change| {
        let LocalChange { id, template, cluster, summary, author, reason, .. } = change;
        [id, template, cluster, summary, author, &expiry(change), reason].map(String::clone)
    });
    section("Local changes", ["ID", "TEMPLATE", "CLUSTER", "CHANGE", "AUTHOR", "EXPIRES", "REASON"], rows)
}

pub fn say_made(change: &LocalChange) -> Result<()> {
    let LocalChange { id, template, cluster, summary, .. } = change;
    let until = change.expires_at.map_or("it is cleared".into(), |time| format!("about {time:.0}"));
    say(one_line(&format!(
        "template {template} in cluster {cluster}: {summary}, until {until} (change {id})"
    )))
}

/// Having nothing to clear is fine, unless a change was named.
pub fn say_cleared(template: &QualifiedName, id: Option<&str>, cleared: &[LocalChange]) -> Result<()> {
    match (cleared, id) {
        ([], Some(id)) => bail!("template {template} has no local change {}", quoted(id)),
        ([], None) => remark(format_args!("template {template} has no local change to clear")),
        _ => {}
    }
    cleared.iter().try_for_each(|LocalChange { id, cluster, summary, .. }| {
        say(one_line(&format!("template {template} in cluster {cluster}: cleared {summary} (change {id})")))
    })
}
