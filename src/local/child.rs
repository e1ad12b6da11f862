//! One process of a local federation: this same program, with its output in a log file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{ChildStdin, Command};
use tokio::time::timeout;

use super::tether;

/// How long a process gets to end before it is killed.
const GRACE: Duration = Duration::from_secs(30);

const LOG_LINES: usize = 12;

pub struct Child {
    pub name: String,
    process: tokio::process::Child,
    log: PathBuf,
    /// Held apart, because waiting for the process would close it.
    _tether: Option<ChildStdin>,
}

impl Child {
    pub fn spawn(program: &Path, name: &str, args: &[&OsStr], log: PathBuf) -> Result<Self> {
        let file = File::options().append(true).create(true).open(&log);
        let file = file.with_context(|| format!("cannot open {}", log.display()))?;
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let folder = program.parent().unwrap_or(program).to_owned();
        let mut process = Command::new(program)
            .arg(tether::FLAG)
            .args(args)
            .env("PATH", env::join_paths(iter::once(folder).chain(env::split_paths(&inherited)))?)
            .env_remove("HANSA_TOKEN")
            .stdin(Stdio::piped())
            .stdout(file.try_clone()?)
            .stderr(file)
            // Ctrl-C goes to the launcher alone, which stops things in their order.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {name} from {}", program.display()))?;
        Ok(Self { name: name.into(), _tether: process.stdin.take(), process, log })
    }

    /// `None` once it has ended.
    pub fn pid(&self) -> Option<u32> {
        self.process.id()
    }

    /// How it ended, the first time that this is asked after it has.
    pub fn ended(&mut self) -> Option<anyhow::Error> {
        self.pid()?;
        self.process.try_wait().ok()?.map(|status| self.obituary(status))
    }

    pub async fn stop(&mut self) {
        if let Some(pid) = self.pid().and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
            kill_process(pid, Signal::TERM).ok();
        }
        // However it ends, it has ended.
        self.finish().await.ok();
    }

    /// Waits for it to end well.
    pub async fn finish(&mut self) -> Result<()> {
        if timeout(GRACE, self.process.wait()).await.is_err() {
            self.process.kill().await?;
        }
        let status = self.process.wait().await?;
        if status.success() { Ok(()) } else { Err(self.obituary(status)) }
    }

    fn obituary(&self, status: ExitStatus) -> anyhow::Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let skipped = log.lines().count().saturating_sub(LOG_LINES);
        let end: String = log.lines().skip(skipped).map(|line| format!("\n  {line}")).collect();
        anyhow!("{} ended ({status}); the end of {}:{end}", self.name, self.log.display())
    }
}
