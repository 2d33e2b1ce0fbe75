//! Packs the source archive, builds the wheel and the npm packages from that alone, and tries all of them.

mod contents;
mod pack;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use contents::Archive;
use serde_json::Value;

use super::evidence::{self, Evidence};
use super::examples::{self, Language};
use crate::Result;
use crate::repository::{self, Revision, VERSION, root};
use crate::shell::{Run, isolated, program, tool, tool_path};

const NAME: &str = "package";
const COMMIT_ALL: &str = "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm start";

type PackageTest = (&'static str, fn(&Packages) -> Result);

const PACKAGE_TESTS: [PackageTest; 9] = [
    ("the source archive stays in its directory", |it| Archive::read(&it.source)?.require_source()),
    ("the wheel holds what it should, and nothing else", |it| {
        Archive::read(&it.wheel)?.require_wheel()
    }),
    ("the npm packages hold what they should, and nothing else", |it| {
        Archive::read(&it.sdk)?.require_npm_sdk()?;
        Archive::read(&it.binary)?.require_npm_binary()
    }),
    ("twine passes", |it| tool("twine", &["check", "--strict"]).arg(&it.wheel).run()),
    ("publint and the type-resolution check pass", |it| {
        [&it.sdk, &it.binary]
            .iter()
            .try_for_each(|package| tool("publint", &["run", "--strict"]).arg(package).run())?;
        tool("attw", &["--profile", "esm-only"]).arg(&it.sdk).run()
    }),
    ("installed, the wheel runs the demo and the README's example", install_wheel),
    ("installed, the npm package runs the demo and the README's example", install_npm),
    ("uvx and npx run the demo and `check` from the packed files", run_uninstalled),
    (
        "installed by cargo, from a checkout and from a git URL, it runs the demo and `check`",
        install_source,
    ),
];

/// What is in `target/dist`.
struct Packages {
    source: PathBuf,
    wheel: PathBuf,
    sdk: PathBuf,
    /// The npm package for this platform.
    binary: PathBuf,
}

pub(crate) fn run() -> Result {
    evidence::withdraw(NAME)?;
    let revision = Revision::current()?;
    pack::all(&revision, &repository::fresh("dist")?)?;
    let passed = inspect()?;
    Evidence {
        revision,
        subject: format!("the packages for {}", pack::npm_platform().join("-")),
        passed,
        recording: None,
    }
    .keep(NAME)
}

/// Returns the titles of the trials, which have all passed.
pub(crate) fn inspect() -> Result<Vec<String>> {
    let dist = repository::target().join("dist");
    let mut files = fs::read_dir(&dist)
        .map_err(|_| "nothing is packed; run `cargo xtask package`")?
        .flatten()
        .map(|entry| entry.path());
    let packages = Packages {
        source: dist.join(pack::source_name()),
        wheel: files
            .find(|path| path.extension().is_some_and(|it| it == "whl"))
            .ok_or("there is no wheel")?,
        sdk: dist.join(format!("probatum-{VERSION}.tgz")),
        binary: dist.join(format!("{}-{VERSION}.tgz", pack::binary_package())),
    };
    let passed = PACKAGE_TESTS.iter().map(|(title, trial)| {
        eprintln!("== {title}");
        trial(&packages).map(|()| (*title).to_owned())
    });
    passed.collect()
}

fn install_wheel(packages: &Packages) -> Result {
    let place = tempfile::tempdir()?;
    let bin = place.path().join("bin");
    program("python3", &["-m", "venv"]).arg(place.path()).run()?;
    program(bin.join("pip"), &["install", "--quiet", "--disable-pip-version-check"])
        .arg(&packages.wheel)
        .run()?;
    try_out(
        &bin.join("probatum"),
        Language::Python { interpreter: &bin.join("python"), source: None },
    )
}

fn install_npm(packages: &Packages) -> Result {
    let place = tempfile::tempdir()?;
    // Nothing is published, so the platform's package is named too, and no registry is asked for it.
    let mut install =
        program("npm", &["install", "--no-audit", "--no-fund", "--omit=optional", "--prefix"]);
    install.args([place.path(), &packages.binary, &packages.sdk]).run()?;
    let sdk = Language::JavaScript { installed_in: place.path() };
    try_out(&place.path().join("node_modules/.bin/probatum"), sdk)
}

/// The first `probatum` on the examples' `PATH` only fails, so they must start the bundled worker.
fn try_out(command: &Path, sdk: Language<'_>) -> Result {
    let scratch = tempfile::tempdir()?;
    if scratch.path().starts_with(root()) {
        return Err("the temporary directory lies in the checkout".into());
    }
    require_demo_and_check(&[command.as_os_str()])?;
    require_lean(command, scratch.path())?;
    fs::copy("/usr/bin/false", scratch.path().join("probatum"))?;
    sdk.run_examples("README.md", Some(scratch.path()))
}

fn run_uninstalled(packages: &Packages) -> Result {
    let (uvx, word) = (tool_path("uvx"), OsStr::new);
    // uvx takes the wheel's dependencies from here, so that it needs none of the user's settings.
    let wheels = tempfile::tempdir()?;
    tool("pip", &["download", "--quiet", "--disable-pip-version-check", "--dest"])
        .args([wheels.path(), &packages.wheel])
        .run()?;
    let python = tool_path("python");
    require_demo_and_check(&[
        uvx.as_os_str(),
        word("--offline"),
        word("--python"),
        python.as_os_str(),
        word("--find-links"),
        wheels.path().as_os_str(),
        word("--from"),
        packages.wheel.as_os_str(),
        word("probatum"),
    ])?;
    require_demo_and_check(&[
        word("npx"),
        word("--yes"),
        word("--offline"),
        word("--omit=optional"),
        word("--legacy-peer-deps"),
        word("--package"),
        packages.binary.as_os_str(),
        word("--package"),
        packages.sdk.as_os_str(),
        word("probatum"),
    ])
}

/// Without optimisation, since the wheel's build has tried that.
fn install_source(packages: &Packages) -> Result {
    let place = tempfile::tempdir()?;
    let checkout = place.path().join(format!("probatum-{VERSION}"));
    program("tar", &["-xzf"]).arg(&packages.source).current_dir(place.path()).run()?;
    isolated("sh", place.path(), &checkout).args(["-ec", COMMIT_ALL]).run()?;
    let from_the_manual = examples::blocks("docs/start/install.md", &["sh"])?.remove(0);
    let from_git = format!("cargo install --locked --git file://{} probatum", checkout.display());
    for (name, command) in [("path", from_the_manual), ("git", from_git)] {
        let (root, mut install) = (place.path().join(name), program("sh", &["-ec", &command]));
        install.current_dir(&checkout).env("CARGO_INSTALL_ROOT", &root);
        install.env("CARGO_TARGET_DIR", repository::target().join("installed"));
        for (setting, value) in [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "256")] {
            install.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
        }
        install.run()?;
        require_demo_and_check(&[root.join("bin/probatum").as_os_str()])?;
    }
    Ok(())
}

/// `command` is the words that start `probatum`.
fn require_demo_and_check(command: &[&OsStr]) -> Result {
    let scratch = tempfile::tempdir()?;
    let (scratch, project) = (scratch.path(), scratch.path().join("project"));
    fs::create_dir(&project)?;
    let change = format!("echo bad >state; {COMMIT_ALL}; echo good >state");
    isolated("sh", scratch, &project).args(["-ec", &change]).run()?;
    for args in [&["demo"][..], &["check", "--check", "grep good state"]] {
        let said = isolated(command[0], scratch, &project)
            .args(&command[1..])
            .args(args)
            .arg("--json")
            .read()?;
        let result: Value = serde_json::from_str(said.lines().next_back().unwrap_or_default())?;
        if result["verdict"] != "proven" {
            return Err(format!("`{}` came to {result}", args[0]).into());
        }
    }
    Ok(())
}

/// The suite runs with Temporal, so this is where a build without it is tried.
fn require_lean(command: &Path, scratch: &Path) -> Result {
    let mut worker = isolated(command, scratch, scratch);
    let said = worker.args(["eval-worker", "--temporal=unused", "--store=unused"]).output()?;
    match String::from_utf8(said.stderr)? {
        refusal if refusal.contains("--features temporal") => Ok(()),
        other => Err(format!("eval-worker does not say how to get Temporal: {other}").into()),
    }
}
