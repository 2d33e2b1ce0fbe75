//! Inspects what sends git to another directory: a `.git` file, `commondir` and `core.worktree`.

use std::path::{Path, PathBuf};

use probatum_core::{git_pointer, worktree_git_dir};

use super::inspector::{CodeTrigger, FileAsRead, follow};
use super::repository_walk::RepositoryWalk;
use crate::os;

fn dot_git_target(file: &[u8]) -> Option<&Path> {
    git_pointer::parse_dot_git(file).map(os::path_of)
}

impl RepositoryWalk<'_> {
    /// The git directory of the checkout at `top`.
    pub(super) fn git_directory(&mut self, top: &Path) -> Option<PathBuf> {
        let dot_git = self.inspector.resolve(top, ".git")?;
        if dot_git.is_dir() {
            return Some(dot_git);
        }
        let found = FileAsRead::at(&dot_git)?;
        // Git refuses to work under a `.git` file that is no pointer.
        let target = dot_git_target(found.bytes.as_deref()?)?;
        let earlier = self.inspector.earlier_bytes(&dot_git);
        let earlier = earlier.and_then(|it| self.plain_path(top, dot_git_target(&it)?));
        // A target in a writable directory is safe, because the walk inspects it too.
        let is_fit = self.plain_path(top, target).is_some_and(|real| {
            (self.inspector.scope.is_writable(&real) || !real.exists())
                && earlier.is_none_or(|earlier| earlier == real || !earlier.exists())
        });
        self.pass(&found, top, target, is_fit)
    }

    /// Where a git directory takes its config and hooks from, if not from itself.
    pub(super) fn common_directory(&mut self, own: &Path) -> Option<PathBuf> {
        let found = self.inspector.read(own, "commondir")?;
        let Some(bytes) = &found.bytes else {
            self.inspector.admits_whole(&found, "a pointer that cannot be read");
            return None;
        };
        let target = os::path_of(git_pointer::parse_path(bytes));
        let main = own.parent().filter(|it| it.ends_with("worktrees")).and_then(Path::parent);
        // A run's worktree has refs of its own, and must not be led back to those that the run cannot write.
        let main = main.filter(|main| self.inspector.scope.is_writable(main));
        let private = worktree_git_dir::is_record(own).then(|| own.join(worktree_git_dir::PRIVATE));
        let real = self.plain_path(own, target);
        let is_fit = real.is_some() && (real.as_deref() == main || real == private);
        self.pass(&found, own, target, is_fit)
    }

    fn pass(
        &mut self,
        found: &FileAsRead,
        base: &Path,
        target: &Path,
        is_fit: bool,
    ) -> Option<PathBuf> {
        let parts = [target.as_os_str().as_encoded_bytes()];
        let trigger = if target.is_absolute() {
            CodeTrigger::portable(&parts)
        } else {
            CodeTrigger::local(&parts)
        };
        if is_fit {
            self.inspector.approve(&found.path, &CodeTrigger::local(&parts));
        }
        let is_sound = is_fit || self.inspector.admits(&found.path, &trigger);
        self.inspector.settle(found, is_sound, "a pointer to another git directory");
        is_sound.then(|| self.inspector.resolve(base, target)).flatten()
    }

    /// Whether `core.worktree` names the directory that points back, as a submodule's does. Any other would have the
    /// user's next checkout write where the run chose.
    pub(super) fn is_checkout_of(&self, git_dir: &Path, worktree: &[u8]) -> bool {
        let Some(top) = self.plain_path(git_dir, os::path_of(worktree)) else { return false };
        let dot_git = top.join(".git");
        let pointed_at = FileAsRead::at(&dot_git)
            .and_then(|found| self.plain_path(&top, dot_git_target(&found.bytes?)?));
        self.inspector.scope.is_writable(&top)
            && !top.iter().any(|name| name.eq_ignore_ascii_case(".git"))
            && (!top.exists() || pointed_at.unwrap_or(dot_git) == git_dir)
    }

    /// The real path, unless the way there has a link that the run could change.
    fn plain_path(&self, base: &Path, path: &Path) -> Option<PathBuf> {
        let may_pass = &mut |link: &Path| !self.inspector.scope.is_writable(link);
        follow(base, path, &mut Default::default(), may_pass)
    }
}
