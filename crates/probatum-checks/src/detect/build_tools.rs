//! The test commands of the tools that build a project too.

use std::fs;

use super::{Package, Words, words};
use crate::guard::{MAKEFILES, split_rule};

const GRADLE_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub(super) fn cargo(package: Package<'_>) -> Option<Words> {
    let is_workspace =
        package.read("Cargo.toml")?.lines().any(|line| line.trim().starts_with("[workspace"));
    Some(words(if is_workspace { "cargo test --workspace" } else { "cargo test" }))
}

pub(super) fn go(package: Package<'_>) -> Option<Words> {
    // A module with no test, such as one that only pins tools, could never pass.
    let is_nested = package.directory.parent().is_some();
    (package.has("go.mod") && (!is_nested || has_go_test(package, 4)))
        .then(|| words("go test ./..."))
}

fn has_go_test(package: Package<'_>, depth: u8) -> bool {
    package.files.list(package.directory).iter().any(|(name, is_directory)| match is_directory {
        true => {
            depth > 0
                && has_go_test(
                    Package { directory: &package.directory.join(name), ..package },
                    depth - 1,
                )
        }
        false => name.ends_with("_test.go"),
    })
}

pub(super) fn maven(package: Package<'_>) -> Option<Words> {
    let home = || package.programs.host.place("MAVEN_USER_HOME", ".m2");
    let program =
        || wrapper_or(package, ["mvnw", "mvn"], ".mvn/wrapper/maven-wrapper.properties", home());
    package.has("pom.xml").then(|| words(&format!("{} --batch-mode test", program())))
}

pub(super) fn gradle(package: Package<'_>) -> Option<Words> {
    let home = || package.programs.host.place("GRADLE_USER_HOME", ".gradle");
    let program = || {
        wrapper_or(
            package,
            ["gradlew", "gradle"],
            "gradle/wrapper/gradle-wrapper.properties",
            home(),
        )
    };
    GRADLE_FILES
        .iter()
        .any(|name| package.has(name))
        .then(|| words(&format!("{} test --continue", program())))
}

/// The project's wrapper, unless that has yet to download its version and the tool itself is installed.
fn wrapper_or(
    package: Package<'_>,
    [wrapper, tool]: [&str; 2],
    properties: &str,
    home: Option<std::path::PathBuf>,
) -> String {
    let properties = package.read(properties).unwrap_or_default();
    let downloads = home.and_then(|home| fs::read_dir(home.join("wrapper/dists")).ok());
    let is_downloaded = downloads
        .into_iter()
        .flatten()
        .flatten()
        .any(|it| properties.contains(&*it.file_name().to_string_lossy()));
    let takes_wrapper =
        package.has(wrapper) && (is_downloaded || package.programs.find(tool).is_none());
    if takes_wrapper { format!("./{wrapper}") } else { tool.to_owned() }
}

pub(super) fn cmake(package: Package<'_>) -> Option<Words> {
    let top = package.read("CMakeLists.txt")?;
    let of_tests = ["test", "tests"].map(|name| package.read(format!("{name}/CMakeLists.txt")));
    let all = String::from_iter([top.clone()].into_iter().chain(of_tests.into_iter().flatten()))
        .to_ascii_lowercase();
    ["enable_testing", "include(ctest", "add_test"].iter().find(|sign| all.contains(**sign))?;
    // Many projects build their tests only when they are asked to.
    let options = top
        .lines()
        .filter_map(|line| line.trim().strip_prefix("option(")?.split_whitespace().next());
    let builds_tests = |name: &&str| {
        let name = name.to_ascii_uppercase().replace('_', "");
        ["BUILDTESTS", "BUILDTEST", "BUILDTESTING", "ENABLETESTS", "ENABLETESTING"]
            .iter()
            .any(|it| name.ends_with(it))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let options =
        String::from_iter(options.filter(builds_tests).map(|name| format!(" -D{name}=ON")));
    // CMake 4 refuses a project that asks for less than 3.5, unless it is told otherwise.
    let oldest = all.split_once("cmake_minimum_required").and_then(|(_, rest)| {
        let version = rest.split(')').next()?.rsplit("...").next()?;
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u32>);
        numbers.next().zip(numbers.next())
    });
    let policy = if oldest.is_some_and(|it| it < (3, 5)) {
        " -DCMAKE_POLICY_VERSION_MINIMUM=3.5"
    } else {
        ""
    };
    // A committed `build` holds the project's own files.
    let is_taken = package.on_disk().join("build").exists()
        && !package.on_disk().join("build/CMakeCache.txt").exists();
    let build = if is_taken { "cmake-build" } else { "build" };
    let script = format!(
        "cmake -S . -B {build}{options}{policy} && cmake --build {build} && ctest --test-dir {build} --output-on-failure"
    );
    Some([words("sh -c"), vec![script]].concat())
}

pub(super) fn make(package: Package<'_>) -> Option<Words> {
    let makefile = MAKEFILES.iter().find_map(|name| package.read(name))?;
    let rules =
        makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(split_rule);
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    let target = ["test", "check"].into_iter().find(|target| targets.contains(target))?;
    Some(words(&format!("make {target}")))
}
