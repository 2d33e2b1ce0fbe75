//! A command is given some hosts and no others. Every host here is a server of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use probatum_testkit::{Answer, Registry};
use serde_json::json;

use super::toolchains::TOOLCHAINS;
use crate::users::everywhere;
use crate::world::*;

everywhere![real_tools_reach_an_allowed_server_and_are_refused_another];

/// Each fetches something from the registry at `$1`.
const FETCHES: [&str; 5] = [
    "curl -fsS $1/npm/early",
    "curl -fsS --proxytunnel $1/npm/early",
    "git ls-remote $1/library.git",
    "npm view --registry $1/npm/ early version",
    "pip3 download --dest $TMPDIR --retries 0 --disable-pip-version-check --index-url $1/simple early",
];
const CARGO_FETCH: &str = "cd $(mktemp -d); cargo init -q --name a --vcs none; echo 'early = { version = \"1\", registry = \"own\" }' >>Cargo.toml
                           CARGO_NET_RETRY=0 CARGO_REGISTRIES_OWN_INDEX=sparse+$1/index/ cargo fetch";

fn registry(world: &World, name: &str) -> Registry {
    Registry::start(&world.path(&format!("../{name}"))).unwrap()
}

fn with_host(host: &str) -> Vec<&str> {
    [FULL, &["--no-check", "--allow-host", host]].concat()
}

fn fetch(registry: &Registry) -> String {
    format!("curl -fsS http://{}/npm/early", registry.address)
}

fn real_tools_reach_an_allowed_server_and_are_refused_another(world: World) {
    let path = format!("{TOOLCHAINS}/rust/bin:{}", world.env["PATH"].display());
    let world = world.var("PATH", path);
    let [allowed, other] = ["allowed", "other"].map(|name| registry(&world, name));
    world.shell("git init -q --bare ../allowed/library.git; git -C ../allowed/library.git update-server-info");
    let from = |registry: &Registry| {
        let scripts = FETCHES.iter().chain([&CARGO_FETCH]);
        Vec::from_iter(scripts.map(|it| bash(&format!("set -- http://{}; {it}", registry.address))))
    };
    let calls = from(&allowed).into_iter().zip(from(&other)).flat_map(<[Answer; 2]>::from);
    let played = world.play(&with_host(&allowed.address), calls.chain([done()]));

    played.assert_ended("succeeded", "completed", 0);
    for pair in played.results().chunks(2) {
        assert_eq!(pair[0]["exit_code"], 0, "{:#}", pair[0]);
        assert_has(&pair[1]["message"], &format!("The sandbox refused {}", other.address));
    }
    assert_eq!(other.heard(), "");
    assert_eq!(played.result["hosts_reached"], json!([allowed.address]));
    world.json(&["export", "last", "--output", "../proof.json"], 0);
    assert_has(world.probatum(&["verify", "../proof.json"]).out, &allowed.address);
}

#[test]
fn nothing_but_the_proxy_leads_out() {
    for backend in BACKENDS {
        let world = World::new().on(backend);
        let allowed = registry(&world, "allowed");
        let _socket = UnixListener::bind(world.path("host.sock")).unwrap();
        let direct = bash(&format!("{} --noproxy '*'", fetch(&allowed)));
        let socket = bash(
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"host.sock\")'",
        );
        let odd_name = bash(&format!(
            "curl -fsS --request-target 'http://a%00.{}/' http://a",
            allowed.address
        ));
        let played = world.play(&with_host(&allowed.address), [direct, socket, odd_name, done()]);
        assert_eq!(played.endings()[..3], ["command_failed"; 3], "{backend}");
        assert_has(&played.results()[0]["message"], "proxy");
        assert_eq!(allowed.heard(), "");
    }
}

#[test]
fn an_empty_list_of_hosts_allows_none() {
    let world = World::new().configured("permissions: {hosts: []}");
    let server = registry(&world, "server");
    assert_eq!(world.call([bash(&fetch(&server))])[0]["error_kind"], "command_failed");
    assert_eq!(server.heard(), "");
    world.probatum(&["run", "x", "--allow-host", "*"]).assert_refused("expected a host");
}

#[test]
fn the_network_flag_allows_or_denies_all_of_it() {
    let world = World::new();
    let server = registry(&world, "server");
    let online = || Answer::call("bash", json!({ "command": fetch(&server), "network": true }));
    let under = |network| {
        world.play(&[FULL, &["--no-check", "--network", network]].concat(), [online(), done()])
    };
    assert_eq!(under("deny").result["outcome"], "paused");
    under("ask").assert_ended("paused", "approval_required", 2);
    assert_eq!(server.heard(), "");
    assert_eq!(under("allow").results()[0]["exit_code"], 0);
}

#[test]
fn a_check_has_the_hosts_too() {
    let world = World::new();
    let server = registry(&world, "server");
    let world = world.configured(&format!("permissions: {{hosts: ['{}']}}", server.address));
    let played =
        world.play(&[FULL, &["--check", &fetch(&server)]].concat(), [write("a", ""), done()]);
    played.assert_proven();
    assert_eq!(played.result["hosts_reached"], json!([server.address]));
}

#[test]
fn the_users_own_proxy_is_used_and_its_login_is_kept_from_the_command() {
    // An address that is set aside for documentation, and that only the test's proxy is told of.
    const HOST: &str = "203.0.113.7:80";
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:dummy-proxy-password@{}", proxy.local_addr().unwrap());
    let world = World::new().var("http_proxy", url).var("no_proxy", "127.0.0.1");
    let serving = std::thread::spawn(move || {
        let (mut stream, _) = proxy.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied").unwrap();
        head
    });
    let script = format!("env | grep -c dummy-proxy; curl -fsS http://{HOST}/page");
    let played = world.play(&with_host(HOST), [bash(&script), done()]);
    assert_eq!(played.results()[0]["stdout"], "0\nproxied");
    let head = serving.join().unwrap();
    assert_has(&head, "GET http://203.0.113.7");
    assert_has(&head, "Basic bWU6ZHVtbXktcHJveHktcGFzc3dvcmQ=");
}

#[test]
fn init_and_doctor_offer_the_hosts_that_the_project_is_set_to_use() {
    let world = World::with(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("../home/.npmrc", "registry=https://me:dummy-password@packages.example/npm/\r\n"),
    ]);
    assert_has(world.probatum(&["doctor"]).out, "--allow-host packages.example");
    assert_eq!(world.json(&["init"], 0)["hosts"], json!(["packages.example"]));
    let written = world.read("probatum.yaml");
    let offers = Vec::from_iter(written.lines().filter(|line| line.contains("packages.example")));
    assert!(matches!(offers[..], [only] if only.trim_start().starts_with('#')), "{written}");
    assert_lacks(written, "dummy-password");
}
