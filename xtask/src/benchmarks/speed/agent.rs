//! The agents under measurement, each with a home of its own and a dummy key.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::model::{Call, Heard, Model};
use super::process::{self, Finished, Watch};
use super::{Options, cache, project};
use crate::Result;

const KEY_VARIABLE: &str = "BENCH_KEY";
/// So large that no history is ever compacted.
const CONTEXT_WINDOW: u64 = 1_000_000_000;
/// The file in which the shell turns count themselves.
const COUNTER: &str = "count";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Probatum,
    Codex,
    Pi,
}

pub(super) struct Agent<'a> {
    kind: Kind,
    program: PathBuf,
    model: &'a Model,
    home: TempDir,
    /// Set on top of the usual ones.
    pub variables: BTreeMap<&'static str, OsString>,
}

pub(super) struct Run {
    pub process: Finished,
    pub to_first_request: Duration,
    /// From each reply to the next request.
    pub turns: Vec<Duration>,
    pub last_result: String,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Probatum => "Probatum",
            Self::Codex => "Codex",
            Self::Pi => "pi",
        }
    }
}

impl<'a> Agent<'a> {
    /// One that has never run.
    pub(super) fn new(kind: Kind, options: &Options, model: &'a Model) -> Result<Self> {
        let url = model.base_url();
        let (program, path, config) = match kind {
            Kind::Probatum => (options.binary.clone(), "state/config.yaml", probatum_config(&url)),
            Kind::Codex => {
                (peer("node_modules/.bin/codex")?, ".codex/config.toml", codex_config(&url))
            }
            Kind::Pi => (peer("node_modules/.bin/pi")?, ".pi/agent/models.json", pi_config(&url)),
        };
        let home = TempDir::with_prefix_in("home-", cache()?)?;
        project::write(&home.path().join(path), config)?;
        Ok(Self { kind, program, model, home, variables: BTreeMap::new() })
    }

    /// Puts a bubblewrap that fails first on the `PATH`, so that Probatum turns to Landlock.
    pub(super) fn break_bubblewrap(&mut self) -> Result<()> {
        let programs = self.home().join("bin");
        project::write(&programs.join("bwrap"), "#!/bin/sh\nexit 1\n")?;
        fs::set_permissions(programs.join("bwrap"), Permissions::from_mode(0o755))?;
        let path = self.variables.entry("PATH").or_insert_with(|| process::PATH.into());
        *path = OsString::from_iter([programs.as_os_str(), ":".as_ref(), path]);
        Ok(())
    }

    pub(super) fn home(&self) -> &Path {
        self.home.path()
    }

    /// Probatum's state directory.
    pub(super) fn state(&self) -> PathBuf {
        self.home().join("state")
    }

    pub(super) fn command(&self, project: &Path, args: &[&str]) -> Result<Command> {
        let mut command = process::command(&self.program);
        command.args(args).current_dir(project);
        command.env("HOME", self.home()).env(KEY_VARIABLE, "dummy-key").envs(&self.variables);
        if self.kind == Kind::Probatum {
            command.env("PROBATUM_HOME", self.state());
            return Ok(command);
        }
        command.env("PATH", format!("{}:{}", peer("node/bin")?.display(), process::PATH));
        // Whatever else a peer might fetch ends at the model, which says so.
        let proxy = format!("http://{}", self.model.address);
        command.envs(["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &proxy)));
        command.env("NO_PROXY", "127.0.0.1");
        if self.kind == Kind::Pi {
            command.envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0")]);
        }
        Ok(command)
    }

    /// A call of the agent's own shell tool.
    pub(super) fn shell(&self, script: &str, prints: String) -> Call {
        let (tool, arguments) = match self.kind {
            Kind::Probatum | Kind::Pi => ("bash", json!({ "command": script })),
            // Codex would otherwise pay for a login shell, which the others do not start.
            Kind::Codex => ("exec_command", json!({ "cmd": script, "login": false })),
        };
        Call { tool, arguments, prints }
    }

    /// Runs `count` shell turns that each rewrite a file and print a line, and then those `after`.
    pub(super) fn work(
        &self,
        project: &Path,
        count: usize,
        after: Vec<Call>,
        watch: Watch,
    ) -> Result<Run> {
        let args: &[_] = match self.kind {
            Kind::Probatum => &["run", "--json", "--no-check", "Count."],
            Kind::Codex => &["exec", "--json", "Count."],
            Kind::Pi => &["--print", "--provider", "bench", "--model", "instant", "Count."],
        };
        self.count(project, args, count, after, watch)
    }

    /// As [`Self::work`], under a check that passes. For Probatum alone.
    pub(super) fn work_to_a_proof(&self, project: &Path, count: usize) -> Result<Run> {
        let check = format!("--check=test -s {COUNTER}");
        let args = ["run", "--json", &check, "Count."];
        let run = self.count(project, &args, count, Vec::new(), Watch::Time)?;
        match &run.first_event("result")?.1["verdict"] {
            verdict if verdict == "proven" => Ok(run),
            verdict => Err(format!("the verdict was {verdict}").into()),
        }
    }

    fn count(
        &self,
        project: &Path,
        args: &[&str],
        count: usize,
        after: Vec<Call>,
        watch: Watch,
    ) -> Result<Run> {
        let counting = (1..=count).map(|turn| {
            let script =
                format!("read n <{COUNTER}; echo $((++n)) >{COUNTER}; echo turn {turn} wrote $n.");
            self.shell(&script, format!("turn {turn} wrote {turn}."))
        });
        let turns = Vec::from_iter(counting.chain(after).map(|call| vec![call]));
        let counter = project.join(COUNTER);
        fs::write(&counter, "0\n")?;
        let run = self.play(project, args, &turns, watch);
        let counted = fs::read_to_string(&counter)?;
        fs::remove_file(counter)?;
        if run.is_ok() && counted != format!("{count}\n") {
            return Err(format!("{} counted to {counted:?}, not {count}", self.kind.name()).into());
        }
        run
    }

    pub(super) fn play(
        &self,
        project: &Path,
        args: &[&str],
        turns: &[Vec<Call>],
        watch: Watch,
    ) -> Result<Run> {
        self.model.rehearse(turns);
        let process = process::run(&mut self.command(project, args)?, watch)?;
        let Heard { arrivals, last_result } =
            self.model.review(turns).map_err(|error| format!("{}: {error}", self.kind.name()))?;
        let to_first_request = arrivals[0] - process.started;
        let turns = arrivals.windows(2).map(|pair| pair[1] - pair[0]).collect();
        Ok(Run { process, to_first_request, turns, last_result })
    }

    /// As [`Self::work`], with a last turn that tries to write outside the project. That must fail
    /// in a sandbox, and work for pi, which has none. The run's `turns` leave it out.
    pub(super) fn work_and_probe(&self, project: &Path, count: usize, watch: Watch) -> Result<Run> {
        let probe = self.shell("echo >~/outside; echo tried $((1 + 1)).", "tried 2.".to_owned());
        let mut run = self.work(project, count, vec![probe], watch)?;
        run.turns.pop();
        let escaped = fs::remove_file(self.home().join("outside")).is_ok();
        if escaped != (self.kind == Kind::Pi) {
            let could = if escaped { "could" } else { "could not" };
            return Err(format!("{} {could} write outside the project", self.kind.name()).into());
        }
        Ok(run)
    }
}

impl Run {
    /// Probatum's events of one type, each with the time from the start to its arrival.
    pub(super) fn events(&self, kind: &str) -> impl Iterator<Item = (Duration, Value)> {
        let lines = self.process.lines.iter();
        let events = lines.filter_map(|(at, line)| Some((*at, line.parse::<Value>().ok()?)));
        events.filter(move |(_, event)| event["type"] == kind)
    }

    pub(super) fn first_event(&self, kind: &str) -> Result<(Duration, Value)> {
        Ok(self.events(kind).next().ok_or_else(|| format!("the run printed no {kind}"))?)
    }
}

pub(super) fn peer(path: &str) -> Result<PathBuf> {
    let path = cache()?.join("peers").join(path);
    if !path.exists() {
        return Err(format!("{} is missing: run scripts/bench-peers.sh", path.display()).into());
    }
    Ok(path)
}

fn probatum_config(url: &str) -> String {
    json!({
        "provider": {
            "id": "bench", "model": "instant", "api": "openai-responses", "baseUrl": url,
            "apiKeyEnv": KEY_VARIABLE, "contextWindow": CONTEXT_WINDOW,
        },
        "permissions": { "mode": "full" },
        "runtime": { "maxTurns": 100_000, "maxToolCalls": 100_000 },
    })
    .to_string()
}

fn codex_config(url: &str) -> String {
    format!(
        r#"model = "instant"
        model_provider = "bench"
        model_providers.bench = {{ name = "bench", base_url = "{url}", env_key = "{KEY_VARIABLE}" }}
        sandbox_mode = "workspace-write"
        approval_policy = "never"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}"#
    )
}

fn pi_config(url: &str) -> String {
    json!({ "providers": { "bench": {
        "api": "openai-responses", "baseUrl": url, "apiKey": format!("${KEY_VARIABLE}"),
        "models": [{ "id": "instant", "contextWindow": CONTEXT_WINDOW }],
    }}})
    .to_string()
}
