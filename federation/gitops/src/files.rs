//! Finds and reads files: each once, in a fixed order, and never more of one than the limit allows.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hansa_model::limits::REQUEST_BYTES;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::Error;
use crate::entry::{self, Spot};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Something to read. It is made from a command's argument, where `-` is standard input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A file, or a folder with all the YAML and JSON files below it that are not hidden.
    Path(PathBuf),
    Stdin,
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::Path(path) }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("standard input"),
        }
    }
}

impl Input {
    /// The same for every path to one file. A pipe has only the name that it was given.
    pub(crate) fn identity(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(identity(path)),
            Self::Stdin => None,
        }
    }

    /// Where the paths inside this file start.
    pub(crate) fn folder(&self) -> &Path {
        match self {
            Self::Path(path) => path.parent().unwrap_or(Path::new("")),
            Self::Stdin => Path::new(""),
        }
    }

    pub(crate) fn entries(&self) -> Result<Vec<(Spot, Value)>, Error> {
        let mut bytes = Vec::new();
        let mut read = |source: &mut dyn Read| source.take(REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes);
        match self {
            Self::Path(path) => File::open(path).and_then(|mut file| read(&mut file)),
            Self::Stdin => read(&mut io::stdin()),
        }
        .map_err(|error| unreadable(self, &error))?;
        entry::read(&self.to_string(), &bytes)
    }
}

/// The files that the inputs stand for.
pub fn expand(inputs: &[Input]) -> Result<Vec<Input>, Error> {
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::Path(path) if path.metadata().map_err(|error| unreadable(input, &error))?.is_dir() => {
                files.extend(walk(path)?);
            }
            _ => files.push(input.clone()),
        }
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.identity()));
    Ok(files)
}

fn walk(folder: &Path) -> Result<Vec<Input>, Error> {
    let mut entered = BTreeSet::new();
    let wanted = |entry: &DirEntry| {
        (entry.depth() == 0 || !is_hidden(entry.path()))
            && (!entry.file_type().is_dir() || entered.insert(identity(entry.path())))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_extension(entry.path()) => {
                files.push(Input::Path(entry.into_path()));
            }
            Ok(_) => {}
            Err(error) => {
                // With no I/O error it is a link back to a folder that is being read already.
                let (path, Some(cause)) = (error.path().unwrap_or(folder), error.io_error()) else {
                    continue;
                };
                // An editor's lock is a hidden link to nothing. Any other stands for missing objects.
                if error.depth() == 0 || !is_hidden(path) {
                    return Err(unreadable(path.display(), cause));
                }
            }
        }
    }
    if files.is_empty() {
        return Err(Error::new(folder.display(), "holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn unreadable(place: impl fmt::Display, cause: &io::Error) -> Error {
    Error::new(place, format_args!("cannot be read: {cause}"))
}
