//! Lends the config file to `hansa up`, and gives it back.
//!
//! The person's own file is only ever renamed. A record beside it holds what `up` wrote, and is locked for
//! as long as `up` lives. So after a crash the next command can tell that no one holds the loan, and whether
//! the file has been edited since.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hansa_host::files::{create_private_dir, write_private};

use crate::output::remark;

const RECORD: &str = "up";
const SAVED: &str = "before-up";

/// The config file, pointed at another hub until this is dropped.
pub struct Loan {
    path: PathBuf,
    record: File,
}

impl Loan {
    pub fn take(path: &Path, text: &str) -> Result<Self> {
        ensure!(!path.exists() || path.is_file(), "it is not a regular file");
        create_private_dir(path.parent().unwrap_or(path))?;
        let Some(mut loan) = Self::lock(path)? else { bail!("another `hansa up` is using it") };
        loan.give_back()?;
        loan.record.write_all(text.as_bytes())?;
        loan.record.sync_all()?;
        if path.symlink_metadata().is_ok() {
            fs::rename(path, path.with_added_extension(SAVED))?;
        }
        write_private(path, text.as_bytes())?;
        Ok(loan)
    }

    fn lock(path: &Path) -> io::Result<Option<Self>> {
        let record =
            File::options().append(true).create(true).mode(0o600).open(path.with_added_extension(RECORD))?;
        match record.try_lock() {
            Ok(()) => Ok(Some(Self { path: path.into(), record })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn give_back(&self) -> io::Result<()> {
        let (path, saved) = (&self.path, self.path.with_added_extension(SAVED));
        let written = fs::read(path.with_added_extension(RECORD))?;
        if !written.is_empty() && fs::read(path).is_ok_and(|present| present == written) {
            fs::remove_file(path)?;
        }
        match (saved.symlink_metadata(), path.symlink_metadata()) {
            (Err(_), _) => {}
            (Ok(_), Err(_)) => fs::rename(saved, path)?,
            (Ok(_), Ok(_)) => {
                let kept = unused_name(path, "old");
                fs::rename(saved, &kept)?;
                let (path, kept) = (path.display(), kept.display());
                remark(format_args!(
                    "{path} changed while `hansa up` had it; your earlier file is now {kept}"
                ));
            }
        }
        self.record.set_len(0)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Err(error) = self.give_back() {
            remark(format_args!("warning: cannot put {} back as it was: {error}", self.path.display()));
        }
    }
}

/// Ends a loan whose holder has died.
pub fn recover(path: &Path) -> Result<()> {
    if path.with_added_extension(RECORD).metadata().is_ok_and(|record| record.len() > 0) {
        let loan = Loan::lock(path)
            .with_context(|| format!("cannot tell whether `hansa up` has {}", path.display()))?;
        if loan.is_some() {
            remark(format_args!("warning: `hansa up` was killed, so {} is your own again", path.display()));
        }
    }
    Ok(())
}

/// `FILE.EXTENSION`, with a number after it if that is taken.
pub fn unused_name(path: &Path, extension: &str) -> PathBuf {
    let mut name = path.with_added_extension(extension);
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = path.with_added_extension(format!("{extension}{number}"));
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: Option<&str>) -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("config.yaml");
        text.inspect(|text| fs::write(&path, text).unwrap());
        (dir, path)
    }

    fn read(path: &Path) -> Option<String> {
        fs::read_to_string(path).ok()
    }

    fn crash(loan: Loan) {
        loan.record.unlock().unwrap();
        std::mem::forget(loan);
    }

    #[test]
    fn the_file_is_lent_to_one_at_a_time_and_comes_back_as_it_was() {
        for own in [Some("mine"), None] {
            let (_dir, path) = config(own);
            let loan = Loan::take(&path, "up").unwrap();
            assert!(Loan::take(&path, "second").is_err());
            recover(&path).unwrap();
            assert_eq!(read(&path).unwrap(), "up");
            drop(loan);
            assert_eq!(read(&path).as_deref(), own);
        }
    }

    #[test]
    fn crashes_lose_nothing() {
        let (_dir, path) = config(Some("mine"));
        crash(Loan::take(&path, "first").unwrap());
        crash(Loan::take(&path, "second").unwrap());
        recover(&path).unwrap();
        assert_eq!(read(&path).unwrap(), "mine");
    }

    #[test]
    fn an_edit_made_meanwhile_and_the_earlier_file_are_both_kept() {
        let (_dir, path) = config(Some("mine"));
        for edit in ["first", "second"] {
            let _loan = Loan::take(&path, "up").unwrap();
            fs::write(&path, edit).unwrap();
        }
        let kept = ["yaml", "yaml.old", "yaml.old2"].map(|end| read(&path.with_extension(end)).unwrap());
        assert_eq!(kept, ["second", "mine", "first"]);
    }

    #[test]
    fn a_link_comes_back_as_a_link() {
        let (dir, target) = config(Some("mine"));
        let link = dir.path().join("link.yaml");
        std::os::unix::fs::symlink(&target, &link).unwrap();
        drop(Loan::take(&link, "up").unwrap());
        assert_eq!((fs::read_link(&link).unwrap(), read(&target).unwrap()), (target, "mine".into()));
    }
}
