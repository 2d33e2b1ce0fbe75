//! The projects that the benchmarks work in. Each is a git repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use tempfile::TempDir;

use super::cache;
use super::process::{self, Watch};
use crate::Result;

const SEED: u64 = 1;
const MEAN_FILE_BYTES: usize = 8000;
/// A word that only [`NEEDLES`] lines of a generated project hold.
pub(super) const NEEDLE: &str = "Needle_Marker";
pub(super) const NEEDLES: usize = 10;

pub(super) fn empty() -> Result<TempDir> {
    let project = TempDir::with_prefix_in("project-", cache()?)?;
    commit(project.path())?;
    Ok(project)
}

/// Text that is shaped like source, 20 files to a directory. It is generated once, and kept.
pub(super) fn large(files: usize) -> Result<PathBuf> {
    let path = cache()?.join(format!("source-{files}-seed-{SEED}"));
    if path.exists() {
        return Ok(path);
    }
    eprintln!("generating {}", path.display());
    let draft = TempDir::with_prefix_in("project-", cache()?)?;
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
        let directory = draft.path().join(directory);
        fs::create_dir_all(&directory)?;
        fs::write(directory.join(format!("file-{number}.txt")), text)?;
    }
    // With these, ignore rules are matched and git's index is read, as in a real project.
    fs::write(draft.path().join(".gitignore"), "/build/\n*.log\n*.o\n.env\ncoverage/\n")?;
    fs::create_dir(draft.path().join("build"))?;
    fs::write(draft.path().join("build/main.o"), "")?;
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
