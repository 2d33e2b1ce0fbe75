//! The real servers, and the processes that use them. All listen on loopback ports of their own.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::world::*;

const PATIENCE: Duration = Duration::from_secs(120);

fn installed(program: &str) -> PathBuf {
    probatum_testkit::installed("temporal-servers", &format!("bin/{program}"))
}

/// They lie below those that the kernel hands out, so no other test is given one before its server binds it.
fn free_ports<const N: usize>() -> [u16; N] {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 20_000 + (std::process::id() * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000;
    let candidates = std::iter::repeat_with(|| next() as u16);
    let mut free = candidates.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    [(); N].map(|()| free.next().unwrap())
}

/// A process whose lines are read as they come. It is killed when it is dropped.
pub(super) struct Talker {
    child: Child,
    lines: Receiver<String>,
    said: String,
}

impl Talker {
    /// It is heard on both its streams, or only on standard error.
    fn start(command: &mut Command, hears_both: bool) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let out = if hears_both { writer.try_clone().unwrap().into() } else { Stdio::piped() };
        let child = command.stdout(out).stderr(writer).spawn().unwrap();
        // The command holds the pipe's other end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self { child, lines, said: String::new() }
    }

    #[track_caller]
    pub(super) fn wait_for(&mut self, part: &str) -> String {
        let Some(line) = self.hear(part) else { panic!("{part:?} is not in:\n{}", self.said) };
        line
    }

    fn hear(&mut self, part: &str) -> Option<String> {
        loop {
            let line = self.lines.recv_timeout(PATIENCE).ok()?;
            self.said += &format!("{line}\n");
            if line.contains(part) {
                return Some(line);
            }
        }
    }

    pub(super) fn end(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap().code()
    }

    /// An evaluation's report, and what it said beside that.
    #[track_caller]
    pub(super) fn report(mut self, code: i32) -> (Value, String) {
        self.wait_for("The report is kept at");
        let mut report = String::new();
        self.child.stdout.take().unwrap().read_to_string(&mut report).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}{report}", self.said);
        (serde_json::from_str(&report).unwrap(), std::mem::take(&mut self.said))
    }
}

impl Drop for Talker {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub(super) struct Worker {
    pub process: Talker,
    pub name: String,
    pub world: Rc<World>,
}

impl Worker {
    #[track_caller]
    pub(super) fn wait_for(&mut self, event: &str) -> Value {
        serde_json::from_str(&self.process.wait_for(&format!(r#""event":"{event}""#))).unwrap()
    }
}

pub(super) struct Cluster {
    pub server: Talker,
    world: World,
    pub address: String,
    pub store: String,
    /// For the submitter and the workers.
    pub env: BTreeMap<&'static str, String>,
}

impl Cluster {
    pub(super) fn start() -> Self {
        let (world, mut failures) = (World::new(), 0);
        // The server picks its inner ports itself, and dies if another test is given one of them first.
        let (server, port) = loop {
            let ([port], mut command) = (free_ports(), world.program(installed("temporal")));
            command.args(["server", "start-dev", "--headless", "--ip=127.0.0.1"]);
            command.arg(format!("--port={port}")).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
            let mut server = Talker::start(&mut command, true);
            if server.hear("Server:").is_some() {
                break (server, port);
            }
            failures += 1;
            assert!(failures < 3, "{}", server.said);
        };
        Self {
            server,
            address: format!("127.0.0.1:{port}"),
            store: format!("file://{}", world.path("../store").display()),
            env: BTreeMap::new(),
            world,
        }
    }

    pub(super) fn storing_in(mut self, bucket: &Bucket) -> Self {
        self.store = "s3://evals/team".to_owned();
        self.env.extend(Bucket::KEYS.map(|(name, value)| (name, value.to_owned())));
        self.env.insert("AWS_ENDPOINT", format!("http://127.0.0.1:{}", bucket.port));
        self.env.insert("AWS_ALLOW_HTTP", "true".to_owned());
        self
    }

    /// The development server has neither TLS nor keys, so a proxy asks for both.
    pub(super) fn put_behind_tls(&mut self, key: &str) -> Talker {
        self.world.shell(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
             -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE 2>&1",
        );
        self.world.write("proxy.mjs", include_str!("proxy.mjs"));
        let mut command = self.world.program("node");
        let mut proxy = Talker::start(command.args(["proxy.mjs", &self.address, key]), true);
        self.address = proxy.wait_for("127.0.0.1:");
        self.env.insert("TEMPORAL_API_KEY", key.to_owned());
        let certificate = self.world.path("cert.pem").display().to_string();
        self.env.insert("TEMPORAL_TLS_SERVER_CA_CERT_PATH", certificate);
        proxy
    }

    pub(super) fn directory(&self) -> PathBuf {
        self.world.path("../store")
    }

    pub(super) fn command(&self, world: &World, binary: &Path, args: &[&str]) -> Command {
        let mut command = world.program(binary);
        command.args(args).args(["--json", "--temporal", &self.address, "--store", &self.store]);
        command.envs(&self.env);
        command
    }

    fn eval_command(&self, world: &World, flags: &[&str]) -> Command {
        self.command(world, world.binary().as_ref(), &[&["eval"], flags].concat())
    }

    pub(super) fn submit(&self, world: &World, flags: &[&str]) -> Talker {
        Talker::start(&mut self.eval_command(world, flags), false)
    }

    pub(super) fn evaluate(&self, world: &World, flags: &[&str]) -> Said {
        self.eval_command(world, flags).output().unwrap().into()
    }

    /// It has the model's key.
    pub(super) fn worker(&self, flags: &[&str]) -> Worker {
        self.worker_on(World::new().var("MOCK_KEY", KEY).into(), flags)
    }

    pub(super) fn worker_on(&self, world: Rc<World>, flags: &[&str]) -> Worker {
        self.worker_of(world.binary().as_ref(), Rc::clone(&world), flags)
    }

    pub(super) fn worker_of(&self, binary: &Path, world: Rc<World>, flags: &[&str]) -> Worker {
        let mut command = self.command(&world, binary, &[&["eval-worker"], flags].concat());
        let process = Talker::start(command.current_dir("/"), true);
        let mut worker = Worker { process, name: String::new(), world };
        worker.name = worker.wait_for("ready")["worker"].as_str().unwrap().to_owned();
        worker
    }

    /// Temporal's own command, on this server.
    pub(super) fn temporal(&self, args: &[&str]) -> String {
        let mut command = self.world.program(installed("temporal"));
        let said =
            Said::from(command.args(args).args(["--address", &self.address]).output().unwrap());
        assert_eq!(said.code, 0, "{said:?}");
        said.out
    }

    /// What `command` prints of each workflow.
    fn of_each_workflow(&self, command: &[&str]) -> String {
        let listed = self.temporal(&["workflow", "list", "--output=json"]);
        let of = |workflow: &Value| {
            let id = workflow["execution"]["workflowId"].as_str().unwrap();
            self.temporal(&[&["workflow"], command, &["--workflow-id", id]].concat())
        };
        serde_json::from_str::<Vec<Value>>(&listed).unwrap().iter().map(of).collect()
    }

    /// With the payloads decoded.
    pub(super) fn histories(&self) -> String {
        self.of_each_workflow(&["show", "--detailed"])
    }

    /// Until the server has heard that the one attempt would now be lost for the `nth` time.
    pub(super) fn wait_for_heartbeat(&self, nth: u32) {
        let has_it = |workflow: serde_json::Result<Value>| {
            workflow.unwrap()["pendingActivities"][0]["heartbeatDetails"][0] == nth
        };
        let began = Instant::now();
        loop {
            let said = self.of_each_workflow(&["describe", "--output=json"]);
            if serde_json::Deserializer::from_str(&said).into_iter().any(has_it) {
                return;
            }
            assert!(began.elapsed() < PATIENCE, "{said}");
        }
    }
}

/// SeaweedFS, with a bucket named `evals`.
pub(super) struct Bucket {
    _server: Talker,
    _world: World,
    port: u16,
}

impl Bucket {
    const KEYS: [(&str, &str); 2] =
        [("AWS_ACCESS_KEY_ID", "dummy-access-key"), ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key")];

    fn start_server(world: &World, ports: [u16; 8]) -> Talker {
        let mut command = world.program(installed("weed"));
        command.args(["server", "-s3", "-dir=.", "-ip=127.0.0.1", "-s3.port.iceberg=0"]);
        command.args(["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        for (part, ports) in ["s3", "filer", "master", "volume"].iter().zip(ports.chunks(2)) {
            command.arg(format!("-{part}.port={}", ports[0]));
            command.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        Talker::start(command.envs(Self::KEYS), true)
    }

    pub(super) fn start() -> Self {
        let (world, ports) = (World::new(), free_ports());
        let mut server = Self::start_server(&world, ports);
        server.wait_for("Start Seaweed S3 API Server");
        let (weed, [port, _, _, _, master, grpc, ..]) = (installed("weed"), ports);
        let shell = format!("{} shell -master=127.0.0.1:{master}.{grpc}", weed.display());
        world.shell(&format!("echo s3.bucket.create -name evals | {shell}"));
        Self { _server: server, _world: world, port }
    }
}
