//! Makes, finds and removes the worktrees that runs work in.

mod private_git;
mod submodules;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use probatum_core::{Backend, Cancel, ContentStore, Grants, RunId, RunState, Worktree};
use probatum_exec::{
    Confinement, Exit, GitDirs, JobEnding, JobSpec, JobStatus, Sandbox, Stream, WaitFor,
};
use probatum_workspace::{ScanMode, TreeTracker, Workspace};

use self::submodules::Checkout;
use crate::RunRecorder;

const GIT_TIMEOUT: Duration = Duration::from_mins(10);
const MOST_LEFT_BEHIND: usize = 50;
/// Inside a hook they are set, and would turn git on the person's own index.
pub const GIT_LOCATIONS: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
/// Making a worktree needs none of the repository's programs, and writes none of its settings.
const GIT: [&str; 7] = [
    "git",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "worktree.useRelativePaths=false",
];

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("{} is not in a git repository; run `git init` and commit, or work without a worktree", .0.display())]
    NoRepository(PathBuf),
    #[error("git is not installed, or not on PATH")]
    NoGit,
    #[error("the repository has no commit yet; make one first")]
    NoCommit,
    #[error(
        "git runs only in a sandbox, and none works on this machine; `probatum doctor` says why"
    )]
    NoSandbox,
    #[error("worktrees are kept in {}, inside this repository; set PROBATUM_HOME to a directory elsewhere", .0.display())]
    Nested(PathBuf),
    #[error("git failed: {0}")]
    Git(String),
    #[error("cannot make {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

/// The directory that holds a worktree for each run that has one. Commands cannot see into the state directory, so it
/// lies beside that.
pub struct Worktrees(PathBuf);

/// What making a worktree needs to know of the machine.
pub struct WorktreeContext<'a> {
    pub sandbox: &'a Sandbox,
    /// What git must not read.
    pub private: &'a [PathBuf],
    pub temp_root: &'a Path,
    /// Git's global excludes file.
    pub user_ignores: Option<&'a Path>,
}

impl Worktrees {
    /// `state` has every link resolved.
    pub fn beside(state: &Path) -> Self {
        let mut name = state.as_os_str().to_owned();
        name.push("-worktrees");
        let path = PathBuf::from(name);
        Self(path.canonicalize().unwrap_or(path))
    }

    /// Gives a run that has not begun a worktree of the checkout that holds `project`, with the files as they are now.
    /// A failure leaves nothing behind.
    pub fn create(
        &self,
        project: &Workspace,
        run: &RunRecorder,
        context: &WorktreeContext<'_>,
    ) -> Result<Worktree, WorktreeError> {
        let top = project
            .checkout_top()
            .ok_or_else(|| WorktreeError::NoRepository(project.root().to_owned()))?;
        if self.0.starts_with(top) {
            return Err(WorktreeError::Nested(self.0.clone()));
        }
        if context.sandbox.isolation().backend == Backend::None {
            return Err(WorktreeError::NoSandbox);
        }
        let copy = self.home_of(run.id()).join(top.file_name().unwrap_or_default());
        let worktree = Worktree { original: top.to_owned(), copy, left_behind: Vec::new() };
        fill(worktree, run, context).inspect_err(|_| self.remove(run.id()))
    }

    /// All that belongs to a run's worktree: git's record of it, and then the files.
    pub fn directories_of(&self, run: RunId) -> Vec<PathBuf> {
        let checkouts = entries(&self.home_of(run));
        checkouts.filter_map(|checkout| record_of(&checkout)).chain([self.home_of(run)]).collect()
    }

    /// For a run that never began, whose worktree is only a copy.
    pub fn remove(&self, run: RunId) {
        for directory in self.directories_of(run) {
            fs::remove_dir_all(directory).ok();
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = RunId> {
        entries(&self.0).filter_map(|home| home.file_name()?.to_str()?.parse().ok())
    }

    /// What a run in `project` must not read: the other worktrees have copies of files that its rules may deny.
    pub fn foreign_to(&self, project: &Path) -> Vec<PathBuf> {
        if project.starts_with(&self.0) {
            entries(&self.0).filter(|home| !project.starts_with(home)).collect()
        } else {
            vec![self.0.clone()]
        }
    }

    fn home_of(&self, run: RunId) -> PathBuf {
        self.0.join(run.to_string())
    }
}

/// Whether the worktree at `project` holds a change that was never applied, be it the run's or one made by hand since.
pub fn has_unapplied(
    project: &Path,
    state: &RunState,
    content: &dyn ContentStore,
) -> io::Result<bool> {
    if !project.try_exists()? {
        return Ok(false);
    }
    if !probatum_workspace::changes_by_anyone(state.timeline.unapplied(), content)?.is_empty() {
        return Ok(true);
    }
    let workspace = Workspace::open(project)?;
    let Some(mut tracker) = TreeTracker::recall(&workspace, state, content)? else {
        return Ok(false);
    };
    let now = tracker.scan(&workspace, content, ScanMode::Thorough, &Cancel::default())?;
    Ok(state.timeline.latest.is_none_or(|seen| seen.tree != now.tree))
}

/// Git makes an empty worktree and its index. The files are copied, so no filter has to run, and none is missing.
fn fill(
    worktree: Worktree,
    run: &RunRecorder,
    context: &WorktreeContext<'_>,
) -> Result<Worktree, WorktreeError> {
    let Worktree { original, copy, .. } = &worktree;
    let failed = |cause| WorktreeError::Io { path: copy.clone(), cause };
    let copy_name =
        copy.to_str().ok_or_else(|| failed(io::Error::other("its path is not UTF-8")))?;
    probatum_os::create_private_dir(copy).map_err(failed)?;
    let temp = tempfile::tempdir_in(context.temp_root).map_err(failed)?;
    let confinement = Confinement {
        git: GitDirs::lent(original, copy),
        hidden: context.private.to_vec(),
        withheld: GIT_LOCATIONS.map(str::to_owned).into(),
        grants: Grants { readable: vec![original.clone()], ..Grants::default() },
        ..Confinement::new(copy, temp.path())
    };
    let git = |cwd: &Path, arguments: &[&str]| {
        let argv = GIT.iter().chain(arguments).map(|&word| word.to_owned()).collect();
        let spec = JobSpec::new(argv, cwd.to_owned(), GIT_TIMEOUT, confinement.clone());
        run_git(context.sandbox, &spec, &run.store.run_directory(run.id)).map_err(failed)?
    };
    match git(original, &["rev-parse", "--verify", "--quiet", "HEAD"]) {
        Err(WorktreeError::Git(complaint)) if complaint.is_empty() => {
            return Err(WorktreeError::NoCommit);
        }
        verified => verified?,
    }
    git(original, &["worktree", "add", "--quiet", "--detach", "--no-checkout", copy_name, "HEAD"])?;
    let record = record_of(copy)
        .ok_or_else(|| failed(io::Error::other("git's record of it does not lead back to it")))?;
    let record = private_git::set_up(&record, copy, run.id).map_err(failed)?;
    git(copy, &["reset", "--quiet"])?;
    let left = probatum_workspace::replicate(&worktree, context.user_ignores).map_err(failed)?;
    lend_from_checkout(original, Checkout { files: copy, git: &record }).map_err(failed)?;
    let left_behind =
        left.iter().take(MOST_LEFT_BEHIND).map(|path| path.display().to_string()).collect();
    Ok(Worktree { left_behind, ..worktree })
}

/// Gives the worktree what git keeps for each checkout apart: git-crypt's keys, and the submodules.
fn lend_from_checkout(original: &Path, new: Checkout<'_>) -> io::Result<()> {
    let git = submodules::git_directory(original).ok_or(io::ErrorKind::NotFound)?;
    if git.join("git-crypt").exists() {
        probatum_os::symlink(&git.join("git-crypt"), &new.git.join("git-crypt"))?;
    }
    let repository = new.git.ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
    submodules::set_up(Checkout { files: original, git: &git }, new, repository, 0)
}

fn run_git(
    sandbox: &Sandbox,
    spec: &JobSpec,
    run_directory: &Path,
) -> io::Result<Result<(), WorktreeError>> {
    let scratch = tempfile::tempdir_in(run_directory)?;
    let job = sandbox.start(&scratch.path().join("git"), spec).map_err(io::Error::other)?;
    probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, &Cancel::default());
    Ok(match job.stop() {
        JobStatus::Ended(Exit { ending: JobEnding::Exited(0), .. }) => Ok(()),
        JobStatus::Ended(Exit { ending: JobEnding::Exited(127), .. }) => Err(WorktreeError::NoGit),
        JobStatus::Ended(Exit { ending: JobEnding::Exited(_), .. }) => Err(WorktreeError::Git(
            job.log(Stream::Stderr).excerpt(0, 2 << 10)?.text.trim().to_owned(),
        )),
        _ => Err(WorktreeError::Git("it did not come to an end".to_owned())),
    })
}

/// The repository's directory for the worktree at `checkout`. A command may have rewritten the pointer, so the
/// directory must be a worktree's, and point back.
fn record_of(checkout: &Path) -> Option<PathBuf> {
    use probatum_core::git_pointer::{parse_dot_git, parse_path};
    let read = |file: &Path| file.is_file().then(|| fs::read(file))?.ok();
    let resolve = |base: &Path, to: &[u8]| base.join(probatum_os::path_of(to)).canonicalize().ok();
    let dot_git = checkout.join(".git");
    let record = resolve(checkout, parse_dot_git(&read(&dot_git)?)?)
        .filter(|record| record.parent().is_some_and(|parent| parent.ends_with("worktrees")))?;
    (resolve(&record, parse_path(&read(&record.join("gitdir"))?))? == dot_git).then_some(record)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
