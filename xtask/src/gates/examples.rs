//! Runs what the docs show, with a simulated model.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use serde_json::{Value, json};

use crate::Result;
use crate::repository::{self, root};
use crate::shell::{Run, isolated};

/// The page's fenced code, where its language is one of `tags`.
pub(super) fn blocks(page: &str, tags: &[&str]) -> Result<Vec<String>> {
    let (text, fence) = (repository::read(page)?, Regex::new(r"(?ms)^```(\w*)\n(.*?)^```$")?);
    let found = fence.captures_iter(&text).filter(|block| tags.contains(&&block[1]));
    require_some(found.map(|block| block[2].to_owned()).collect(), page)
}

fn require_some<T>(examples: Vec<T>, page: &str) -> Result<Vec<T>> {
    if examples.is_empty() {
        Err(format!("{page} has lost its examples").into())
    } else {
        Ok(examples)
    }
}

/// Each project in the table of `examples/README.md`, with the prompt that it gives.
pub(super) fn run_projects(binary: &Path) -> Result {
    const PAGE: &str = "examples/README.md";
    let (page, row) =
        (repository::read(PAGE)?, Regex::new(r#"(?m)^\| \[([a-z-]+)\].*"(.+)" \|$"#)?);
    for (_, [name, prompt]) in
        require_some(row.captures_iter(&page).map(|row| row.extract()).collect(), PAGE)?
    {
        let (scratch, example) = (tempfile::tempdir()?, format!("examples/{name}"));
        let project = scratch.path().join("project");
        repository::copy(&[&example], &example, &project)?;
        isolated(binary, scratch.path(), &project).arg("trust").read()?;
        isolated(binary, scratch.path(), &project).args(["run", prompt]).read()?;
    }
    Ok(())
}

/// An SDK, and where it is.
#[derive(Clone, Copy)]
pub(super) enum Language<'a> {
    Python { interpreter: &'a Path, source: Option<&'a Path> },
    JavaScript { installed_in: &'a Path },
}

impl Language<'_> {
    pub(super) fn readme(self) -> &'static str {
        match self {
            Self::Python { .. } => "sdk/python/README.md",
            Self::JavaScript { .. } => "sdk/typescript/README.md",
        }
    }

    /// Each is a whole program, and must leave a proven run in the demo's project. `bin` goes first on the `PATH`.
    pub(super) fn run_examples(self, page: &str, bin: Option<&Path>) -> Result {
        let tag = if matches!(self, Self::Python { .. }) { "python" } else { "js" };
        for (number, source) in (1..).zip(blocks(page, &[tag])?) {
            self.run(&source, bin)
                .map_err(|error| format!("{tag} example {number} of {page}: {error}"))?;
        }
        Ok(())
    }

    fn run(self, source: &str, bin: Option<&Path>) -> Result {
        const DEMO: &str = "crates/probatum/demo/project";
        let scratch = tempfile::tempdir()?;
        let (project, state) = (scratch.path().join("project"), scratch.path().join("state"));
        repository::copy(&[DEMO], DEMO, &project)?;
        fs::create_dir(&state)?;
        let provider =
            json!({ "id": "scripted", "model": root().join("xtask/example-model.yaml") });
        fs::write(state.join("config.yaml"), json!({ "provider": provider }).to_string())?;

        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            bin.map(Path::to_owned).into_iter().chain(env::split_paths(&inherited)),
        )?;
        let start = |source: &str| -> Result<Command> {
            let (program, file, library) = match self {
                Self::Python { interpreter, source } => {
                    (interpreter, scratch.path().join("example.py"), source)
                }
                Self::JavaScript { installed_in } => {
                    (Path::new("node"), installed_in.join("example.mjs"), None)
                }
            };
            fs::write(&file, source)?;
            let mut command = isolated(program, scratch.path(), &project);
            command.arg(file).env("PATH", &path).envs(library.map(|source| ("PYTHONPATH", source)));
            Ok(command)
        };
        start(source)?.read()?;
        let verified: Value = serde_json::from_str(&start(self.verifier())?.read()?)?;
        if verified["status"] == "proven" {
            Ok(())
        } else {
            Err(format!("its run is not proven: {verified}").into())
        }
    }

    fn verifier(self) -> &'static str {
        match self {
            Self::Python { .. } => {
                "import probatum; print(probatum.Probatum().verify('last').model_dump_json())"
            }
            Self::JavaScript { .. } => {
                "import { Probatum } from 'probatum'; console.log(JSON.stringify(await new Probatum().verify('last')))"
            }
        }
    }
}
