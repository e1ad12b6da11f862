//! Why input was refused, and where.

use std::fmt;

/// A fault in some input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// `file:line`, or just the file.
    pub place: String,
    /// The field at fault, from the root of its document; empty if there is none.
    pub path: String,
    pub reason: String,
}

impl Error {
    pub(crate) fn new(place: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self { place: place.to_string(), path: String::new(), reason: reason.to_string() }
    }

    pub(crate) fn at(origin: &str, line: usize, reason: impl fmt::Display) -> Self {
        Self::new(format_args!("{origin}:{line}"), reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => write!(f, "{}: {}", self.place, self.reason),
            path => write!(f, "{}: {path}: {}", self.place, self.reason),
        }
    }
}
