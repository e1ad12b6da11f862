//! The test binary as a child of itself: an HTTP server, or an agent that can be killed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::{env, fs, process};

use serde_json::{Value, json};

use super::bench::{Bench, get, until};

const ROLE: &str = "HANSA_TEST_ROLE";

/// Runs the one test that calls [`play`].
fn command() -> Vec<String> {
    let test = "tests::child::replicas_outlive_an_agent_that_is_interrupted_or_killed";
    [env::current_exe().unwrap().to_str().unwrap(), "--exact", test, "--nocapture"].map(String::from).into()
}

/// A service whose replicas answer with `version` and their pid.
pub fn server(version: &str, replicas: u32) -> Value {
    json!({
        "command": command(),
        "env": {ROLE: "server", "VERSION": version},
        "replicas": replicas,
        "ports": [{"name": "http", "port": 80}],
        "health": {"http": "/healthz"},
    })
}

/// `/healthz` answers with the status in the file named by `STATUS`, if there is one.
fn serve() -> ! {
    let variable = |name| env::var(name).unwrap_or_default();
    let listener = TcpListener::bind(format!("{}:{}", variable("HOST"), variable("PORT"))).unwrap();
    loop {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first() else { continue };
        println!("{request}");
        let told = fs::read_to_string(variable("STATUS")).ok().filter(|_| request.contains("/healthz"));
        let status = told.filter(|status| !status.is_empty()).unwrap_or("200".into());
        let body = format!("{} {}", variable("VERSION"), process::id());
        let fields = format!("Location: /healthz\r\nContent-Length: {}", body.len());
        stream.write_all(format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n{body}").as_bytes()).ok();
    }
}

fn play() {
    match env::var(ROLE).as_deref() {
        Ok("server") => serve(),
        Ok(_) => {
            let mut bench = Bench::stopped(&["a"]);
            bench.root = env::current_dir().unwrap();
            bench.start("a");
            bench.apply("web", 1, server("one", 1));
            bench.healthy("a", "web");
            fs::write("port", format!("{}\n", bench.ready("a", "web")[0])).unwrap();
            loop {
                std::thread::park();
            }
        }
        Err(_) => {}
    }
}

fn port_in(file: &Path) -> Option<u16> {
    fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok()
}

#[test]
fn replicas_outlive_an_agent_that_is_interrupted_or_killed() {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Pid, Signal, kill_process_group};

    play();
    for signal in [Signal::INT, Signal::KILL] {
        let mut bench = Bench::stopped(&["a"]);
        // A shell's background job ignores SIGINT, and passes that on; then SIGKILL alone ends it.
        let mut agent = process::Command::new(&command()[0])
            .args(&command()[1..])
            .env(ROLE, "agent")
            .env("TMPDIR", &bench.root)
            .current_dir(&bench.root)
            .stdout(process::Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let port = until("the agent has a replica", || port_in(&bench.root.join("port")));
        let before = get(port).unwrap();
        kill_process_group(Pid::from_child(&agent), signal).unwrap();
        agent.kill().unwrap();
        agent.wait().unwrap();
        drop(agent);

        let log = bench.folders("a")[0].log();
        let requests = || fs::read_to_string(&log).unwrap().matches("GET / ").count();
        let logged = requests();
        assert_eq!(get(port), Some(before.clone()));
        assert_eq!(requests(), logged + 1);

        bench.start("a");
        bench.apply("web", 1, server("one", 1));
        bench.healthy("a", "web");
        assert_eq!(bench.answers("a", "web"), [before]);
    }
}
