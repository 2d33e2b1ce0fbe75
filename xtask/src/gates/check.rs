//! Every check of the files other than the tests. Every step runs, whatever the others find.

use std::fs;

use super::examples::{self, Language};
use super::{Step, fail_if_any};
use crate::repository::{self, files, root};
use crate::shell::{Run, cargo, cargo_on_everything, program, tool, tool_path};
use crate::{Result, generate};

const STEPS: [Step; 13] = [
    ("format", format),
    ("scripts", scripts),
    ("workflows", workflows),
    ("ruff", || tool("ruff", &["check", "--quiet"]).run()),
    ("mypy", mypy),
    ("eslint", || {
        tool("eslint", &["--max-warnings=0"]).current_dir(root().join("sdk/typescript")).run()
    }),
    ("tsc", tsc),
    ("dependencies", || {
        tool(
            "cargo-deny",
            &["--locked", "--workspace", "--all-features", "check", "licenses", "bans", "sources"],
        )
        .run()
    }),
    ("site", site),
    ("clippy", || cargo_on_everything("clippy", &["--all-targets", "--", "-D", "warnings"]).run()),
    ("platforms", || program(root().join("scripts/check-platforms.sh"), &[]).run()),
    ("generated", generate::require_current),
    ("examples", examples),
];

pub(crate) fn run(named: &[&str]) -> Result {
    let names = STEPS.map(|(name, _)| name);
    if let Some(unknown) = named.iter().find(|name| !names.contains(name)) {
        return Err(format!("there is no step `{unknown}`; there are: {}", names.join(", ")).into());
    }
    let steps = STEPS.iter().filter(|(name, _)| named.is_empty() || named.contains(name));
    let faults = steps.filter_map(|(name, step)| {
        eprintln!("== {name}");
        step().err().map(|error| format!("{name}: {error}"))
    });
    fail_if_any(faults.collect())
}

fn format() -> Result {
    cargo(&["fmt", "--all", "--check"]).run()?;
    tool("ruff", &["format", "--check", "--quiet", "sdk/python"]).run()
}

fn scripts() -> Result {
    tool("shellcheck", &[]).args(files(&[".ci/run", "*.sh"])?).run()?;
    files(&["crates/*.js", "crates/*.[cm]js"])?
        .iter()
        .try_for_each(|script| program("node", &["--check", script]).run())
}

/// The recipes in the docs get the same checks as the project's own.
fn workflows() -> Result {
    let (scratch, mut workflows) = (tempfile::tempdir()?, files(&[".github/workflows"])?);
    for (index, recipe) in examples::blocks("docs/reference/ci.md", &["yaml"])?.iter().enumerate() {
        let path = scratch.path().join(format!("ci-recipe-{index}.yml"));
        fs::write(&path, recipe)?;
        workflows.push(path.display().to_string());
    }
    let action = scratch.path().join("action-steps.yml");
    fs::write(&action, as_workflow(&fs::read_to_string(root().join("action.yml"))?)?)?;
    tool("actionlint", &[]).args(workflows).arg(action).run()
}

/// actionlint reads only workflows, so the Action's inputs and steps are put into one.
fn as_workflow(action: &str) -> Result<String> {
    let between =
        |from: &str, to: &str| Some(action.split_once(from)?.1.split(to).next()?.to_owned());
    let parts = between("\ninputs:\n", "outputs:\n").zip(between("\n  steps:\n", "\0"));
    let (inputs, steps) = parts.ok_or("action.yml lacks inputs or steps")?;
    let indented = |text: String, by: &str| {
        String::from_iter(text.lines().map(|line| format!("{by}{line}\n")))
    };
    let inputs = indented(inputs.replace("    default:", "    type: string\n    default:"), "    ");
    let steps = indented(steps, "  ");
    Ok(format!(
        "on:\n  workflow_call:\n    inputs:\n{inputs}jobs:\n  action:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    ))
}

fn mypy() -> Result {
    tool("mypy", &[]).current_dir(root().join("sdk/python")).run()?;
    // Each is a program of its own, and some share a name.
    let programs = files(&[
        "examples/*.py",
        "crates/*/src/*.py",
        "crates/probatum/demo/*.py",
        ":!*/test_*",
        ":!*/__init__.py",
    ])?;
    let cache = repository::target().join("mypy");
    programs.iter().try_for_each(|file| {
        tool("mypy", &["--strict", "--no-error-summary", file, "--cache-dir"]).arg(&cache).run()
    })
}

fn tsc() -> Result {
    tool("tsc", &["--project", "sdk/typescript"]).run()
}

/// The pages keep their places, so that a link which resolves here does so in the repository too.
fn site() -> Result {
    let source = repository::fresh("site-source")?;
    repository::copy(
        &[
            "README.md",
            "CHANGELOG.md",
            "CONTRIBUTING.md",
            "LICENSE-*",
            "docs",
            "examples",
            "crates/*.rs",
            "crates/*.toml",
        ],
        "",
        &source,
    )?;
    let settings = [("PAGES", source), ("SITE", repository::target().join("site"))];
    tool("mkdocs", &["build", "--strict", "--config-file", "xtask/mkdocs.yml"]).envs(settings).run()
}

fn examples() -> Result {
    let binary = repository::binary()?;
    examples::run_projects(&binary)?;

    tsc()?;
    // As if the SDKs were installed, with the binary on the PATH.
    let installed = tempfile::tempdir()?;
    let (sdk, bin) = (root().join("sdk"), binary.with_file_name(""));
    let mut install = program("npm", &["install", "--silent", "--offline", "--legacy-peer-deps"]);
    install.args([sdk.join("typescript"), sdk.join("typescript/node_modules/zod")]);
    install.arg("--prefix").arg(installed.path()).run()?;
    let python = Language::Python {
        interpreter: &tool_path("python"),
        source: Some(&sdk.join("python/src")),
    };
    for language in [python, Language::JavaScript { installed_in: installed.path() }] {
        for page in ["README.md", "docs/reference/sdk.md", language.readme()] {
            language.run_examples(page, Some(&bin))?;
        }
    }
    Ok(())
}
