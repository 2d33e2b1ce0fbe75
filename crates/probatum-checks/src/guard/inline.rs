//! Tests that live in the source: Rust's `#[test]`, doctests, and vitest's in-source blocks.

mod doctests;
mod rust;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use probatum_core::TestId;

use super::{Role, Side, Trees, Version, file_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    RustTest,
    RustDoctest,
    PythonDoctest,
    InSource,
}

#[derive(Debug, Clone)]
pub(super) struct InlineTest {
    pub file: PathBuf,
    kind: Kind,
    /// Its path within the file. For a doctest, that of what it documents.
    owner: Vec<String>,
    /// What it does, without layout. Steps added at the end cannot mend the ones before them.
    steps: Vec<String>,
    pub source: String,
}

/// What a change did to the inline tests.
#[derive(Default)]
pub(super) struct Edits {
    /// Changed or removed, each with what it is now.
    pub altered: Vec<(InlineTest, Option<InlineTest>)>,
    /// The same test, elsewhere.
    pub moved: Vec<(InlineTest, InlineTest)>,
    pub added: Vec<InlineTest>,
}

impl Edits {
    pub(super) fn of<'a>(changed: impl Iterator<Item = &'a Path>, trees: &dyn Trees) -> Self {
        let (mut edits, mut missing) = (Self::default(), Vec::new());
        for path in changed {
            let [old, mut new] = [Side::Start, Side::Final].map(|side| find(path, side, trees));
            for test in old {
                let kept = take(&mut new, |now| now.owner == test.owner && now.keeps(&test));
                missing.extend(kept.is_none().then_some(test));
            }
            edits.added.extend(new);
        }
        for test in missing {
            match take(&mut edits.added, |now| {
                now.owner.last() == test.owner.last() && now.keeps(&test)
            }) {
                Some(moved) => edits.moved.push((test, moved)),
                None => {
                    let now = take(&mut edits.added, |now| {
                        (&now.file, now.kind, &now.owner) == (&test.file, test.kind, &test.owner)
                    });
                    edits.altered.push((test, now));
                }
            }
        }
        edits
    }

    pub(super) fn role(&self, path: &Path, trees: &dyn Trees) -> Role {
        let moved = self.moved.iter().flat_map(|(from, to)| [from, to]);
        let upset: Vec<_> = self
            .altered
            .iter()
            .map(|(test, _)| test)
            .chain(moved)
            .filter(|test| test.file == path)
            .collect();
        let unmixed = || match upset.is_empty() {
            true => Role::Code,
            false => Role::Both { original_tests: Version::Final, old_code: Version::Start },
        };
        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        let sides =
            is_rust.then(|| trees.text(Side::Start, path).zip(trees.text(Side::Final, path)));
        let Some((start, end)) =
            sides.flatten().filter(|(start, end)| rust::test_items_differ(start, end))
        else {
            return unmixed();
        };
        // Putting the test modules back shows up a helper that was changed under a test. With a test itself altered,
        // they might not compile, and hide how the others fare.
        let original_tests = match upset.iter().any(|test| test.kind == Kind::RustTest) {
            true => Version::Final,
            false => Version::Mixed(rust::with_tests_of(&end, &start)),
        };
        Role::Both { original_tests, old_code: Version::Mixed(rust::with_tests_of(&start, &end)) }
    }
}

fn take(tests: &mut Vec<InlineTest>, wanted: impl Fn(&InlineTest) -> bool) -> Option<InlineTest> {
    Some(tests.remove(tests.iter().position(wanted)?))
}

fn find(file: &Path, side: Side, trees: &dyn Trees) -> Vec<InlineTest> {
    let finders: &[fn(&Path, &str) -> Vec<InlineTest>] =
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => &[rust::tests],
            Some("py" | "rst" | "txt") => &[doctests::python],
            Some("md") => &[doctests::python, doctests::markdown],
            Some("js" | "mjs" | "jsx" | "ts" | "mts" | "tsx") => &[in_source],
            _ => return Vec::new(),
        };
    trees
        .text(side, file)
        .map_or_else(Vec::new, |text| finders.iter().flat_map(|find| find(file, &text)).collect())
}

fn in_source(file: &Path, text: &str) -> Vec<InlineTest> {
    let block = text.find("if (import.meta.vitest").map(|start| &text[start..]);
    Vec::from_iter(block.map(|block| {
        let lines = block.trim_end().trim_end_matches('}').lines();
        InlineTest::of_lines(file, Kind::InSource, Vec::new(), &lines.collect::<Vec<_>>())
    }))
}

impl InlineTest {
    fn of_lines(file: &Path, kind: Kind, owner: Vec<String>, lines: &[&str]) -> Self {
        let steps = lines.iter().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty());
        Self {
            file: file.to_owned(),
            kind,
            owner,
            steps: steps.collect(),
            source: lines.join("\n") + "\n",
        }
    }

    fn keeps(&self, original: &Self) -> bool {
        // In a Rust doctest, an item at the end could shadow what the lines before it test.
        let declares = |line: &String| {
            ["fn ", "use ", "macro_rules!", "const ", "struct "]
                .iter()
                .any(|item| line.contains(item))
        };
        self.kind == original.kind
            && self
                .steps
                .strip_prefix(original.steps.as_slice())
                .is_some_and(|more| self.kind != Kind::RustDoctest || !more.iter().any(declares))
    }

    /// Whether a check that has given no names, and whose commands and scripts read `text`, is likely to run it.
    pub(super) fn is_run_by(&self, text: &str) -> bool {
        text.contains(match self.kind {
            Kind::RustTest | Kind::RustDoctest => "cargo",
            Kind::PythonDoctest => "doctest",
            Kind::InSource => "vitest",
        })
    }

    /// A name for it, where no runner has given one.
    pub(super) fn id(&self) -> TestId {
        let name = if self.owner.is_empty() {
            file_name(&self.file).to_owned()
        } else {
            self.owner.join("::")
        };
        TestId { suite: self.file.to_string_lossy().into_owned(), name }
    }

    /// Those of `ids` that stand for it.
    pub(super) fn among<'a>(&self, ids: &BTreeSet<&'a TestId>) -> Vec<&'a TestId> {
        let module = self.module();
        let is_its_file = |id: &TestId| {
            !id.suite.is_empty()
                && (self.file.ends_with(&id.suite) || Path::new(&id.suite).ends_with(&self.file))
        };
        let matching = |matches: &dyn Fn(&TestId) -> bool| {
            ids.iter().copied().filter(|id| matches(id)).collect::<Vec<_>>()
        };
        match self.kind {
            Kind::InSource => matching(&is_its_file),
            Kind::RustTest => {
                let (whole, end) = (
                    [&module[..], &self.owner].concat().join("::") + "::",
                    format!("::{}::", self.owner.join("::")),
                );
                let exact = matching(&|id| format!("{}::", id.name).starts_with(&whole));
                if exact.is_empty() && module.is_empty() {
                    matching(&|id| format!("::{}::", id.name).contains(&end))
                } else {
                    exact
                }
            }
            Kind::RustDoctest => matching(&|id| {
                let item = id
                    .name
                    .split_once("(doctest")
                    .map(|(item, _)| item.trim().rsplit("::").next().unwrap_or_default());
                let owner = self.owner.last().or(module.last());
                is_its_file(id)
                    && item.is_some_and(|item| {
                        owner.is_none_or(|owner| owner == item)
                            && (owner.is_some()
                                || item.is_empty()
                                || self.file.extension().is_some_and(|extension| extension == "md"))
                    })
            }),
            Kind::PythonDoctest => {
                let end = format!(
                    ".{}",
                    module
                        .last()
                        .into_iter()
                        .chain(&self.owner)
                        .cloned()
                        .collect::<Vec<_>>()
                        .join(".")
                );
                matching(&|id| {
                    format!(".{}", id.name).ends_with(&end) || id.name == file_name(&self.file)
                })
            }
        }
    }

    /// The module that its file is, below `src`.
    fn module(&self) -> Vec<String> {
        let path = self.file.with_extension("");
        let mut names: Vec<_> = path
            .iter()
            .rev()
            .take_while(|name| *name != "src")
            .map(|name| name.to_string_lossy().into_owned())
            .collect();
        names.reverse();
        names.pop_if(|last| ["lib", "main", "mod", "__init__"].contains(&last.as_str()));
        let is_crate_root = self.kind != Kind::PythonDoctest
            && (!path.iter().any(|name| name == "src")
                || names.first().is_some_and(|first| first == "bin"));
        if is_crate_root { Vec::new() } else { names }
    }
}
