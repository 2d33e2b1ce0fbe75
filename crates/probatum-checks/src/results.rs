//! Test results by name: asks a check's runners for them, and reads what they gave.

mod bun;
mod ctest;
mod go;
mod hook_report;
mod hooks;
mod junit;
mod libtest;
mod lines;
mod nextest;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Check, SuiteEnd, TestId, TestResults, TestStatus};
use probatum_exec::{Job, JobSpec, Stream};

use hooks::Hooks;
use junit::Reports;

use crate::CheckSite;

const MOST_TESTS: usize = 500_000;
const LONGEST_NAME: usize = 500;
const JAVA_MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
const USUAL_REPORTS: &str =
    "**/{target/surefire-reports,target/failsafe-reports,build/test-results/*}/TEST-*.xml";

/// Where one run of a check leaves its results.
pub(crate) struct ResultSources {
    project: PathBuf,
    hooks: Hooks,
    junit: Option<Reports>,
    /// Those that Maven or Gradle would write, where the check names none.
    usual_reports: Option<Reports>,
    names_java_build: bool,
}

impl ResultSources {
    pub(crate) fn new(check: &Check, site: &CheckSite, scratch: &Path) -> io::Result<Self> {
        let (project, cwd) = (&site.project, site.project.join(&check.cwd));
        let reports = |glob: &str| Reports::before(site, &check.cwd, glob);
        let has = |file: &&str| site.readable(&check.cwd).join(file).exists();
        let names = |tools: &[&str]| {
            check
                .command
                .iter()
                .flat_map(|it| it.split([' ', '/', ';']))
                .any(|word| tools.contains(&word))
        };
        let names_java_build = names(&["mvn", "mvnw", "gradle", "gradlew"]);
        let is_java = check.junit.is_none() && (names_java_build || JAVA_MANIFESTS.iter().any(has));
        let sources = Self {
            project: project.clone(),
            hooks: Hooks::install(scratch, [project, &cwd])?,
            junit: check.junit.as_deref().map(reports),
            usual_reports: is_java.then(|| reports(USUAL_REPORTS)),
            names_java_build,
        };
        // Gradle leaves out the tests of each module whose reports are there and current.
        if is_java && names(&["gradle", "gradlew"]) {
            sources.remove_reports()?;
        }
        Ok(sources)
    }

    /// Has the runners that can do so run only these tests.
    pub(crate) fn select(&self, tests: &[TestId]) -> io::Result<()> {
        let lines = tests.iter().map(|TestId { suite, name }| format!("{suite}\t{name}\n"));
        self.hooks.write("selected", String::from_iter(lines).as_bytes())
    }

    /// Has the job remove the earlier reports, so that a build tool makes them again.
    pub(crate) fn remove_reports(&self) -> io::Result<()> {
        let reports = Vec::from_iter(
            self.junit.iter().chain(&self.usual_reports).flat_map(Reports::found_by_job),
        );
        let list = reports.iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"]);
        self.hooks.write("stale", &Vec::from_iter(list).concat())
    }

    /// Whether a build tool has taken some of the tests' results for up to date.
    pub(crate) fn has_skipped_tests(&self, output: &str) -> bool {
        self.junit.as_ref().is_some_and(Reports::are_all_stale)
            || self.usual_reports.is_some() && output.contains(":test UP-TO-DATE")
    }

    /// Whether the build is over, as far as that shows.
    pub(crate) fn have_tests_begun(&self, job: &Job) -> bool {
        let mut has_begun = false;
        let note =
            |line: &str| has_begun |= line.ends_with("\tbegin") && !line.starts_with(go::RUNNER);
        lines::of_report(&self.hooks.report, note).ok();
        let note = |line: &str| has_begun |= line.contains(r#""Action":"run""#);
        lines::of_report(&self.hooks.go_events, note).ok();
        let start = job.log(Stream::Stdout).excerpt(0, 64 << 10);
        has_begun || start.is_ok_and(|it| it.text.contains("\nrunning "))
    }

    pub(crate) fn ask(&self, spec: &mut JobSpec) {
        self.hooks.attach(spec);
    }

    pub(crate) fn read(&self, job: &Job, has_succeeded: bool) -> io::Result<Option<TestResults>> {
        let mut found = CollectedResults::default();
        if let Some(reports) = &self.junit {
            reports.read(has_succeeded, &mut found);
            return Ok(found.into_results());
        }
        let has_run_cargo = hook_report::read(&self.hooks.report, &self.project, &mut found)?;
        go::read(&self.hooks.go_events, &mut found)?;
        if let Some(reports) = self
            .usual_reports
            .as_ref()
            .filter(|it| !it.are_all_stale() || self.names_java_build && !has_succeeded)
        {
            reports.read(has_succeeded, &mut found);
        }
        // Otherwise, whatever looks like a runner's output was printed by another runner's test.
        let is_only_logged = found.runners.is_empty();
        if has_run_cargo || is_only_logged {
            let mut readers = LogReaders::new(has_run_cargo, is_only_logged);
            for stream in [Stream::Stdout, Stream::Stderr] {
                lines::of_log(&job.log(stream), |line| readers.read(line, &mut found))?;
            }
            readers.finish(&mut found);
        }
        Ok(found.into_results())
    }
}

/// For the runners whose results stand only in their output.
struct LogReaders {
    is_only_logged: bool,
    libtest: libtest::Reader,
    nextest: nextest::Reader,
    bun: bun::Reader,
    ctest: ctest::Reader,
}

impl LogReaders {
    fn new(has_run_cargo: bool, is_only_logged: bool) -> Self {
        let (nextest, bun, ctest) = Default::default();
        Self { is_only_logged, libtest: libtest::Reader::new(has_run_cargo), nextest, bun, ctest }
    }

    fn read(&mut self, line: &str, found: &mut CollectedResults) {
        let is_taken =
            self.is_only_logged && (self.ctest.read(line, found) || self.bun.read(line, found));
        if !is_taken && !self.nextest.read(line, found) {
            self.libtest.read(line, found);
        }
    }

    fn finish(self, found: &mut CollectedResults) {
        self.bun.finish(found);
        self.ctest.finish(found);
        self.nextest.finish(found);
        self.libtest.finish(found);
    }
}

/// The fuzzer's way in: reads `file` as every kind of report and log.
#[doc(hidden)]
pub fn read_as_every_report(file: &std::fs::File) -> io::Result<Option<TestResults>> {
    let (mut found, mut whole) = (CollectedResults::default(), String::new());
    let has_run_cargo = hook_report::read(file, Path::new("/project"), &mut found)?;
    go::read(file, &mut found)?;
    let mut readers = LogReaders::new(has_run_cargo, true);
    lines::of_report(file, |line| {
        readers.read(line, &mut found);
        whole.extend([line, "\n"]);
    })?;
    readers.finish(&mut found);
    junit::parse(&whole, &mut found).into_iter().for_each(|end| found.suite_ended("junit", end));
    Ok(found.into_results())
}

/// The sum of all that a check's runners reported.
#[derive(Default)]
struct CollectedResults {
    runners: BTreeSet<&'static str>,
    end: Option<SuiteEnd>,
    tests: Vec<(TestId, TestStatus)>,
    repeats: BTreeMap<TestId, u32>,
    /// Some tests ran whose names are not known.
    lacks_names: bool,
}

impl CollectedResults {
    fn suite_ended(&mut self, runner: &'static str, end: SuiteEnd) {
        self.runners.insert(runner);
        self.end = self.end.max(Some(end));
    }

    fn add(&mut self, suite: &str, name: &str, status: TestStatus) {
        if self.has_room() {
            let mut id = test_id(suite, name);
            let count = self.repeats.entry(id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                id.name = format!("{} ({count})", id.name);
            }
            self.tests.push((id, status));
        }
    }

    /// Fails a test that has a result already.
    fn overrule(&mut self, suite: &str, name: &str) {
        if self.has_room() {
            self.tests.push((test_id(suite, name), TestStatus::Failed));
        }
    }

    fn has_room(&mut self) -> bool {
        self.lacks_names |= self.tests.len() >= MOST_TESTS;
        self.tests.len() < MOST_TESTS
    }

    fn into_results(self) -> Option<TestResults> {
        let end = self.end.filter(|_| !self.lacks_names)?;
        let runner = Vec::from_iter(self.runners).join(", ");
        Some(TestResults { runner, end, tests: self.tests })
    }
}

fn test_id(suite: &str, name: &str) -> TestId {
    TestId { suite: shortened(suite).to_owned(), name: shortened(name).to_owned() }
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST_NAME)]
}
