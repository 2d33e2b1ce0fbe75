//! Finds the project's instructions for agents.

use std::fmt;
use std::path::{Path, PathBuf};

use probatum_core::Place;
use probatum_workspace::FileError;

use super::Trees;

/// The second counts only in a directory that lacks the first.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Of all the files together. The rest is left for the model to read in pages.
const MOST_BYTES_SHOWN: usize = 32 << 10;
const MOST_IMPORTS: usize = 100;
const MOST_NESTED: usize = 30;

#[derive(Debug, Default)]
pub struct Instructions {
    /// The project's own, those above it in its checkout, and what they import. The outermost come first.
    pub files: Vec<InstructionFile>,
    /// The first of the files further down, which each apply to their own directory.
    pub nested: Vec<PathBuf>,
    /// The first snapshot is still being taken, so there may be such files.
    pub is_partial: bool,
}

#[derive(Debug)]
pub enum InstructionFile {
    Shown { name: String, text: String },
    TooLong { name: String },
    LeftOut { name: String, reason: String },
}

impl fmt::Display for InstructionFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shown { name, text } => write!(f, "{name}:\n{text}"),
            Self::TooLong { name } => write!(f, "Read {name} first."),
            Self::LeftOut { name, reason } => {
                write!(f, "The instructions in {name} are left out: {reason}.")
            }
        }
    }
}

impl Trees<'_> {
    pub fn instructions(&self) -> Instructions {
        let files = self.instruction_files();
        if self.run.read(|state| state.timeline.first.is_none()) {
            return Instructions { files, nested: Vec::new(), is_partial: true };
        }
        let [preferred, fallback] =
            FILE_NAMES.map(|name| self.tracker.lock().files(|path| path.ends_with(name)));
        let is_needed = |path: &PathBuf| !preferred.contains(&path.with_file_name(FILE_NAMES[0]));
        let all = preferred.iter().cloned().chain(fallback.into_iter().filter(is_needed));
        let is_readable = |path: &PathBuf| {
            self.run.workspace.locate(path).is_ok_and(|it| self.run.policy().may_read(&it))
        };
        let nested = all.filter(|path| path.components().count() > 1 && is_readable(path));
        Instructions { files, is_partial: false, nested: nested.take(MOST_NESTED).collect() }
    }

    pub fn instruction_files(&self) -> Vec<InstructionFile> {
        let (workspace, policy) = (&self.run.workspace, self.run.policy());
        // A host has been offered a directory, and nothing above it.
        let levels = match workspace
            .checkout_top()
            .and_then(|top| workspace.root().strip_prefix(top).ok())
        {
            Some(below) if !self.run.is_hosted() => below.iter().count(),
            _ => policy.subfolder.iter().count(),
        };
        let own_file = |up| {
            let names = FILE_NAMES.map(|name| PathBuf::from("../".repeat(up) + name));
            names.into_iter().find(|name| workspace.root().join(name).symlink_metadata().is_ok())
        };
        let mut pending = Vec::from_iter((0..=levels).filter_map(own_file));
        let (mut files, mut seen, mut room) = (Vec::new(), Vec::new(), MOST_BYTES_SHOWN);
        let mut imports_left = MOST_IMPORTS;
        while let Some(path) = pending.pop() {
            let name = path.to_string_lossy().into_owned();
            let place = workspace.locate(self.jobs.locate_for_commands(&path));
            if place.as_ref().is_ok_and(|place| seen.contains(place)) {
                continue;
            }
            seen.extend(place.as_ref().ok().cloned());
            let mut imports = Vec::new();
            files.push(match place.and_then(|place| self.read_instructions(&place)) {
                Err(error) => InstructionFile::LeftOut { name, reason: error.to_string() },
                Ok(text) if text.len() > room => InstructionFile::TooLong { name },
                Ok(text) => {
                    room -= text.len();
                    imports = self.imports(&path, &text);
                    InstructionFile::Shown { name, text }
                }
            });
            let others = imports.split_off(imports.len().min(imports_left));
            files.extend(others.first().map(|first| InstructionFile::LeftOut {
                name: format!("{} and the imports after it", first.display()),
                reason: format!("only {MOST_IMPORTS} files can be imported"),
            }));
            imports_left -= imports.len();
            pending.extend(imports.into_iter().rev());
        }
        files
    }

    /// A cloned project can link to any file. So one that commands cannot read must be instructions by its own name too.
    fn read_instructions(&self, place: &Place) -> Result<String, FileError> {
        let is_named_so = FILE_NAMES.iter().any(|name| place.path().ends_with(name));
        if self.run.policy().conceals(place) {
            return Err(FileError::Invalid("it may not be read".to_owned()));
        }
        if !is_named_so && !self.jobs.readable()(place) {
            let why = "lies where commands cannot read; `sandbox.readable` can grant it";
            return Err(FileError::Invalid(format!("{place} {why}")));
        }
        let text = self.run.workspace.read_text(place)?.text;
        crate::learn_file(self.run.secrets(), self.run.policy(), place, &text);
        Ok(self.run.secrets().mask(&text).into_owned())
    }

    /// The files that `text` names as `@docs/rules.md`, outside code. `@name` alone may be a person or a package.
    fn imports(&self, file: &Path, text: &str) -> Vec<PathBuf> {
        let prose = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2));
        let named = prose
            .flat_map(str::split_whitespace)
            .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
        let import = |name: &str| {
            let name = name.trim_end_matches(['.', ',', ';', ':', ')']);
            let path = if name.starts_with('~') { name.into() } else { file.with_file_name(name) };
            (name.ends_with(".md") || self.run.workspace.root().join(&path).is_file())
                .then_some(path)
        };
        named.filter_map(import).collect()
    }
}
