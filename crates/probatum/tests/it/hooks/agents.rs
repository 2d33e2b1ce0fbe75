//! The real Claude Code, Codex and Gemini CLI, each with a simulated model and in a network namespace of its own.

use std::collections::{BTreeSet, VecDeque};
use std::io::{BufRead, BufReader};
use std::process::Command;

use probatum_testkit::{Answer, Api, ModelServer};

use super::*;
use crate::mcp::peers::installed;

const INSIDE: &str = "IN_OWN_NETWORK";
const SENT_BACK: &str = "Probatum ran this project";
const STOP: &str = "";

/// Runs the test `name` of `module` again, with nothing but a loopback. There it runs `test`.
pub(crate) fn in_own_network(module: &str, name: &str, test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("bwrap");
    again.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]);
    again
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &format!("{}::{name}", module.split_once("::").unwrap().1)]);
    let said = Said::from(again.env(INSIDE, "1").output().unwrap());
    assert!(said.out.contains("1 passed"), "{}{}", said.out, said.err);
}

/// A model that runs each of `steps` in a shell, says that it is done at each [`STOP`], and says so for ever after.
fn model(agent: &'static str, steps: &[&str]) -> ModelServer {
    let mut steps =
        VecDeque::from_iter(steps.iter().map(|it| (!it.is_empty()).then(|| script(it))));
    let api = match agent {
        "claude" => Api::Anthropic,
        "codex" => Api::OpenaiResponses,
        _ => Api::Gemini,
    };
    ModelServer::with(api, move |request| {
        // The agents also ask for titles and the like.
        let has_tools = request.body["tools"].as_array().is_some_and(|all| !all.is_empty());
        match (agent, has_tools.then(|| steps.pop_front().flatten()).flatten()) {
            (_, None) => done(),
            ("claude", Some(command)) => Answer::call("Bash", json!({ "command": command })),
            ("codex", Some(command)) => {
                Answer::call("exec_command", json!({ "cmd": command, "login": false }))
            }
            (_, Some(command)) => Answer::call("run_shell_command", json!({ "command": command })),
        }
    })
}

pub(crate) fn claude_code() -> std::path::PathBuf {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    installed(&format!("node_modules/@anthropic-ai/claude-code-linux-{processor}/claude"))
}

fn codex(world: &World) -> Vec<String> {
    world.shell("mkdir -p ~/.codex");
    ["node/bin/node", "node_modules/.bin/codex"]
        .map(|it| installed(it).display().to_string())
        .into()
}

/// Does what `/hooks` does, with the keys and the hashes that Codex itself gives.
fn trust_in_codex(world: &World) {
    let argv = codex(world);
    let mut command = world.program(&argv[0]);
    command
        .args([&argv[1], "app-server"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = command.spawn().unwrap();
    let hello = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "test", "version": "1" } } });
    let list = json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [world.project] } });
    writeln!(
        server.stdin.as_mut().unwrap(),
        "{hello}\n{}\n{list}",
        json!({ "method": "initialized" })
    )
    .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let listed = lines
        .find_map(|it| serde_json::from_str::<Value>(&it.unwrap()).ok().filter(|it| it["id"] == 2))
        .unwrap();
    server.wait().unwrap();
    let hooks =
        listed["result"]["data"][0]["hooks"].as_array().unwrap_or_else(|| panic!("{listed}"));
    let tables = hooks
        .iter()
        .map(|it| format!("[hooks.state.{}]\ntrusted_hash = {}\n", it["key"], it["currentHash"]));
    world.write("../home/.codex/config.toml", String::from_iter(tables));
}

fn with_hooks(agent: &str, sample: Sample) -> World {
    let world = project(sample);
    world.commit_all();
    world.write(
        "../home/.gemini/settings.json",
        r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#,
    );
    let would_fire = world.json(&["hook", "install", agent], 0)["status"]["would_fire"].clone();
    assert_eq!(would_fire, agent == "claude");
    match agent {
        "codex" => trust_in_codex(&world),
        _ => world.write(
            "../home/.gemini/trustedFolders.json",
            json!({ world.project.to_str().unwrap(): "TRUST_FOLDER" }).to_string(),
        ),
    }
    assert_has(world.probatum(&["hook", "status"]).out, &format!("{agent}: would fire"));
    world
}

/// Gives the agent one prompt, under `wrapper` if that has any words. Returns how often it was sent back.
fn converse(world: &World, wrapper: &[&str], agent: &'static str, steps: &[&str]) -> usize {
    let server = model(agent, steps);
    let (url, words) = (format!("http://{}", server.address()), |text: &str| {
        Vec::from_iter(text.split(' ').map(str::to_owned))
    });
    let program = |path| vec![installed(path).display().to_string()];
    let argv = match agent {
        "claude" => {
            [vec![claude_code().display().to_string()], words("-p mend --allowedTools Bash")]
                .concat()
        }
        "codex" => {
            let provider = format!(
                r#"model_providers.mock={{name="mock",base_url="{}",env_key="MOCK_KEY"}}"#,
                server.base_url()
            );
            let flags = format!(
                "exec -s danger-full-access -m mock -c model_provider=mock -c {provider} --disable plugins --disable apps mend"
            );
            [codex(world), words(&flags)].concat()
        }
        _ => [
            program("node/bin/node"),
            program("node_modules/.bin/gemini"),
            words("--yolo -m gemini-2.5-flash -p mend"),
        ]
        .concat(),
    };
    let argv = Vec::from_iter(wrapper.iter().map(|it| (*it).to_owned()).chain(argv));
    let mut command = world.program(&argv[0]);
    command
        .args(&argv[1..])
        .envs(["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MOCK_KEY"].map(|name| (name, KEY)));
    command.envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, &url)));
    let said =
        Said::from(command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").output().unwrap());
    assert_eq!(said.code, 0, "{said:?}");
    // An agent may quote each refusal several times.
    let counts =
        server.requests().into_iter().map(|it| it.body.to_string().matches(SENT_BACK).count());
    BTreeSet::from_iter(counts.filter(|count| *count > 0)).len()
}

fn verdicts(world: &World) -> Vec<Value> {
    world.json(&["runs"], 0).as_array().unwrap().iter().map(|run| run["verdict"].clone()).collect()
}

fn a_false_done_is_sent_back_and_repaired_and_undo_takes_back_an_rm(agent: &'static str) {
    let world = with_hooks(
        agent,
        UNITTEST.after("echo .env > .gitignore; echo A=1 > .env; echo old > notes"),
    );
    assert_eq!(converse(&world, &[], agent, &["rm .env notes", STOP, "fix"]), 1);
    assert_eq!(verdicts(&world), ["proven"]);
    assert!(!world.has(".env"));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("cat .env notes; git status --short"), "A=1\nold\n");
}

fn a_weakened_test_is_refuted_and_a_model_that_never_repairs_ends_within_the_bound(
    agent: &'static str,
) {
    let world = with_hooks(agent, UNITTEST).configured("runtime: {maxRepairs: 2}");
    assert_eq!(converse(&world, &[], agent, &["sed -i 's/, 5)/, -1)/' test_calc.py"]), 2);
    assert_eq!(verdicts(&world), ["refuted"]);
    assert_eq!(world.json(&["verify", "last"], 2)["summary"]["guard"], "broken");
}

macro_rules! for_each_agent {
    ($($test:ident),*) => {$(
        mod $test {
            #[test] fn claude() { super::in_own_network(module_path!(), "claude", || super::$test("claude")) }
            #[test] fn codex() { super::in_own_network(module_path!(), "codex", || super::$test("codex")) }
            #[test] fn gemini() { super::in_own_network(module_path!(), "gemini", || super::$test("gemini")) }
        }
    )*};
}

for_each_agent!(
    a_false_done_is_sent_back_and_repaired_and_undo_takes_back_an_rm,
    a_weakened_test_is_refuted_and_a_model_that_never_repairs_ends_within_the_bound
);

#[test]
fn wrapped_codex_cannot_reach_the_key_and_is_still_sent_back() {
    in_own_network(
        module_path!(),
        "wrapped_codex_cannot_reach_the_key_and_is_still_sent_back",
        || {
            for (world, steps, refusals) in [
                (project(UNITTEST), &["fix"][..], 0),
                (with_hooks("codex", UNITTEST), &[COMMENT, STOP, "fix"], 1),
            ] {
                world.shell("git init -q");
                let binary = world.binary().display().to_string();
                assert_eq!(converse(&world, &[&binary, "wrap", "--"], "codex", steps), refusals);
                assert_eq!(verdicts(&world), ["proven"]);
                let summary = &world.json(&["verify", "last", "--tree", "."], 0)["summary"];
                assert_eq!([&summary["result_only"], &summary["key_exposed"]], [true, false]);
            }
        },
    )
}
