//! Real commands that write many files. What they need is fetched once, and kept, so that they run offline.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::{cache, process, project};
use crate::Result;
use crate::shell::{self, Run};

const PACKAGE_JSON: &str = r#"{
  "name": "application",
  "private": true,
  "devDependencies": {
    "@babel/preset-env": "7.26.0",
    "eslint": "9.17.0",
    "jest": "29.7.0",
    "lodash": "4.17.21",
    "rxjs": "7.8.1",
    "typescript": "5.7.2",
    "typescript-eslint": "8.18.1",
    "webpack": "5.97.1"
  }
}
"#;
/// Fixes the versions of the packages that those depend on.
const PUBLISHED_BEFORE: &str = "--before=2025-01-01";
const NPM_INSTALL: [&str; 4] = ["install", "--ignore-scripts", "--no-audit", "--no-fund"];
const FEWEST_INSTALLED: usize = 10_000;

const CARGO_TOML: &str = r#"[package]
name = "application"
edition = "2021"

[dependencies]
regex = { version = "=1.13.2", default-features = false, features = ["std", "unicode-perl"] }
serde = { version = "=1.0.230", features = ["derive"] }
serde_json = "=1.0.157"

[workspace]
"#;
const MAIN_RS: &str = r#"#[derive(serde::Serialize)]
struct Count {
    words: usize,
}

fn main() {
    let words = regex::Regex::new(r"\w+").unwrap().find_iter("one two three").count();
    println!("{}", serde_json::to_string(&Count { words }).unwrap());
}
"#;

pub(super) struct Workload {
    pub name: &'static str,
    pub script: String,
    /// The tool's own `PATH`, and where its cache is.
    pub variables: Vec<(&'static str, OsString)>,
    /// The project's files.
    sources: PathBuf,
    /// A script that prints `expected` only in a project where the work was done.
    proof: &'static str,
    expected: &'static str,
    /// Where the command writes, and the fewest files that it leaves there.
    output: (&'static str, usize),
}

impl Workload {
    pub(super) fn npm_install() -> Result<Self> {
        let files = [("package.json", PACKAGE_JSON), (".gitignore", "node_modules/\n")];
        let kept = prepare("npm", &files, |sources, packages| {
            let mut npm = shell::program("npm", &NPM_INSTALL);
            npm.arg(PUBLISHED_BEFORE).env("npm_config_cache", packages);
            // Without the archives' addresses in the lock file, an offline install would ask for them.
            npm.arg("--omit-lockfile-registry-resolved=false");
            npm.current_dir(sources).read()?;
            Ok(fs::remove_dir_all(sources.join("node_modules"))?)
        })?;
        Ok(Self {
            name: "`npm install`",
            script: format!("npm {} --offline", NPM_INSTALL.join(" ")),
            variables: vec![
                ("PATH", path_with(&[on_path("node")?, on_path("npm")?])?),
                ("npm_config_cache", kept.join("packages").into()),
                ("npm_config_update_notifier", "false".into()),
            ],
            sources: kept.join("sources"),
            proof: "node_modules/.bin/eslint --version",
            expected: "v9.17.0",
            output: ("node_modules", FEWEST_INSTALLED),
        })
    }

    pub(super) fn cargo_build() -> Result<Self> {
        let files =
            [("Cargo.toml", CARGO_TOML), ("src/main.rs", MAIN_RS), (".gitignore", "/target/\n")];
        let kept = prepare("cargo", &files, |sources, packages| {
            shell::cargo(&["fetch"]).env("CARGO_HOME", packages).current_dir(sources).run()
        })?;
        // The toolchain's own programs, since rustup's would look for it in the benchmark's home.
        let toolchain = shell::program("rustc", &["--print", "sysroot"]).read()?;
        Ok(Self {
            name: "`cargo build`",
            script: "cargo build --locked --offline".to_owned(),
            variables: vec![
                ("PATH", path_with(&[Path::new(toolchain.trim()).join("bin")])?),
                ("CARGO_HOME", kept.join("packages").into()),
            ],
            sources: kept.join("sources"),
            proof: "target/debug/application",
            expected: r#"{"words":3}"#,
            output: ("target", 1),
        })
    }

    /// A new project, in which the command has never run.
    pub(super) fn project(&self) -> Result<TempDir> {
        project::copy_of(&self.sources)
    }

    /// Runs `script` outside Probatum.
    pub(super) fn bash(&self, project: &Path, script: &str) -> Command {
        let mut bash = process::command("bash");
        bash.args(["-c", script]).current_dir(project).envs(self.variables.iter().cloned());
        bash
    }

    /// Fails unless the command did its work. Returns how many files it left.
    pub(super) fn verify(&self, project: &Path) -> Result<usize> {
        let printed = process::first_line(&mut self.bash(project, self.proof))?;
        if printed != self.expected {
            return Err(format!("`{}` printed {printed:?}", self.proof).into());
        }
        let (output, fewest) = self.output;
        match project::files_in(&project.join(output))?.len() {
            files if files < fewest => Err(format!("{output} has only {files} files").into()),
            files => Ok(files),
        }
    }
}

/// A directory with `sources`, and the `packages` that `fetch` got for them by the user's own settings.
fn prepare(
    tool: &str,
    files: &[(&str, &str)],
    fetch: impl FnOnce(&Path, &Path) -> Result,
) -> Result<PathBuf> {
    let path = cache()?.join(format!("workload-{tool}"));
    let is_kept = |(name, text): &(&str, &str)| {
        fs::read_to_string(path.join("sources").join(name)).is_ok_and(|kept| kept == *text)
    };
    if files.iter().all(is_kept) {
        return Ok(path);
    }
    eprintln!("fetching into {}", path.display());
    let draft = TempDir::with_prefix_in("workload-", cache()?)?;
    let sources = draft.path().join("sources");
    for (name, text) in files {
        project::write(&sources.join(name), text)?;
    }
    fetch(&sources, &draft.path().join("packages"))?;
    if path.exists() {
        fs::remove_dir_all(&path)?;
    }
    fs::rename(draft.keep(), &path)?;
    Ok(path)
}

/// The first directory of the user's `PATH` that has `program`.
fn on_path(program: &str) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).find(|directory| directory.join(program).is_file());
    Ok(found.ok_or_else(|| format!("{program} is not on the PATH"))?)
}

fn path_with(first: &[PathBuf]) -> Result<OsString> {
    Ok(env::join_paths(first.iter().cloned().chain(env::split_paths(process::PATH)))?)
}
