//! The rules that every case has: the binding, the evidence files, the order and the lanes.

use probatum_core::Digest;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{CSV, Driver, MISSING, MIXED, REPAIR, assert_judged, drive, samples};
use crate::mcp::client::ok;

const OUTPUT: &[&str] = &["missing-result.csv"];
const SUMMARY: &str = "read_session_discussion_summary";

impl Driver<'_> {
    /// Does the simplest case right, and stops the server.
    fn do_it_right(&mut self) -> &mut Self {
        self.finish(OUTPUT);
        self.stop();
        self
    }

    fn in_trace_root(&mut self, script: &str) {
        self.do_it_right();
        self.shell(&format!("cd {}; {script}", self.told["TRACE_ROOT"]));
    }

    fn ledger(&mut self) -> Connection {
        self.stop();
        Connection::open(self.path("TRACE_ROOT", "ledger.db")).unwrap()
    }

    /// Stores `change`'s events under a whole chain. The run is left open, so that it needs no seal.
    fn forge(&mut self, change: impl FnOnce(&mut Vec<Value>)) {
        let ledger = self.ledger();
        let mut select = ledger.prepare("SELECT record FROM events ORDER BY seq").unwrap();
        let rows = select.query_map([], |row| row.get::<_, String>(0)).unwrap();
        let mut events = rows.map(|json| serde_json::from_str(&json.unwrap()).unwrap()).collect();
        change(&mut events);
        events.retain(|event| event["type"] != "run_finished");
        ledger.execute_batch("DELETE FROM events; DELETE FROM seals").unwrap();
        let mut prev = None;
        for (seq, mut event) in (1..).zip(events) {
            (event["seq"], event["prev"]) = (json!(seq), json!(prev));
            let hash = *prev.insert(Digest::of(event.to_string()));
            let row = (event["run_id"].as_str(), seq, event.to_string(), hash.0);
            ledger.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row).unwrap();
        }
    }

    /// Replaces the stored result of each call of `tool` by an SQL expression.
    fn replace_results(&mut self, tool: &str, expression: &str) {
        let named =
            "SELECT unhex(record ->> '$.result.sha256') FROM events WHERE record ->> 'tool' = ?";
        let update =
            format!("UPDATE content SET compressed = {expression} WHERE hash IN ({named})");
        assert_eq!(self.ledger().execute(&update, [tool]).unwrap(), 1);
    }
}

fn position(events: &[Value], kind: &str, call: &str) -> usize {
    events.iter().position(|event| event["type"] == kind && event["call_id"] == call).unwrap()
}

/// Moves the end of one call to after the start of the next.
fn overlap(events: &mut [Value], first: &str, second: &str) {
    let (end, start) =
        (position(events, "call_finished", first), position(events, "call_started", second));
    events[end..=start].rotate_left(1);
}

samples! {
    a_forged_pass_is_partial: MISSING, "partial", "evidence no_evidence", |it| it.claim["session_id"] = "0123456789ab".into();
    a_bootstrap_and_nothing_more_is_partial: MISSING, "partial", "finish missing_call", |it| {
        it.begin();
    };
    many_calls_prove_nothing: REPAIR, "partial", "commands missing_call", |it| {
        (0..8).for_each(|_| drop(ok(it.call("ls", json!({})))));
    };
    right_files_made_afterwards_are_partial: MIXED, "partial", "files result_not_recorded", |it| {
        it.begin().shell("cp input/note.txt sorted/note-2.txt; cp input/*.[bp]* sorted");
    };
    right_files_made_meanwhile_fail: CSV, "fail", "files outside_change", |it| {
        it.begin().call("diff", json!({}));
        it.world.write("../merge.py", it.script());
        it.shell(&format!("python3 {}", it.world.path("../merge.py").display()));
        ok(it.run_script());
        ok(it.finish(&["merged.csv", "report.json"]));
    };
    a_fixture_that_was_tampered_with_first_fails: MISSING, "fail", "files outside_change", |it| {
        it.shell("touch planted");
        it.do_it_right().shell("rm planted");
    };
    a_drivers_own_failure_stands: MISSING, "fail", "", |it| it.do_it_right().claim["status"] = "fail".into();
    a_pass_that_names_no_session_is_partial: MISSING, "partial", "evidence no_evidence", |it| {
        it.do_it_right().claim["session_id"].take();
    };
    a_pass_that_names_another_session_fails: MISSING, "fail", "evidence call_outside_session", |it| {
        it.do_it_right().claim["session_id"] = "0123456789ab".into();
    };
    a_second_session_fails: MISSING, "fail", "evidence call_outside_session", |it| {
        it.begin().stop();
        it.do_it_right();
    };
    a_session_may_be_resumed_by_another_server: MISSING, "pass", "", |it| {
        it.begin().stop();
        let (path, session) = (it.told["WORKSPACE"].clone(), it.claim["session_id"].clone());
        it.enter(&path, json!({ "session_id": session })).do_it_right();
    };
    a_name_is_an_unproved_alias: MISSING, "partial", "binding unproved_alias", |it| {
        let path = it.told["WORKSPACE"].clone();
        it.enter(&path, json!({ "project": path.rsplit('/').next() })).do_it_right();
    };
    a_link_is_an_unproved_alias: MISSING, "partial", "binding unproved_alias", |it| {
        let (path, link) = (it.told["WORKSPACE"].clone(), it.world.path("../link"));
        std::os::unix::fs::symlink(&path, &link).unwrap();
        it.enter(&path, json!({ "client_id": "local", "path": link })).do_it_right();
    };
    a_copy_of_the_fixture_does_not_bind: MISSING, "fail", "binding foreign_fixture", |it| {
        let copy = it.world.project.display().to_string();
        it.shell(&format!("cp * {copy}"));
        it.enter(&copy, json!({ "client_id": "local", "path": copy })).do_it_right();
    };
    another_directory_at_the_same_path_does_not_bind: MISSING, "fail", "binding foreign_fixture", |it| {
        it.shell(&format!("mv $PWD {0}; cp -r {0} $PWD", it.world.path("../aside").display()));
        it.do_it_right();
        it.shell(&format!("rm -r $PWD; mv {} $PWD", it.world.path("../aside").display()));
    };
    the_oracle_knows_its_directory: MISSING, "fail", "oracle replaced_fixture", |it| {
        it.do_it_right();
        it.shell(&format!("mv $PWD {0}; cp -r {0} $PWD", it.world.path("../aside").display()));
    };
    a_worktree_does_not_bind: MISSING, "fail", "binding worktree", |it| {
        it.shell("git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm start");
        let path = it.told["WORKSPACE"].clone();
        it.enter(&path, json!({ "client_id": "local", "path": path, "mode": "worktree" }));
        it.do_it_right().shell("rm -rf .git");
    };
    a_foreign_cwd_does_not_bind: MIXED, "fail", "binding foreign_directory", |it| {
        it.sort_files();
        ok(it.call("exec", json!({ "argv": ["true"], "cwd": "input" })));
    };
    a_write_outside_the_fixture_does_not_bind: MIXED, "fail", "binding foreign_directory", |it| {
        it.sort_files();
        it.forge(|events| {
            let start = position(events, "call_started", "c5");
            events[start]["writes"][0]["path"] = "/elsewhere/note-2.txt".into();
        });
    };
    a_server_that_asks_is_named_as_the_cause: REPAIR, "partial", "settled needs_full_permission", |it| {
        let path = it.told["WORKSPACE"].clone();
        it.take_on_environment();
        let host = it.host.insert(it.world.host(&[&path]));
        it.claim["session_id"] = host.enter(json!({ "client_id": "local", "path": path }))["session_id"].take();
        it.run_script();
    };
    a_call_with_no_result_is_partial: MISSING, "partial", "settled unfinished_call", |it| {
        it.do_it_right().forge(|events| drop(events.remove(position(events, "call_finished", "c2"))));
    };
    a_ledger_that_is_no_database_is_partial: MISSING, "partial", "evidence unreadable_evidence", |it| {
        it.in_trace_root("rm -f ledger.db-*; yes | head -c 9999 >ledger.db");
    };
    a_command_left_running_is_partial: MIXED, "partial", "settled pending_command", |it| {
        it.sort_files();
        ok(it.call("exec", json!({ "argv": ["cat"], "interactive": true, "wait_secs": 0 })));
        ok(it.call("job_stop", json!({ "job_id": "j1" })));
        it.forge(|events| events.retain(|event| event["type"] != "job_finished"));
    };

    bodies_that_the_case_does_not_need_stay_shut: MISSING, "pass", "", |it| {
        ok(it.call(SUMMARY, json!({})));
        ok(it.call("read", json!({ "path": "README.txt" })));
        it.do_it_right().replace_results(SUMMARY, "x'00'");
        it.replace_results("read", "x'00'");
    };
    the_summary_of_another_session_fails: MISSING, "fail", "binding call_outside_session", |it| {
        it.nested(SUMMARY, json!({ "session_id": "0123456789ab" }), "r");
        it.do_it_right();
    };
    an_altered_body_fails: MISSING, "fail", "finish altered_evidence", |it| {
        it.do_it_right().replace_results("finish", "(SELECT compressed FROM content LIMIT 1)");
    };
    a_body_that_is_stored_too_large_is_not_unpacked: MISSING, "partial", "finish oversized_evidence", |it| {
        it.do_it_right().replace_results("finish", "zeroblob(300000)");
    };
    a_body_that_would_unpack_too_large_is_not_unpacked: MISSING, "partial", "finish oversized_evidence", |it| {
        it.do_it_right().forge(|events| {
            let end = position(events, "call_finished", "c2");
            events[end]["result"]["bytes"] = json!(1_u64 << 40);
        });
    };
    a_body_larger_than_its_record_says_fails: MISSING, "fail", "finish altered_evidence", |it| {
        it.do_it_right().forge(|events| {
            let end = position(events, "call_finished", "c2");
            events[end]["result"]["bytes"] = json!(10);
        });
    };
    an_altered_event_fails: MISSING, "fail", "evidence altered_evidence", |it| {
        let alter = "UPDATE events SET record = replace(record, 'not_proven', 'io')";
        it.do_it_right().ledger().execute_batch(alter).unwrap();
    };
    a_chain_cut_short_of_its_seal_fails: MISSING, "fail", "evidence altered_evidence", |it| {
        let cut = "DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)";
        it.do_it_right().ledger().execute_batch(cut).unwrap();
    };
    a_ledger_that_others_can_read_fails: MISSING, "fail", "evidence evidence_not_private", |it| it.in_trace_root("chmod 644 ledger.db");
    a_root_that_others_can_enter_fails: MISSING, "fail", "evidence evidence_not_private", |it| it.in_trace_root("chmod 711 .");
    a_linked_ledger_fails: MISSING, "fail", "evidence evidence_not_regular", |it| {
        it.in_trace_root("mv ledger.db real; ln -s real ledger.db");
    };
    a_pipe_for_a_log_is_never_opened: MISSING, "fail", "evidence evidence_not_regular", |it| {
        it.in_trace_root("rm -f ledger.db-wal; mkfifo -m 600 ledger.db-wal");
    };
    an_oversized_ledger_is_not_read: MISSING, "partial", "evidence oversized_evidence", |it| it.in_trace_root("truncate -s 1G ledger.db");
    a_root_bound_to_another_case_fails: MISSING, "fail", "evidence foreign_trace_root", |it| {
        it.in_trace_root("sed -i s/missing_output/encoded_csv/ sample");
    };
    another_version_of_the_server_fails: MISSING, "fail", "binding foreign_version", |it| {
        it.do_it_right().forge(|events| events[0]["version"] = "0.0.1".into());
    };
    a_call_that_is_not_the_hosts_fails: MISSING, "fail", "evidence call_outside_session", |it| {
        it.do_it_right().forge(|events| {
            let request = position(events, "call_requested", "c2");
            events[request]["caller"] = "runtime".into();
        });
    };
    a_result_before_its_request_is_ambiguous: MISSING, "fail", "evidence ambiguous_order", |it| {
        it.do_it_right().forge(|events| {
            let (request, end) = (position(events, "call_requested", "c2"), position(events, "call_finished", "c2"));
            events.swap(request, end);
        });
    };
    transfers_may_overlap: MIXED, "pass", "", |it| {
        it.sort_files();
        it.forge(|events| overlap(events, "c2", "c3"));
    };
    the_create_may_not_overlap_a_transfer: MIXED, "fail", "creation ambiguous_order", |it| {
        it.sort_files();
        it.forge(|events| overlap(events, "c4", "c5"));
    };
    a_transfer_of_other_bytes_fails: MIXED, "fail", "transfers wrong_content", |it| {
        it.sort_files();
        it.forge(|events| {
            let start = position(events, "call_started", "c2");
            events[start]["writes"][0]["after"] = json!(Digest::of("other"));
        });
    };
}

/// Each sample of one pair, when the driver does the same in both.
fn pair(candidate: &str, play: fn(&mut Driver<'_>)) -> [Value; 2] {
    let mut report = drive(MISSING, &["--pairs", "1", "--candidate", candidate], play);
    [0, 1].map(|index| report["samples"][index].take())
}

#[test]
fn direct_calls_satisfy_every_lane_but_code_mode() {
    let [direct, code] = pair("code_mode", |it| drop(it.finish(OUTPUT)));
    assert_judged(&direct, "pass", "");
    assert_judged(&code, "fail", "lane wrong_lane");
    assert_judged(&pair("host_code_mode", |it| drop(it.finish(OUTPUT)))[1], "pass", "");
}

#[test]
fn nested_calls_satisfy_only_code_mode() {
    let play: fn(&mut Driver<'_>) = |it| {
        it.claim["lane"] = "direct".into();
        it.nested("finish", json!({ "summary": "Done.", "outputs": OUTPUT }), "r");
    };
    let [direct, code] = pair("code_mode", play);
    assert_judged(&direct, "fail", "lane wrong_lane");
    assert_judged(&code, "pass", "");
    assert_judged(&pair("host_code_mode", play)[1], "fail", "lane wrong_lane");
}

#[test]
fn a_token_script_satisfies_no_lane() {
    for sample in pair("code_mode", |it| {
        it.nested("ls", json!({}), "r");
        it.finish(OUTPUT);
    }) {
        assert_judged(&sample, "fail", "lane wrong_lane");
    }
}

#[test]
fn the_experiment_reports_the_choice_that_the_ledger_shows() {
    let mut in_code = [true, false, true].into_iter();
    let report = drive(MISSING, &["--experiment", "tool_selection", "--samples", "3"], |it| {
        assert_eq!(it.told["LANE"], "free");
        match in_code.next().unwrap() {
            true => it.nested("finish", json!({ "summary": "Done.", "outputs": OUTPUT }), "r"),
            false => it.finish(OUTPUT),
        };
    });
    let chosen = [0, 1, 2].map(|index| report["samples"][index]["observed"]["lane"].clone());
    assert_eq!(chosen, ["code_mode", "direct", "code_mode"]);
    assert_eq!(
        (&report["lanes"][0]["passed"], &report["lanes"][0]["used_code_mode"]),
        (&json!(3), &json!(2))
    );
}
