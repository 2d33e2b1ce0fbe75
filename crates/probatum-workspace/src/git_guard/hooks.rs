//! Inspects the files that git runs: hooks, the scripts that settings name, and the steps of an unfinished rebase.

use std::path::{Path, PathBuf};

use super::inspector::{CodeTrigger, FileAsRead};
use super::repository_walk::RepositoryWalk;
use crate::os;

/// From githooks(5).
const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist \
    p4-pre-submit p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change \
    post-merge post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit \
    pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg proc-receive push-to-checkout \
    reference-transaction sendemail-validate update";
const DEEPEST_HELPER: usize = 4;

type IsTrigger = fn(&[u8]) -> bool;

/// The files that `--continue` goes on from, and the lines of each that run something.
const UNFINISHED: [(&str, IsTrigger); 3] = [
    ("rebase-merge/git-rebase-todo", is_exec),
    ("rebase-merge/strategy", names_a_path),
    ("sequencer/opts", names_a_path),
];

fn is_exec(line: &[u8]) -> bool {
    matches!(line.trim_ascii().split(u8::is_ascii_whitespace).next(), Some(b"exec" | b"x"))
}

/// A merge strategy is a program, and with a slash in its name it is not looked for on `PATH`.
fn names_a_path(line: &[u8]) -> bool {
    line.contains(&b'/')
}

impl RepositoryWalk<'_> {
    /// `bases` are the directories that hooks run in, and so the ones that a relative `path` starts from.
    pub(super) fn hooks(&mut self, bases: &[PathBuf], path: &Path) {
        let holds_a_base = |directory: &Path| bases.iter().any(|base| base.starts_with(directory));
        for base in bases {
            let Some(directory) = self.inspector.resolve(base, path) else { continue };
            // Husky's hooks lie in `_`, and each runs its namesake one level up.
            let above = directory.parent().filter(|_| directory.ends_with("_"));
            for directory in above.into_iter().chain([&*directory]) {
                if holds_a_base(directory) {
                    HOOKS.split(' ').for_each(|name| self.script(directory, name, "a hook"));
                } else {
                    self.all_below(directory, DEEPEST_HELPER, "a hook");
                }
            }
        }
    }

    /// Hooks call the files beside them, so all but samples and notes count.
    pub(super) fn all_below(&mut self, directory: &Path, depth: usize, what: &str) {
        if !self.listed.insert(directory.to_owned()) {
            return;
        }
        for name in self.inspector.list(directory) {
            if Path::new(&name).extension().is_some_and(|it| it == "sample" || it == "md") {
                continue;
            }
            let Some(real) = self.inspector.resolve(directory, &name) else { continue };
            match FileAsRead::at(&real) {
                Some(found) => drop(self.inspector.admits_whole(&found, what)),
                None if depth > 0 && self.inspector.scope.is_writable(&real) => {
                    self.all_below(&real, depth - 1, what);
                }
                None => {}
            }
        }
    }

    /// The files that a setting's command names.
    pub(super) fn scripts_of(&mut self, bases: &[PathBuf], command: &[u8]) {
        let words = command.split(|byte| byte.is_ascii_whitespace() || b"\"'!;&|()".contains(byte));
        for word in words.filter(|word| word.iter().any(|byte| b"/.".contains(byte))) {
            for base in bases {
                self.script(base, os::path_of(word), "a script that git's config names");
            }
        }
    }

    fn script(&mut self, base: &Path, path: impl AsRef<Path>, what: &str) {
        let real = self.inspector.resolve(base, path);
        let writable = real.filter(|real| self.inspector.scope.is_writable(real));
        if let Some(found) = writable.and_then(|real| FileAsRead::at(&real)) {
            self.inspector.admits_whole(&found, what);
        }
    }

    pub(super) fn unfinished_work(&mut self, git_dir: &Path) {
        let what = "a step of an unfinished rebase or cherry-pick";
        for (path, is_trigger) in UNFINISHED {
            let Some(found) = self.inspector.read(git_dir, path) else { continue };
            let Some(bytes) = &found.bytes else {
                self.inspector.admits_whole(&found, what);
                continue;
            };
            let mut triggers = bytes.split(|byte| *byte == b'\n').filter(|line| is_trigger(line));
            let is_sound = triggers
                .all(|line| self.inspector.admits(&found.path, &CodeTrigger::local(&[line])));
            self.inspector.settle(&found, is_sound, what);
        }
    }
}
