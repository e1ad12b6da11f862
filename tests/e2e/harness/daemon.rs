//! A long-running `hansa`, which ends with its test.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};

use super::until;

pub struct Daemon {
    child: Child,
    log: PathBuf,
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

impl Daemon {
    /// Its output is added to `log`. It is tethered, so it also ends if the test process is killed.
    pub fn spawn(home: &Path, arguments: &[&str], log: PathBuf) -> Self {
        Self::spawn_from(super::hansa(home), arguments, log)
    }

    /// The same, for a `hansa` that has been given more, such as variables.
    pub fn spawn_from(mut command: std::process::Command, arguments: &[&str], log: PathBuf) -> Self {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        command
            .arg("--tethered")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Self { child: command.spawn().unwrap(), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Waits until its output has this text.
    pub async fn says(&self, text: &str) {
        until(&format!("it to say {text:?}"), async || self.log().find(text).context("it has not")).await;
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    pub async fn stop(mut self, which: Signal) -> ExitStatus {
        self.signal(which);
        until("the process to end", async || self.child.try_wait()?.context("it runs")).await
    }
}

/// Dropping is SIGKILL.
impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
