//! Finds the project's instructions for agents.

use std::path::{Path, PathBuf};

use probatum_core::Place;

use super::Trees;

/// The second counts only in a directory that lacks the first.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Longer instructions are left for the model to read in pages.
const LONGEST_SHOWN: usize = 32 << 10;
const MOST_NESTED: usize = 30;

#[derive(Debug, Default)]
pub struct Instructions {
    /// The name of the file at the project's root, and its text unless that is too long to show.
    pub root: Option<(&'static str, Option<String>)>,
    /// The first of the files further down, which each apply to their own directory.
    pub nested: Vec<PathBuf>,
    /// The first snapshot is still being taken, so there may be such files.
    pub is_partial: bool,
}

impl Trees<'_> {
    /// Only what policy would let `read` show.
    pub fn instructions(&self) -> Instructions {
        let readable = |path: &Path| {
            self.run
                .workspace
                .locate(path)
                .ok()
                .filter(|place: &Place| self.run.policy().may_read(place))
        };
        let root = FILE_NAMES.into_iter().find_map(|name| {
            let file = self.run.workspace.read_text(&readable(name.as_ref())?).ok()?;
            let text = self.run.secrets().mask(&file.text).into_owned();
            Some((name, (text.len() <= LONGEST_SHOWN).then_some(text)))
        });
        if self.run.read(|state| state.timeline.first.is_none()) {
            return Instructions { root, nested: Vec::new(), is_partial: true };
        }
        let [preferred, fallback] =
            FILE_NAMES.map(|name| self.tracker.lock().files(|path| path.ends_with(name)));
        let is_needed = |path: &PathBuf| !preferred.contains(&path.with_file_name(FILE_NAMES[0]));
        let all = preferred.iter().cloned().chain(fallback.into_iter().filter(is_needed));
        Instructions {
            root,
            is_partial: false,
            nested: all
                .filter(|path| path.components().count() > 1 && readable(path).is_some())
                .take(MOST_NESTED)
                .collect(),
        }
    }
}
