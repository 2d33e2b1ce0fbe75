//! A stdio server is held to the effects that it declares.

use std::net::TcpListener;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

everywhere!(a_server_gets_what_it_declares_and_no_more, the_waiver_is_named);

fn configure(world: &World, server: Value) {
    let config = json!({
        "mcp": { "servers": { "docs": server } },
        "permissions": { "allow": ["docs"], "deny": ["read(denied)"], "network": "allow" },
    });
    world.write("../state/config.yaml", config.to_string());
}

fn with_script(world: &World, more: Value) {
    world.write("../home/servers/docs/server.py", include_str!("server.py"));
    world.write("../server.log", "");
    let script = world.path("../home/servers/docs/server.py");
    let mut server = json!({ "command": ["python3", script, "handshake"] });
    server.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    configure(world, server);
}

/// Whether each script works when the server runs it.
fn works<const N: usize>(world: &World, flags: &[&str], scripts: [&str; N]) -> [bool; N] {
    let calls = scripts.map(|script| Answer::call("docs__echo", json!({ "run": script })));
    let played = world.play(flags, calls.into_iter().chain([done()]));
    let results =
        played.results().into_iter().map(|result| result["data"]["ok"].as_bool().unwrap());
    Vec::from_iter(results).try_into().unwrap()
}

fn a_server_gets_what_it_declares_and_no_more(world: World) {
    for file in ["file", "denied", "../home/.ssh/id_ed25519", "../home/notes"] {
        world.write(file, "text");
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let never = "grep -q text ~/.ssh/id_ed25519 ~/notes denied || touch ~/new";
    let scripts = ["cat file && touch $TMPDIR/x $XDG_CACHE_HOME/x", "touch new", &connect, never];
    for (operations, flags, expected) in [
        (json!(["read"]), &["--read-only"][..], [true, false, false, false]),
        (json!(["read"]), &[], [true, false, false, false]),
        (json!(["write"]), &[], [true, true, false, false]),
        (json!(["network"]), &[], [true, false, true, false]),
        (json!(["external"]), &[], [true, false, true, false]),
    ] {
        with_script(&world, json!({ "effect": { "operations": operations } }));
        assert_eq!(works(&world, flags, scripts), expected, "{operations}");
    }
}

fn the_waiver_is_named(world: World) {
    with_script(&world, json!({ "sandbox": false }));
    world.write("../home/notes", "text");
    assert_eq!(works(&world, &["--check", "true"], ["cat ~/notes"]), [true]);
    assert_has(
        world.probatum(&["show", "last"]).out,
        "the sandbox for MCP servers (sandbox: false): docs",
    );
    let summary = &world.json(&["verify", "last"], 0)["summary"];
    assert_eq!(summary["waivers"], json!(["unconfined_server"]));
    assert_eq!(summary["unconfined_servers"], json!(["docs"]));
    assert_has(world.probatum(&["verify", "last"]).out, "the MCP server docs");
}

/// `scripts/install/mcp-hosts.sh` installs them, and fills the caches from which the launchers take them here.
#[test]
fn the_official_servers_work_confined() {
    use crate::mcp::peers::installed;
    for backend in BACKENDS {
        let mut world = World::with(&[("file.txt", "first\n")]).on(backend);
        world.commit_all();
        let path = format!("{}:{}", world.env["PATH"].display(), installed("python/bin").display());
        world = world.var("PATH", path).var("npm_config_cache", installed("servers/npm"));
        world = world.var("UV_FIND_LINKS", installed("servers/wheels"));
        let registry = std::fs::read_to_string(installed("servers/registry")).unwrap();
        world = world.var("npm_config_registry", registry.trim());
        let effect = |operations: &[&str]| json!({ "operations": operations });
        let npx = |name| format!("npx --offline -y @modelcontextprotocol/server-{name}@2026.8.31");
        let servers = json!({
            "files": { "command": npx("filesystem"), "args": ["."], "effect": effect(&["read", "write"]) },
            "all": { "command": npx("everything"), "effect": effect(&["read"]) },
            "git": { "command": "uvx --no-index mcp-server-git", "effect": effect(&["read", "write"]) },
        });
        let world = world.configured(&json!({ "mcp": { "servers": servers } }).to_string());
        let (file, repo_path) = (world.path("file.txt"), &world.project);
        let results = world.call([
            Answer::call("files__write_file", json!({ "path": file, "content": "second\n" })),
            Answer::call("files__read_text_file", json!({ "path": file })),
            Answer::call("all__echo", json!({ "message": "hello" })),
            Answer::call("git__git_add", json!({ "repo_path": repo_path, "files": ["file.txt"] })),
            Answer::call("git__git_commit", json!({ "repo_path": repo_path, "message": "Second" })),
        ]);
        assert!(results.iter().all(|result| result["ok"] == true), "{results:#?}");
        assert_eq!(
            (&results[1]["content"], &results[2]["content"]),
            (&json!("second\n"), &json!("Echo: hello"))
        );
        assert_eq!(world.shell("git log --format=%s"), "Second\nstart\n");
        assert_eq!(world.probatum(&["undo", "last"]).code, 0);
        assert_eq!(
            (world.read("file.txt"), world.shell("git log --format=%s")),
            ("first\n".into(), "start\n".into())
        );
    }
}
