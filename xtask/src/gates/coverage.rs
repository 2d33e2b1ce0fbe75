//! Measures what the whole suite covers, the processes that it starts included, and holds that to the floors.

mod floors;

use std::env::consts::OS;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use floors::{Figures, Floors};
use serde_json::Value;

use super::fail_if_any;
use crate::Result;
use crate::repository::{self, root};
use crate::shell::{Run, cargo_on_everything, program, tool};

const FLOORS: &str = "xtask/coverage.toml";
const NOT_THE_PRODUCT: &str = r"/tests/|/tests\.rs$|/probatum-(testkit|fault)/|/build\.rs$";

struct Area {
    name: &'static str,
    /// The starts of its files' paths, below `crates`.
    files: &'static [&'static str],
    /// In percent, of lines and then of regions. An area is held only to what it has a goal for.
    goals: &'static [f64],
}

const AREAS: [Area; 4] = [
    Area { name: "all", files: &[""], goals: &[85.0] },
    Area { name: "policy", files: &["probatum-core/src/policy"], goals: &[95.0, 95.0] },
    Area {
        name: "verdict",
        files: &[
            "probatum-core/src/verdict.rs",
            "probatum-core/src/guard.rs",
            "probatum-core/src/check.rs",
        ],
        goals: &[95.0, 95.0],
    },
    Area {
        name: "receipts",
        files: &[
            "probatum-core/src/state/calls.rs",
            "probatum-gate/src/gate/receipt.rs",
            "probatum-run/src/recovery.rs",
        ],
        goals: &[95.0, 95.0],
    },
];

pub(crate) fn run(raises: bool) -> Result {
    let mut floors = Floors::parse(&repository::read(FLOORS)?)?;
    fail_if_any(lowered(&floors)?)?;
    let (measured, held_to) = (measure()?, floors.of(OS));
    let mut figures = Figures::new();
    for Area { name, files, goals } in AREAS {
        for (unit, goal) in ["lines", "regions"].into_iter().zip(goals) {
            let (figure, percent) = (format!("{name}-{unit}"), percent(&measured, files, unit)?);
            let floor = held_to.get(&figure).map_or("none".to_owned(), |floor| format!("{floor}%"));
            let gap = if percent < *goal {
                format!(", {:.1} short", goal - percent)
            } else {
                String::new()
            };
            println!("{figure:<17} {percent:6.2}%   floor {floor}, goal {goal}%{gap}");
            figures.insert(figure, percent);
        }
    }
    if !floors.has(OS) {
        println!("{OS} has no floors of its own, so it is held to the lowest of the others'");
    }
    fail_if_any(floors::decreases(&held_to, &figures))?;
    if raises {
        floors.raise(OS, figures);
        return Ok(fs::write(root().join(FLOORS), floors.to_toml()?)?);
    }
    let unheld = figures.keys().filter(|figure| !held_to.contains_key(*figure));
    fail_if_any(unheld.map(|figure| format!("{figure} has no floor; --raise lays one")).collect())
}

/// A floor may not lie below any that was ever committed.
fn lowered(floors: &Floors) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for commit in
        program("git", &["log", "--format=%h", "--diff-filter=AM", "--", FLOORS]).read()?.lines()
    {
        let earlier =
            Floors::parse(&program("git", &["show", &format!("{commit}:{FLOORS}")]).read()?)?;
        faults.extend(
            floors
                .lowered_from(&earlier)
                .map(|fault| format!("{FLOORS} is lower than in {commit}: {fault}")),
        );
    }
    Ok(faults)
}

fn percent(report: &Value, starts: &[&str], unit: &str) -> Result<f64> {
    let (crates, mut covered, mut all) = (root().join("crates"), 0.0, 0.0);
    for start in starts {
        let is_meant = |file: &&Value| {
            let path = file["filename"]
                .as_str()
                .and_then(|path| Path::new(path).strip_prefix(&crates).ok());
            path.is_some_and(|path| path.to_string_lossy().starts_with(start))
        };
        let files = report["data"][0]["files"].as_array().into_iter().flatten().filter(is_meant);
        let sum = |what| {
            files.clone().filter_map(|file| file["summary"][unit][what].as_f64()).sum::<f64>()
        };
        if sum("count") == 0.0 {
            return Err(format!("nothing was measured in crates/{start}").into());
        }
        (covered, all) = (covered + sum("covered"), all + sum("count"));
    }
    Ok(100.0 * covered / all)
}

/// Leaves a page for each file in `target/coverage/html`.
fn measure() -> Result<Value> {
    let directory = repository::fresh("coverage")?;
    let profiles = directory.join("profiles");
    fs::create_dir(&profiles)?;
    let wrapper = instrument(&directory, &profiles)?;
    let suite = |args| {
        let mut suite = cargo_on_everything("test", &["--tests"]);
        suite.args(args).env("RUSTC_WORKSPACE_WRAPPER", &wrapper);
        suite
    };
    let built =
        suite(["--no-run", "--message-format=json-render-diagnostics"].as_slice()).read()?;
    let executables = built.lines().filter_map(|line| {
        serde_json::from_str::<Value>(line).ok()?["executable"].as_str().map(str::to_owned)
    });
    let objects: Vec<_> = executables.map(|path| format!("--object={path}")).collect();
    suite(&["--no-fail-fast"]).run()?;

    let merged = directory.join("merged.profdata");
    // A process that a test kills can leave half a profile.
    tool("llvm-profdata", &["merge", "--sparse", "--failure-mode=all", "-o"])
        .args([&merged, &profiles])
        .run()?;
    let report = |args| {
        let mut report = tool("llvm-cov", args);
        report
            .args(["--ignore-filename-regex", NOT_THE_PRODUCT, "--instr-profile"])
            .arg(&merged)
            .args(&objects);
        report.arg("--sources").arg(root().join("crates"));
        report
    };
    report(&["show", "--format=html"]).arg("--output-dir").arg(directory.join("html")).run()?;
    Ok(serde_json::from_str(&report(&["export", "--summary-only"]).read()?)?)
}

/// Returns a wrapper for rustc. It is for this workspace's crates alone, so their dependencies are not built again.
fn instrument(directory: &Path, profiles: &Path) -> Result<PathBuf> {
    let mut place = OsString::from("-DPROFILES=\"");
    place.extend([profiles.as_os_str(), "\"".as_ref()]);
    program("cc", &["-c", "-fPIC", "xtask/src/gates/coverage/profile.c", "-o"])
        .arg(directory.join("profile.o"))
        .arg(place)
        .run()?;
    let wrapper = directory.join("rustc");
    fs::copy(root().join("xtask/src/gates/coverage/rustc.sh"), &wrapper)?;
    Ok(wrapper)
}
