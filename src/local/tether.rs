//! Ties a hub or agent to the `up` or `demo` that started it, so that nothing is left running even if that is
//! killed. The tie is a pipe on standard input, which closes only when the launcher is gone.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, thread};

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};

pub const FLAG: &str = "--tethered";

pub struct Tether {
    broken: Arc<AtomicBool>,
}

impl Tether {
    /// From now on, this process gets SIGTERM when its launcher goes.
    pub fn hold() -> Self {
        let broken = Arc::new(AtomicBool::new(false));
        let tether = Self { broken: broken.clone() };
        thread::spawn(move || {
            io::copy(&mut io::stdin(), &mut io::sink()).ok();
            broken.store(true, Ordering::SeqCst);
            kill_process(getpid(), Signal::TERM)
        });
        tether
    }

    /// For an agent that has stopped: does what its launcher would have, if that is gone.
    pub fn stop_orphaned_replicas(self) -> Result<()> {
        if !self.broken.load(Ordering::SeqCst) {
            return Ok(());
        }
        let mut words = env::args_os().filter(|word| word != FLAG);
        let program = words.next().context("the program has no name")?;
        Err(Command::new(program).args(words).arg("--stop-replicas").exec())
            .context("cannot stop the replicas")
    }
}
