//! A project whose tests need a password and a real PostgreSQL.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use probatum_testkit::Answer;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;

use super::all_state;
use crate::world::*;

const PASSWORD: &str = "correct-horse-dummy";
const NOBODY: u32 = 65534;

const TEST: &str = "import os, subprocess

def test_total():
    print('logging in with', os.environ['PGPASSWORD'])
    total = subprocess.check_output(['psql', '-XAtw', '-f', 'total.sql'], text=True)
    assert total == '6\\n'
";

fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .unwrap_or_else(|_| probatum_testkit::lacks("PostgreSQL"));
    let mut all = versions.map(|version| version.unwrap().path().join("bin"));
    all.find(|bin| bin.join("initdb").exists())
        .unwrap_or_else(|| probatum_testkit::lacks("PostgreSQL"))
}

/// Under root, gives the world to another user, as whom `command` then runs.
fn as_ordinary_user(world: &World, mut command: Command) -> Command {
    if geteuid().is_root() {
        world.shell(&format!("chown -R {NOBODY}:{NOBODY} .."));
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

struct Postgres {
    server: Child,
    port: u16,
    _world: World,
}

impl Postgres {
    fn start() -> Self {
        let world = World::with(&[("password", PASSWORD)]);
        let program = |name| as_ordinary_user(&world, world.program(programs().join(name)));
        let init = ["-D", "data", "-U", "shop", "-A", "scram-sha-256", "--pwfile=password", "-N"];
        let made = program("initdb").args(init).output().unwrap();
        assert!(made.status.success(), "{made:?}");

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let serve = ["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F"];
        let mut server = program("postgres").args(serve).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(log.any(|line| line.contains("ready to accept connections")));
        std::thread::spawn(move || log.count());
        Self { server, port, _world: world }
    }

    fn project(&self, backend: &str, grants: &str) -> World {
        let config = format!(
            "checks: [{{command: [pytest]}}]\npermissions: {{mode: full, network: deny}}\nsandbox: {grants}"
        );
        let query = "SELECT count(n) FROM generate_series(1, 3) n";
        World::with(&[("probatum.yaml", &config), ("test_total.py", TEST), ("total.sql", query)])
            .on(backend)
            .var("PGHOST", "localhost")
            .var("PGPORT", self.port.to_string())
            .var("PGUSER", "shop")
            .var("PGDATABASE", "postgres")
            .var("PGPASSWORD", PASSWORD)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.server), Signal::INT).unwrap();
        self.server.wait().unwrap();
    }
}

/// Runs the repair, as the current user or as an ordinary one, who may be unable to reach the binary where it is.
fn repair(world: &World, is_ordinary: bool) -> Played {
    let server = serve([
        Answer::call("run_checks", json!({})),
        bash("echo $PGPASSWORD"),
        edit("total.sql", "count", "sum"),
        done(),
    ]);
    assert_eq!(world.probatum(&["trust"]).code, 0);
    let mut run = world.run_command(&server, &["--json"]);
    if is_ordinary {
        let mut copy = as_ordinary_user(world, world.program(world.path("../bin/probatum")));
        world.shell(&format!("cp '{}' ../bin/probatum", run.get_program().display()));
        copy.args(run.get_args());
        run = copy;
    }
    Played::of(run.output().unwrap().into(), &server)
}

#[test]
fn a_project_with_a_database_and_a_password_is_proven_offline() {
    let postgres = Postgres::start();
    let port = postgres.port;
    let users: &[bool] = if geteuid().is_root() { &[false, true] } else { &[false] };
    for backend in BACKENDS {
        for &is_ordinary in users {
            let world =
                postgres.project(backend, &format!("{{env: [PGPASSWORD], ports: [{port}]}}"));
            let played = repair(&world, is_ordinary);
            played.assert_proven();
            assert_has(&played.result["shown_by"], "test_total");
            let charter = &played.events[0];
            assert_eq!([&charter["sandbox"]["backend"], &charter["network"]], [backend, "deny"]);
            assert_eq!(
                charter["grants"],
                json!({ "writable": [], "env": ["PGPASSWORD"], "ports": [port] })
            );
            assert!(played.events_of("job_started").iter().all(|job| job["network"] == false));

            let (results, state) = (played.results(), all_state(&world));
            assert_eq!(results[1]["stdout"], "[probatum:masked]\n");
            for text in [json!(results).to_string(), state] {
                assert_has(&text, "logging in with [probatum:masked]");
                assert!(!text.contains(PASSWORD));
            }
        }

        // Without either grant, the model is told which one it lacks.
        for (grants, advice) in [
            ("{env: [PGPASSWORD]}".to_owned(), "`sandbox.ports`"),
            (format!("{{ports: [{port}]}}"), "grant PGPASSWORD under `sandbox.env`"),
        ] {
            let world = postgres.project(backend, &grants);
            assert_eq!(world.probatum(&["trust"]).code, 0);
            let [result] = world.call([bash("psql -Xwc 'SELECT 1'")]);
            assert_has(&result["message"], advice);
        }
    }
}
