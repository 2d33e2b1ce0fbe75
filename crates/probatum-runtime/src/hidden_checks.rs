//! Keeps a hidden check's files from the model: the files themselves, git's copies, and what was built from them.

use std::collections::BTreeSet;
use std::path::Path;

use probatum_core::{Check, Enforcement, Policy, Protection, Waiver};
use probatum_exec::{Confinement, Sandbox};
use probatum_run::Terms;
use probatum_workspace::TreeTracker;

use crate::{Failure, Work};

/// A file with such a name gives its directory's name to what is built from it.
const GENERIC_STEMS: [&str; 7] = ["__init__", "conftest", "index", "lib", "main", "mod", "test"];

pub(crate) fn hide(policy: &mut Policy, checks: &[Check], user_ignores: Option<&Path>) {
    let rules = Vec::from_iter(checks.iter().flat_map(Check::hiding_rules));
    if rules.is_empty() {
        return;
    }
    let project = policy.project.clone();
    let is_hidden = |path: &Path| rules.iter().any(|rule| rule.covers_path(path));
    let (files, ignored) = TreeTracker::list(&project, user_ignores);
    let below = ignored.iter().flat_map(|top| {
        probatum_workspace::topmost_below(&project, top, &|it| {
            is_hidden(it) && project.join(it).is_file()
        })
    });
    let files = Vec::from_iter(files.into_iter().chain(below));
    let stems =
        BTreeSet::from_iter(files.iter().filter(|it| is_hidden(it)).filter_map(|it| stem_of(it)));
    let names = BTreeSet::from_iter(
        files.iter().filter(|it| is_hidden(it)).filter_map(|it| it.file_name()),
    );
    let is_product = |path: &Path| {
        // Dependencies are full of files such as `README.md`.
        let is_installed = path.iter().any(|it| it == "node_modules" || it == "site-packages");
        let is_copy = !is_installed && path.file_name().is_some_and(|it| names.contains(it));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_copy || name == ".pytest_cache" || stems.iter().any(|stem| has_word(&name, stem))
    };
    let products = ignored
        .iter()
        .flat_map(|top| probatum_workspace::topmost_below(&project, top, &is_product));
    let git = Confinement::new(&project, &project).git.content_stores;
    policy.private.extend(
        products
            .map(|path| project.join(path))
            .chain(git.iter().filter_map(|it| it.canonicalize().ok())),
    );
    policy.permissions.deny.extend(rules);
}

fn stem_of(file: &Path) -> Option<String> {
    let stem = |path: &Path| Some(path.file_stem()?.to_string_lossy().into_owned());
    let is_source = file
        .extension()
        .is_some_and(|it| !["txt", "json", "md", "yaml"].iter().any(|data| it == *data));
    let own = stem(file).filter(|_| is_source)?;
    if GENERIC_STEMS.contains(&&*own) { stem(file.parent()?) } else { Some(own) }
}

/// As in `test_api.cpython-311.pyc`, `acceptance-1f2e3d4c` or `TEST-shop.CartTest.xml`.
fn has_word(name: &str, word: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    name.match_indices(word).any(|(at, _)| {
        let before = &name[..at];
        (!before.ends_with(is_word) || before == "lib")
            && !name[at + word.len()..].starts_with(is_word)
    })
}

/// Refuses a run whose hidden checks would not be hidden.
pub(crate) fn require_secrecy(
    terms: &Terms,
    work: &Work,
    sandbox: &Sandbox,
) -> Result<(), Failure> {
    let protection = sandbox.isolation().protections.get(&Protection::ProtectedProjectFiles);
    let cause = match work {
        _ if terms.checks.iter().all(|check| check.hidden.is_empty()) => return Ok(()),
        Work::Turn { .. } => "an agent with hooks can read all that you can; use `probatum run`",
        Work::Command { .. } => "a wrapped command can read all that you can; use `probatum run`",
        _ if terms.waivers.contains(&Waiver::UnconfinedServer) => {
            "an MCP server with `sandbox: false` can read all that you can; confine it"
        }
        _ if protection != Some(&Enforcement::Enforced) => {
            "this machine cannot keep commands from its files; install bubblewrap (`probatum doctor` says what the sandbox lacks)"
        }
        _ => return Ok(()),
    };
    Err(Failure::usage(format!("a check is hidden, but {cause}, or remove `hidden`")))
}
