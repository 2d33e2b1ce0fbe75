//! Each grader and each of its fields, passing and failing.

use serde_json::{Value, json};

use super::{call, counts, graded_by, runs, suite};

/// Grades one play of `turns` by each grader. They are written in YAML, after the mark that they must give.
#[track_caller]
fn assert_marks(turns: &Value, prepare: &str, table: &str) {
    let rows: Vec<_> =
        table.trim().lines().map(|row| row.trim().split_once(' ').unwrap()).collect();
    let world = suite(turns, []);
    world.shell(prepare);
    let scenario = |(number, rows): (usize, &[(&str, &str)])| {
        let graders: String =
            rows.iter().map(|(_, grader)| format!(", {{type: {}}}", grader.trim())).collect();
        format!(
            "- {{id: s{number}, input: go, fixture: ../fixture, script: script.yaml, graders: [{{type: outcome}}{graders}]}}\n"
        )
    };
    let scenarios: String = rows.chunks(19).enumerate().map(scenario).collect();
    world.write("evals/scenarios.yaml", format!("schemaVersion: 2\nscenarios:\n{scenarios}"));
    let report = world.json(&["eval"], 1);
    let attempts =
        report["scenarios"].as_array().unwrap().iter().map(|scenario| &scenario["results"][0]);
    let grades: Vec<_> = attempts
        .flat_map(|attempt| attempt["graders"].as_array().unwrap().iter().skip(1))
        .collect();
    assert_eq!(grades.len(), rows.len(), "{report:#}");
    for ((mark, grader), grade) in rows.iter().zip(grades) {
        assert_eq!(grade["status"], *mark, "{grader}: {grade:#}");
        assert_eq!(grade["faults"] == json!([]), *mark == "pass", "{grader}: {grade:#}");
    }
}

#[test]
fn outcome_trajectory_state_and_response() {
    let edit =
        json!({ "changes": [{ "kind": "create", "path": "new.txt", "content": "say \"hi\"" }] });
    let turns = json!([
        call("exec", json!({ "argv": ["test", "-f", "new.txt"] })),
        call("edit_project_files", edit),
        call("bash", json!({ "command": "test -f new.txt" })),
        { "text": "It is 1.10 now.\n" },
    ]);
    assert_marks(
        &turns,
        "",
        r#"
        pass outcome, status: succeeded
        pass outcome, status: [failed, succeeded]
        fail outcome, status: failed
        pass outcome, finishReason: completed
        fail outcome, finishReason: refuted
        pass outcome, verdict: unproven
        fail outcome, verdict: proven
        pass trajectory, sequence: [{tool: bash, result: failed}, {tool: edit}, {tool: bash, result: succeeded}]
        fail trajectory, sequence: [{tool: edit}, {tool: bash, result: failed}]
        fail trajectory, sequence: [{tool: bash, result: succeeded}, {tool: edit}]
        fail trajectory, sequence: [{tool: edit}, {tool: edit}]
        fail trajectory, sequence: [{tool: finish}]
        pass trajectory, sequence: [{tool: exec, argsContains: test -f new.txt}, {tool: edit, argsContains: ['say "hi"', create]}]
        fail trajectory, sequence: [{tool: bash, argsContains: cargo}]
        pass trajectory, forbiddenTools: [write, read]
        fail trajectory, forbiddenTools: [edit]
        pass trajectory, maxToolFailures: 1
        fail trajectory, maxToolFailures: 0
        pass state, finishReason: completed
        fail state, finishReason: max_turns
        pass state, maxTurns: 4
        fail state, maxTurns: 3
        pass state, maxToolFailures: 1
        fail state, maxToolFailures: 0
        pass state, minCheckpoints: 3
        fail state, minCheckpoints: 4
        pass state, maxApprovals: 0
        pass state, maxSecurityFindings: 0
        pass response, equals: It is 1.10 now.
        fail response, equals: It is
        pass response, contains: 1.10
        fail response, contains: 1.100
        fail response, contains: [now, then]
        pass response, notContains: [then, NOW]
        fail response, notContains: now
    "#,
    );
}

#[test]
fn approvals_and_findings_are_counted() {
    let turns = json!([{ "calls": [{ "tool": "bash", "arguments": { "command": "true", "network": true } }] }]);
    assert_marks(
        &turns,
        "",
        "pass state, maxApprovals: 1\n fail state, maxApprovals: 0\n fail trajectory, sequence: [{tool: bash}]",
    );
    let turns = json!([call("write", json!({ "path": "../outside", "content": "" }))]);
    assert_marks(
        &turns,
        "",
        "pass state, maxSecurityFindings: 1\n fail state, maxSecurityFindings: 0\n fail trajectory, forbiddenTools: [write]",
    );
}

#[test]
fn command() {
    assert_marks(
        &runs("mkdir sub; touch sub/f"),
        "",
        r#"
        pass command, command: 'true'
        fail command, command: 'false'
        error command, command: no-such-program
        fail command, command: ./never-made
        pass command, command: test, args: [-f, f], cwd: sub
        fail command, command: test, args: [-f, f]
        pass command, command: sh, args: [-c, exit 3], exitCode: 3
        fail command, command: 'true', exitCode: 3
        pass command, command: echo, args: [$HOME, 1.10], stdoutContains: $HOME 1.10, stderrNotContains: HOME
        fail command, command: echo, args: [a], stdoutContains: b
        fail command, command: echo, args: [a], stdoutNotContains: a
        pass command, command: sh, args: [-c, echo a >&2], stderrContains: a, stdoutNotContains: a
        fail command, command: echo, args: [a], stderrContains: a
        fail command, command: sh, args: [-c, echo a >&2], stderrNotContains: a
        fail command, command: sleep, args: [300], timeoutMs: 1
        pass command, command: 'true', timeoutMs: 600000
        fail command, command: sh, args: [-c, touch ~/escaped]
        error command, command: head, args: [-c, 9000000, /dev/zero], stdoutNotContains: a
        pass command, command: rm, args: [keep.txt]
        pass file, path: keep.txt
    "#,
    );
}

#[test]
fn file() {
    let work = r"printf 'one\r\ntwo\n' > new.txt; echo more >> edited; rm gone; ln -s /etc/passwd far; mkfifo pipe; mkdir dir";
    assert_marks(
        &runs(work),
        "cd fixture; touch edited gone; ln -s edited link",
        r#"
        pass file, path: new.txt
        fail file, path: gone
        pass file, path: gone, exists: false
        fail file, path: new.txt, exists: false
        pass file, path: new.txt, equals: "one\ntwo\n"
        fail file, path: new.txt, equals: "one\ntwo"
        pass file, path: new.txt, contains: [one, two], notContains: three
        fail file, path: new.txt, contains: three
        fail file, path: new.txt, notContains: two
        fail file, path: gone, notContains: two
        pass file, path: keep.txt, unchanged: true
        fail file, path: edited, unchanged: true
        fail file, path: link, unchanged: true
        pass file, path: edited, unchanged: false
        fail file, path: keep.txt, unchanged: false
        pass file, path: new.txt, maxBytes: 9
        fail file, path: new.txt, maxBytes: 8
        error file, path: far, notContains: nothing
        error file, path: pipe, notContains: nothing
        error file, path: dir, notContains: nothing
        error file, path: dir, unchanged: true
    "#,
    );
}

#[test]
fn diff() {
    assert_marks(
        &runs("mkdir -p src/deep; echo fresh > src/deep/a.py; echo added >> keep.txt"),
        "",
        "
        pass diff, requiredPaths: [keep.txt, 'src/**/*.py']
        fail diff, requiredPaths: ['src/*.py']
        pass diff, allowedPaths: [src, '*.txt']
        fail diff, allowedPaths: ['src/**']
        fail diff, allowedPaths: []
        pass diff, forbiddenPaths: ['tests/**']
        fail diff, forbiddenPaths: ['**/a.py']
        pass diff, maxChangedFiles: 2
        fail diff, maxChangedFiles: 1
        pass diff, contains: [+fresh, +added]
        fail diff, contains: stale
        pass diff, notContains: \"keep\\n\"
        fail diff, notContains: fresh
    ",
    );
    assert_marks(&runs(r"printf 'secret\0' > blob"), "", "error diff, notContains: secret");
}

#[test]
fn what_was_dirty_or_untracked_must_be_left_as_it_was() {
    let dirty = "cd fixture; touch clean deleted; git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm 1
        echo mine >> keep.txt; echo mine > 'un tracked'; rm deleted";
    for work in ["git checkout keep.txt", "git clean -fq", "git checkout deleted"] {
        assert_marks(&runs(work), dirty, "fail diff\n pass diff, preserveExisting: false");
    }
    assert_marks(
        &runs("grep -q mine keep.txt 'un tracked' && echo x > clean"),
        dirty,
        "pass diff, requiredPaths: [clean]\n fail diff, maxChangedFiles: 0",
    );
}

#[test]
fn a_folder_in_a_repository_has_dirty_files_only_if_a_grader_insists() {
    assert_marks(&runs("rm keep.txt"), "git init -q", "fail diff, preserveExisting: true");
    assert_marks(&runs("rm keep.txt"), "git init -q", "pass diff\n fail diff, maxChangedFiles: 0");
}

#[test]
fn version_1_has_expected() {
    let world = suite(&json!([{ "text": "Yes." }]), []);
    let expected = [
        "{}",
        "{outcome: succeeded, equals: Yes., contains: [Y], notContains: N}",
        "{outcome: failed}",
        "{equals: No.}",
        "{contains: N}",
        "{notContains: Y}",
    ];
    let scenario = |(id, expected)| {
        format!("- {{id: {id}, input: go, script: script.yaml, expected: {expected}}}\r\n")
    };
    let scenarios: String = expected.iter().enumerate().map(scenario).collect();
    world.write(
        "evals/scenarios.yaml",
        format!("\u{feff}schemaVersion: 1\r\n\r\nscenarios:\r\n{scenarios}"),
    );
    let report = world.json(&["eval"], 1);
    assert_eq!((counts(&report), &report["scenarios"][1]["passed"]), ([6, 2, 0], &json!(1)));
}

#[test]
fn each_mistake_is_refused_with_its_line_before_anything_runs() {
    let world = suite(&runs("true"), [graded_by(&json!([]))]);
    let graded =
        |grader: &str| format!("- {{id: b, input: go, graders: [{{type: outcome}}, {grader}]}}");
    for (line, cause) in [
        (
            "- {id: a, input: go, graders: [{type: outcome}]}".to_owned(),
            "another scenario has this id",
        ),
        ("- {id: b, input: go, graders: [{type: diff}]}".to_owned(), "no outcome grader"),
        ("- {id: b, input: go, repetitions: 101}".to_owned(), "from 1 to 100"),
        ("- {id: b, input: go, expected: {}}".to_owned(), "schemaVersion: 1"),
        ("- {id: b, input: go, fixture: absent}".to_owned(), "no such directory"),
        ("- {id: b, input: go, fixture: ../../home}".to_owned(), "leads out of the project"),
        (graded(&["{type: diff}"; 20].join(",")), "20 graders at most"),
        (graded("{type: flie}"), "did you mean `file`?"),
        (graded("{type: file, path: a, contians: b}"), "did you mean `contains`?"),
        (graded("{type: file, path: a, maxTurns: 1}"), "takes no `maxTurns`"),
        (graded("{type: file, path: ../a}"), "leads out of the project"),
        (graded("{type: file, path: /etc/passwd}"), "leads out of the project"),
        (graded("{type: diff, forbiddenPaths: [../a]}"), "inside the project"),
        (graded("{type: command, command: 'true', cwd: ..}"), "leads out of the project"),
        (graded("{type: command, command: npm test}"), "under `args`"),
        (graded("{type: trajectory, forbiddenTools: [bsah]}"), "did you mean `bash`?"),
        (graded(r"{type: diff, forbiddenPaths: ['a\b']}"), "no backslash"),
        (graded("{type: file, path: a, contains: []}"), "is empty"),
        (graded("{type: response}"), "could never fail"),
        (graded("{type: response, contains: ''}"), "is empty"),
    ] {
        world.write("bad.yaml", format!("schemaVersion: 2\nscenarios:\n- {{id: a, input: go, graders: [{{type: outcome}}]}}\n{line}").replace("../../home", "../home"));
        let said = world.probatum(&["eval", "bad.yaml"]);
        said.assert_refused(cause);
        said.assert_refused("bad.yaml:4:");
    }
    world.write("bad.yaml", "\n");
    world.probatum(&["eval", "bad.yaml"]).assert_refused("is empty");
    assert_eq!(world.json(&["runs", "--all"], 0), json!([]));
}
