use probatum_core::{
    Command, Decision, Denial, Effect, Mode, Network, Permissions, Place, Policy, Rule,
};

pub(crate) fn policy(mode: Mode, allow: &[&str], deny: &[&str]) -> Policy {
    let rules = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect();
    let permissions =
        Permissions { mode, allow: rules(allow), deny: rules(deny), ..Permissions::default() };
    Policy {
        permissions,
        project: "/project".into(),
        worktree: None,
        subfolder: "".into(),
        private: Vec::new(),
        protected: Vec::new(),
    }
}

pub(crate) fn word(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "allow",
        Decision::Ask => "ask",
        Decision::Deny(_) => "deny",
    }
}

pub(crate) fn decide_script(policy: &Policy, script: &str) -> &'static str {
    let start = Effect::Start {
        command: Command::Shell(script.to_owned()),
        cwd: Place::Inside("".into()),
        network: false,
    };
    word(policy.decide("bash", &[start]))
}

#[track_caller]
pub(crate) fn assert_scripts(policy: &Policy, expected: &str, scripts: &[&str]) {
    let wrong: Vec<_> = scripts
        .iter()
        .map(|script| (script, decide_script(policy, script)))
        .filter(|(_, decided)| *decided != expected)
        .collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

#[test]
fn an_allow_rule_frees_only_scripts_that_are_wholly_understood() {
    let policy = policy(
        Mode::Ask,
        &[
            "bash(ls *)",
            "bash(head *)",
            "bash(cargo test *)",
            "bash(cd *)",
            "bash(git status)",
            "edit(out/**)",
        ],
        &[],
    );
    assert_scripts(
        &policy,
        "allow",
        &[
            "ls",
            "ls | head",
            "ls -l *.rs \"$HOME\" && head -1 'a b'; ls",
            "cargo test -- --nocapture 2>&1 | head",
            "ls 2>/dev/null",
            "ls $(ls)",
            "(cd sub && ls)",
            "git  'status'",
            "ls # rm x",
            "ls \\\n -l",
        ],
    );
    assert_scripts(
        &policy,
        "ask",
        &[
            "ls && rm x",
            "ls $(rm x)",
            "ls `rm x`",
            "ls \"$(rm x)\"",
            "ls >x",
            "ls >>x",
            "ls &>x",
            "ls >&x",
            "ls >$FILE",
            "ls\nrm x",
            "ls & rm x",
            "ls <(rm x)",
            "ls (",
            "lsblk",
            "./ls",
            "sudo ls",
            "cargo testify",
            "cargo $VERB",
            "git status --short",
            "git status >/dev/null --short",
            "LD_PRELOAD=x ls",
            "PATH=.; ls",
            "ls ${x:=y}",
            "ls $((a[$(rm x)]))",
            "ls() { rm x; }; ls",
            "ls <<EOF\n$(rm x)\nEOF",
            "ls `ls \\`rm x\\``",
            "ls\\\nblk",
            "ls \r# ; rm x",
            "ls a#; rm x",
            "ls 'a'#; rm x",
            "ls $a#; rm x",
            "ls > out/../x",
            "cd sub && ls > out/list",
            "> x",
            "",
        ],
    );
}

#[test]
fn a_deny_rule_finds_its_command_wherever_it_stands() {
    let policy = policy(Mode::Full, &["bash"], &["bash(git push *)", "bash(rm -rf /)"]);
    assert_scripts(
        &policy,
        "deny",
        &[
            "git push",
            "git push -f origin",
            "true && git push",
            "echo $(git push)",
            "g'it' \"push\"",
            "\\git push",
            "/usr/bin/git push",
            "A=1 git push",
            "env A=1 git push",
            "timeout 5 git push",
            "bash -c 'git push'",
            "sh -ec \"bash -c 'git push'\"",
            "bash --norc -cx -- 'git push'",
            "git >/dev/null push",
            "eval git push",
            "for r in a b; do git push $r; done",
            "if true; then git push; fi",
            "rm -rf /",
        ],
    );
    assert_scripts(
        &policy,
        "ask",
        &[
            "git $VERB",
            "$GIT push",
            "time nohup $GIT push",
            "bash -c \"$SCRIPT\"",
            "git pus{h,}",
            "echo (",
        ],
    );
    assert_scripts(
        &policy,
        "allow",
        &[
            "git status",
            "echo git push",
            "command -v $GIT | xargs -I{} timeout $T ls {}",
            "git commit -m 'git push'",
            "rm -rf /tmp/x",
            "for f in *; do wc $f; done",
            "cat <<EOF\nhi\nEOF",
        ],
    );
}

#[test]
fn a_redirect_that_opens_a_file_is_never_freed_by_a_command_rule() {
    let deny = ["edit(frozen)", "read(.env)"];
    let by_rule = policy(Mode::Assisted, &["bash(ls *)", "edit(out/**)"], &deny);
    assert_scripts(&by_rule, "allow", &["ls 2>&1 >/dev/null", "ls </dev/null >&2", "ls 2>&-"]);
    assert_scripts(
        &by_rule,
        "ask",
        &["ls > out/log", "ls < notes", "ls <> f", "ls >| f", "ls >&+1", "ls >2", "ls $(<f)"],
    );
    let full = policy(Mode::Full, &[], &deny);
    assert_scripts(&full, "allow", &["ls > out/log", "ls < frozen", "eval \"$(ls)\""]);
    assert_scripts(&full, "ask", &["ls $[1]; ls > frozen"]);
    for policy in [by_rule, full] {
        assert_scripts(&policy, "deny", &["ls > frozen", "ls < .env", "{ ls; } 2>>./frozen"]);
    }
}

#[test]
fn exec_falls_under_the_same_rules() {
    let policy = policy(Mode::Ask, &["bash(ls *)"], &["exec(rm *)"]);
    let decide = |argv: &[&str]| {
        let command = Command::Argv(argv.iter().map(|word| (*word).to_owned()).collect());
        word(policy.decide(
            "exec",
            &[Effect::Start { command, cwd: Place::Inside("".into()), network: false }],
        ))
    };
    assert_eq!(
        [decide(&["ls", "; rm x"]), decide(&["cat"]), decide(&["sh", "-c", "rm x"])],
        ["allow", "ask", "deny"]
    );
}

#[test]
fn input_for_a_job_is_free_only_where_every_command_is() {
    let decide = |mode, allow| {
        word(policy(mode, allow, &[]).decide("job_input", &[Effect::Feed("rm x\n".to_owned())]))
    };
    assert_eq!(
        [
            decide(Mode::Assisted, &["bash(python3)"]),
            decide(Mode::Full, &[]),
            decide(Mode::Ask, &["job_input"])
        ],
        ["ask", "allow", "allow"]
    );
}

#[test]
fn path_patterns_read_like_gitignore() {
    let policy = policy(
        Mode::Ask,
        &["edit(src/*.rs)"],
        &["read(.env*)", "read(./secrets/)", "read(/project/keys)", "write(*.lock)"],
    );
    let decide = |effect: fn(Place) -> Effect, paths: &[&str]| -> Vec<_> {
        paths
            .iter()
            .map(|path| word(policy.decide("any", &[effect(Place::Inside(path.into()))])))
            .collect()
    };
    assert_eq!(
        decide(Effect::Read, &[".env", "a/b/.env.local", "secrets/x/y", "keys/k"]),
        ["deny"; 4]
    );
    assert_eq!(decide(Effect::Read, &["env", "a/secrets/x", "Cargo.lock", ""]), ["allow"; 4]);
    assert_eq!(
        decide(Effect::Write, &["src/a.rs", "src/b/a.rs", "a/Cargo.lock", ".env"]),
        ["allow", "ask", "deny", "deny"]
    );
}

#[test]
fn a_rule_that_could_never_match_is_refused() {
    for (rule, cause) in [
        ("bash(ls", "tool(pattern)"),
        ("shell(ls)", "not a tool"),
        ("grep(.env)", "takes no pattern"),
        ("bash(a && b)", "one command at a time"),
        ("bash(git\u{a0}push)", "looks like a space"),
        ("read(~/.ssh)", "not expanded"),
        ("read([)", "unclosed"),
    ] {
        let error = rule.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(cause), "{rule}: {error}");
    }
}

#[test]
fn a_read_only_run_writes_nothing_and_never_waives_the_sandbox() {
    let mut open = policy(Mode::Full, &["write"], &[]);
    (open.permissions.outside_project, open.permissions.network) = (true, Network::Allow);
    let write = [Effect::Write(Place::Inside("a".into()))];
    assert!(open.permissions.waives_sandbox() && open.decide("write", &write) == Decision::Allow);
    open.permissions.read_only = true;
    assert!(!open.permissions.waives_sandbox());
    assert_eq!(open.decide("write", &write), Decision::Deny(Denial::ReadOnly));
}
