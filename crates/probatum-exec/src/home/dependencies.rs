//! Opens what a project depends on by path: the repository or workspace around it, and what its manifests and links
//! lead to.
//!
//! A cloned project can name any path. So none of this opens a tool's hidden directory, or a folder of personal files.

use std::collections::VecDeque;
use std::path::Path;

use probatum_core::is_secret_file;

use super::{ReadableHome, entries, is_named, programs, settings};
use crate::git::read_settings;

const MOST_DIRECTORIES: usize = 1000;
const MOST_DEPENDENCIES: usize = 200;
const MANIFESTS: &str = "BUILD.bazel CMakeLists.txt Cargo.toml GNUmakefile Gemfile MODULE.bazel Makefile \
                         Package.swift Pipfile WORKSPACE build.gradle build.gradle.kts build.zig.zon \
                         composer.json config.toml direct_url.json go.mod go.work meson.build mix.exs \
                         package.json pnpm-workspace.yaml pom.xml pubspec.yaml pyproject.toml pytest.ini \
                         settings.gradle settings.gradle.kts setup.cfg tox.ini tsconfig.json";
const MANIFEST_EXTENSIONS: [&str; 4] = ["csproj", "egg-link", "mk", "pth"];
/// A file, and the words in it that make its directory the top of a workspace.
const WORKSPACES: [(&str, &str); 8] = [
    ("Cargo.toml", "[workspace"),
    ("go.work", ""),
    ("package.json", "\"workspaces\""),
    ("pnpm-workspace.yaml", ""),
    ("pom.xml", "<modules>"),
    ("pyproject.toml", ".workspace]"),
    ("settings.gradle", ""),
    ("settings.gradle.kts", ""),
];
/// Tools look for these in each directory above their own.
const INHERITED: &str = ".browserslistrc .cargo/config .cargo/config.toml .clang-format .editorconfig \
                         .mise.toml .node-version .nvmrc .prettierrc .python-version .tool-versions \
                         Cargo.toml clippy.toml conftest.py mise.toml package.json pyproject.toml pytest.ini \
                         ruff.toml rust-toolchain rust-toolchain.toml rustfmt.toml setup.cfg tox.ini \
                         tsconfig.json";
const PERSONAL_FOLDERS: &str = "Desktop Documents Downloads Dropbox Library Mail Music OneDrive Pictures \
                                Videos snap";

pub(super) fn add(parts: &mut ReadableHome, project: &Path) {
    let in_home = project.ancestors().skip(1).filter(|it| it.starts_with(&parts.home));
    for above in Vec::from_iter(in_home) {
        INHERITED.split_whitespace().for_each(|name| drop(settings::add(parts, &above.join(name))));
        parts.open(&above.join("node_modules"));
    }
    let checkout = project.ancestors().find(|above| above.join(".git").exists());
    for top in checkout.into_iter().chain(workspace_around(parts, project)) {
        if top != project && parts.holds(top) {
            parts.open(top);
            parts.dependencies.insert(top.to_owned());
            search(parts, top, project, 1);
        }
    }
    search(parts, project, project, MOST_DIRECTORIES);
}

fn workspace_around<'a>(parts: &ReadableHome, package: &'a Path) -> Option<&'a Path> {
    let is_top = |directory: &&Path| {
        WORKSPACES.iter().any(|(file, words)| {
            read_settings(&directory.join(file)).is_some_and(|text| text.contains(words))
        })
    };
    package.ancestors().skip(1).take_while(|above| parts.holds(above)).find(is_top)
}

/// Follows the manifests and the links in the shallowest directories at `top`.
fn search(parts: &mut ReadableHome, top: &Path, project: &Path, most_directories: usize) {
    let mut pending = VecDeque::from([top.to_owned()]);
    for _ in 0..most_directories {
        let Some(directory) = pending.pop_front() else { break };
        let is_installed =
            directory.iter().any(|name| name == "node_modules" || name == "site-packages");
        let mut below = Vec::new();
        for entry in entries(&directory).take(MOST_DIRECTORIES) {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_symlink() {
                add_link(parts, &path, project);
            } else if kind.is_dir() && is_searched(&path, is_installed) {
                below.push(path);
            } else if path.ends_with("pyvenv.cfg") {
                programs::add_base_of_environment(parts, &directory);
                let versions = entries(&directory.join("lib")).map(|version| version.path());
                versions.for_each(|version| pending.push_front(version.join("site-packages")));
            } else if kind.is_file() && is_manifest(&path) {
                let text = read_settings(&path).unwrap_or_default();
                for named in paths_in(&text, &parts.home.clone()) {
                    add_dependency(parts, &parts.expand(&directory, named), project);
                }
            }
        }
        if !directory.join("pyvenv.cfg").exists() || directory == top {
            pending.extend(below.into_iter().take(MOST_DIRECTORIES.saturating_sub(pending.len())));
        }
    }
}

/// Whether to search `directory`. Among installed packages only links matter, so only `@scope` directories are entered.
fn is_searched(directory: &Path, is_installed: bool) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    match is_installed {
        true => name.starts_with('@'),
        false => !name.starts_with('.') && name != "target" || is_named(directory, ".cargo .venv"),
    }
}

fn is_manifest(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    is_named(file, MANIFESTS)
        || file.extension().is_some_and(|it| MANIFEST_EXTENSIONS.iter().any(|listed| it == *listed))
        || ["requirements", "__editable__"].iter().any(|start| name.starts_with(start))
}

/// What looks like a path out of a manifest's directory, in any language.
fn paths_in<'a>(text: &'a str, home: &Path) -> Vec<&'a str> {
    let home = home.to_string_lossy();
    let quoted = text.split(['"', '\'']);
    let words = text.split(|c: char| c.is_whitespace() || "\"'`,;=()<>[]#".contains(c));
    let path_in = |word: &'a str| {
        let start = ["../", "~/", &home].into_iter().filter_map(|start| word.find(start)).min()?;
        word[start..].split('*').next()
    };
    let mut paths =
        Vec::from_iter(quoted.filter(|it| !it.contains('\n')).chain(words).filter_map(path_in));
    paths.sort_unstable();
    paths.dedup();
    paths
}

fn add_link(parts: &mut ReadableHome, link: &Path, project: &Path) {
    let is_needed_anywhere =
        is_secret_file(link) && link.is_file() || link.join("pyvenv.cfg").exists();
    if !is_needed_anywhere {
        add_dependency(parts, link, project);
    } else if let Some(real) = parts.open(link) {
        programs::add_base_of_environment(parts, &real);
    }
}

pub(super) fn add_dependency(parts: &mut ReadableHome, path: &Path, project: &Path) {
    let Ok(real) = path.canonicalize() else { return };
    let is_ordinary = |below: &Path| {
        let is_hidden = below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_top = below.iter().count() == 1;
        let folder = below.iter().next().map(|name| parts.home.join(name)).unwrap_or_default();
        let is_package =
            || MANIFESTS.split_whitespace().any(|manifest| real.join(manifest).exists());
        let is_personal = is_top && real.is_file()
            || is_named(&folder, PERSONAL_FOLDERS)
                && (is_top || !project.starts_with(&folder) && !is_package());
        !is_hidden && !is_personal
    };
    if !real.strip_prefix(&parts.home).is_ok_and(is_ordinary)
        || real.starts_with(project)
        || project.starts_with(&real)
        || parts.dependencies.len() >= MOST_DEPENDENCIES
    {
        return;
    }
    parts.open(path);
    let workspace = workspace_around(parts, &real).map(Path::to_owned);
    for directory in real.is_dir().then_some(real).into_iter().chain(workspace) {
        if parts.dependencies.insert(directory.clone()) {
            parts.open(&directory);
            search(parts, &directory, project, 1);
        }
    }
}
