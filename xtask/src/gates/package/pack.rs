//! Makes the packages.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::contents::Archive;
use crate::Result;
use crate::repository::{Revision, VERSION};
use crate::shell::{Run, program, tool};

/// The system and the processor, as Node names them.
pub(super) fn npm_platform() -> [&'static str; 2] {
    let names =
        [("macos", "darwin"), ("windows", "win32"), ("x86_64", "x64"), ("aarch64", "arm64")];
    [OS, ARCH]
        .map(|ours| names.iter().find(|(name, _)| *name == ours).map_or(ours, |(_, nodes)| nodes))
}

pub(super) fn binary_package() -> String {
    format!("probatum-{}", npm_platform().join("-"))
}

pub(super) fn source_name() -> String {
    format!("probatum-{VERSION}-source.tar.gz")
}

pub(super) fn all(revision: &Revision, dist: &Path) -> Result {
    let archive = dist.join(source_name());
    let prefix = format!("probatum-{VERSION}/");
    program("git", &["archive", "--prefix", &prefix, &revision.tree, "--output"])
        .arg(&archive)
        .run()?;
    Archive::read(&archive)?.require_source()?;

    let clean = tempfile::tempdir()?;
    program("tar", &["-xzf"]).arg(&archive).current_dir(clean.path()).run()?;
    let source = clean.path().join(prefix);
    wheel(&source, dist)?;
    let binary = source.join(format!("target/release/probatum{EXE_SUFFIX}"));
    eprintln!("== the source archive is built, and starts");
    super::require_demo(&binary, tempfile::tempdir()?.path())?;
    npm(&source, &binary, dist)
}

fn wheel(source: &Path, dist: &Path) -> Result {
    // The paths of this machine would be in the binary's messages.
    let cargo_home = std::env::var_os("CARGO_HOME")
        .map(Into::into)
        .or(std::env::home_dir().map(|home| home.join(".cargo")));
    let flags = cargo_home.map(|home| format!("--remap-path-prefix={}=cargo", home.display()));
    let mut maturin = tool("maturin", &["build", "--release", "--out"]);
    maturin.arg(dist).current_dir(source.join("sdk/python")).env_remove("CARGO_TARGET_DIR");
    maturin.envs(flags.map(|flags| ("CARGO_ENCODED_RUSTFLAGS", flags))).run()
}

fn npm(source: &Path, binary: &Path, dist: &Path) -> Result {
    let (sdk, own) = (source.join("sdk/typescript"), source.join(binary_package()));
    let npm = |args, directory| {
        let mut npm = program("npm", args);
        npm.current_dir(directory).env("npm_config_loglevel", "error");
        npm
    };
    npm(&["ci", "--no-audit", "--no-fund", "--ignore-scripts"], &sdk).run()?;
    npm(&["run", "build"], &sdk).run()?;

    let mut manifest: Value = serde_json::from_slice(&fs::read(sdk.join("package.json"))?)?;
    let fields = manifest.as_object_mut().ok_or("package.json is no object")?;
    fields.retain(|name, _| name != "devDependencies" && name != "scripts");
    // Only now, since `npm ci` would look for it in a registry.
    fields.insert("optionalDependencies".to_owned(), json!({ binary_package(): VERSION }));
    fs::write(sdk.join("package.json"), format!("{manifest:#}\n"))?;

    let [system, processor] = npm_platform();
    let mut platform = json!({
        "name": binary_package(),
        "version": VERSION,
        "description": format!("The binary of the package probatum, for {system} on {processor}"),
        "license": manifest["license"],
        "type": "module",
        "os": [system],
        "cpu": [processor],
        "files": [format!("probatum{EXE_SUFFIX}"), "LICENSE-*"],
        "preferUnplugged": true,
    });
    if cfg!(target_env = "gnu") {
        platform["libc"] = json!(["glibc"]);
    }
    fs::create_dir(&own)?;
    fs::write(own.join("package.json"), format!("{platform:#}\n"))?;
    for file in [binary, &source.join("LICENSE-APACHE"), &source.join("LICENSE-MIT")] {
        fs::copy(file, own.join(file.file_name().unwrap_or_default()))?;
    }
    [&sdk, &own]
        .into_iter()
        .try_for_each(|package| npm(&["pack", "--pack-destination"], package).arg(dist).run())
}
