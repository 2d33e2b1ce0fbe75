//! Gives a new worktree its own copy of the repository's refs and config.
//!
//! Git takes both from the directory that `commondir` names in its record of the worktree. That becomes a directory
//! inside the record, so commands need to write nothing else of the repository but its objects.

use probatum_os::symlink;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use probatum_core::RunId;
use probatum_core::worktree_git_dir::{PREFIX, PRIVATE, SHARED, TO_RECORD, TO_REPOSITORY};
use probatum_os::OpenOptionsExt;

/// Loose refs come before packed ones, so that a ref which is packed meanwhile is not missed.
const COPIED: [&str; 6] = ["HEAD", "refs", "packed-refs", "logs", "shallow", "info"];
const MOST_ATTEMPTS: usize = 10;
/// Git in the worktree does not see the person's newer refs, so it must not decide which objects are needed.
const NO_PRUNING: &str = "
[extensions]
\tpreciousObjects = true
[gc]
\tauto = 0
\twriteCommitGraph = false
[maintenance]
\tauto = false
";

/// `record` is the directory that git has just made for the worktree at `checkout`. Returns where that is now.
pub(super) fn set_up(record: &Path, checkout: &Path, run: RunId) -> io::Result<PathBuf> {
    let name = format!("{PREFIX}{run}");
    let renamed = record.with_file_name(&name);
    fs::rename(record, &renamed)?;
    let pointer = [b"gitdir: ", renamed.as_os_str().as_encoded_bytes(), b"\n"].concat();
    // Without the pointer, nothing else would find the record to remove it.
    fs::write(checkout.join(".git"), pointer)
        .inspect_err(|_| drop(fs::remove_dir_all(&renamed)))?;

    let repository = renamed.ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
    let private = renamed.join(PRIVATE);
    fs::create_dir_all(private.join("worktrees"))?;
    // Git must find this worktree in its list, or `git branch -m` would leave `HEAD` behind.
    symlink(Path::new(TO_RECORD), &private.join("worktrees").join(name))?;
    for name in SHARED.into_iter().chain(["hooks"]) {
        if repository.join(name).exists() {
            symlink(&Path::new(TO_REPOSITORY).join(name), &private.join(name))?;
        }
    }
    copy_repository(repository, &private)?;
    fs::write(renamed.join("commondir"), format!("{PRIVATE}\n")).map(|()| renamed)
}

/// Copies refs and config, and no objects.
pub(super) fn copy_repository(from: &Path, to: &Path) -> io::Result<()> {
    COPIED.iter().try_for_each(|name| copy(&from.join(name), &to.join(name)))?;
    copy_reftable(&from.join("reftable"), &to.join("reftable"))?;
    copy_config(&from.join("config"), &to.join("config"))
}

/// Leaves out locks, and what is not there: the person may be using git. A link stays a link, so that the sandbox
/// decides whether its target may be read.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copied = from.symlink_metadata().and_then(|found| {
        if found.is_symlink() {
            symlink(from, to)
        } else if found.is_dir() {
            fs::create_dir(to)?;
            fs::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                copy(&from.join(&name), &to.join(&name))
            })
        } else if found.is_file() && from.extension().is_none_or(|it| it != "lock") {
            let mut source = File::options().read(true).unfollowed().open(from)?;
            io::copy(&mut source, &mut File::create_new(to)?).map(drop)
        } else {
            Ok(())
        }
    });
    copied
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Git replaces tables as it goes, so a copy is whole only if their list has stayed the same.
fn copy_reftable(from: &Path, to: &Path) -> io::Result<()> {
    let list = || fs::read(from.join("tables.list")).ok();
    for _ in 0..MOST_ATTEMPTS {
        let before = list();
        copy(from, to)?;
        if list() == before {
            return Ok(());
        }
        fs::remove_dir_all(to)?;
    }
    Err(io::Error::other("the repository's refs keep changing"))
}

fn copy_config(from: &Path, to: &Path) -> io::Result<()> {
    let mut file = File::create_new(to)?;
    // A remote's address may hold a password.
    file.set_permissions(from.metadata()?.permissions())?;
    file.write_all(&for_private_directory(&fs::read(from)?))?;
    file.write_all(NO_PRUNING.as_bytes())
}

/// A relative include starts from the directory of the file that names it, and a submodule's `core.worktree` names the
/// person's checkout.
fn for_private_directory(config: &[u8]) -> Vec<u8> {
    let (mut moved, mut is_include, mut is_core) = (Vec::new(), false, false);
    for line in config.split_inclusive(|byte| *byte == b'\n') {
        let lower = line.to_ascii_lowercase();
        let mut setting = lower.trim_ascii_start();
        if let Some(header) = setting.strip_prefix(b"[") {
            is_include = header.starts_with(b"include]") || header.starts_with(b"includeif ");
            is_core = header.starts_with(b"core]");
            let end = header.windows(2).position(|pair| pair == b"\"]").map(|quote| quote + 1);
            let end = end.or_else(|| header.iter().position(|byte| *byte == b']'));
            setting = end.map_or(&[], |end| header[end + 1..].trim_ascii_start());
        }
        if let Some(path) = relative_path_in(setting).filter(|_| is_include) {
            let (key, value) = line.split_at(line.len() - path.len());
            moved.extend([key, TO_REPOSITORY.as_bytes(), value].concat());
        } else if !(is_core && lower.trim_ascii_start().starts_with(b"worktree")) {
            moved.extend(line);
        }
    }
    moved
}

/// The rest of a `path = ...` line, if it names a relative path.
fn relative_path_in(setting: &[u8]) -> Option<&[u8]> {
    let value = setting.strip_prefix(b"path")?.trim_ascii_start().strip_prefix(b"=")?;
    let value = value.trim_ascii_start();
    let first = value.iter().find(|byte| **byte != b'"')?;
    (!b"/~%".contains(first)).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::for_private_directory;

    #[test]
    fn only_relative_includes_are_moved() {
        let moved =
            |config: &str| String::from_utf8(for_private_directory(config.as_bytes())).unwrap();
        assert_eq!(
            moved("[Include]\n\tPath = More\n[includeIf \"onbranch:[ab]\"] path=\"a b\""),
            "[Include]\n\tPath = ../../../More\n[includeIf \"onbranch:[ab]\"] path=../../../\"a b\""
        );
        let kept =
            "[include]\npath = ~/a\npath = \"/b\"\n# path = c\n[submodule \"d\"]\npath = d\n";
        assert_eq!(moved(kept), kept);
    }

    #[test]
    fn the_persons_checkout_is_not_named() {
        let config = b"[core]\n\tworktree = ../a\n\tbare = false\n[extensions]\n\tworktreeConfig\n";
        assert_eq!(
            for_private_directory(config),
            b"[core]\n\tbare = false\n[extensions]\n\tworktreeConfig\n"
        );
    }
}
