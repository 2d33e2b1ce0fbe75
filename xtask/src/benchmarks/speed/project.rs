//! The projects that the benchmarks work in. Each is a git repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::cache;
use super::process::{self, Watch};
use crate::Result;

const SEED: u64 = 1;
const MEAN_FILE_BYTES: usize = 8000;
/// A word that only [`NEEDLES`] lines of a generated project hold.
pub(super) const NEEDLE: &str = "Needle_Marker";
pub(super) const NEEDLES: usize = 10;
/// How many files [`with_ignored`] does not ignore.
pub(super) const SMALL: usize = 20;

pub(super) fn empty() -> Result<TempDir> {
    let project = TempDir::with_prefix_in("project-", cache()?)?;
    commit(project.path())?;
    Ok(project)
}

pub(super) fn copy_of(sources: &Path) -> Result<TempDir> {
    let project = TempDir::with_prefix_in("project-", cache()?)?;
    for file in files_in(sources)? {
        write(&project.path().join(file.strip_prefix(sources)?), fs::read(&file)?)?;
    }
    commit(project.path())?;
    Ok(project)
}

/// A small project with this many files in `node_modules`, 20 to a directory. It is generated once, and kept.
pub(super) fn with_ignored(files: usize) -> Result<PathBuf> {
    // The ledger holds the path, so its length must not depend on the number.
    kept(&format!("ignored-{files:07}"), |draft| {
        fs::write(draft.join(".gitignore"), "node_modules/\n")?;
        let sources = (1..SMALL).map(|number| format!("src/file-{number}.js"));
        let ignored = (0..files).map(|number| {
            format!("node_modules/package-{}/lib-{}/file-{number}.js", number / 200, number / 20)
        });
        sources
            .chain(ignored)
            .try_for_each(|path| write(&draft.join(&path), format!("module.exports = {path:?};\n")))
    })
}

/// Text that is shaped like source, 20 files to a directory. It is generated once, and kept.
pub(super) fn large(files: usize) -> Result<PathBuf> {
    kept(&format!("source-{files}-seed-{SEED}"), |draft| generate_source(draft, files))
}

fn generate_source(draft: &Path, files: usize) -> Result<()> {
    let mut random = Rng::with_seed(SEED);
    let lines = lines(&mut random);
    for number in 0..files {
        // Most files are small, and one in ten is large.
        let typical = if number % 10 == 9 { MEAN_FILE_BYTES * 11 / 2 } else { MEAN_FILE_BYTES / 2 };
        let (size, mut text) = (random.usize(1..2 * typical), String::new());
        while text.len() < size {
            text += &lines[random.usize(..lines.len())];
        }
        if number % (files / NEEDLES) == 0 {
            text += &format!("// {NEEDLE} {}\n", number / (files / NEEDLES) + 1);
        }
        let directory = format!("package-{}/module-{}", number / 1000, number / 20);
        let directory = draft.join(directory);
        fs::create_dir_all(&directory)?;
        fs::write(directory.join(format!("file-{number}.txt")), text)?;
    }
    // With these, ignore rules are matched and git's index is read, as in a real project.
    fs::write(draft.join(".gitignore"), "/build/\n*.log\n*.o\n.env\ncoverage/\n")?;
    fs::create_dir(draft.join("build"))?;
    fs::write(draft.join("build/main.o"), "")?;
    Ok(())
}

fn kept(name: &str, generate: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = cache()?.join(name);
    if path.exists() {
        return Ok(path);
    }
    eprintln!("generating {}", path.display());
    let draft = TempDir::with_prefix_in("project-", cache()?)?;
    generate(draft.path())?;
    commit(draft.path())?;
    // Writing it back to disk would otherwise disturb the first measurements.
    rustix::fs::sync();
    fs::rename(draft.keep(), &path)?;
    Ok(path)
}

fn lines(random: &mut Rng) -> Vec<String> {
    let word = |_| String::from_iter((0..random.usize(2..12)).map(|_| random.lowercase()));
    let words = Vec::from_iter((0..5000).map(word));
    let line = |_| {
        let indent = "    ".repeat(random.usize(..4));
        // As in a real language, a few words are far more common than the rest.
        let [name, object, method, argument] =
            [(); 4].map(|()| &words[(random.f64().powi(4) * words.len() as f64) as usize]);
        format!("{indent}let {name} = {object}.{method}({argument});\n")
    };
    (0..100_000).map(line).collect()
}

/// Makes the file's directory too.
pub(super) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, bytes)?)
}

/// Without git's own.
pub(super) fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(directory).into_iter().filter_entry(|it| it.file_name() != ".git");
    let entries = walk.collect::<walkdir::Result<Vec<_>>>()?.into_iter();
    Ok(entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect())
}

pub(super) fn git(project: &Path, args: &[&str]) -> Command {
    let mut git = process::command("git");
    git.args(args).current_dir(project).env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

fn commit(project: &Path) -> Result<()> {
    let steps: [&[&str]; 6] = [
        &["init", "--quiet", "--initial-branch=main"],
        &["config", "maintenance.auto", "false"],
        &["config", "user.name", "Benchmark"],
        &["config", "user.email", "benchmark@example.invalid"],
        &["-c", "core.compression=0", "add", "--all"],
        &["commit", "--quiet", "--allow-empty", "--message=Start"],
    ];
    steps.iter().try_for_each(|args| process::run(&mut git(project, args), Watch::Time).map(drop))
}
