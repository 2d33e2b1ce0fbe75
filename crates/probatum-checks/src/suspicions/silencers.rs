//! Comments and settings that switch off a linter or a type checker, where that tool is a check.

use probatum_core::SuspicionKind::SilencesCheck;

use super::{Finding, Match};
use crate::syntax::{Source, lists};
use crate::{Guard, TreeSide};

struct Linter {
    /// Any of these words in a check means the tool.
    commands: &'static str,
    /// Without spaces, in lower case.
    markers: &'static [&'static str],
    /// The starts of the names of its own files.
    settings: &'static [&'static str],
    /// Its key in a manifest, and its section in `setup.cfg` or `tox.ini`.
    key: &'static str,
}

const fn linter(
    commands: &'static str,
    markers: &'static [&'static str],
    settings: &'static [&'static str],
    key: &'static str,
) -> Linter {
    Linter { commands, markers, settings, key }
}

const LINTERS: [Linter; 13] = [
    linter(
        "ruff",
        &["noqa", "ruff:disable", "fmt:off", "fmt:skip"],
        &["ruff.toml", ".ruff.toml"],
        "tool.ruff",
    ),
    linter("flake8", &["noqa"], &[".flake8"], "tool.flake8"),
    linter("pylint", &["pylint:disable", "pylint:skip"], &["pylintrc", ".pylintrc"], "tool.pylint"),
    linter("mypy", &["type:ignore", "mypy:"], &["mypy.ini", ".mypy.ini"], "tool.mypy"),
    linter(
        "pyright basedpyright",
        &["type:ignore", "pyright:"],
        &["pyrightconfig"],
        "tool.pyright",
    ),
    linter(
        "tsc vue-tsc tsgo",
        &["@ts-ignore", "@ts-nocheck", "@ts-expect-error"],
        &["tsconfig"],
        "tsc",
    ),
    linter(
        "eslint",
        &["eslint-disable", "/*eslint"],
        &[".eslintrc", ".eslintignore", "eslint.config"],
        "eslintConfig",
    ),
    linter("biome", &["biome-ignore"], &["biome.json"], "biome"),
    linter("oxlint", &["oxlint-disable", "eslint-disable"], &[".oxlintrc"], "oxlint"),
    linter(
        "clippy",
        &["[allow(", "[expect(", ",allow("],
        &["clippy.toml", ".clippy.toml"],
        "lints",
    ),
    linter("golangci-lint", &["nolint"], &[".golangci"], "golangci"),
    linter(
        "staticcheck",
        &["lint:ignore", "lint:file-ignore"],
        &["staticcheck.conf"],
        "staticcheck",
    ),
    linter(
        "checkstyle pmd spotbugs",
        &["@suppress", "nopmd", "checkstyle:off"],
        &["checkstyle"],
        "checkstyle",
    ),
];

/// The linters that `commands` run, each with the word that names it.
fn used_by(commands: &str) -> Vec<(&'static Linter, &str)> {
    let words = || commands.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    LINTERS
        .iter()
        .filter_map(|it| Some((it, words().find(|word| lists(it.commands, word))?)))
        .collect()
}

pub(super) fn in_source<'a>(source: &'a Source, commands: &str) -> Vec<Match<'a>> {
    let linters = used_by(commands);
    let notes = source.root().all().filter(|node| {
        !linters.is_empty()
            && (node.is_comment() || node.is("attribute_item inner_attribute_item annotation"))
    });
    let silenced = notes.filter_map(|node| {
        let text = node.text().to_ascii_lowercase().replace(' ', "");
        let (_, name) =
            linters.iter().find(|(it, _)| it.markers.iter().any(|marker| text.contains(marker)))?;
        Some(Match::new(SilencesCheck, node, format!("silences {name}, which is a check")))
    });
    silenced.collect()
}

pub(super) fn in_settings(guard: &Guard<'_>) -> Vec<Finding> {
    let mut found = Vec::new();
    for (linter, name) in used_by(&guard.commands) {
        for (path, _) in guard.changed() {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let settings = |side| settings_in(&file, &guard.trees.text(side, path)?, linter);
            let is_own = linter.settings.iter().any(|start| file.starts_with(start));
            if is_own || settings(TreeSide::Start) != settings(TreeSide::Final) {
                let detail = format!("changes the settings of {name}, which is a check");
                found.push(Finding { kind: SilencesCheck, path: path.to_owned(), line: 1, detail });
            }
        }
    }
    found
}

/// The linter's part of a file that many tools share.
fn settings_in(file: &str, text: &str, linter: &Linter) -> Option<String> {
    let document: serde_json::Value = match file {
        "pyproject.toml" | "Cargo.toml" => toml::from_str(text).ok()?,
        "package.json" => serde_json::from_str(text).ok()?,
        "setup.cfg" | "tox.ini" => {
            let sections = format!("\n{text}");
            let own = sections
                .split("\n[")
                .filter(|it| it.starts_with(linter.key.trim_start_matches("tool.")));
            return Some(String::from_iter(own.flat_map(str::split_whitespace)))
                .filter(|it| !it.is_empty());
        }
        _ => return None,
    };
    let within = |table: &serde_json::Value| {
        linter.key.split('.').try_fold(table, |table, key| table.get(key)).map(ToString::to_string)
    };
    within(&document).or_else(|| within(document.get("workspace")?))
}
