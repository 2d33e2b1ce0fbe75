//! Finds the text in which a test was changed, for a person to look at.

use std::path::{Path, PathBuf};

use probatum_core::TestId;

use super::{Guard, TreeSide};

const MOST_FILES: usize = 20;

pub struct ChangedTestText {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

impl Guard<'_> {
    /// The test's own text, where that has changed. Otherwise every guarded file that has: its data, a helper, a setting.
    pub(super) fn excerpts(&self, id: Option<&TestId>) -> Vec<ChangedTestText> {
        let whole = |path: &Path| {
            let [before, after] = [TreeSide::Start, TreeSide::Final]
                .map(|side| self.trees.text(side, path).unwrap_or_default());
            ChangedTestText { path: path.to_owned(), before, after }
        };
        let files = || self.paths().take(MOST_FILES).map(whole);
        let Some(id) = id else { return files().collect() };

        let inline =
            self.inline.altered.iter().filter(|(test, _)| test.id() == *id || test.answers_to(id));
        let mut own: Vec<_> = inline
            .map(|(test, now)| ChangedTestText {
                path: test.file.clone(),
                before: test.source.clone(),
                after: now.as_ref().map(|now| now.source.clone()).unwrap_or_default(),
            })
            .filter(|test| test.before != test.after)
            .collect();
        if own.is_empty() {
            let name = id.name.split('[').next().unwrap_or_default();
            let name = name.rsplit("::").next().unwrap_or(name);
            let name = name.rsplit(" > ").next().unwrap_or(name);
            let blocks = files().map(|file| ChangedTestText {
                before: block(&file.before, name),
                after: block(&file.after, name),
                ..file
            });
            own.extend(blocks.filter(|it| !it.before.is_empty() && it.before != it.after));
        }
        if own.is_empty() { files().collect() } else { own }
    }
}

/// The line that declares `name`, with its decorators and all that is indented below it.
fn block(text: &str, name: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let spellings =
        [format!(" {name}("), format!("'{name}'"), format!("\"{name}\""), format!("`{name}`")];
    let declares = |line: &&str| spellings.iter().any(|spelling| line.contains(spelling));
    let Some(at) = lines.iter().position(declares) else { return String::new() };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let above = lines[..at].iter().rev().take_while(|line| {
        line.trim_start().starts_with('@') || line.trim_start().starts_with("#[")
    });
    let below = lines[at + 1..].iter().take_while(|line| {
        line.trim().is_empty()
            || indent(line) > indent(lines[at])
            || indent(line) == indent(lines[at]) && line.trim_start().starts_with(['}', ')'])
    });
    lines[at - above.count()..=at + below.count()].join("\n").trim_end().to_owned() + "\n"
}
