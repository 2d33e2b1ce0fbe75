//! The graders that look at the files: `file` and `diff`.

use std::path::Path;

use globset::GlobBuilder;
use probatum_core::Place;
use probatum_core::scenario::{DiffRubric, FileRubric, TextRule};
use probatum_workspace::Change;

use super::{Graded, GradingContext, Mismatches, Ungraded};
use crate::CapturedText;
use crate::fixture::PathState;

/// The changed paths that match `glob`, or lie in a folder that does.
fn under<'a>(glob: &str, changes: &'a [Change]) -> Result<Vec<&'a Path>, Ungraded> {
    let glob = GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher();
    let matches = |part: &Path| !part.as_os_str().is_empty() && glob.is_match(part);
    let paths = changes.iter().map(|change| change.path.as_path());
    Ok(paths.filter(|path| path.ancestors().any(matches)).collect())
}

fn listed<'a>(paths: impl IntoIterator<Item = &'a Path>) -> String {
    let names: Vec<_> = paths.into_iter().map(Path::to_string_lossy).collect();
    if names.is_empty() { "no change".to_owned() } else { names.join("\n") }
}

impl GradingContext<'_> {
    fn is_as_before(&self, path: &Path) -> Result<bool, Ungraded> {
        let before = self.initial_paths.get(path).ok_or("no baseline was taken")?.as_ref()?;
        Ok(*before == PathState::at(self.workspace, path)?)
    }

    pub(super) fn file(&self, rubric: &FileRubric, faults: &mut Mismatches) -> Graded {
        let name = rubric.path.display();
        let place @ Place::Inside(_) = self.workspace.locate(&rubric.path)? else {
            return Err(format!("{name} leads out of the workspace").into());
        };
        let found =
            PathState::at(self.workspace, if rubric.exists { place.path() } else { &rubric.path })?;
        let exists = found != PathState::Nothing;
        match (rubric.exists, exists) {
            (true, false) => faults.add(format!("{name} exists"), "it is missing"),
            (false, true) => faults.add(format!("{name} does not exist"), "it is there"),
            _ => {}
        }
        if let Some(unchanged) = rubric.unchanged {
            if found == PathState::Other {
                return Err(format!("{name} is no file; use `forbiddenPaths` for a folder").into());
            }
            // If the path is a link, its target must be unchanged too.
            let is_unchanged = self.is_as_before(&rubric.path)?
                && self.is_as_before(place.path()).unwrap_or(false);
            let [expected, saw] =
                [unchanged, is_unchanged].map(|same| if same { "unchanged" } else { "changed" });
            if is_unchanged != unchanged {
                faults.add(format!("{name} is {expected}"), format!("it is {saw}"));
            }
        }
        if let Some(most) = rubric.max_bytes.filter(|_| exists) {
            let found =
                self.workspace.absolute(&place).metadata().ok().filter(|found| found.is_file());
            let bytes = found.ok_or_else(|| format!("{name} is no file"))?.len();
            faults.unless(bytes <= most, format!("{name} has at most {most} bytes"), bytes);
        }
        if exists && rubric.text != TextRule::default() {
            let content = CapturedText::whole(self.workspace.read_text(&place)?.text);
            faults.text(&rubric.text, &name.to_string(), &content)?;
        }
        Ok(())
    }

    pub(super) fn diff(&self, rubric: &DiffRubric, faults: &mut Mismatches) -> Graded {
        let changes =
            probatum_workspace::changes_by_anyone(self.ledger.state.spans(), self.runner.store())?;
        let mut unallowed: Vec<_> = changes.iter().map(|change| change.path.as_path()).collect();
        for glob in &rubric.required_paths {
            if under(glob, &changes)?.is_empty() {
                faults.add(format!("a change to {glob}"), listed(unallowed.clone()));
            }
        }
        for glob in &rubric.forbidden_paths {
            let forbidden = under(glob, &changes)?;
            faults.unless(forbidden.is_empty(), format!("no change to {glob}"), listed(forbidden));
        }
        if let Some(globs) = &rubric.allowed_paths {
            for glob in globs {
                let allowed = under(glob, &changes)?;
                unallowed.retain(|path| allowed.binary_search(path).is_err());
            }
            let expected = format!("changes only to {globs:?}");
            faults.unless(unallowed.is_empty(), expected, listed(unallowed));
        }
        faults.at_most(rubric.max_changed_files, "changed files", changes.len());
        if rubric.preserve_existing != Some(false) {
            for path in self.fixture.dirty.as_ref()? {
                let expected = format!("{}, which was dirty, is left as it was", path.display());
                faults.unless(self.is_as_before(path)?, expected, "it has changed");
            }
        }
        if rubric.text != TextRule::default() {
            faults.text(&rubric.text, "the diff", &self.changed_lines(&changes)?)?;
        }
        Ok(())
    }

    /// The diff without its context lines, which the attempt did not write.
    fn changed_lines(&self, changes: &[Change]) -> Result<CapturedText, Ungraded> {
        let mut diff = CapturedText::whole(String::new());
        for change in changes {
            let patch = change.patch(self.runner.store())?.text;
            diff.is_whole &= !patch.contains("\nBinary files ")
                && diff.text.len() + patch.len() <= CapturedText::MOST_BYTES;
            if diff.text.len() <= CapturedText::MOST_BYTES {
                let lines = patch.split_inclusive('\n');
                diff.text.extend(lines.filter(|line| !line.starts_with([' ', '@'])));
            }
        }
        Ok(diff)
    }
}
