//! The folder that a local federation keeps its state in, with the ports that belong to that state.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use hansa_host::files::{create_private_dir, write_private};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::ports::Ports;

const VERSION: u32 = 1;

/// Agents know each other by address, so a federation that starts again needs the ports that it had.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u32,
    first_port: u16,
}

pub struct Home {
    pub path: PathBuf,
    pub ports: Ports,
    temporary: Option<TempDir>,
}

impl Home {
    /// With no folder given, one that goes when this is dropped.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let (path, temporary) = match folder {
            Some(folder) => (folder.to_owned(), None),
            None => {
                let made = tempfile::Builder::new().prefix("hansa-").tempdir();
                let made = made.context("cannot create a temporary folder; check TMPDIR")?;
                (made.path().to_owned(), Some(made))
            }
        };
        let path = std::path::absolute(path)?;
        create_private_dir(&path.join("logs"))
            .with_context(|| format!("cannot create {}", path.display()))?;
        let record = path.join("ports.json");
        let ports = claim(&record).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { path, ports, temporary })
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.path.join(format!("logs/{name}.log"))
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    pub fn keep(&mut self) {
        _ = self.temporary.take().map(TempDir::keep);
    }
}

fn claim(record: &Path) -> Result<Ports> {
    match fs::read(record) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let ports = Ports::claim_any()?;
            write_private(
                record,
                &serde_json::to_vec(&Record { version: VERSION, first_port: ports.first })?,
            )?;
            Ok(ports)
        }
        read => {
            let Record { version, first_port } =
                serde_json::from_slice(&read?).context("its ports.json is damaged")?;
            ensure!(version == VERSION, "another version of hansa made it");
            Ports::claim(first_port)
                .context("it needs the ports that it had; stop the `hansa up` or demo that has them")
        }
    }
}
