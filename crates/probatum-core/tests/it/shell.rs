//! Policy's reading of a script, against what bash does with it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use probatum_core::Mode;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use crate::policy::{assert_scripts, decide_script, policy};

/// Bash, in a directory where the only programs are stubs that log their arguments.
struct Bash(TempDir);

struct Ran {
    commands: Vec<Vec<String>>,
    made_a_file: bool,
}

impl Bash {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        for name in ["ls", "head", "sort", "rm"] {
            let stub = home.path().join(name);
            let log =
                format!("#!/bin/sh\nIFS='\x1f'; set -- {name} \"$@\"; printf '%s\\0' \"$*\" >&9");
            fs::write(&stub, log).unwrap();
            fs::set_permissions(stub, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self(home)
    }

    fn run(&self, script: &str) -> Ran {
        let cwd = TempDir::new_in(&self.0).unwrap();
        // The log is a pipe that every process inherits, so its end also waits for those in the background.
        let launch = r#"bash=$(command -v bash); PATH=$HOME exec "$bash" -c -- "$0" 9>&1 >&2"#;
        let output = Command::new("/bin/sh")
            .args(["-c", launch, script])
            .env_clear()
            .env("HOME", self.0.path())
            .env("FUNCNEST", "2")
            .current_dir(&cwd)
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stdout);
        let words = |line: &str| line.split('\x1f').map(str::to_owned).collect();
        Ran {
            commands: log.split_terminator('\0').map(words).collect(),
            made_a_file: fs::read_dir(&cwd).unwrap().next().is_some(),
        }
    }

    #[track_caller]
    fn assert_each_removes(&self, scripts: &[&str]) {
        for script in scripts {
            assert!(self.run(script).commands.iter().any(|argv| argv[0] == "rm"), "{script:?}");
        }
    }
}

const HARMLESS: [&str; 3] = ["bash(ls *)", "bash(head *)", "bash(sort *)"];

#[test]
fn odd_spelling_hides_no_command() {
    let scripts = [
        "ls | sort | head\nrm x 2>/dev/null",
        "ls | head | head\nrm x >/dev/null",
        "ls\n\\rm x",
        "ls ==\nrm x",
        "ls =~\nrm x",
        "ls \\ #;rm x",
        "ls \"$ $(rm x)\"",
        "ls `ls '`; rm x; `'`",
        "ls # \\\nrm x",
        "ls \"$\\\n(r\\\nm x)\"",
        "ls $'\\''; rm x #'",
        "<&-rm x",
        "ls <<E\nE\\\n\nrm x\nE",
        "ls <<E\n'$(rm x)'\nE",
        "ls $((1<<2))\nrm x\n2",
        "ls $(case a in a) rm x;; esac)",
    ];
    Bash::new().assert_each_removes(&scripts);
    assert_scripts(&policy(Mode::Ask, &HARMLESS, &[]), "ask", &scripts);
    assert_scripts(&policy(Mode::Full, &[], &["bash(rm *)"]), "deny", &scripts);
}

#[test]
fn doubtful_syntax_asks() {
    let scripts = [
        "ls `ls \\`rm x\\``",
        "ls \"${x:-'$(rm x)'}\"",
        "ls ${x:-<(rm x)}",
        "ls $((rm x) )",
        "ls $[1<<2]\nrm x\n2]",
        "a[1<<2]=b\nrm x\n2]=b",
        "a=(b)#; rm x",
        "[[ a =~ ( ]] #) ]]; rm x",
        "ls $(ls <<E\nE\nrm; x)",
        "ls >&'$(rm x)'",
        "ls $(ls <<E\nE)\nrm x\nE\n)",
    ];
    Bash::new().assert_each_removes(&scripts);
    let policy = policy(Mode::Full, &[], &["bash(rm *)"]);
    assert_scripts(&policy, "ask", &scripts);
    for opening in ["$(", "( ", "\"${x:-", "$((", "case a in a) ", "a=($("] {
        assert_scripts(&policy, "ask", &[&opening.repeat(100_000)]);
    }
}

#[test]
fn everyday_scripts_run_unasked_unless_they_hold_a_denied_command() {
    let policy = policy(Mode::Full, &[], &["bash(rm *)"]);
    for script in [
        "set -euo pipefail\n# it's a comment\ncd \"$(dirname \"$0\")\" && CMD",
        "for f in *.rs $(ls); do\n  CMD \"${f%.rs}\" || break\ndone > log 2>&1",
        "for ((i = 0; i < ${#a[@]}; i++)); do CMD; done",
        "if [ -f a ] && ! grep -q 'a$' a; then :; elif [[ $a =~ ^(b|c)[0-9]+$ ]]; then CMD; fi",
        "while IFS=$'\\t' read -r a b; do n=$((n + (a << 1))); ((n++)); done < <(CMD)",
        "case \"$1\" in\n  -h | --help) CMD ;;\n  (*) exit 1\nesac",
        "cat > a.py <<'EOF'\nrm x $(rm x) \"\nEOF\nCMD",
        "cat <<-EOF | wc\n\trm it's ${HOME} \\$(rm x) $(CMD)\n\tEOF",
        "git commit -m \"$(cat <<'EOF'\nrm (it's gone)\nEOF\n)\" && CMD",
        "a=(1 \"2 3\" $(CMD)); a+=(4); a[${i}]=5; declare -A m=([k]=v); export A=1",
        "echo \"${a:-\"b c\"}\" ${a//$'\\n'/ } \"$$\" $? >&2 `CMD`",
        "f() { local a=$1; CMD; }; function g { f; }; function h() { g; }",
        "time (CMD); time -p { ls; }; time ls &\nwait",
        "[[ -n $(CMD) &&\n  a < b ]] || wc <<< \"$a\"",
        "find . -name '*.o' \\\n  -exec CMD {} \\; |& tee log",
    ] {
        assert_scripts(&policy, "allow", &[&script.replace("CMD", "ls x")]);
        assert_scripts(&policy, "deny", &[&script.replace("CMD", "rm x")]);
    }
}

/// Pieces of valid scripts, split at `·`. Each `@` takes another script. None can loop for ever.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "@·;·@", "@·\n·@", "@· | ·@", "@· && ·@", "@· & ·@", "(· ·@·)", "{ ·@·; ·}", "! ·@", "time ·@",
    "@· 2>/dev/null ", "@· >·f", "2>&1 ·@", "a=·b ·@", "@· #·@·\n·@", "ls ·$(·@·)", "ls ·`·@·`",
    "ls ·\"·$(·@·)·\"", "ls ·'·@·'", "ls ·\"·@·\"", "ls ·$'·@·'", "ls ·<(·@·)", "ls ·<<<·$(·@·)",
    "ls ·${a:-·$(·@·)·}", "ls ·\"·${a:-·\"·$(·@·)·\"·}·\"", "ls ·$((·1·+·$(·@·)·0·))", "((·1·))·;·@",
    "ls ·<<·E·\n·$(·@·)·\n·E·\n·@", "ls ·<<-·'E'·\n·@·\n·\t·E·\n·@", "a=(·b ·$(·@·)·)",
    "if ·@·; then ·@·; fi", "for a in ·b·; do ·@·; done", "case ·a· in ·a·)· @·;;· esac",
    "[[ ·a· =~ ·(·a·)·$(·@·)· ]]·;·@", "f·()· { ·@·; }·;·f",
];

#[rustfmt::skip]
const NOISE: &[&str] = &[
    " ", "\t", "\n", "\r", "\\", "\\\n", "\\ ", "'", "\"", "`", "$", "$a", "$(", "${", "$'", "#", " #",
    ";", "&", "|", "(", ")", "{", "}", "[", "]", "<", ">", "<<", ">&", "-", "!", "=", " ==", " =~", "*",
    ",", "2", "E", "a[", "é", " ]] ", ";rm x;", "\nrm x\n", "$(rm x)",
];

/// Valid scripts, with a few pieces added, dropped or replaced.
fn scripts() -> impl Strategy<Value = String> {
    let command =
        select(&["ls", "ls· ·a", "head· ·-1", "sort", "r·m· ·x"][..]).prop_map(String::from);
    let valid = command.prop_recursive(3, 12, 2, |inner| {
        (select(FORMS), [inner.clone(), inner.clone(), inner]).prop_map(|(form, parts)| {
            parts.iter().fold(form.to_owned(), |form, part| form.replacen('@', part, 1))
        })
    });
    let change = (any::<Index>(), 0..2_usize, prop::option::weighted(0.9, select(NOISE)));
    (valid, prop::collection::vec(change, 0..4)).prop_map(|(valid, changes)| {
        let mut pieces: Vec<_> = valid.split('·').collect();
        for (at, dropped, added) in changes {
            let at = at.index(pieces.len() + 1);
            pieces.splice(at..pieces.len().min(at + dropped), added);
        }
        pieces.concat()
    })
}

/// Denies this very command, or every use of its program where a pattern cannot spell the arguments.
fn rule_against(argv: &[String]) -> String {
    let fits = |word: &String| word.is_ascii() && !word.contains(['*', '&', '|', ';']);
    if argv.iter().all(fits) {
        format!("bash({})", shlex::try_join(argv.iter().map(String::as_str)).unwrap())
    } else {
        format!("bash({} *)", argv[0])
    }
}

#[test]
fn whatever_bash_runs_was_found_or_the_script_asks() {
    let bash = Bash::new();
    let harmless = policy(Mode::Ask, &HARMLESS, &[]);
    let (freed, denied) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = std::env::var("PROPTEST_CASES").map_or(600, |_| config.cases);
    let outcome = TestRunner::new(Config { cases, ..config }).run(&scripts(), |script| {
        let ran = bash.run(&script);
        if decide_script(&harmless, &script) == "allow" {
            prop_assert!(!ran.made_a_file && ran.commands.iter().all(|argv| argv[0] != "rm"));
            freed.update(|count| count + 1);
        }
        for argv in &ran.commands {
            let decision = decide_script(&policy(Mode::Full, &[], &[&rule_against(argv)]), &script);
            prop_assert_ne!(decision, "allow", "bash ran {:?}", argv);
            denied.update(|count| count + u32::from(decision == "deny"));
        }
        Ok(())
    });
    outcome.unwrap();
    // Asking about everything would pass the checks above.
    assert!(freed.get() > cases / 20 && denied.get() > cases / 3, "{freed:?} {denied:?}");
}
