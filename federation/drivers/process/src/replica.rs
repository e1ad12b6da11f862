//! One program in one slot, through all its restarts: the state that its keeper and the supervisor share.

use std::{fs, io};

use hansa_model::digest::Digest;
use hansa_model::process::report::{Phase, ReplicaState, Trouble};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::folder::{Folder, Note};
use crate::logs;
use crate::probe::Probe;

pub(crate) struct Replica {
    pub folder: Folder,
    pub note: Mutex<Note>,
    pub condition: Mutex<Condition>,
    /// Cancelled to have it drained and stopped.
    pub retire: CancellationToken,
    program: Digest,
    /// Held for all work on the folder, since work that is no longer awaited still runs to its end.
    disk: Mutex<Disk>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Condition {
    pub ready: bool,
    pub trouble: Option<Trouble>,
}

#[derive(Default)]
struct Disk {
    saved: Option<Note>,
    removed: bool,
}

impl Replica {
    pub fn new(folder: Folder, note: Note) -> Self {
        Self {
            folder,
            program: note.program.digest(),
            note: Mutex::new(note),
            condition: Mutex::default(),
            retire: CancellationToken::new(),
            disk: Mutex::default(),
        }
    }

    pub fn probe(&self) -> Probe {
        let note = self.note.lock();
        Probe::new(&note.program, note.address, &note.ports)
    }

    pub fn state(&self) -> ReplicaState {
        let Condition { ready, trouble } = self.condition.lock().clone();
        let note = self.note.lock();
        ReplicaState {
            id: self.folder.id.clone(),
            slot: note.slot,
            program: self.program,
            revision: note.origin.stamp.revision,
            since: note.since.clone(),
            address: note.address.to_string(),
            ports: note.program.ports.iter().cloned().zip(note.ports.iter().copied()).collect(),
            phase: match (self.retire.is_cancelled(), ready) {
                (true, _) => Phase::Retiring,
                (false, true) => Phase::Ready,
                (false, false) => Phase::NotReady,
            },
            proven: note.proven || ready,
            trouble,
        }
    }

    /// Saves the note if it has changed, and rotates the log if it is due.
    pub fn tidy(&self, log_bytes: u64) -> io::Result<()> {
        let mut disk = self.disk.lock();
        if disk.removed {
            return Ok(());
        }
        let rotated = logs::rotate(&self.folder.log(), log_bytes);
        let note = self.note.lock().clone();
        if disk.saved.as_ref() != Some(&note) {
            self.folder.write(&note)?;
            disk.saved = Some(note);
        }
        rotated
    }

    /// The note goes first, so that a folder that cannot be emptied does not bring the replica back.
    pub fn remove(&self) -> io::Result<()> {
        self.disk.lock().removed = true;
        fs::remove_file(self.folder.note()).ok();
        match fs::remove_dir_all(&self.folder.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}
