//! Makes the packages.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::contents::Archive;
use crate::Result;
use crate::repository::{Revision, VERSION};
use crate::shell::{Run, program, tool, tool_path};

/// The packages of binaries that the release workflow makes.
const RELEASED: [&str; 2] = ["probatum-linux-arm64", "probatum-linux-x64"];
/// It is large, and nothing else needs it, so it is installed on first use.
const ZIG: &str = "ziglang==0.15.2";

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
    // With Zig, maturin names the target to cargo.
    let target =
        if cfg!(target_os = "linux") { format!("{ARCH}-unknown-linux-gnu") } else { String::new() };
    let binary = source.join("target").join(target).join(format!("release/probatum{EXE_SUFFIX}"));
    eprintln!("== the source archive is built, and starts");
    super::require_demo_and_check(&[binary.as_os_str()])?;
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
    if cfg!(target_os = "linux") {
        tool("pip", &["install", "--quiet", "--disable-pip-version-check", ZIG]).run()?;
        // Zig links against an old glibc's symbols, and maturin checks that the result needs no newer one.
        maturin.args(["--zig", "--compatibility=manylinux2014"]).env("PROBATUM_OLD_GLIBC", "1");
        maturin.env("CARGO_ZIGBUILD_PYTHON_PATH", tool_path("python"));
    }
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
    let binaries = RELEASED.map(str::to_owned).into_iter().chain([binary_package()]);
    fields
        .insert("optionalDependencies".to_owned(), binaries.map(|name| (name, VERSION)).collect());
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
