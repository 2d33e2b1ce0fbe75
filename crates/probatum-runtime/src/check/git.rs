//! Asks git about commits, in a sandbox in which it can write neither the checkout nor the repository.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use probatum_core::{Backend, Cancel};
use probatum_exec::{Confinement, Exit, JobEnding, JobSpec, JobStatus, Sandbox, Stream, WaitFor};
use probatum_run::GIT_LOCATIONS;
use probatum_workspace::{Revision, Workspace};

use super::CheckRequest;
use crate::text::{line, quote_some};
use crate::{Failure, Project};

const TIMEOUT: Duration = Duration::from_mins(10);
const PRELUDE: &str = r#"set -e; exec >"$OUT/said"
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false \
  -c core.ignoreStat=false -c core.sparseCheckout=false "$@"; }
"#;
/// New objects go beside the repository's, and not among them.
const OWN_OBJECTS: &str = r#"GIT_ALTERNATE_OBJECT_DIRECTORIES=$(cd "$(git rev-parse --git-path objects)" && pwd)
export GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_OBJECT_DIRECTORY="$OUT/objects"
mkdir -p "$GIT_OBJECT_DIRECTORY"
"#;
/// A new index knows no file's times, so git reads every file, whatever the checkout's own index was told to assume.
const EXTRACT: &str = r#"export GIT_INDEX_FILE="$OUT/$2.index"
git read-tree "$1"
git update-index -q --refresh >/dev/null || true
git diff-files --name-only --relative --ignore-submodules -z >"$OUT/$2.differing"
git checkout-index -z --stdin --prefix="$OUT/$2/" <"$OUT/$2.differing"
git ls-tree -r -z "$1""#;

pub(super) struct ReadOnlyGit<'a> {
    project: &'a Project,
    /// Where the project lies in its checkout.
    subfolder: PathBuf,
    sandbox: Sandbox,
    confinement: Confinement,
}

impl<'a> ReadOnlyGit<'a> {
    pub(super) fn of(project: &'a Project, scratch: &Path) -> Result<Self, Failure> {
        let (workspace, sandbox) = (Workspace::open(&project.root)?, project.probe_sandbox());
        let top = workspace.checkout_top().ok_or_else(|| {
            Failure::usage(format!(
                "{} is not in a git repository, so there is nothing to compare with; `probatum wrap` needs no git",
                project.root.display()
            ))
        })?;
        if project.programs().find("git").is_none() {
            return Err(Failure::usage("git is not on PATH; install it"));
        }
        if sandbox.isolation().backend == Backend::None {
            return Err(Failure::usage(
                "git runs only in a sandbox, and none works on this machine; `probatum doctor` says why",
            ));
        }
        let confinement = Confinement {
            is_frozen: true,
            hidden: [project.credential_stores(), vec![project.state_directory()]].concat(),
            withheld: GIT_LOCATIONS.map(str::to_owned).into(),
            ..Confinement::new(top, scratch)
        };
        let subfolder = project.root.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        Ok(Self { project, subfolder, sandbox, confinement })
    }

    /// What the script prints. `None` if it fails without a complaint, which is git's way to say no.
    fn ask(&self, script: &str, arguments: &[&str]) -> Result<Option<Vec<u8>>, Failure> {
        let script = format!("{PRELUDE}{script}");
        let argv = ["sh", "-c", &script, "sh"].into_iter().chain(arguments.iter().copied());
        let (argv, scratch) = (argv.map(str::to_owned).collect(), &self.confinement.temp);
        let spec = JobSpec {
            env: vec![("OUT".into(), scratch.into()), ("GIT_OPTIONAL_LOCKS".into(), "0".into())],
            secrets: self.project.environment.secrets(&[]),
            ..JobSpec::new(argv, self.project.root.clone(), TIMEOUT, self.confinement.clone())
        };
        let logs = tempfile::tempdir_in(self.project.state_directory())?;
        let job = self.sandbox.start(&logs.path().join("git"), &spec).map_err(io::Error::other)?;
        probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, &Cancel::default());
        if let JobStatus::Ended(Exit { ending: JobEnding::Exited(0), .. }) = job.stop() {
            return Ok(Some(fs::read(scratch.join("said"))?));
        }
        match job.log(Stream::Stderr).excerpt(0, 2 << 10)?.text.trim() {
            "" => Ok(None),
            complaint => Err(Failure::usage(format!("git failed: {complaint}"))),
        }
    }

    fn word(&self, script: &str, arguments: &[&str]) -> Result<Option<String>, Failure> {
        Ok(self
            .ask(script, arguments)?
            .map(|said| String::from_utf8_lossy(&said).trim().to_owned()))
    }

    fn paths(&self, script: &str, prefix: &[u8]) -> Result<Vec<PathBuf>, Failure> {
        let said = self.ask(script, &[])?.unwrap_or_default();
        let names = said.split(|byte| *byte == 0).filter_map(|row| row.strip_prefix(prefix));
        Ok(names
            .filter(|it| !it.is_empty())
            .map(|it| probatum_os::path_of(it).to_owned())
            .collect())
    }

    fn commit(&self, name: &str) -> Result<String, Failure> {
        let script = r#"git rev-parse --verify --quiet --end-of-options "$1^{commit}""#;
        self.word(script, &[name])?.ok_or_else(|| match name {
            "HEAD" => Failure::usage("the repository has no commit yet; make one first"),
            _ => Failure::usage(format!(
                "`{}` names no commit here; check its spelling, or `git fetch` it",
                line(name)
            )),
        })
    }

    /// The merge base, and the head.
    pub(super) fn commits(&self, request: &CheckRequest) -> Result<[String; 2], Failure> {
        let names = [&request.base, &request.head].map(|name| name.as_deref().unwrap_or("HEAD"));
        let base = self.commit(names[0])?;
        if names[0] == names[1] {
            return Ok([base.clone(), base]);
        }
        let head = self.commit(names[1])?;
        if let Some(common) = self.word(r#"git merge-base "$1" "$2""#, &[&base, &head])? {
            return Ok([common, head]);
        }
        let remedy = match self.word("git rev-parse --is-shallow-repository", &[])?.as_deref() {
            Some("true") => " in this shallow clone; run `git fetch --unshallow`",
            _ => "; name a --base that the head grew from",
        };
        let [base, head] = names.map(line);
        Err(Failure::usage(format!("`{base}` and `{head}` have no merge base{remedy}")))
    }

    pub(super) fn revision(&self, commit: &str, side: &str) -> Result<Revision, Failure> {
        let (began, scratch) = (SystemTime::now(), &self.confinement.temp);
        let listing = self.ask(&format!("{OWN_OBJECTS}{EXTRACT}"), &[commit, side])?;
        let listing =
            listing.ok_or_else(|| io::Error::other(format!("git cannot read {commit}")))?;
        let differing = fs::read(scratch.join(format!("{side}.differing")))?;
        let extracted = scratch.join(side).join(&self.subfolder);
        Ok(Revision::new(&self.project.root, [&listing, &differing], extracted, began))
    }

    /// The tree that an index stages. Git gives its hooks a path from the top of the checkout.
    pub(super) fn tree_of(&self, index: &Path) -> Result<String, Failure> {
        fs::copy(self.confinement.project.join(index), self.confinement.temp.join("staged.index"))?;
        let script =
            format!(r#"{OWN_OBJECTS}export GIT_INDEX_FILE="$OUT/staged.index"; git write-tree"#);
        Ok(self.word(&script, &[])?.ok_or_else(|| io::Error::other("git cannot read its index"))?)
    }

    /// Submodules are taken from the checkout, so the head must want the ones that are there.
    pub(super) fn head_revision(&self, name: &str, commit: &str) -> Result<Revision, Failure> {
        let head = self.revision(commit, "head")?;
        if head.submodules.is_empty() {
            return Ok(head);
        }
        let listing = self.ask("git ls-tree -r -z HEAD", &[])?.unwrap_or_default();
        let own =
            Revision::new(&self.project.root, [&listing, &[]], PathBuf::new(), SystemTime::now());
        if own.submodules != head.submodules {
            return Err(Failure::usage(format!(
                "`{}` has other submodules than this checkout; check it out, and run `git submodule update --init`",
                line(name)
            )));
        }
        Ok(head)
    }

    pub(super) fn require_no_conflicts(&self) -> Result<(), Failure> {
        let paths = self.paths("git diff --cached --name-only --diff-filter=U -z", b"")?;
        if paths.is_empty() {
            return Ok(());
        }
        Err(Failure::usage(format!(
            "a merge is unfinished, with conflicts in {}; resolve and `git add` them, or abort it",
            quote_some(&Vec::from_iter(paths.iter().map(|it| it.display()))).join(", ")
        )))
    }

    pub(super) fn left_out_by_sparse_checkout(&self) -> Result<Vec<PathBuf>, Failure> {
        let script =
            "test \"$(command git config --bool core.sparseCheckout)\" = true; git ls-files -t -z";
        let mut paths = self.paths(script, b"S ")?;
        paths.retain(|path| self.project.root.join(path).symlink_metadata().is_err());
        Ok(paths)
    }
}
