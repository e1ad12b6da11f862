//! What agents call a group on disk and among themselves: the ids of the groups that it was recovered from,
//! oldest first, and then its own. So whoever joins a group, or only hears of it, knows its predecessors.

const SEPARATOR: char = '/';

pub fn id(lineage: &str) -> &str {
    lineage.rsplit(SEPARATOR).next().unwrap_or(lineage)
}

pub fn predecessors(lineage: &str) -> impl Iterator<Item = &str> {
    lineage.rsplit_once(SEPARATOR).into_iter().flat_map(|(earlier, _)| earlier.split(SEPARATOR))
}

pub fn extend(lineage: &str, id: &str) -> String {
    format!("{lineage}{SEPARATOR}{id}")
}

/// Whether `lineage` was recovered from `earlier`, at once or through other groups.
pub fn succeeds(lineage: &str, earlier: &str) -> bool {
    predecessors(lineage).any(|predecessor| predecessor == id(earlier))
}
