//! Tests of the parts of the backend that need no Mac. [`Rules`] simulates how Seatbelt is said to read a profile, so
//! these show nothing of what it really enforces.

#[allow(dead_code, reason = "the probe on macOS uses the rest")]
mod escape_attempts;
mod profile;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_core::{Backend, Enforcement, Protection};
use regex::Regex;
use tempfile::TempDir;

use crate::probe::judge;
use crate::{Confinement, HostEnvironment, JobSpec, PackageCache, StartError};
use escape_attempts::Targets;
use profile::{Profile, SANDBOX_EXEC};

struct Bed {
    _directory: TempDir,
    root: PathBuf,
    spec: JobSpec,
}

impl Bed {
    fn new(name: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap().join(name);
        let files = "project/.git/HEAD project/.git/config project/.git/objects/a project/.git/hooks/a \
                     project/app/.env project/target/probatum state/job/exit home/.ssh/key temp/a";
        for file in files.split(' ').map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let confinement = Confinement {
            read_only: vec![root.join("project/probatum.yaml")],
            hidden: ["state", "home/.ssh", "project/app/.env"].map(|it| root.join(it)).into(),
            ..Confinement::new(root.join("project"), root.join("temp"))
        };
        let spec =
            JobSpec::new(vec!["true".into()], root.join("project"), Duration::MAX, confinement);
        Self { _directory: directory, root, spec }
    }

    fn command(&self) -> Result<Vec<OsString>, StartError> {
        let helper = self.root.join("project/target/probatum");
        let host = HostEnvironment { helper, home: None, env: Vec::new() };
        let cache = self.spec.confinement.packages.as_ref();
        let packages = cache
            .map(|it| it.provide(&host, &self.spec, Default::default()).unwrap())
            .unwrap_or_default();
        Profile::new(&host, &self.spec, &packages, &self.root.join("state/job"))
            .map(Profile::command)
    }

    fn rules(&self) -> Rules {
        let words: Vec<_> =
            self.command().unwrap().into_iter().map(|word| word.into_string().unwrap()).collect();
        let [program, flag, text, definitions @ .., end] = &words[..] else { panic!("{words:?}") };
        assert_eq!([program, flag, end], [SANDBOX_EXEC, "-p", "--"]);
        let parameter = |pair: &[String]| {
            assert_eq!(pair[0], "-D");
            let (name, path) = pair[1].split_once('=').unwrap();
            (format!(r#"param "{name}""#), PathBuf::from(path))
        };
        let text = Regex::new("(?m)^;.*\n").unwrap().replace_all(text, "").replace("\n  ", " ");
        assert!(text.lines().all(|rule| rule.matches('(').count() == rule.matches(')').count()));
        let parameters = definitions.chunks(2).map(parameter).collect();
        Rules { root: self.root.clone(), text, parameters }
    }
}

struct Rules {
    root: PathBuf,
    /// A rule on each line.
    text: String,
    parameters: Vec<(String, PathBuf)>,
}

impl Rules {
    /// By the last rule that names the operation and matches the path.
    fn allow(&self, operation: &str, path: &str) -> bool {
        let path = self.root.join(path);
        let filter = Regex::new(r#"\((literal|subpath) (?:"(.*?)"|\((.*?)\))\)"#).unwrap();
        let matches = |found: regex::Captures<'_>| {
            let parameter = || &self.parameters.iter().find(|it| it.0 == found[3]).unwrap().1;
            let named = found.get(2).map_or_else(|| &**parameter(), |it| Path::new(it.as_str()));
            path == named || &found[1] == "subpath" && path.starts_with(named)
        };
        let names = |word: &str| {
            word == "default"
                || word.strip_suffix('*').map_or(word == operation, |it| operation.starts_with(it))
        };
        let applies = |rule: &&str| {
            let (head, filters) = rule.split_at(rule.find(" (").unwrap_or(rule.len()));
            head.trim_end_matches(')').split(' ').any(names)
                && (filters.is_empty() || filter.captures_iter(filters).any(matches))
        };
        self.text.lines().rfind(applies).unwrap().starts_with("(allow")
    }

    /// Whether each path can be read, written and linked to, as in `rw`, `r` or nothing.
    #[track_caller]
    fn assert(&self, expected: &[(&str, &str)]) {
        for &(path, access) in expected {
            let found = ["file-read-data", "file-write-data"].map(|it| self.allow(it, path));
            assert_eq!(found, [access.contains('r'), access.contains('w')], "{path}");
            let is_linkable = found[1] && !path.starts_with("/dev");
            assert_eq!(self.allow("file-link", path), is_linkable, "{path}");
        }
    }

    fn about_the_network(&self) -> Vec<&str> {
        let is_about =
            |rule: &&str| rule.starts_with("(allow network") && !rule.contains("unix-socket");
        self.text.lines().filter(is_about).collect()
    }
}

#[test]
fn a_job_writes_the_project_and_cannot_read_what_is_hidden() {
    let rules = Bed::new("plain").rules();
    rules.assert(&[
        ("project/app/new", "rw"),
        ("project/.git/index", "rw"),
        ("temp/new", "rw"),
        ("/dev/null", "rw"),
        ("home/.zshrc", "r"),
        ("project-beside/file", "r"),
        ("project/.git/config", "r"),
        ("project/.git/hooks/pre-commit", "r"),
        ("project/.git/commondir", "r"),
        ("project/probatum.yaml", "r"),
        ("project/target/probatum", "r"),
        ("project/app/.env", ""),
        ("home/.ssh/key", ""),
        ("state/job/exit", ""),
        ("/dev/ttys000", ""),
    ]);
    for pinned in ["project", "project/.git", "project/app", "project/target", "temp"] {
        assert!(!rules.allow("file-write-unlink", pinned), "{pinned}");
    }
    assert!(rules.allow("file-write-unlink", "project/app/new"));
    assert_eq!(rules.about_the_network(), [""; 0]);
}

#[test]
fn grants_open_only_what_they_name() {
    let mut bed = Bed::new("granted");
    bed.spec.confinement.grants.writable = vec![bed.root.join("home"), bed.root.join("build")];
    bed.spec.confinement.grants.ports = vec![5432];
    bed.spec.confinement.is_frozen = true;
    let rules = bed.rules();
    rules.assert(&[("build/a", "rw"), ("home/a", "rw"), ("home/.ssh/key", ""), ("project/a", "r")]);
    let port = r#"(allow network-outbound (remote tcp "localhost:5432"))"#;
    assert_eq!(rules.about_the_network(), [port]);

    bed.spec.network = true;
    assert_eq!(bed.rules().about_the_network(), ["(allow network*)"]);
}

#[test]
fn the_package_cache_is_all_that_shows_of_the_state() {
    let mut bed = Bed::new("cached");
    bed.spec.confinement.packages = Some(PackageCache::at(bed.root.join("state/cache")));
    bed.spec.argv = vec!["pip".into()];
    let rules = bed.rules();
    rules.assert(&[("state/cache/pip/a", "rw"), ("state/cache/lock", ""), ("state/job/exit", "")]);
    assert!(rules.allow("file-read-metadata", "state/cache"));
    assert!(!rules.allow("file-write-unlink", "state/cache/pip"));
}

#[test]
fn no_name_becomes_part_of_the_profile() {
    let odd = Bed::new("a\")) (allow default) ; \\ =é\n").rules();
    assert_eq!(odd.text, Bed::new("plain").rules().text);
    odd.assert(&[("project/new", "rw"), ("home/.zshrc", "r"), ("state/job/exit", "")]);
}

#[test]
fn too_many_paths_are_refused() {
    let mut bed = Bed::new("many");
    bed.spec.confinement.read_only.extend((0..1000).map(|number| number.to_string().into()));
    assert!(matches!(bed.command(), Err(StartError::TooManyPaths { .. })));
}

#[test]
fn with_no_sandbox_every_attempt_of_the_probe_succeeds_and_rules_the_backend_out() {
    let scratch = TempDir::new().unwrap();
    let (targets, _handles) = Targets::create(scratch.path(), true).unwrap();
    let mut attempts = targets.attempt(|_| true).unwrap();
    let held = attempts.iter().filter(|it| it.held && it.protection != Protection::NoCapabilities);
    assert_eq!(held.map(|it| &it.action).collect::<Vec<_>>(), ["miss its own port"]);
    assert!(judge(Backend::Seatbelt, &attempts).unwrap_err().contains("create a file outside"));

    attempts.iter_mut().for_each(|attempt| attempt.held |= attempt.is_vital);
    let found = judge(Backend::Seatbelt, &attempts).unwrap().protections;
    assert_eq!(
        [Protection::NoNetwork, Protection::ConfinedWrites, Protection::NoHostSockets]
            .map(|it| found[&it]),
        [Enforcement::Enforced, Enforcement::Partial, Enforcement::Missing]
    );
}
