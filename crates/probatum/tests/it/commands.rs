//! Commands as the model meets them, on both backends. `probatum-exec` tests the sandbox itself.

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::world::*;

fn on_both(test: impl Fn(World)) {
    BACKENDS.into_iter().for_each(|backend| test(World::new().on(backend)));
}

fn job(tool: &str, started: &Value, mut more: Value) -> Answer {
    match tool {
        "job_wait" => more["job_ids"] = json!([started["job_id"]]),
        _ => more["job_id"] = started["job_id"].clone(),
    }
    Answer::call(tool, more)
}

#[test]
fn a_result_has_the_exit_code_and_both_streams() {
    on_both(|world| {
        world.write("sub/f", "");
        let exec = Answer::call("exec", json!({ "argv": ["ls", "f", "$HOME"], "cwd": "sub" }));
        let [failed, literal, missing] = world.call([
            bash("echo out; echo err >&2; touch made; exit 3"),
            exec,
            Answer::call("exec", json!({ "argv": ["nosuch"] })),
        ]);
        let expected = json!({
            "ok": false, "error_kind": "command_failed", "message": "exit code 3", "state_changed": true,
            "job_id": "j1", "state": "exited", "exit_code": 3, "stdout": "out\n", "stderr": "err\n",
        });
        assert_eq!(failed, expected);
        assert_eq!(literal["stdout"], "f\n");
        assert_has(&literal["stderr"], "$HOME");
        assert_eq!(missing["exit_code"], 127);
    });
}

#[test]
fn a_background_process_does_not_hold_up_the_call_and_a_deadline_keeps_the_output() {
    on_both(|world| {
        let slow = Answer::call(
            "bash",
            json!({ "command": "echo partial; sleep 300 | cat", "timeout_secs": 1 }),
        );
        let [background, slow] = world.call([bash("sleep 300 & echo hi"), slow]);
        assert_eq!([&background["state"], &background["stdout"]], ["exited", "hi\n"]);
        assert_eq!(
            [&slow["state"], &slow["error_kind"], &slow["stdout"]],
            ["timeout", "timeout", "partial\n"]
        );
    });
}

#[test]
fn a_long_command_becomes_a_job_that_takes_input_and_is_joined() {
    on_both(|world| {
        let played = world.converse(FULL, |results| match results {
            [] => Answer::call(
                "bash",
                json!({ "command": "cat > got; echo end", "interactive": true, "wait_secs": 0 }),
            ),
            [started] => job("job_input", started, json!({ "data": "hello", "close": true })),
            [started, _] => job("job_wait", started, json!({})),
            _ => done(),
        });
        let results = played.results();
        let (started, joined) = (&results[0], &results[2]["jobs"][0]);
        assert_eq!((&started["ok"], &started["state"]), (&json!(true), &json!("pending")));
        assert_eq!(
            [&joined["job_id"], &joined["exit_code"], &joined["stdout"]],
            [&started["job_id"], &json!(0), &json!("end\n")]
        );
        assert_eq!(
            (world.read("got"), &played.result["changed"]),
            ("hello".to_owned(), &json!(["got"]))
        );
    });
}

#[test]
fn waiting_for_any_returns_with_the_first_and_a_job_can_be_stopped() {
    let start = |command| Answer::call("bash", json!({ "command": command, "wait_secs": 0 }));
    let wait = Answer::call("job_wait", json!({ "job_ids": ["j1", "j2"], "mode": "any" }));
    let stop = |id| Answer::call("job_stop", json!({ "job_id": id }));
    let [_, _, waited, stopped, unknown] =
        World::new().call([start("sleep 300"), start("true"), wait, stop("j1"), stop("j9")]);
    assert_eq!(
        [&waited["jobs"][0]["state"], &waited["jobs"][1]["state"], &stopped["state"]],
        ["pending", "exited", "stopped"]
    );
    assert_eq!(unknown["error_kind"], "not_found");
}

#[test]
fn a_flood_of_output_is_cut_to_head_and_tail_and_stays_searchable() {
    on_both(|world| {
        let flood = "echo head; yes é€ | head -c 24000000; echo needle; yes é€ | head -c 27000000; echo tail; echo why >&2; exit 1";
        let search = Answer::call("job_output", json!({ "job_id": "j1", "pattern": "needle" }));
        let page = Answer::call("job_output", json!({ "job_id": "j1", "start_byte": 24_000_005 }));
        let [result, found, page] = world.call([bash(flood), search, page]);
        let stdout = result["stdout"].as_str().unwrap();
        assert!(
            stdout.len() < 16 << 10
                && stdout.starts_with("head\n")
                && stdout.ends_with("tail\n")
                && !stdout.contains('\u{fffd}')
        );
        assert_eq!((&result["exit_code"], &result["stderr"]), (&json!(1), &json!("why\n")));
        assert!(
            (51_000_017 - (12 << 10)..51_000_017)
                .contains(&result["omitted_bytes"].as_u64().unwrap())
        );
        assert_eq!(found["matches"][0]["start_byte"], 24_000_005);
        assert!(page["content"].as_str().unwrap().starts_with("needle\n"));
    });
}

#[test]
fn git_and_temporary_files_work_and_leave_nothing_behind() {
    on_both(|world| {
        world.write("f", "one");
        world.commit_all();
        let [first, second, editor] = world.call([
            bash("echo two | tee f > $TMPDIR/note; git commit -qam second; git log >/dev/null"),
            bash("cat $TMPDIR/note"),
            bash("git commit --allow-empty"),
        ]);
        assert_eq!(
            [&first["ok"], &second["stdout"], &editor["state"]],
            [&json!(true), &json!("two\n"), &json!("exited")]
        );
        assert_eq!(
            world.shell("git status --short --ignored; git log -1 --format=%s; ls -A $TMPDIR"),
            "second\n"
        );
    });
}

#[test]
fn commands_get_no_key_and_cannot_read_the_state_or_credentials() {
    on_both(|world| {
        let world = world
            .var("MOCK_LOGIN", KEY)
            .var("DB_PASSWORD", "hunter2-hunter2")
            .var("PLAIN", "visible");
        let world = world.configured("provider: {id: mock, apiKeyEnv: MOCK_LOGIN}");
        world.write("../home/.ssh/id_test", "private key");
        let state = world.path("../state/config.yaml");
        let [variables, files] = world.call([
            bash("echo $MOCK_LOGIN-$DB_PASSWORD-$PLAIN"),
            bash(&format!("cat ~/.ssh/id_test {}", state.display())),
        ]);
        assert_eq!([&variables["stdout"], &files["stdout"]], ["--visible\n", ""]);
    });
}

#[test]
fn the_network_is_closed_until_it_is_granted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "python3 -c \"import socket; socket.create_connection(('127.0.0.1', {}))\"",
        listener.local_addr().unwrap().port()
    );
    on_both(|world| {
        assert_eq!(world.call([bash(&connect)])[0]["ok"], false);
        assert_eq!(
            world.configured("permissions: {network: allow}").call([bash(&connect)])[0]["ok"],
            true
        );
    });
}
