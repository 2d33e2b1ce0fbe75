//! Finds the passwords that are also ordinary words of the project, such as its name, and so cannot be masked
//! everywhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use memchr::memmem;
use probatum_core::{is_secret_file, is_secret_template};

use crate::Workspace;
use crate::os::below;

const MOST_ENTRIES: usize = 2000;
const LARGEST_FILE: u64 = 256 << 10;
const MOST_BYTES: u64 = 16 << 20;
/// Extensions of data files, in which a password is a copy and not an identifier.
const NO_CODE: [&str; 5] = ["bak", "csv", "log", "out", "txt"];

impl Workspace {
    /// Those of `values` that are in a file's name or in a `.env.example`, or that are an identifier in the code.
    pub fn words_among(&self, mut values: BTreeSet<String>) -> Vec<String> {
        if values.is_empty() {
            return Vec::new();
        }
        let (mut found, mut room) = (Vec::new(), MOST_BYTES);
        let mut entries = self.walk_unignored(self.root()).skip(1).take(MOST_ENTRIES);
        while let Some(entry) = (!values.is_empty()).then(|| entries.next()).flatten() {
            let path = below(entry.path(), self.root());
            let is_template = is_secret_template(path);
            let is_worth_reading =
                is_template || values.iter().any(|value| is_identifier(value)) && is_code(path);
            let file = is_worth_reading.then(|| entry.metadata().ok()).flatten();
            let size = file.filter(|it| it.is_file()).map(|it| it.len());
            let size = size.filter(|&size| size <= LARGEST_FILE.min(room));
            room -= size.unwrap_or(0);
            let text = size.and_then(|_| fs::read(entry.path()).ok()).unwrap_or_default();
            found.extend(values.extract_if(.., |value| {
                entry.file_name().to_string_lossy().contains(value.as_str())
                    || (is_template || is_identifier(value))
                        && memmem::find(&text, value.as_bytes()).is_some()
            }));
        }
        found
    }
}

fn is_identifier(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_alphabetic() || "_.".contains(c))
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|it| NO_CODE.iter().all(|other| it != *other))
        && !is_secret_file(path)
}
