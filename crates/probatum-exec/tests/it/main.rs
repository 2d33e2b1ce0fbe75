//! Real commands under each backend, as the current user and, for root, as an ordinary one too.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

/// Lists a module's tests. Each is a function of a [`bed::Bed`].
macro_rules! cases {
    ($($test:ident),* $(,)?) => {
        pub(crate) const CASES: &[crate::Case] = &[$((stringify!($test), $test)),*];
    };
}

mod bed;
mod choice;
mod confinement;
mod grants;
mod jobs;
mod logs;
mod loopback;
mod ordinary;
mod packages;
mod tools;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use probatum_core::Backend::{Bubblewrap, Landlock};

use crate::bed::{Bed, Setup};
use crate::ordinary::OrdinaryUser;

type Case = (&'static str, fn(Bed));

const BUBBLEWRAP: Setup = Setup { name: "bubblewrap", backend: Bubblewrap, abi: u8::MAX };
const LANDLOCK: Setup = Setup { name: "landlock", backend: Landlock, abi: u8::MAX };
/// Older kernels are simulated by leaving newer features of this one unused.
const EVERY_KERNEL: [Setup; 6] = [
    BUBBLEWRAP,
    LANDLOCK,
    Setup { name: "bubblewrap_abi0", backend: Bubblewrap, abi: 0 },
    Setup { name: "bubblewrap_abi6", backend: Bubblewrap, abi: 6 },
    Setup { name: "landlock_abi3", backend: Landlock, abi: 3 },
    Setup { name: "landlock_abi6", backend: Landlock, abi: 6 },
];

fn main() -> ExitCode {
    if let Some(code) = probatum_exec::run_helper().or_else(bed::run_caller) {
        return code;
    }
    let suites: [(&str, &[Case], &[Setup]); _] = [
        ("choice", choice::CASES, &[BUBBLEWRAP]),
        ("confinement", confinement::CASES, &EVERY_KERNEL),
        ("grants", grants::CASES, &EVERY_KERNEL),
        ("jobs", jobs::CASES, &[BUBBLEWRAP, LANDLOCK, EVERY_KERNEL[4]]),
        ("logs", logs::CASES, &[BUBBLEWRAP, LANDLOCK]),
        ("logs", logs::READER_CASES, &[LANDLOCK]),
        ("loopback", loopback::CASES, &[BUBBLEWRAP, EVERY_KERNEL[2]]),
        ("packages", packages::CASES, &[BUBBLEWRAP, LANDLOCK]),
        ("tools", tools::CASES, &[BUBBLEWRAP, LANDLOCK, EVERY_KERNEL[2], EVERY_KERNEL[4]]),
    ];
    let is_root = rustix::process::geteuid().is_root();
    // Most cases need programs that `cargo xtask test` installs, and it sets this.
    let is_left_out = std::env::var_os("PROBATUM_ALL_TESTS").is_none();
    let ordinary = Arc::new(OrdinaryUser::default());
    let mut trials = Vec::new();
    for (suite, cases, setups) in suites {
        for (&(case, test), &setup) in cases.iter().flat_map(|c| setups.iter().map(move |s| (c, s)))
        {
            let name = |user| format!("{suite}::{case}::{}::{user}", setup.name);
            let here = move || {
                test(Bed::new(setup));
                Ok(())
            };
            let as_root =
                move || if is_root { here() } else { Err("missing prerequisite: root".into()) };
            trials.push(Trial::test(name("root"), as_root).with_ignored_flag(is_left_out));
            let (name, ordinary) = (name("ordinary"), Arc::clone(&ordinary));
            let as_user =
                Trial::test(
                    name.clone(),
                    move || {
                        if is_root { ordinary.run(&name) } else { here() }
                    },
                );
            trials.push(as_user.with_ignored_flag(is_left_out));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
