//! A network and a set of mounts that belong to one test.
//!
//! Only a [`Sandbox`] drops packets or mounts anything, and there is none until the process has checked that it
//! is in new namespaces. What it does there ends with the test's last process.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

/// Tells a test that it has been started again, and from which namespaces.
const OUTSIDE: &str = "HANSA_CHAOS_OUTSIDE";

const DISK_BYTES: u64 = 32 << 20;

pub struct Sandbox(());

/// Runs the calling test again in new user, network and mount namespaces, and `test` there.
pub fn isolated(test: impl AsyncFnOnce(&Sandbox)) {
    let own = ["net", "mnt"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap());
    let own = own.map(|link| link.display().to_string());
    let Ok(outside) = env::var(OUTSIDE) else {
        let output = Command::new("unshare")
            .args(["--user", "--map-root-user", "--net", "--mount", "--propagation", "private"])
            .arg(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture", "--quiet"])
            .env(OUTSIDE, own.join(" "))
            .output()
            .expect("these tests need unshare");
        let said = String::from_utf8_lossy(&output.stdout);
        print!("{said}{}", String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success() && said.contains(" 1 passed"), "it failed in its namespaces");
        return;
    };
    let outside: Vec<_> = outside.split(' ').collect();
    let left = outside.len() == 2 && own.iter().zip(outside).all(|(own, outside)| own != outside);
    // A new user namespace maps one user, and nothing is up in a new network.
    let one_user = fs::read_to_string("/proc/self/uid_map").unwrap().split_whitespace().nth(2) == Some("1");
    assert!(left && one_user && run("ip", &["link", "show", "up"]).is_empty(), "not in new namespaces");
    run("ip", &["link", "set", "lo", "up"]);
    tokio::runtime::Runtime::new().unwrap().block_on(test(&Sandbox(())));
}

fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("these tests need {program} on the PATH: {error}"));
    assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn port_of(address: &str) -> u16 {
    address.rsplit(':').next().unwrap().parse().unwrap()
}

/// Ports as an nftables set. Port 0, which no packet has, keeps it from being empty.
pub fn set(ports: impl IntoIterator<Item = u16>) -> String {
    format!("{{ 0{} }}", ports.into_iter().map(|port| format!(", {port}")).collect::<String>())
}

impl Sandbox {
    /// Drops what matches any of these nftables expressions, in place of what was dropped before. It does so on
    /// arrival, so a sender learns nothing.
    pub fn drop_packets(&self, matches: &[String]) {
        let rules: String = matches
            .iter()
            .map(|rule| format!("; add rule ip chaos input {rule} counter name lost drop"))
            .collect();
        let table = "add table ip chaos; add counter ip chaos lost; \
                     add chain ip chaos input { type filter hook input priority 0; }; flush chain ip chaos input";
        run("nft", &[&format!("{table}{rules}")]);
    }

    pub fn has_dropped(&self) -> bool {
        let counters = run("nft", &["list counters"]);
        counters.contains("packets ") && !counters.contains("packets 0 ")
    }

    /// Lets everything through again. Fails if no packet was dropped, since there was no fault then.
    pub fn heal(&self) {
        assert!(self.has_dropped(), "no packet was dropped");
        run("nft", &["delete table ip chaos"]);
    }

    /// The local ports of these processes' connections to these ports, open or being opened.
    pub fn connections(&self, pids: &[u32], to: &[u16]) -> BTreeSet<u16> {
        let sockets = run("ss", &["--tcp", "--numeric", "--processes", "--no-header"]);
        let owned =
            sockets.lines().filter(|line| pids.iter().any(|pid| line.contains(&format!("pid={pid},"))));
        let ends = owned.map(|line| line.split_whitespace().skip(3).take(2).map(port_of).collect::<Vec<_>>());
        ends.filter(|ends| to.contains(&ends[1])).map(|ends| ends[0]).collect()
    }

    /// Covers a folder with a small, empty file system.
    pub fn mount(&self, folder: &Path) -> Disk {
        let options = format!("size={DISK_BYTES},mode=700");
        run("mount", &["--no-mtab", "-t", "tmpfs", "-o", &options, "small", folder.to_str().unwrap()]);
        Disk(folder.into())
    }

    /// Moves a folder that is not in use onto a small file system, under the same path.
    pub fn shrink(&self, folder: &Path) -> Disk {
        let aside = folder.with_extension("aside");
        fs::rename(folder, &aside).unwrap();
        fs::create_dir(folder).unwrap();
        let disk = self.mount(folder);
        run("cp", &["-a", aside.join(".").to_str().unwrap(), folder.to_str().unwrap()]);
        disk
    }
}

pub struct Disk(PathBuf);

impl Disk {
    pub fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        let full = io::copy(&mut io::repeat(1).take(2 * DISK_BYTES), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
    }

    pub fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        run("umount", &["--no-mtab", "--lazy", self.0.to_str().unwrap()]);
    }
}
