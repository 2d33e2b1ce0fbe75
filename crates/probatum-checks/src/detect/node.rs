//! The test command of a JavaScript package, under its own package manager.

use std::path::Path;

use serde_json::Value;

use super::{Package, Words, words};
use crate::ProgramSearch;

const LOCK_FILES: [(&str, &str); 4] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];

pub(super) fn command(package: Package<'_>) -> Option<Words> {
    let text = package.read("package.json")?;
    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
    // A manifest with a typo keeps its check, so that the package manager reports the typo.
    let has_script =
        test_script(&manifest).is_some() || manifest.is_null() && text.contains("\"test\"");
    let declared = manifest["packageManager"].as_str().and_then(|it| it.split('@').next());
    let is_used = |(lock_file, manager): &(&str, &str)| {
        declared.map_or_else(|| package.inherits(lock_file), |declared| declared == *manager)
            && package.programs.find(manager).is_some()
    };
    let manager = LOCK_FILES.into_iter().find(is_used).map_or("npm", |(_, manager)| manager);
    Some(words(&match (has_script, manager) {
        // `bun test` is bun's own runner, whatever the script says.
        (true, "bun") => "bun run test".to_owned(),
        (true, _) => format!("{manager} test"),
        (false, "bun") if has_test(package, 3) => "bun test".to_owned(),
        (false, _) => return None,
    }))
}

/// Whether the test script runs each workspace's, or is a runner that finds every test below it.
pub(super) fn reaches_below(package: Package<'_>) -> bool {
    const FOR_WORKSPACES: &str =
        "-r -ws --filter --recursive --workspace --workspaces lerna nx turbo workspaces";
    const FIND_ALL: [&str; 5] = ["bun test", "jest", "node --test", "vitest", "vitest run"];
    let manifest = package.read("package.json").and_then(|it| serde_json::from_str(&it).ok());
    let Some(script) = manifest.as_ref().and_then(test_script) else { return true };
    let is_for_workspaces = |word| FOR_WORKSPACES.split(' ').any(|it| it == word);
    script.split("&&").map(str::trim).any(|step| {
        let has_only_options = |rest: &str| rest.split_whitespace().all(|it| it.starts_with('-'));
        FIND_ALL.iter().filter_map(|runner| step.strip_prefix(runner)).any(has_only_options)
            // Runners take `-r` for a module to load first.
            || step.split([' ', '=']).any(|word| is_for_workspaces(word) && (word != "-r" || step.starts_with("pnpm")))
    })
}

/// `npm init` writes a test script that only fails.
fn test_script(manifest: &Value) -> Option<&str> {
    let script = manifest["scripts"]["test"].as_str()?;
    Some(script).filter(|it| !it.trim().is_empty() && !it.contains("no test specified"))
}

fn has_test(package: Package<'_>, depth: u8) -> bool {
    package.files.list(package.directory).iter().any(|(name, is_directory)| match is_directory {
        true if depth == 0 || name == "node_modules" || name.starts_with('.') => false,
        true => {
            has_test(Package { directory: &package.directory.join(name), ..package }, depth - 1)
        }
        false => [".test.", "_test.", ".spec.", "_spec."].iter().any(|part| name.contains(part)),
    })
}

/// The command that would install the program which a package's test script runs, if that is nowhere to be found.
pub(crate) fn missing_install(
    command: &[String],
    directory: &Path,
    programs: ProgramSearch<'_>,
) -> Option<String> {
    let manager =
        command.first().filter(|it| ["npm", "pnpm", "yarn", "bun"].contains(&it.as_str()))?;
    command.last().filter(|last| *last == "test" && command.len() <= 3)?;
    let package = Package { directory: Path::new(""), files: &directory.to_owned(), programs };
    let manifest: Value = serde_json::from_str(&package.read("package.json")?).ok()?;
    let program = test_script(&manifest)?.split_whitespace().find(|word| !word.contains('='))?;
    let is_declared =
        ["dependencies", "devDependencies"].iter().any(|it| manifest[it].get(program).is_some());
    let is_installed = directory.ancestors().any(|above| {
        above.join("node_modules/.bin").join(program).exists() || above.join(".pnp.cjs").exists()
    });
    (is_declared && !is_installed && programs.find(program).is_none())
        .then(|| format!("{manager} install"))
}
