//! A replica's output. The process writes the file itself, so that it does not need its agent.
//!
//! It cannot be told to reopen the file, so rotation copies and then truncates. What is written between the
//! two is lost.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// Earlier logs beside the present one; `.1` is the latest.
const KEPT: u32 = 3;

/// For appending, so that writes follow a truncation back to the start.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// Rotates the log if it has reached `limit`. Of one that has far outgrown it, only the end is kept.
pub(crate) fn rotate(path: &Path, limit: u64) -> io::Result<()> {
    let mut log = OpenOptions::new().read(true).write(true).open(path)?;
    let size = log.metadata()?.len();
    if size < limit {
        return Ok(());
    }
    let earlier = |number: u32| path.with_added_extension(number.to_string());
    for number in (1..KEPT).rev().filter(|&number| earlier(number).exists()) {
        fs::rename(earlier(number), earlier(number + 1))?;
    }
    log.seek(SeekFrom::Start(size.saturating_sub(2 * limit)))?;
    let copied =
        File::create(earlier(1)).and_then(|mut copy| io::copy(&mut (&log).take(3 * limit), &mut copy));
    // On a full disk the copy fails, and truncating matters most.
    log.set_len(0).and(copied.map(drop))
}
