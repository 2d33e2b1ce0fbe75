//! Gives a new worktree's submodules repositories of their own, which borrow the person's objects.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use probatum_core::git_pointer::parse_dot_git;

use super::private_git::{copy, copy_repository};

const DEEPEST: usize = 8;

/// A checkout and its git directory.
#[derive(Clone, Copy)]
pub(super) struct Checkout<'a> {
    pub files: &'a Path,
    pub git: &'a Path,
}

/// `repository` is the one directory of the person's that commands in the worktree can read.
pub(super) fn set_up(
    original: Checkout<'_>,
    new: Checkout<'_>,
    repository: &Path,
    depth: usize,
) -> io::Result<()> {
    let declared = original.files.join(".gitmodules");
    let text = declared.is_file().then(|| fs::read(declared)).transpose()?.unwrap_or_default();
    for (name, path) in names_and_paths(&String::from_utf8_lossy(&text)).filter(|_| depth < DEEPEST)
    {
        let (files, new_files) = (original.files.join(path), new.files.join(path));
        let checked_out = git_directory(&files);
        let git = checked_out.clone().unwrap_or_else(|| original.git.join("modules").join(name));
        let new_git = new.git.join("modules").join(name);
        let is_own = git.starts_with(repository) || git.starts_with(&files);
        // A link could lead the writes below out of the copy.
        let is_in_copy = new_files.canonicalize().is_ok_and(|real| real == new_files);
        if !is_own || !is_in_copy || !git.join("HEAD").is_file() || new_git.exists() {
            continue;
        }
        fs::create_dir_all(&new_git)?;
        copy_repository(&git, &new_git)?;
        if git.starts_with(repository) {
            fs::create_dir_all(new_git.join("objects/info"))?;
            let objects = git.join("objects");
            fs::write(
                new_git.join("objects/info/alternates"),
                objects.as_os_str().as_encoded_bytes(),
            )?;
        } else {
            copy(&git.join("objects"), &new_git.join("objects"))?;
        }
        if checked_out.is_some() {
            copy(&git.join("index"), &new_git.join("index"))?;
            let pointer = [b"gitdir: ", new_git.as_os_str().as_encoded_bytes(), b"\n"].concat();
            fs::write(new_files.join(".git"), pointer)?;
            let new = Checkout { files: &new_files, git: &new_git };
            set_up(Checkout { files: &files, git: &git }, new, repository, depth + 1)?;
        }
    }
    Ok(())
}

/// The real git directory of the checkout at `files`.
pub(super) fn git_directory(files: &Path) -> Option<PathBuf> {
    let dot_git = files.join(".git");
    if !dot_git.is_file() {
        return dot_git.canonicalize().ok();
    }
    files.join(probatum_os::path_of(parse_dot_git(&fs::read(dot_git).ok()?)?)).canonicalize().ok()
}

fn names_and_paths(gitmodules: &str) -> impl Iterator<Item = (&str, &str)> {
    let stays_below = |path: &str| {
        !path.is_empty()
            && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
    };
    gitmodules.split("[submodule \"").skip(1).filter_map(move |section| {
        let (name, settings) = section.split_once("\"]")?;
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        let path = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("path"))?.1;
        Some((name, path.trim().trim_matches('"')))
            .filter(|it| stays_below(it.0) && stays_below(it.1))
    })
}
