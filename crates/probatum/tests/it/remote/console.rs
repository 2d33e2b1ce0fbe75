//! The console's forms and guards, by plain HTTP.

use rustix::process::Signal;
use serde_json::json;

use super::http::Response;
use super::{Chat, Hub, OWNER};
use crate::mcp::client::{failed, ok};
use crate::samples::UNITTEST;
use crate::world::{World, assert_has, assert_lacks, bash, done};

pub(super) struct Browser {
    pub cookie: String,
    pub csrf: String,
}

impl Browser {
    pub(super) fn sign_in(hub: &Hub) -> Self {
        let answer = hub.request("POST /console/sign-in").form(&[("token", OWNER)]).send();
        let cookie = answer.header("set-cookie").split(';').next().unwrap().to_owned();
        let page = hub.request("GET /console/access").with("Cookie", &cookie).send();
        Self { csrf: page.field("csrf").to_owned(), cookie }
    }

    pub(super) fn get(&self, hub: &Hub, path: &str) -> Response {
        hub.request(&format!("GET {path}")).with("Cookie", &self.cookie).send()
    }

    pub(super) fn post(&self, hub: &Hub, path: &str, fields: &[(&str, &str)]) -> Response {
        let request = hub.request(&format!("POST {path}")).with("Cookie", &self.cookie);
        request.form(&[fields, &[("csrf", &self.csrf)]].concat()).send()
    }
}

pub(super) fn page_of(chat: &Chat) -> String {
    format!("/console/runs/laptop/{}", chat.session)
}

#[test]
fn a_form_counts_only_from_the_consoles_own_page() {
    let hub = Hub::start();
    let (browser, other) = (Browser::sign_in(&hub), Browser::sign_in(&hub));
    let post = |csrf: &str, origin: &str| {
        let request = hub
            .request("POST /console/access")
            .with("Cookie", &browser.cookie)
            .with("Origin", origin);
        request.form(&[("runner", "laptop"), ("csrf", csrf)]).send().status
    };
    let own = &hub.relay.origin;
    let refused = [
        post("", own),
        post(&other.csrf, own),
        post(&browser.csrf, "https://other.invalid"),
        post(&browser.csrf, "null"),
    ];
    assert_eq!((refused, hub.access(&["list"]).as_array().unwrap().len()), ([403; 4], 2));
    assert_eq!(post(&browser.csrf, own), 200);
    let policy = browser.get(&hub, "/console").header("content-security-policy").to_owned();
    ["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"]
        .iter()
        .for_each(|rule| assert_has(&policy, rule));
    assert_lacks(policy, "unsafe");
}

#[test]
fn a_sign_in_leads_nowhere_else_and_ends_with_the_owners_token() {
    let mut hub = Hub::start();
    for (next, place) in [
        ("/console/access", "/console/access"),
        ("//other.invalid", "/console"),
        ("/console\r\nA: b", "/console"),
    ] {
        let answer =
            hub.request("POST /console/sign-in").form(&[("token", OWNER), ("next", next)]).send();
        assert_eq!(answer.header("location"), place);
        assert_has(answer.header("set-cookie"), "HttpOnly; SameSite=Lax");
    }
    let (stays, leaves) = (Browser::sign_in(&hub), Browser::sign_in(&hub));
    leaves.post(&hub, "/console/sign-out", &[]);
    hub.restart(Signal::TERM);
    assert_eq!([&stays, &leaves].map(|browser| browser.get(&hub, "/console").status), [200, 303]);
    hub.world.env.insert("PROBATUM_TOKEN".into(), "another-dummy-token-0123456789".into());
    hub.restart(Signal::TERM);
    assert_eq!(stays.get(&hub, "/console").status, 303);
}

#[test]
fn stop_ends_the_call_and_its_job_and_holds_until_the_session_is_resumed() {
    let hub = Hub::start();
    let (runner, browser) = (hub.runner("laptop"), Browser::sign_in(&hub));
    let chat = hub.chat(OWNER, "laptop", &runner);
    runner.world.shell("mkfifo gate");
    ok(chat.call(&hub, "exec", json!({ "argv": ["cat"], "interactive": true, "wait_secs": 0 })));
    let (call, _gate) = (
        chat.request(&hub, "bash", json!({ "command": "cat gate" })).start(),
        runner.world.hold("gate"),
    );
    assert_eq!(browser.post(&hub, &page_of(&chat), &[("action", "stop")]).status, 303);
    failed(Response::on(call).result(), "interrupted");
    assert_eq!(runner.world.recorded("job_finished").len(), 2);
    assert_has(browser.get(&hub, &page_of(&chat)).body, "the owner stopped it");
    assert_has(
        failed(chat.bash(&hub, "touch late"), "blocked"),
        "the owner has stopped this session",
    );
    ok(chat.with(&hub.token(&[])).call(&hub, "work_on_project", json!({ "instruction": "look" })));
    failed(chat.bash(&hub, "touch late"), "blocked");
    ok(chat.call(&hub, "work_on_project", json!({ "instruction": "go on" })));
    assert_eq!(ok(chat.bash(&hub, "ls"))["stdout"], "gate\n");
}

#[test]
fn an_approval_holds_only_for_what_the_page_showed() {
    let hub = Hub::start();
    let (runner, browser) = (hub.enrol("laptop", World::new(), &[]), Browser::sign_in(&hub));
    let chat = hub.chat(OWNER, "laptop", &runner);
    failed(chat.bash(&hub, "true"), "approval_required");
    let page = browser.get(&hub, &page_of(&chat));
    let approve = |subject: &str| {
        browser
            .post(
                &hub,
                &page_of(&chat),
                &[("action", "approve"), ("call", page.field("call")), ("subject", subject)],
            )
            .status
    };
    assert_eq!(approve(&"0".repeat(64)), 409);
    failed(chat.bash(&hub, "true"), "approval_required");
    assert_eq!([approve(page.field("subject")), approve(page.field("subject"))], [303, 303]);
    ok(chat.bash(&hub, "true"));
    assert_eq!(approve(page.field("subject")), 409);
}

#[test]
fn changed_tests_can_be_reviewed() {
    let hub = Hub::start();
    let test = |value| {
        format!(
            "import unittest, calc\nclass T(unittest.TestCase):\n def test_n(self): self.assertEqual(calc.n, {value})\n"
        )
    };
    let world = World::with(&[("calc.py", "n = 1\n"), ("test_calc.py", &test(1))]);
    let runner = hub.enrol("laptop", world, &["--permission", "full", "--check", UNITTEST.check]);
    let (chat, browser) = (hub.chat(OWNER, "laptop", &runner), Browser::sign_in(&hub));
    ok(chat.bash(&hub, "sed -i s/1/2/ calc.py test_calc.py"));
    let finish = || chat.call(&hub, "finish", json!({ "summary": "Done." }))["verdict"].take();
    assert_eq!(finish(), "unproven");
    assert_has(browser.get(&hub, "/console").body, "waits for you");
    let page = browser.get(&hub, &page_of(&chat));
    assert_has(&page.body, "self.assertEqual(calc.n, 2)");
    assert_eq!(
        browser
            .post(&hub, &page_of(&chat), &[("action", "accept"), ("tree", page.field("tree"))])
            .status,
        303
    );
    assert_eq!(finish(), "proven");
}

#[test]
fn the_console_gets_no_more_from_a_runner_than_its_owner_offers() {
    let hub = Hub::start();
    let world = World::with(&[("offered/file", ""), ("other/file", "")]);
    let run_in = |directory| {
        let flags = ["-C", directory, "--permission", "full", "--no-check"];
        let played = world.play(
            &flags,
            [bash("echo $((6 * 7))-hidden >.env; echo $((6 * 7))-shown >file"), done()],
        );
        format!("/console/runs/laptop/{}", played.result["run_id"].as_str().unwrap())
    };
    let (offered, other) = (run_in("offered"), run_in("other"));
    let world = world.configured("permissions: {deny: ['read(.env)']}");
    let (mut runner, browser) =
        (hub.enrol("laptop", world, &["--read-only", "offered"]), Browser::sign_in(&hub));
    let list = browser.get(&hub, "/console").body;
    assert!(list.contains(&offered) && !list.contains(&other));
    assert_eq!(
        browser.get(&hub, &other).body,
        browser.get(&hub, "/console/runs/laptop/0123456789ab").body
    );
    let undo = [("action", "undo"), ("subject", &"0".repeat(64))];
    assert_eq!(browser.post(&hub, &other, &undo).status, 404);
    for page in ["diff", "undo"] {
        let shown = browser.get(&hub, &format!("{offered}/{page}")).body;
        assert!(shown.contains("42-shown") && !shown.contains("42-hidden"), "{shown}");
    }
    assert_has(browser.post(&hub, &offered, &undo).body, "this runner is read-only");
    assert!(runner.world.has("offered/.env"));

    runner.process.end(Signal::TERM);
    // A call waits until the server knows.
    failed(
        hub.call(OWNER, "work_on_project", json!({ "instruction": "x", "project": "offered" })),
        "runner_offline",
    );
    assert_eq!(browser.get(&hub, &offered).status, 503);
    assert_has(browser.get(&hub, "/console").body, "laptop is offline");
}

#[test]
fn undo_in_the_console_is_held_to_the_runners_present_rules() {
    let (hub, world) = (Hub::start(), World::new());
    world.call([bash("echo run >kept")]);
    let page =
        format!("/console/runs/laptop/{}", world.json(&["runs"], 0)[0]["run_id"].as_str().unwrap());
    let runner = hub.enrol("laptop", world.configured("permissions: {deny: ['edit(kept)']}"), &[]);
    let browser = Browser::sign_in(&hub);
    let preview = browser.get(&hub, &format!("{page}/undo"));
    assert_has(
        browser
            .post(&hub, &page, &[("action", "undo"), ("subject", preview.field("subject"))])
            .body,
        "deny changing",
    );
    assert_eq!(runner.world.read("kept"), "run\n");
}
