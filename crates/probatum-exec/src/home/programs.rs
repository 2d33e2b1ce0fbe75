//! Opens the programs that `PATH` leads to, and what each needs beside it.

use std::env::split_paths;
use std::path::Path;

use super::dependencies::add_dependency;
use super::{ReadableHome, entries, is_named, settings};
use crate::HostEnvironment;
use crate::git::{key_values, read_settings, read_start};

/// The system's own packages fill these, and link to nothing in a home directory.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
const PROGRAM_DIRECTORIES: &str = "bin condabin sbin shims";
/// What an installation has beside its programs, and a directory of the user's own files does not.
const INSTALLED: &str = "include lib lib32 lib64 libexec";
/// Prefixes that hold an installation among many unrelated files, and so are not opened whole.
const SHARED_PREFIXES: &str = ".local go";
const SCRIPTS: [&str; 6] = ["cjs", "js", "mjs", "py", "rb", "ts"];
const LONGEST_FIRST_LINE: u64 = 256;

pub(super) fn add_search_path(parts: &mut ReadableHome, host: &HostEnvironment, project: &Path) {
    for directory in host.var("PATH").into_iter().flat_map(split_paths) {
        let is_system = SYSTEM_DIRECTORIES.iter().any(|system| directory == Path::new(system));
        let Some(real) = parts.follow(&directory).filter(|_| !is_system) else { continue };
        if project.starts_with(&real) {
            continue;
        }
        add_directory(parts, &real, Some(project));
        // A directory of the user's own, such as `~/.local/bin`, has scripts that installers have put there.
        let has_scripts = parts.holds(&real) && !real.ends_with("shims");
        for entry in entries(&real) {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                add_program(parts, &entry.path());
            } else if has_scripts && real.parent().is_some_and(|it| !parts.readable.contains(it)) {
                add_interpreter(parts, &entry.path());
            }
        }
    }
}

/// Opens a path that the user's config names in a command.
pub(super) fn add_named(parts: &mut ReadableHome, path: &Path, project: &Path) {
    let real = parts.follow(path).filter(|real| parts.holds(real) && !project.starts_with(real));
    let Some(real) = real else { return };
    if real.is_dir() {
        return drop(parts.open(&real));
    }
    add_program(parts, path);
    let package = real.ancestors().skip(1).take_while(|it| parts.holds(it)).find(|it| {
        ["package.json", "pyproject.toml"].iter().any(|manifest| it.join(manifest).exists())
    });
    // A script imports what lies beside it.
    let is_script = real.extension().is_some_and(|it| SCRIPTS.iter().any(|script| it == *script));
    let beside = real.parent().filter(|_| is_script);
    package.or(beside).inspect(|directory| add_dependency(parts, directory, project));
}

pub(super) fn add_program(parts: &mut ReadableHome, program: &Path) {
    // A virtual environment's Python is a link out of it.
    if let Some(directory) = program.parent().and_then(|it| parts.follow(it))
        && directory.with_file_name("pyvenv.cfg").exists()
    {
        add_directory(parts, &directory, None);
    }
    let Some(real) = parts.follow(program).filter(|real| real.is_file()) else { return };
    let is_open = real.ancestors().any(|above| parts.readable.contains(above));
    let Some(directory) = real.parent().filter(|_| parts.holds(&real) && !is_open) else { return };
    parts.open(&real);
    add_interpreter(parts, &real);
    let is_in_a_checkout =
        directory.ancestors().take_while(|it| parts.holds(it)).any(|it| it.join(".git").exists());
    if let Some(packages) = directory.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        parts.open(packages);
    } else if is_named(directory, PROGRAM_DIRECTORIES)
        || !is_in_a_checkout && directory.parent().is_some_and(|it| parts.holds(it))
    {
        add_directory(parts, directory, None);
    }
}

fn add_interpreter(parts: &mut ReadableHome, script: &Path) {
    let start = read_start(script, LONGEST_FIRST_LINE).unwrap_or_default();
    if let Some(interpreter) = start.strip_prefix("#!").and_then(|it| it.split_whitespace().next())
    {
        add_program(parts, interpreter.as_ref());
    }
}

/// Opens a real directory of programs, and the installation that it is part of.
pub(super) fn add_directory(parts: &mut ReadableHome, directory: &Path, project: Option<&Path>) {
    if !parts.holds(directory) || !parts.readable.insert(directory.to_owned()) {
        return;
    }
    let Some(prefix) = directory.parent() else { return };
    if prefix.ends_with("node_modules") {
        parts.open(prefix);
    }
    if !is_named(directory, PROGRAM_DIRECTORIES) {
        return;
    }
    let installed =
        Vec::from_iter(INSTALLED.split(' ').filter_map(|it| parts.open(&prefix.join(it))));
    let is_shared = !parts.holds(prefix)
        || is_named(prefix, SHARED_PREFIXES) && prefix.parent() == Some(&parts.home)
        || prefix.join(".git").exists()
        || project.is_some_and(|project| project.starts_with(prefix));
    if !is_shared && (!installed.is_empty() || prefix.join("pkg/tool").exists()) {
        parts.open(prefix);
    }
    settings::add(parts, &prefix.join("etc/npmrc"));
    add_base_of_environment(parts, prefix);
}

/// Opens the Python that a virtual environment was made from.
pub(super) fn add_base_of_environment(parts: &mut ReadableHome, environment: &Path) {
    let settings = read_settings(&environment.join("pyvenv.cfg")).unwrap_or_default();
    let bases = key_values(&settings).filter(|it| it.0 == "home").map(|(_, base)| Path::new(base));
    for python in bases.flat_map(|base| ["python", "python3"].map(|name| base.join(name))) {
        add_program(parts, &python);
    }
}
