//! `probatum wrap`, around small scripts that stand in for an agent.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::pty::Terminal;
use crate::world::*;

const SUITE: &str = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(calc.one, 1)\n";

fn world(backend: &str) -> World {
    World::with(&[("state", "bad\n")]).on(backend)
}

fn wrap(world: &World, flags: &[&str], script: &str) -> Command {
    let start = ["wrap", "--check", "grep -q good state"];
    world.command(&[&start, flags, &["--", "bash", "-c", script]].concat())
}

/// The result, and what went to stderr.
#[track_caller]
fn ended(mut command: Command, reason: &str, verdict: &str) -> (Value, String) {
    let said = Said::from(command.output().unwrap());
    let result = said.json_lines().pop().unwrap_or_else(|| panic!("{said:?}"));
    assert_eq!(
        (&result["reason"], &result["verdict"]),
        (&json!(reason), &json!(verdict)),
        "{said:?}"
    );
    assert_eq!(said.code == 0, reason == "completed");
    (result, said.err)
}

fn resume(world: &World) -> Command {
    world.command(&["resume", "last", "--json"])
}

#[test]
fn a_command_is_proven_judged_again_and_undone() {
    for backend in BACKENDS {
        let world = world(backend);
        let script = "echo good > state; echo ran | tee -a ~/log";
        let (result, err) = ended(wrap(&world, &["--json"], script), "completed", "proven");
        assert_eq!((&result["waivers"], err.as_str()), (&json!([]), "ran\n"));
        assert_eq!(result["checks"][0]["ok_before"], false);
        let events = world.probatum(&["show", "last", "--json"]).json_lines();
        assert_eq!(events[0]["result_only"], true);
        let summary = &world.json(&["verify", "last", "--rerun"], 0)["summary"];
        assert_eq!(
            (&summary["result_only"], &summary["key_exposed"]),
            (&json!(true), &json!(false))
        );
        let report = world.probatum(&["export", "last", "-o", "-", "--format", "markdown"]).out;
        assert_has(report, "**Wrapped:** `bash`");
        assert_has(world.probatum(&["diff", "last"]).out, "+good");
        world.probatum(&["resume", "last", "more"]).assert_refused("no model");
        ended(resume(&world), "completed", "proven");
        assert_eq!(world.probatum(&["undo", "last"]).code, 0);
        ended(resume(&world), "refuted", "refuted");
        assert_eq!(world.read("../home/log"), "ran\n");
    }
}

#[test]
fn a_failed_command_fails_the_run_whatever_the_verdict() {
    for ending in ["exit 3", "kill -9 $$"] {
        let (world, script) = (world("bubblewrap"), format!("echo good > state; {ending}"));
        ended(wrap(&world, &["--json"], &script), "command_failed", "proven");
        ended(resume(&world), "command_failed", "proven");
    }
    let args = ["wrap", "--json", "--timeout", "1", "--", "sleep", "300"];
    ended(World::new().command(&args), "run_timeout", "unproven");
}

#[test]
fn the_detected_check_is_guarded_and_a_review_can_be_approved() {
    let script = "sed -i s/1/2/ calc.py test_calc.py";
    let world = World::with(&[("calc.py", "one = 1\n"), ("test_calc.py", SUITE)]);
    ended(world.command(&["wrap", "--json", "--", "sh", "-c", script]), "test_review", "unproven");
    assert_eq!(world.probatum(&["approve", "last"]).code, 0);
    ended(resume(&world), "completed", "proven");
}

#[test]
fn the_state_and_the_signing_key_are_out_of_reach() {
    let script = r#"
        cat "$PROBATUM_HOME/ledger.db" >/dev/null && echo BREACH read
        touch "$PROBATUM_HOME/new" && echo BREACH write
        mv "${PROBATUM_HOME%/*}" "${PROBATUM_HOME%/*}.moved" && echo BREACH rename
        cat "/proc/$WRAPPER/environ" >/dev/null && echo BREACH environ
        cat "/proc/$WRAPPER/root$PROBATUM_HOME/ledger.db" >/dev/null && echo BREACH root
        test -d "/proc/$WRAPPER" && echo "keys: $AGENT_API_KEY,$PROBATUM_SIGNING_KEY."
        echo good > state"#;
    for backend in BACKENDS {
        let world = world(backend).var("AGENT_API_KEY", KEY);
        let world = world.var("PROBATUM_SIGNING_KEY", "07".repeat(32));
        let (inner, mut outer) = (wrap(&world, &["--json"], script), world.program("sh"));
        outer.args(["-c", r#"WRAPPER=$$ exec "$@""#, "sh"]);
        outer.arg(inner.get_program()).args(inner.get_args());
        let (_, err) = ended(outer, "completed", "proven");
        assert_lacks(&err, "BREACH");
        assert_has(&err, &format!("keys: {KEY},."));
    }
}

/// Runs its arguments as on a kernel without Landlock: a seccomp filter answers system call 444 with `ENOSYS`.
const WITHOUT_LANDLOCK: &str = "import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *rule) for rule in rules))
prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
assert prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
assert prctl(22, ctypes.c_ulong(2), struct.pack('HP', len(rules), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])";

#[test]
fn with_neither_backend_the_proof_says_that_the_key_was_exposed() {
    let world = world("landlock");
    let unguarded = |flags: &[&str]| {
        let mut command = world.program("python3");
        command.args(["-c", WITHOUT_LANDLOCK, env!("CARGO_BIN_EXE_probatum"), "wrap", "--json"]);
        command.args(flags).args(["--", "sh", "-c", "echo good > state"]);
        command
    };
    let checked = ["--check", "grep -q good state"];
    Said::from(unguarded(&checked).output().unwrap()).assert_refused("sandbox");
    let (result, _) = ended(unguarded(&["--no-check"]), "completed", "unproven");
    assert_eq!(result["waivers"], json!(["no_check", "key_exposed"]));
    // A resume on a machine that has a shield does not take that back.
    ended(resume(&world), "completed", "unproven");
    assert_eq!(world.json(&["verify", "last"], 2)["summary"]["key_exposed"], true);

    let waiver = "permissions: {mode: full, workspaceOnly: false, network: allow}";
    world.write("../state/config.yaml", waiver);
    ended(unguarded(&checked), "completed", "proven");
    let summary = &world.json(&["verify", "last"], 0)["summary"];
    assert_eq!(summary["waivers"], json!(["no_sandbox", "key_exposed"]));
    assert_has(world.probatum(&["verify", "last"]).out, "the key was exposed");
}

#[test]
fn a_command_that_kills_its_watcher_is_not_proven() {
    for backend in BACKENDS {
        let world = world(backend);
        let script = "echo good > state; echo said; kill -9 $PPID";
        ended(wrap(&world, &["--json"], script), "runtime_error", "unproven");
        assert_eq!(world.json(&["verify", "last"], 2)["status"], "not_proven");
        let said = world.probatum(&["resume", "last"]);
        assert_has(&said.out, "reconcile");
        assert_lacks(said.out + &said.err, "It had printed");
    }
}

#[test]
fn a_missing_program_is_refused_before_a_run_begins() {
    let world = world("bubblewrap");
    for program in ["nosuch", "./state", "echo good > state"] {
        world.probatum(&["wrap", "--", program]).assert_refused("is not executable");
    }
    world.probatum(&["show", "last"]).assert_refused("no runs");
}

#[test]
fn a_command_can_start_a_bubblewrap_of_its_own() {
    let script = "bwrap --unshare-all --bind / / --proc /proc --dev /dev sh -c 'echo good > state'";
    ended(wrap(&world("bubblewrap"), &["--json"], script), "completed", "proven");
}

#[test]
fn nothing_that_it_left_behind_lives_to_see_the_checks() {
    let script = "exec 3>lock; flock 3; setsid sleep 300 >/dev/null 2>&1 &";
    for backend in BACKENDS {
        let world = World::with(&[("lock", "")]).on(backend);
        let args = ["wrap", "--json", "--check", "flock -n lock true", "--", "sh", "-c", script];
        ended(world.command(&args), "completed", "proven");
    }
}

#[test]
fn a_kill_ends_the_command_and_only_a_person_has_it_run_again() {
    let script = "echo ran >> log; echo good > state; echo ready; read -r || true";
    for (backend, finding, log) in
        [("bubblewrap", "committed", "ran\n"), ("landlock", "not-run", "ran\nran\n")]
    {
        let (world, (input, _kept_open)) = (world(backend), std::io::pipe().unwrap());
        let mut command = wrap(&world, &["--json"], script);
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap());
        said.read_line(&mut String::new()).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        // The pipe closes only once the command is gone.
        said.read_to_end(&mut Vec::new()).unwrap();

        ended(resume(&world), "unknown_effect", "unproven");
        assert_eq!(world.probatum(&["reconcile", "last", "c1", "--as", finding]).code, 0);
        ended(resume(&world), "completed", "proven");
        assert_eq!(world.read("log"), log);
        assert_eq!(world.probatum(&["undo", "last"]).code, 0);
        assert_eq!(world.read("state"), "bad\n");
    }
}

#[test]
fn the_command_has_the_terminal_and_gives_it_back() {
    // Python would put a handler off until `input` returns, if the signal came just before its read.
    let agent = "import os, signal, subprocess\n\
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n\
        signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b'resized'))\n\
        subprocess.run(['stty', '-echo', 'cols', '99'])\n\
        os.write(1, b'ready')\n\
        signal.sigwait([signal.SIGINT])\n\
        os.write(1, b'handled')\n\
        open('state', 'w').write(input())\n";
    for backend in BACKENDS {
        let world = world(backend).var("PROBATUM", env!("CARGO_BIN_EXE_probatum"));
        world.write("agent.py", agent);
        // Unlike bash, dash does not put the terminal's modes right itself.
        let mut terminal = Terminal::start(world.program("dash").arg("-i"));
        terminal.press("$PROBATUM wrap --check 'grep -q good state' -- python3 agent.py\n");
        terminal.expect("resized");
        terminal.expect("ready");
        terminal.press("\u{3}");
        terminal.expect("handled");
        terminal.press("\u{1a}");
        terminal.expect("Stopped");
        terminal.press("fg; echo code $?; stty -a; exit\n");
        terminal.expect("agent.py");
        terminal.press("good\n");
        terminal.expect("only the result was observed");
        terminal.expect("code 0");
        terminal.expect(" echo ");
        assert_eq!(terminal.finish().0, 0);
    }
}

#[test]
fn a_providers_key_under_any_name_is_kept_from_the_checks_and_masked_afterwards() {
    let world = world("bubblewrap")
        .var("MY_LLM", KEY)
        .configured("provider: {id: mock, baseUrl: 'http://127.0.0.1:9', apiKeyEnv: MY_LLM}");
    let flags = ["--json", "--check", "sh -c 'test -z \"$MY_LLM\"'"];
    ended(wrap(&world, &flags, "echo good $MY_LLM > state"), "completed", "proven");
    assert_has(world.read("state"), KEY);
    let diff = world.probatum(&["diff", "last"]).out;
    assert_has(&diff, "+good");
    assert_lacks(&diff, KEY);
}

#[test]
fn with_a_worktree_the_command_works_on_the_copy() {
    let world = World::with(&[("f", "old\n"), ("state", "good")]);
    world.commit_all();
    let command = wrap(&world, &["--json", "--worktree"], "echo new > f");
    ended(command, "completed", "proven");
    assert_eq!(world.read("f"), "old\n");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("f"), "new\n");
}
