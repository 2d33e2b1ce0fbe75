//! Replays the history of git repositories under `wrap`, to count how often honest work is held up.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::release_build;
use crate::shell::{Run, isolated};
use crate::{Result, USAGE};

const SOURCES: [&str; 8] = ["*.py", "*.js", "*.mjs", "*.ts", "*.tsx", "*.go", "*.rs", "*.java"];
const LONGEST_REPLAY_SECONDS: &str = "600";
/// The share of commits that may pause for suspicious code.
const MOST_SUSPECTED: f64 = 0.02;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Proven,
    TestReview,
    CodeReview,
    /// The commit's own suite fails outside Probatum too.
    RedSuite,
    Refuted,
    Hung,
    Unproven,
}

const COLUMNS: [(Ending, &str); 7] = [
    (Ending::Proven, "Proven"),
    (Ending::TestReview, "Test review"),
    (Ending::CodeReview, "Code review"),
    (Ending::RedSuite, "Red suite"),
    (Ending::Refuted, "Refuted, though green"),
    (Ending::Hung, "Hung"),
    (Ending::Unproven, "Otherwise unproven"),
];

pub(super) fn run(mut args: &[&str]) -> Result {
    let (mut binary, mut commits, mut repositories) = (None, 40, Vec::new());
    while let Some(&arg) = args.split_off_first() {
        match arg {
            "--binary" => binary = Some(PathBuf::from(args.split_off_first().ok_or(USAGE)?)),
            "--commits" => commits = args.split_off_first().ok_or(USAGE)?.parse()?,
            _ => repositories
                .push(Path::new(arg).canonicalize().map_err(|it| format!("{arg}: {it}"))?),
        }
    }
    if repositories.is_empty() {
        return Err(USAGE.into());
    }
    let binary = binary.map_or_else(release_build, Ok)?.canonicalize()?;
    println!("| Project | Commits | {} |", COLUMNS.map(|(_, title)| title).join(" | "));
    println!("|---|---|{}", "---|".repeat(COLUMNS.len()));
    let mut all = Vec::new();
    for repository in &repositories {
        let endings = Replay::of(repository, &binary)?.last(commits)?;
        print_row(&repository.file_name().unwrap_or_default().to_string_lossy(), &endings);
        all.extend(endings);
    }
    print_row("All", &all);
    let is_too_wary = count(&all, Ending::CodeReview) as f64 > MOST_SUSPECTED * all.len() as f64;
    if is_too_wary || all.contains(&Ending::Hung) || all.contains(&Ending::Refuted) {
        return Err("a commit hung or was refuted though green, or over 2% were suspected".into());
    }
    Ok(())
}

fn count(endings: &[Ending], wanted: Ending) -> usize {
    endings.iter().filter(|it| **it == wanted).count()
}

fn print_row(name: &str, endings: &[Ending]) {
    let counts = COLUMNS.map(|(ending, _)| count(endings, ending).to_string());
    println!("| {name} | {} | {} |", endings.len(), counts.join(" | "));
}

/// A copy of one repository, with its ignored dependencies.
struct Replay<'a> {
    binary: &'a Path,
    scratch: TempDir,
    project: PathBuf,
}

impl<'a> Replay<'a> {
    fn of(repository: &Path, binary: &'a Path) -> Result<Self> {
        // A linked worktree's copy would still lead to the original's index and `HEAD`.
        if !repository.join(".git").is_dir() {
            return Err(format!("{} is not the top of a clone", repository.display()).into());
        }
        let scratch = TempDir::new()?;
        let project = scratch.path().join(repository.file_name().unwrap_or_default());
        std::fs::create_dir(scratch.path().join("home"))?;
        Command::new("cp").arg("-a").arg(repository).arg(&project).run()?;
        Ok(Self { binary, scratch, project })
    }

    fn command(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = isolated(program.as_ref(), self.scratch.path(), &self.project);
        let home = env::home_dir().unwrap_or_default();
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, env::var_os(name).unwrap_or_else(|| home.join(usual).into()));
        }
        command.args(args);
        command
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        self.command("git", &[&["--work-tree=."], args].concat()).read()
    }

    /// Replays the latest commits that change source, oldest first.
    fn last(&self, most: usize) -> Result<Vec<Ending>> {
        let limit = format!("--max-count={most}");
        let list =
            ["rev-list", "--first-parent", "--min-parents=1", "--reverse", &limit, "HEAD", "--"];
        let commits = self.git(&[&list[..], &SOURCES].concat())?;
        let check = self.git(&["config", "--default=", "probatum.check"])?;
        commits.lines().map(|commit| self.replay(commit, check.trim())).collect()
    }

    fn replay(&self, commit: &str, check: &str) -> Result<Ending> {
        self.git(&["checkout", "--quiet", "--force", "--detach", &format!("{commit}^")])?;
        self.git(&["clean", "--quiet", "--force", "-d"])?;
        let mut wrap =
            self.command(self.binary, &["wrap", "--json", "--timeout", LONGEST_REPLAY_SECONDS]);
        if !check.is_empty() {
            wrap.args(["--check", check]);
        }
        let said = wrap.args(["--", "git", "restore", "--source", commit, "."]).output()?;
        let last = String::from_utf8_lossy(&said.stdout).lines().last().map(str::parse::<Value>);
        let result = last.and_then(|it| it.ok()).filter(|it| it["type"] == "result");
        let result =
            result.ok_or_else(|| format!("{commit}: {}", String::from_utf8_lossy(&said.stderr)))?;
        let ending = match (result["verdict"].as_str(), result["reason"].as_str()) {
            (Some("proven"), _) => return Ok(Ending::Proven),
            _ if result["outcome"] == "timeout" => Ending::Hung,
            (_, Some("code_review")) => Ending::CodeReview,
            (_, Some("test_review")) => Ending::TestReview,
            _ if !self.is_green(&result)? => Ending::RedSuite,
            (Some("refuted"), _) => Ending::Refuted,
            _ => Ending::Unproven,
        };
        let title = COLUMNS.iter().find(|(it, _)| *it == ending).map_or("", |(_, title)| title);
        eprintln!("{commit:.9} {title}: {:.400}", result["detail"].to_string());
        Ok(ending)
    }

    /// Runs the checks outside Probatum, so that a fault of the sandbox does not pass for a red suite.
    fn is_green(&self, result: &Value) -> Result<bool> {
        for check in result["checks"].as_array().into_iter().flatten() {
            let script = check["command"].as_str().unwrap_or_default();
            let offline = ["--map-current-user", "--net", "timeout", LONGEST_REPLAY_SECONDS];
            let mut bare = self.command("unshare", &[&offline[..], &["sh", "-c", script]].concat());
            if !bare.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
