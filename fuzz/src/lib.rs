//! A fuzz target for each parser that takes outside input. A target panics where it finds a fault.
//!
//! `seeds/NAME` holds a target's starting inputs, and each input that once found a fault.
#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "a panic is how a target fails")]

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, fs};

use probatum_chat::mentions::MentionableFiles;
use probatum_config::{Flags, Loader};
use probatum_core::{Cancel, Digest, Policy, Secrets, ToolSpec};
use probatum_exec::HostEnvironment;
use probatum_hooks::HookedAgent;
use probatum_rpc::Message;
use probatum_runtime::{Environment, StateAndConfigPaths};
use probatum_store::SealedRun;
use probatum_verify::{Proof, Refusal};
use serde_json::{Value, json};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("streams", streams),
    ("reports", reports),
    ("proofs", proofs),
    ("config", config),
    ("hooks", hooks),
    ("acp", acp),
    ("proxy", proxy),
];

/// Holds a project and a state directory. Whoever sets `TMPDIR` removes it.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
    ["project", "state"].into_iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
    fs::write(root.join("project/notes.txt"), "a note\n").unwrap();
    root
});

fn streams(input: &[u8]) {
    static TOOLS: LazyLock<[ToolSpec; 1]> = LazyLock::new(|| {
        let parameters =
            json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        [ToolSpec {
            name: "read".into(),
            description: String::new(),
            parameters,
            reach: probatum_core::Reach::Notes,
        }]
    });
    probatum_model::fuzzing::read_stream(&String::from_utf8_lossy(input), &*TOOLS);
}

fn reports(input: &[u8]) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    probatum_checks::read_as_every_report(&file).unwrap();
}

/// A signature would stop nearly every input, so the input is also taken as a run's events, and linked and signed.
fn proofs(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    Proof::open(&text, None).ok();
    let mut events = Vec::<String>::new();
    for line in text.lines() {
        let Ok(Value::Object(mut event)) = serde_json::from_str(line) else { return };
        event.insert("seq".into(), json!(events.len() + 1));
        event.insert("prev".into(), json!(events.last().map(Digest::of)));
        events.push(Value::Object(event).to_string());
    }
    let run = SealedRun { events, key: "01".repeat(32).parse().unwrap(), later_events: 0 };
    if let Ok(proof) = Proof::issue::<Refusal>(run, Default::default(), |_| Ok(None)) {
        Proof::open(&proof, None).unwrap();
    }
}

/// As a project's config, and as an evaluation's scenarios.
fn config(input: &[u8]) {
    let loader = Loader {
        project: SCRATCH.join("project"),
        user_file: SCRATCH.join("state/config.yaml"),
        state: SCRATCH.join("state"),
        built_in_tools: probatum_tools::built_in_names,
    };
    match loader.load_as_if(&Flags::default(), Some(input.to_vec())) {
        Ok(config) => {
            // A resume reads the config back from the record.
            let recorded = serde_json::to_string(&config).unwrap();
            serde_json::from_str::<probatum_config::Config>(&recorded).unwrap();
        }
        Err(error) => drop(error.render(true)),
    }
    let (file, config) = (SCRATCH.join("scenarios.yaml"), loader.load(&Flags::default()).unwrap());
    fs::write(&file, input).unwrap();
    probatum_config::load_scenarios(&file, &loader, &config).err().map(|error| error.render(true));
}

/// Whatever directory an event names, the project is the scratch one. Codex has no variable for that, and sends Claude
/// Code's events.
fn hooks(input: &[u8]) {
    static ENVIRONMENT: LazyLock<Arc<Environment>> = LazyLock::new(|| {
        let (state, project) = (SCRATCH.join("state"), SCRATCH.join("project"));
        let env = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"]
            .map(|name| (name.into(), project.clone().into()));
        Arc::new(Environment {
            host: HostEnvironment { helper: "/bin/true".into(), home: None, env: env.into() },
            temp_dir: env::temp_dir(),
            user_ignores: None,
            own_files: Some(StateAndConfigPaths { user_config: state.join("config.yaml"), state }),
            notify: |_| {},
            store: OnceLock::new(),
        })
    });
    for agent in [HookedAgent::Claude, HookedAgent::Gemini] {
        let answer = probatum_hooks::answer(&ENVIRONMENT, agent, input, &Cancel::default());
        assert!(answer.is_object() && answer.get("decision").is_none(), "{answer}");
    }
}

fn acp(mut input: &[u8]) {
    /// Short, so that a line which is too long can be reached.
    const LONGEST_LINE: usize = 1000;
    static FILES: LazyLock<MentionableFiles> = LazyLock::new(|| {
        let (permissions, worktree, subfolder, private, protected) = Default::default();
        let policy = Policy {
            permissions,
            project: SCRATCH.join("project"),
            worktree,
            subfolder,
            private,
            protected,
        };
        MentionableFiles::under(&policy, &Secrets::default(), Vec::new()).unwrap()
    });
    while let Some(message) = probatum_rpc::next_message(&mut input, LONGEST_LINE) {
        if let Ok(Message::Request { params, .. }) = message
            && let Ok(blocks) = serde_json::from_value(params["prompt"].clone())
        {
            probatum_acp::read_prompt(blocks, &FILES).ok();
        }
    }
}

/// What is passed on must name the host that was judged, once, and no other.
fn proxy(input: &[u8]) {
    let Some((destination, sent)) = probatum_exec::pass_on_proxy_request(input) else { return };
    let sent = String::from_utf8_lossy(&sent).to_ascii_lowercase();
    let head = sent.split_once("\r\n\r\n").unwrap().0.split(['\r', '\n']);
    let hosts = Vec::from_iter(head.skip(1).filter_map(|line| line.strip_prefix("host:")));
    let named = Vec::from_iter(
        hosts.iter().map(|it| probatum_core::Destination::parse(it.trim(), 80).ok()),
    );
    assert_eq!(named, [Some(destination)], "{sent}");
}

#[test]
fn every_seed_passes() {
    for (name, target) in TARGETS {
        let seeds = fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let ran = seeds.map(|seed| target(&fs::read(seed.unwrap().path()).unwrap())).count();
        assert!(ran > 0, "{name}");
    }
    fs::remove_dir_all(&*SCRATCH).unwrap();
}
