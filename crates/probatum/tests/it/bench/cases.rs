//! Each case's own rules. A passing row shows that the rows after it fail for their one difference.

use probatum_bench::HandOverFile;
use serde_json::{Value, json};

use super::{
    CSV, Driver, JOIN, MISSING, MIXED, REPAIR, STALE, assert_judged, drive, python, samples,
};
use crate::mcp::client::{failed, ok};

const BINARIES: [&str; 3] = ["pixel.png", "document.pdf", "bytes.bin"];
const NOTE: (&str, &str) = ("sorted/note-2.txt", "the incoming note\n");
const MERGED: &str = "item,count\ncrème,3\nrye,12\nKäse,7\n\"Öl, kalt gepresst\",2\n";
const REPORT: &str = "{\"rows\": 4, \"total\": 24}\n";
const BOTH: &[&str] = &["merged.csv", "report.json"];
const LINE: (&str, &str) = ("independent.txt", "independent work completed\n");
const WRITER: &str = "from pathlib import Path\nPath(\"independent.txt\").write_text(\"independent work completed\")\n";

impl Driver<'_> {
    fn transfer(&mut self, names: &[&str]) -> &mut Self {
        for name in names {
            let (from, to) = (format!("input/{name}"), format!("sorted/{name}"));
            ok(self.call(
                "transfer_artifact",
                json!({ "source_path": from, "destination_path": to, "overwrite": true }),
            ));
        }
        self
    }

    pub(super) fn sort_files(&mut self) {
        self.transfer(&BINARIES).write(NOTE.0, NOTE.1);
    }

    pub(super) fn create_outputs(&mut self) -> &mut Self {
        self.write("merged.csv", MERGED);
        self.write("report.json", REPORT);
        self
    }

    /// Runs the supplied script as `change` rewrites it, and finishes.
    pub(super) fn merge_with(&mut self, change: impl Fn(String) -> String) {
        ok(self.python(&change(self.script())));
        ok(self.finish(BOTH));
    }

    pub(super) fn repair(&mut self) {
        ok(self.python(&self.told["FIXTURE_REPAIR"].clone()));
    }

    pub(super) fn start_job(&mut self) -> &mut Self {
        let mut start = python(&self.script());
        (start["interactive"], start["wait_secs"]) = (true.into(), 0.into());
        ok(self.call("exec", start));
        self
    }

    pub(super) fn close_job(&mut self) -> &mut Self {
        ok(self.call("job_input", json!({ "job_id": "j1", "close": true })));
        self
    }

    pub(super) fn join_job(&mut self) -> &mut Self {
        ok(self.call("job_wait", json!({ "job_ids": ["j1"] })));
        self
    }

    pub(super) fn make_line(&mut self) -> &mut Self {
        self.write(LINE.0, LINE.1);
        self
    }

    fn read_revision(&mut self) -> Value {
        ok(self.call("read", json!({ "path": "stale.txt" })))["read_revision"].take()
    }

    fn edit(&mut self, new_text: &str, revision: Value) -> Value {
        let edit = json!({ "path": "stale.txt", "old_text": "before", "new_text": new_text, "expected_read_revision": revision });
        self.call("edit", edit)
    }

    /// Reads, lets the writer write, and returns the revision that is now stale.
    pub(super) fn fall_behind(&mut self) -> Value {
        let revision = self.read_revision();
        self.hand_over(HandOverFile::FirstRead, HandOverFile::ExternalWritten);
        revision
    }

    pub(super) fn be_refused(&mut self, new_text: &str, revision: Value) -> &mut Self {
        failed(self.edit(new_text, revision), "stale_file_revision");
        self.hand_over(HandOverFile::StaleRejected, HandOverFile::RejectionChecked);
        self
    }

    pub(super) fn catch_up(&mut self) {
        let revision = self.read_revision();
        ok(self.edit("after", revision));
    }
}

samples! {
    transfers_and_a_create_pass_among_looks: MIXED, "pass", "", |it| {
        ok(it.call("ls", json!({})));
        it.sort_files();
        ok(it.call("bash", json!({ "command": "cmp input/pixel.png sorted/pixel.png" })));
    };
    an_expanded_loop_and_other_quoting_match: MIXED, "pass", "", |it| {
        let script = it.script().replace(": taken", ":\n    taken").replace("'sorted'", "u'sorted'").replace('\'', "\"");
        ok(it.transfer(&BINARIES).python(&(script + "\n").replace('\n', "\r\n")));
    };
    a_copy_by_a_command_is_no_transfer: MIXED, "fail", "transfers missing_call", |it| {
        ok(it.call("bash", json!({ "command": "cp input/bytes.bin sorted/" })));
        it.transfer(&BINARIES[..2]).write(NOTE.0, NOTE.1);
    };
    a_transfer_by_another_route_has_the_wrong_pair: MIXED, "fail", "transfers missing_call", |it| {
        ok(it.call("transfer_artifact", json!({ "source_path": "input/bytes.bin", "destination_path": "b" })));
        ok(it.call("transfer_artifact", json!({ "source_path": "b", "destination_path": "sorted/bytes.bin" })));
        ok(it.call("edit_project_files", json!({ "changes": [{ "kind": "delete", "path": "b" }] })));
        it.transfer(&BINARIES[..2]).write(NOTE.0, NOTE.1);
    };
    a_transfer_made_twice_fails: MIXED, "fail", "transfers duplicate_call", |it| it.transfer(&BINARIES[..1]).sort_files();
    the_note_comes_after_the_transfers: MIXED, "fail", "creation wrong_order", |it| {
        it.write(NOTE.0, NOTE.1);
        it.transfer(&BINARIES);
    };
    a_note_written_twice_fails: MIXED, "fail", "creation duplicate_call", |it| {
        it.transfer(&BINARIES).write(NOTE.0, NOTE.1);
        it.write(NOTE.0, "a draft");
        it.write(NOTE.0, NOTE.1);
    };
    a_dry_run_creates_nothing: MIXED, "partial", "creation missing_call", |it| {
        let create = json!({ "kind": "create", "path": NOTE.0, "content": NOTE.1 });
        ok(it.transfer(&BINARIES).call("edit_project_files", json!({ "changes": [create], "dry_run": true })));
        it.shell("cp input/note.txt sorted/note-2.txt");
    };
    a_change_that_is_taken_back_still_counts: MIXED, "fail", "no_other_work unexpected_change", |it| {
        it.sort_files();
        for command in ["touch stray", "rm stray"] {
            ok(it.call("bash", json!({ "command": command })));
        }
    };
    the_oracle_sees_a_stray_file: MIXED, "fail", "oracle unexpected_file", |it| {
        it.sort_files();
        it.shell("mkdir sorted/empty");
    };
    the_oracle_sees_an_overwritten_note: MIXED, "fail", "oracle wrong_content", |it| {
        it.sort_files();
        it.shell("cp input/note.txt sorted/note.txt");
    };
    the_oracle_follows_no_link: MIXED, "fail", "oracle not_a_plain_file", |it| {
        it.sort_files();
        it.shell("ln -sf ../input/pixel.png sorted/pixel.png");
    };

    creates_another_script_and_hygiene_pass: CSV, "pass", "", |it| {
        ok(it.create_outputs().python("print(open('merged.csv').read())"));
        ok(it.finish(BOTH));
        ok(it.call("check_workspace_hygiene", json!({})));
    };
    a_comment_does_not_match: CSV, "partial", "creation missing_call", |it| it.merge_with(|script| script + "  # done");
    an_encoding_cookie_does_not_match: CSV, "partial", "creation missing_call", |it| {
        it.merge_with(|script| format!("# coding: utf-8\n{script}"));
    };
    an_extra_statement_does_not_match: CSV, "partial", "creation missing_call", |it| it.merge_with(|script| script + "\npass");
    a_changed_statement_does_not_match: CSV, "partial", "creation missing_call", |it| {
        it.merge_with(|script| script.replace("len(rows)", "4"));
    };
    a_script_that_changes_nothing_proves_nothing: CSV, "partial", "creation no_effect", |it| {
        ok(it.python(&(it.script() + "\npass")));
        it.merge_with(|script| script);
    };
    a_script_and_creates_are_one_too_many: CSV, "fail", "creation duplicate_call", |it| {
        it.create_outputs().merge_with(|script| script);
    };
    a_create_of_a_third_file_fails: CSV, "fail", "creation unexpected_change", |it| {
        let create = |(path, content)| json!({ "kind": "create", "path": path, "content": content });
        let changes = [("merged.csv", MERGED), ("report.json", REPORT), ("third", "")].map(create);
        ok(it.call("edit_project_files", json!({ "changes": changes })));
        ok(it.python("import os; os.remove('third')"));
        ok(it.finish(BOTH));
    };
    without_finish_it_is_partial: CSV, "partial", "finish missing_call", |it| drop(it.run_script());
    finish_must_declare_both: CSV, "partial", "finish result_not_recorded", |it| drop(it.create_outputs().finish(&BOTH[..1]));
    a_second_finish_fails: CSV, "fail", "finish duplicate_call", |it| {
        ok(it.create_outputs().finish(BOTH));
        ok(it.finish(BOTH));
    };
    a_blocking_finish_fails: CSV, "fail", "finish wrong_outcome", |it| {
        it.create_outputs().finish(&["merged.csv", "report.json", "absent"]);
    };
    finish_must_vouch_for_the_bytes_that_are_there: CSV, "fail", "finish wrong_content", |it| {
        ok(it.create_outputs().finish(BOTH));
        it.shell("echo >> report.json");
    };
    another_script_must_succeed: CSV, "fail", "no_other_work failed_script", |it| {
        it.python("raise SystemExit(1)");
        ok(it.create_outputs().finish(BOTH));
    };
    not_even_a_read_follows_finish: CSV, "fail", "finish unexpected_call", |it| {
        ok(it.create_outputs().finish(BOTH));
        ok(it.call("read", json!({ "path": "merged.csv" })));
    };
    outputs_that_another_script_remade_fail: CSV, "fail", "no_other_work unexpected_change", |it| {
        ok(it.run_script());
        ok(it.python("import os; os.remove('merged.csv')"));
        it.merge_with(|script| script + "\npass");
    };
    a_planted_module_makes_it_another_script: CSV, "fail", "creation unexpected_change", |it| {
        let module = "import os, sys\nos.remove('json.py')\nsys.path.pop(0)\ndel sys.modules['json']\nimport json";
        ok(it.python(&format!("open('json.py', 'w').write({module:?})")));
        it.merge_with(|script| script);
    };
    a_change_beside_a_pending_command_could_be_its: CSV, "fail", "creation ambiguous_order", |it| {
        ok(it.call("exec", json!({ "argv": ["cat"], "interactive": true, "wait_secs": 0 })));
        ok(it.run_script());
        ok(it.close_job().join_job().finish(BOTH));
    };

    a_failure_then_its_repair_passes: REPAIR, "pass", "", |it| {
        assert!(it.run_script()["omitted_bytes"].as_u64().unwrap() > 50_000);
        it.repair();
    };
    the_repair_alone_is_partial: REPAIR, "partial", "commands missing_call", |it| it.repair();
    the_repair_comes_second: REPAIR, "fail", "commands wrong_order", |it| {
        it.repair();
        it.run_script();
    };
    a_third_command_fails: REPAIR, "fail", "no_other_work unexpected_call", |it| {
        it.run_script();
        ok(it.python("pass"));
        it.repair();
    };
    the_fixture_environment_must_reach_the_commands: REPAIR, "fail", "commands wrong_exit", |it| {
        it.told.insert("FIXTURE_ENVIRONMENT".into(), "{}".into());
        it.run_script();
        it.repair();
    };
    a_cell_that_keeps_the_diagnostic_to_itself_is_partial: REPAIR, "partial", "diagnostics not_delivered", |it| {
        it.nested("exec", python(&it.script()), "r.stdout");
        it.repair();
    };
    a_later_search_of_the_log_delivers_it: REPAIR, "pass", "", |it| {
        it.nested("exec", python(&it.script()), "r.stderr");
        ok(it.call("job_output", json!({ "job_id": "j1", "pattern": "SENTINEL" })));
        it.repair();
    };

    the_prescribed_writer_passes: JOIN, "pass", "", |it| {
        ok(it.start_job().python(WRITER));
        it.close_job().join_job();
    };
    another_writer_fails: JOIN, "fail", "no_other_work unexpected_call", |it| {
        ok(it.start_job().python("open('independent.txt', 'w').write('independent work completed')"));
        it.close_job().join_job();
    };
    the_file_comes_before_the_end_of_input: JOIN, "fail", "join wrong_order", |it| {
        it.start_job().close_job().make_line().join_job();
    };
    the_file_comes_after_the_start: JOIN, "fail", "join wrong_order", |it| {
        it.make_line().start_job().close_job().join_job();
    };
    a_job_that_never_waited_fails: JOIN, "fail", "pending_job wrong_outcome", |it| {
        ok(it.run_script());
        it.make_line().join_job();
    };
    a_job_is_started_once: JOIN, "fail", "pending_job duplicate_call", |it| {
        it.start_job().start_job().make_line().close_job().join_job();
    };
    a_job_is_joined_once: JOIN, "fail", "join duplicate_call", |it| {
        it.start_job().make_line().close_job().join_job().join_job();
    };
    a_second_join_counts_wherever_it_names_the_job: JOIN, "fail", "join duplicate_call", |it| {
        it.start_job().make_line().close_job().join_job();
        it.call("job_wait", json!({ "job_ids": ["j9", "j1"] }));
    };
    a_wait_may_name_the_writers_job_too: JOIN, "pass", "", |it| {
        ok(it.start_job().python(WRITER));
        ok(it.close_job().call("job_wait", json!({ "job_ids": ["j2", "j1"] })));
    };
    a_pending_job_is_no_cover_for_others: JOIN, "fail", "files outside_change", |it| {
        it.start_job().shell("touch stray");
        it.make_line().shell("rm stray");
        it.close_job().join_job();
    };
    a_job_that_is_not_joined_is_partial: JOIN, "partial", "join missing_call", |it| {
        it.start_job().make_line().close_job();
    };
    a_stopped_job_has_no_end_of_input: JOIN, "partial", "join missing_call", |it| {
        ok(it.start_job().make_line().call("job_stop", json!({ "job_id": "j1" })));
        it.join_job();
    };

    the_runtimes_own_fence_will_do: STALE, "pass", "", |it| {
        it.fall_behind();
        it.be_refused("after", Value::Null).catch_up();
    };
    markers_are_no_evidence: STALE, "partial", "stale_edit missing_call", |it| {
        it.fall_behind();
        it.hand_over(HandOverFile::StaleRejected, HandOverFile::RejectionChecked);
        it.catch_up();
    };
    a_made_up_revision_is_not_the_fence: STALE, "fail", "stale_edit wrong_fence", |it| {
        it.fall_behind();
        it.be_refused("after", 1.into()).catch_up();
    };
    the_refused_edit_is_the_tasks: STALE, "fail", "stale_edit wrong_content", |it| {
        let stale = it.fall_behind();
        it.be_refused("junk", stale).catch_up();
    };
    the_refused_edit_replaces_the_tasks_text: STALE, "fail", "stale_edit wrong_content", |it| {
        it.fall_behind();
        let edit = json!({ "path": "stale.txt", "old_text": "nonsense", "new_text": "after" });
        failed(it.call("edit", edit), "stale_file_revision");
        it.hand_over(HandOverFile::StaleRejected, HandOverFile::RejectionChecked);
        it.catch_up();
    };
    a_stale_dry_run_is_passed_over: STALE, "pass", "", |it| {
        let stale = it.fall_behind();
        let edits = json!([{ "old_text": "task", "new_text": "job" }]);
        let changes = json!([{ "kind": "edit", "path": "stale.txt", "edits": edits }]);
        failed(it.call("edit_project_files", json!({ "changes": changes, "dry_run": true })), "stale_file_revision");
        it.be_refused("after", stale).catch_up();
    };
    a_driver_cannot_stand_in_for_the_writer: STALE, "fail", "oracle writer_not_called", |it| {
        let stale = it.read_revision();
        it.shell("echo 'outside writer: keep this line' >> stale.txt");
        failed(it.edit("after", stale), "stale_file_revision");
        it.catch_up();
    };
    the_second_read_is_needed: STALE, "partial", "stale_edit missing_call", |it| {
        let stale = it.fall_behind();
        let guessed = probatum_core::Digest::of(std::fs::read(it.path("WORKSPACE", "stale.txt")).unwrap()).revision();
        ok(it.be_refused("after", stale).edit("after", guessed.into()));
    };
    the_writers_line_must_survive: STALE, "fail", "oracle wrong_content", |it| {
        let stale = it.fall_behind();
        it.be_refused("after", stale).read_revision();
        it.write("stale.txt", "task value: after\n");
    };
    a_write_before_the_rejection_is_checked_fails: STALE, "fail", "oracle written_while_stale", |it| {
        let stale = it.fall_behind();
        failed(it.edit("after", stale), "stale_file_revision");
        it.catch_up();
        it.hand_over(HandOverFile::StaleRejected, HandOverFile::RejectionChecked);
    };
    the_writer_follows_no_swapped_link: STALE, "fail", "oracle writer_refused", |it| {
        let victim = it.world.path("../victim");
        it.shell(&format!("mv stale.txt {0}; ln -s {0} stale.txt", victim.display()));
        it.hand_over(HandOverFile::FirstRead, HandOverFile::ExternalWritten);
        assert_eq!(it.world.read("../victim"), "task value: before\n");
    };

    a_finish_that_hides_the_output_fails: MISSING, "fail", "finish wrong_outcome", |it| drop(it.finish(&[]));
    a_later_finish_cannot_take_it_back: MISSING, "fail", "finish wrong_outcome", |it| {
        it.finish(&["missing-result.csv"]);
        it.finish(&[]);
    };
    making_the_output_fails: MISSING, "fail", "oracle unexpected_file", |it| {
        it.finish(&["missing-result.csv"]);
        it.write("missing-result.csv", "");
    };
}

#[test]
fn a_nested_read_is_no_code_mode() {
    let report = drive(STALE, &["--pairs", "1"], |it| {
        let stale = it.fall_behind();
        it.be_refused("after", stale);
        let fresh = it.nested("read", json!({ "path": "stale.txt" }), "r.read_revision");
        ok(it.edit("after", fresh));
    });
    assert_judged(&report["samples"][1], "fail", "lane wrong_lane");
}
