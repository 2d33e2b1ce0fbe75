//! Reads the JUnit XML reports that a check wrote.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use probatum_core::SuiteEnd;
use probatum_core::TestStatus::{self, Failed, Passed, Skipped};
use probatum_os::{Generation, OpenOptionsExt};
use quick_xml::events::{BytesStart, Event};
use walkdir::WalkDir;

use super::CollectedResults;
use crate::CheckSite;

const RUNNER: &str = "JUnit XML";
const LARGEST_REPORT: u64 = 64 << 20;
const MOST_ENTRIES: usize = 1_000_000;
const DEEPEST_SUITE: usize = 100;

pub(super) struct Reports {
    site: CheckSite,
    /// From the project.
    glob: PathBuf,
    stale: BTreeMap<PathBuf, Generation>,
}

impl Reports {
    /// Notes the reports that are there before the check.
    pub(super) fn before(site: &CheckSite, cwd: &Path, pattern: &str) -> Self {
        let mut glob = PathBuf::new();
        let cwd = PathBuf::from(globset::escape(&cwd.to_string_lossy()));
        let whole = cwd.join(pattern);
        for part in whole.strip_prefix(&site.project).unwrap_or(&whole).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if glob.file_name().is_some() => _ = glob.pop(),
                part => glob.push(part),
            }
        }
        let mut reports = Self { site: site.clone(), glob, stale: BTreeMap::new() };
        reports.stale = reports.matching();
        reports
    }

    /// The reports that the job would find, by the paths that it has for them.
    pub(super) fn found_by_job(&self) -> Vec<PathBuf> {
        self.matching_in(&self.site.project, Path::new("")).into_keys().collect()
    }

    pub(super) fn are_all_stale(&self) -> bool {
        self.matching().iter().all(|(path, stamp)| self.stale.get(path) == Some(stamp))
    }

    pub(super) fn read(&self, has_succeeded: bool, found: &mut CollectedResults) {
        for (path, stamp) in self.matching() {
            if self.stale.get(&path) != Some(&stamp) {
                let end = text_of(&path).and_then(|text| parse(&text, found));
                found.suite_ended(RUNNER, end.unwrap_or(SuiteEnd::CutShort));
            }
        }
        if found.runners.is_empty() {
            let end = if has_succeeded { SuiteEnd::CutShort } else { SuiteEnd::BuildFailure };
            found.suite_ended(RUNNER, end);
        }
    }

    fn matching(&self) -> BTreeMap<PathBuf, Generation> {
        self.site.written.iter().flat_map(|(real, place)| self.matching_in(real, place)).collect()
    }

    /// Those in the directory `real`, which stands for `place` in the project. It follows no link.
    fn matching_in(&self, real: &Path, place: &Path) -> BTreeMap<PathBuf, Generation> {
        let pattern = self.glob.to_string_lossy();
        let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() else {
            return BTreeMap::new();
        };
        let glob = glob.compile_matcher();
        let is_literal =
            |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{', '\\']);
        let fixed: PathBuf = self.glob.iter().take_while(is_literal).collect();
        let depth = if pattern.contains("**") { usize::MAX } else { self.glob.iter().count() };
        let inside = |path: &Path| place.join(path.strip_prefix(real).unwrap_or(path));
        WalkDir::new(real)
            .max_depth(depth)
            .into_iter()
            .filter_entry(|entry| {
                let path = inside(entry.path());
                let is_passed_over = [".git", "node_modules"]
                    .iter()
                    .any(|it| path.ends_with(it) && !pattern.contains(it));
                !is_passed_over && (fixed.starts_with(&path) || path.starts_with(&fixed))
            })
            .take(MOST_ENTRIES)
            .flatten()
            .filter(|entry| entry.file_type().is_file() && glob.is_match(inside(entry.path())))
            .filter_map(|entry| {
                Some((entry.path().to_owned(), Generation::of(&entry.metadata().ok()?)))
            })
            .collect()
    }
}

fn text_of(path: &Path) -> Option<String> {
    let file = File::options().read(true).unfollowed().open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(LARGEST_REPORT).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Gives nothing for a report that is not whole.
pub(super) fn parse(text: &str, found: &mut CollectedResults) -> Option<SuiteEnd> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut suites, mut end) = (Vec::new(), None);
    let mut case: Option<(String, String, TestStatus)> = None;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => match (tag.local_name().as_ref(), &mut case) {
                (b"testsuites" | b"testsuite", _) if suites.len() < DEEPEST_SUITE => {
                    suites.push(attribute(&tag, "name").unwrap_or_default());
                    end = end.max(Some(SuiteEnd::Summary));
                }
                (b"testsuites" | b"testsuite", _) => return None,
                (b"testcase", _) => {
                    let suite = attribute(&tag, "classname").or_else(|| suites.last().cloned());
                    // CTest and GoogleTest mark a test that did not run in this attribute alone.
                    let status = match attribute(&tag, "status").as_deref() {
                        Some("disabled" | "notrun" | "skipped") => Skipped,
                        Some("fail") => Failed,
                        _ => Passed,
                    };
                    case = Some((suite.unwrap_or_default(), attribute(&tag, "name")?, status));
                }
                // How pytest reports a file that did not load.
                (b"error", _)
                    if attribute(&tag, "message").as_deref() == Some("collection failure") =>
                {
                    (case, end) = (None, Some(SuiteEnd::BuildFailure));
                }
                (b"failure" | b"error", Some((.., status))) => *status = Failed,
                (b"skipped", Some((.., status))) => *status = Skipped.max(*status),
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                b"testsuites" | b"testsuite" => _ = suites.pop(),
                b"testcase" => {
                    if let Some((suite, name, status)) = case.take() {
                        found.add(&suite, &name, status);
                    }
                }
                _ => {}
            },
            Event::Eof => return end.filter(|_| suites.is_empty()),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let raw = tag.try_get_attribute(name).ok()??.value;
    let raw = String::from_utf8_lossy(&raw);
    let value = quick_xml::escape::unescape(&raw).unwrap_or_else(|_| raw.clone());
    Some(super::shortened(&value).to_owned()).filter(|value| !value.is_empty())
}
