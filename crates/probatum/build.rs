//! Packs the binary's relocations where the loader can read that form. Each of a run's processes would otherwise
//! load 2 MB of them.

use std::env;
use std::process::Command;

const FIRST_GLIBC: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Set for the packages, which must load on an older glibc than this machine's.
    println!("cargo::rerun-if-env-changed=PROBATUM_OLD_GLIBC");
    if env::var("HOST") == env::var("TARGET")
        && env::var_os("PROBATUM_OLD_GLIBC").is_none()
        && glibc().is_some_and(|found| found >= FIRST_GLIBC.into())
    {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<Vec<u32>> {
    env::var("CARGO_CFG_TARGET_ENV").ok().filter(|libc| libc == "gnu")?;
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let version = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?;
    version.split('.').map(|number| number.parse().ok()).collect()
}
