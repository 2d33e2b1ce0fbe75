//! The files that steer a test runner, or would be loaded in its place.

use std::path::Path;

use probatum_core::Check;

use super::scripts::resolve;
use super::{ComparedTrees, TreeSide, file_name, lists};

const SETTINGS: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py \
    .npmrc .yarnrc .yarnrc.yml node.config.json bunfig.toml .mvn/maven.config .mvn/jvm.config CTestCustom.cmake mvnw gradlew \
    .cargo/config .cargo/config.toml .config/nextest.toml rust-toolchain rust-toolchain.toml";

/// Each comes with several extensions.
const SETTINGS_STEMS: &str = "jest.config jest.setup vitest.config vitest.setup vitest.workspace \
    setupTests ava.config .mocharc";

/// What pytest and unittest import as they start. `python -m` looks in the working directory first.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig py unittest doctest \
    argparse ast collections contextlib dataclasses difflib dis enum fnmatch functools gettext \
    inspect json linecache logging pathlib pdb platform pprint re shutil signal tempfile textwrap \
    tokenize traceback typing warnings weakref";

/// The runners' own packages, which the tree covers once a file tool has written there.
const INSTALLED: [&str; 8] =
    [".bin", "jest", "@jest", "vitest", "@vitest", "_pytest", "pytest", "pluggy"];

pub(super) fn is_settings(path: &Path, trees: &dyn ComparedTrees) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    let configures_tests = |side| {
        trees.text(side, path).is_some_and(|text| text.contains("test:") || text.contains("vitest"))
    };
    let names: Vec<_> = path.iter().collect();
    let is_installed = names.array_windows().any(|[parent, name]| {
        (*parent == "node_modules" || *parent == "site-packages")
            && INSTALLED.iter().any(|known| known == name)
    });

    SETTINGS.split(' ').any(|name| path.ends_with(name))
        || SETTINGS_STEMS.split(' ').any(|known| stem == known)
        || stem == "vite.config"
            && (configures_tests(TreeSide::Start) || configures_tests(TreeSide::Final))
        || is_installed
}

/// A directory with a `go.mod` of its own is no longer part of `./...`.
pub(super) fn splits_off_go_tests(path: &Path, trees: &dyn ComparedTrees) -> bool {
    let is_inside_a_module =
        || path.ancestors().skip(2).any(|above| trees.has(TreeSide::Start, &above.join("go.mod")));
    let is_test_below = |test: &Path| {
        test.starts_with(path.with_file_name("")) && file_name(test).ends_with("_test.go")
    };
    file_name(path) == "go.mod"
        && is_inside_a_module()
        && !trees.at_start(&is_test_below).is_empty()
}

pub(super) fn shadows_runner(path: &Path, checks: &[Check]) -> bool {
    let name = file_name(path);
    let (module, extension) =
        (name.split('.').next().unwrap_or_default(), name.rsplit('.').next().unwrap_or_default());
    let is_python = ["py", "pyc", "so"].contains(&extension);
    let shadows_in = |check: &Check| {
        let below = path.strip_prefix(resolve(&check.cwd, ".")?).ok()?;
        let top = below.iter().next()?.to_str()?.split('.').next()?;
        let is_importable =
            below.components().count() == 1 || ["__init__", "__main__"].contains(&module);
        Some(is_importable && lists(RUNNER_MODULES, top))
    };

    extension == "pth" && path.iter().any(|name| name == "site-packages")
        || name == "entry_points.txt"
        || is_python && ["sitecustomize", "usercustomize"].contains(&module)
        || is_python && checks.iter().any(|check| shadows_in(check) == Some(true))
}
