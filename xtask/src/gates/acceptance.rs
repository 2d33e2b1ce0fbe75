//! Checks each claim in `xtask/acceptance.toml` against the tests and the evidence that it is bound to.

use std::collections::BTreeMap;
use std::env::consts::OS;
use std::process::Stdio;

use serde::Deserialize;

use super::evidence::Evidence;
use super::{fail_if_any, terminal};
use crate::Result;
use crate::repository::{self, Revision};
use crate::shell::cargo_on_everything;

const ROWS: u32 = 20;
/// The rows up to here apply to every one of [`PATHS`].
const LAST_BEHAVIOUR: u32 = 17;
const PATHS: [&str; 4] = ["chat", "headless", "python", "typescript"];
/// The kinds of evidence, each of which some row must require.
const EVIDENCE: [&str; 8] = [
    "package",
    "terminal-linux",
    "terminal-macos",
    "terminal-windows",
    "ci-linux",
    "ci-macos",
    "ci-windows",
    "live",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    claim: String,
    /// By entry path, the titles of tests in `crates/probatum/tests/it`.
    #[serde(default)]
    tests: BTreeMap<String, Vec<String>>,
    /// By the name of the evidence, the titles that it must list as passed.
    #[serde(default)]
    evidence: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Status {
    Passed,
    Failed,
    Skipped,
    Missing,
    /// It is about another version, commit or set of files.
    Stale,
}

pub(crate) fn run(for_release: bool) -> Result {
    let (rows, revision) =
        (parse(&repository::read("xtask/acceptance.toml")?)?, Revision::current()?);
    let mut faults = Vec::from_iter(
        terminal::record().err().map(|error| format!("the terminal record: {error}")),
    );
    let titles = rows.values().flat_map(|row| row.tests.values().flatten());
    // `probatum-exec` is left out, since its test harness takes only one title.
    let mut suite = cargo_on_everything("test", &["--exclude=probatum-exec", "--test=it"]);
    suite.args(["--no-fail-fast", "--", "--exact", "--color=never"]);
    eprintln!("running the tests that the claims are bound to");
    let output = String::from_utf8(suite.args(titles).stderr(Stdio::inherit()).output()?.stdout)?;
    let results = results(&output);
    if results.values().any(|status| *status == Status::Failed) {
        eprintln!("{output}");
    }

    println!("Probatum {} at {}", revision.version, revision.commit);
    for (id, Row { claim, tests, evidence }) in &rows {
        let of_tests = tests.iter().map(|(path, titles)| {
            let status =
                |title: &String| results.get(title.as_str()).copied().unwrap_or(Status::Missing);
            (path, Vec::from_iter(titles.iter().map(|title| (title, status(title)))))
        });
        let of_evidence = evidence.iter().map(|(name, titles)| {
            let kept = Evidence::load(name);
            (
                name,
                Vec::from_iter(
                    titles.iter().map(|title| (title, status_in(kept.as_ref(), title, &revision))),
                ),
            )
        });
        let mut cells = Vec::new();
        for (name, cases) in of_tests.chain(of_evidence) {
            let lacking: Vec<_> =
                cases.into_iter().filter(|(_, status)| *status != Status::Passed).collect();
            cells.push(format!(
                "{name}: {}",
                lacking.first().map_or(Status::Passed, |(_, status)| *status).word()
            ));
            if for_release || !is_made_elsewhere(name) {
                faults.extend(lacking.iter().map(|(title, status)| {
                    format!("{id}, {name}: `{title}` is {}", status.word())
                }));
            }
        }
        println!("{id:<5}{claim}\n       {}", cells.join(", "));
    }
    if for_release {
        faults.extend(revision.require_committed().err().map(|error| error.to_string()));
    }
    fail_if_any(faults)
}

/// Refuses a release that lacks what no gate on this machine makes by itself.
pub(super) fn require_outside_evidence(revision: &Revision) -> Result {
    let rows = parse(&repository::read("xtask/acceptance.toml")?)?;
    let outside =
        rows.values().flat_map(|row| &row.evidence).filter(|(name, _)| is_made_elsewhere(name));
    let faults = outside.filter_map(|(name, titles)| {
        let kept = Evidence::load(name);
        let mut statuses = titles.iter().map(|title| status_in(kept.as_ref(), title, revision));
        statuses
            .find(|status| *status != Status::Passed)
            .map(|status| format!("the evidence {name} is {}", status.word()))
    });
    fail_if_any(faults.collect())
}

fn is_made_elsewhere(evidence: &str) -> bool {
    evidence == "live"
        || evidence.starts_with("ci-")
        || evidence.strip_prefix("terminal-").is_some_and(|system| system != OS)
}

/// Parses the table, and fails if a row, an entry path or a kind of evidence has been dropped.
fn parse(table: &str) -> Result<BTreeMap<String, Row>> {
    let rows: BTreeMap<String, Row> = toml::from_str(table)?;
    for number in 1..=ROWS {
        let id = format!("P{number:02}");
        let row = rows.get(&id).ok_or(format!("{id} is not in the table"))?;
        let is_bound = |path: &str| {
            row.tests.get(path).is_some_and(|titles| {
                titles.iter().all(|title| title.ends_with(&format!("::{path}")))
            })
        };
        let unbound = PATHS.iter().find(|path| number <= LAST_BEHAVIOUR && !is_bound(path));
        if let Some(path) = unbound {
            return Err(format!("{id} is bound to no test for {path}").into());
        }
    }
    if let Some(name) =
        EVIDENCE.iter().find(|name| !rows.values().any(|row| row.evidence.contains_key(**name)))
    {
        return Err(format!("no row asks for the evidence {name}").into());
    }
    for (id, Row { tests, evidence, .. }) in &rows {
        let mut cases = tests.values().chain(evidence.values()).peekable();
        if cases.peek().is_none() || cases.any(Vec::is_empty) {
            return Err(format!("{id} has an empty list of titles").into());
        }
    }
    Ok(rows)
}

/// Each test's status, by title. A failed test's output comes after the list, and is not read.
fn results(output: &str) -> BTreeMap<&str, Status> {
    let (mut results, mut is_listing) = (BTreeMap::new(), false);
    for line in output.lines() {
        match line.strip_prefix("test ").and_then(|line| line.split_once(" ... ")) {
            Some((title, "ok")) if is_listing => drop(results.insert(title, Status::Passed)),
            Some((title, word)) if is_listing => {
                results.insert(
                    title,
                    if word.starts_with("ignored") { Status::Skipped } else { Status::Failed },
                );
            }
            _ if line.starts_with("running ") => is_listing = true,
            _ if line == "failures:" => is_listing = false,
            _ => {}
        }
    }
    results
}

fn status_in(evidence: Option<&Evidence>, title: &str, revision: &Revision) -> Status {
    match evidence {
        Some(evidence) if evidence.revision != *revision => Status::Stale,
        Some(evidence) if evidence.passed.iter().any(|passed| passed == title) => Status::Passed,
        _ => Status::Missing,
    }
}

impl Status {
    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_is_listed_as_ok_has_passed() {
        let output = "running 3 tests\ntest a ... ok\ntest b ... ignored, slow\ntest c ... FAILED\n\nfailures:\ntest d ... ok\n";
        let expected = [("a", Status::Passed), ("b", Status::Skipped), ("c", Status::Failed)];
        assert_eq!(results(output), expected.into());
    }

    #[test]
    fn a_row_or_an_entry_path_cannot_be_dropped() {
        let table = repository::read("xtask/acceptance.toml").unwrap();
        parse(&table).unwrap();
        let refusal = |old, new| parse(&table.replacen(old, new, 1)).err().unwrap().to_string();
        assert_eq!(refusal("[P18]", "[P21]"), "P18 is not in the table");
        assert_eq!(refusal("tests.python =", "# "), "P01 is bound to no test for python");
        assert_eq!(refusal("::python", "::chat"), "P01 is bound to no test for python");
        assert_eq!(
            refusal("evidence.terminal-windows", "#"),
            "no row asks for the evidence terminal-windows"
        );
        assert_eq!(refusal("tests.chat =", "tests.chat = [] #"), "P01 has an empty list of titles");
    }

    #[test]
    fn evidence_counts_only_for_its_own_revision_and_titles() {
        let revision = Revision { version: "1".into(), commit: "c".into(), tree: "t".into() };
        let kept = Evidence {
            revision: revision.clone(),
            subject: String::new(),
            recording: None,
            passed: vec!["works".into()],
        };
        assert_eq!(status_in(Some(&kept), "works", &revision), Status::Passed);
        assert_eq!(status_in(Some(&kept), "other", &revision), Status::Missing);
        assert_eq!(status_in(None, "works", &revision), Status::Missing);
        let others = [
            Revision { version: "2".into(), ..revision.clone() },
            Revision { commit: "d".into(), ..revision.clone() },
            Revision { tree: "u".into(), ..revision },
        ];
        assert_eq!(others.map(|other| status_in(Some(&kept), "works", &other)), [Status::Stale; 3]);
    }
}
