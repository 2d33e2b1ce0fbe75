//! Finds the text in which a test was changed, for a person to look at.

use std::path::{Path, PathBuf};

use probatum_core::TestId;

use super::{Guard, TreeSide};
use crate::syntax::Source;

const MOST_FILES: usize = 20;

pub struct ChangedTestText {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

impl Guard<'_> {
    /// What has changed in the guarded files, but for the other tests in them.
    pub(super) fn excerpts(&self, id: Option<&TestId>) -> Vec<ChangedTestText> {
        let whole = |path: &Path| {
            let [before, after] = [TreeSide::Start, TreeSide::Final]
                .map(|side| self.trees.text(side, path).unwrap_or_default());
            ChangedTestText { path: path.to_owned(), before, after }
        };
        let files = || self.paths().take(MOST_FILES).map(whole);
        let Some(id) = id else { return files().collect() };

        let inline = self
            .inline
            .altered
            .iter()
            .chain(&self.inline.restored)
            .filter(|(test, _)| test.id() == *id || test.answers_to(id));
        let mut own: Vec<_> = inline
            .map(|(test, now)| ChangedTestText {
                path: test.file.clone(),
                before: test.source.clone(),
                after: now.as_ref().map(|now| now.source.clone()).unwrap_or_default(),
            })
            .filter(|test| test.before != test.after)
            .collect();
        if own.is_empty() {
            let without_others = files().map(|file| ChangedTestText {
                before: without_other_tests(&file.path, file.before, id),
                after: without_other_tests(&file.path, file.after, id),
                ..file
            });
            own.extend(without_others.filter(|it| it.before != it.after));
        }
        if own.is_empty() { files().collect() } else { own }
    }
}

fn without_other_tests(path: &Path, mut text: String, id: &TestId) -> String {
    let Some(source) = Source::parse(path, text.clone()) else { return text };
    for other in source.tests().into_iter().rev().filter(|test| !test.is_called(&id.name)) {
        let start = text[..other.bytes.start].trim_end().len();
        text.replace_range(start..other.bytes.end, "");
    }
    text
}
