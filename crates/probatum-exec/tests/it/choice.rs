//! Which backend serves, and what happens when none does.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use probatum_core::{Backend, Enforcement};
use probatum_exec::{Job, Sandbox, StartError};

use crate::bed::{Beacon, Bed, finish, on_path};

cases![
    without_user_namespaces_landlock_serves,
    a_bubblewrap_that_confines_too_little_is_passed_over,
    a_bubblewrap_in_the_project_is_never_run,
    without_a_backend_commands_need_a_waiver,
    a_waiver_leaves_a_working_sandbox_on,
    the_probe_takes_a_long_path_and_leaves_nothing,
    a_replaced_binary_is_not_run,
    a_sandbox_that_cannot_be_set_up_runs_nothing,
];

fn replace_bubblewrap(bed: &Bed, script: &str) {
    fs::remove_file(bed.root.join("bin/bwrap")).unwrap();
    bed.write_program("bin/bwrap", script);
}

fn without_user_namespaces_landlock_serves(bed: Bed) {
    let caller = Command::new(on_path("bwrap"))
        .args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"])
        .env_clear()
        .args(bed.caller("touch inside && ! touch ../outside"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&caller.stdout);
    assert!(said.starts_with("landlock: bubblewrap failed its probe"), "{caller:?}");
    assert!(said.contains("user namespaces"), "{said}");
    finish(&Job::attach(&bed.root.join("state/job"))).ok();
}

fn a_bubblewrap_that_confines_too_little_is_passed_over(bed: Bed) {
    replace_bubblewrap(&bed, "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"");
    let sandbox = bed.probe();
    assert_eq!(sandbox.isolation().backend, Backend::Landlock);
    assert!(sandbox.notes()[0].contains("could read the state directory"), "{:?}", sandbox.notes());
}

fn a_bubblewrap_in_the_project_is_never_run(mut bed: Bed) {
    let planted = bed.write_program("project/bin/bwrap", &format!(">{:?}", bed.root.join("ran")));
    let elsewhere = bed.write_program("elsewhere", &format!(">{:?}", bed.root.join("ran")));
    bed.outside("mkdir links ../links; ln -s project ../alias");
    symlink(planted, bed.root.join("links/bwrap")).unwrap();
    symlink(elsewhere, bed.project.join("links/bwrap")).unwrap();
    let dirs =
        ["project/bin", "project/links", "alias/links", "links"].map(|dir| bed.root.join(dir));
    bed.host.env[0].1 = std::env::join_paths(dirs.into_iter().chain(["bin".into()])).unwrap();

    let sandbox = bed.probe();
    assert_eq!(sandbox.isolation().backend, Backend::Landlock);
    assert!(sandbox.notes()[0].contains("apt-get install bubblewrap"));
    assert!(!bed.root.join("ran").exists());
}

fn without_a_backend_commands_need_a_waiver(mut bed: Bed) {
    fs::remove_file(bed.root.join("bin/bwrap")).unwrap();
    bed.setup.abi = 2;
    let sandbox = bed.probe();
    assert_eq!((sandbox.isolation().backend, sandbox.notes().len()), (Backend::None, 2));
    assert!(sandbox.isolation().protections.values().all(|&it| it == Enforcement::Missing));

    let spec = bed.spec("exec 3>beacon; echo >&3; setsid sleep 300 & echo free >../outside");
    let refusal = sandbox.start(&bed.next_dir(), &spec).unwrap_err().to_string();
    for setting in ["mode: full", "workspaceOnly: false", "network: allow"] {
        assert!(refusal.contains(setting));
    }
    let mut beacon = Beacon::new(&bed);
    finish(&sandbox.waive().start(&bed.next_dir(), &spec).unwrap()).ok();
    assert_eq!(bed.read("outside"), "free\n");
    beacon.await_signal();
    assert!(!beacon.is_held());
}

fn a_waiver_leaves_a_working_sandbox_on(bed: Bed) {
    let job = bed.probe().waive().start(&bed.next_dir(), &bed.spec("touch ../outside"));
    finish(&job.unwrap()).failed();
}

fn the_probe_takes_a_long_path_and_leaves_nothing(bed: Bed) {
    let scratch = bed.root.join("long name ".repeat(20));
    let sandbox = Sandbox::probe(bed.host.clone(), &bed.project, &scratch);
    assert_eq!(sandbox.isolation().backend, Backend::Bubblewrap, "{:?}", sandbox.notes());
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}

fn a_replaced_binary_is_not_run(mut bed: Bed) {
    bed.outside(&format!("cp {:?} probatum", bed.host.helper));
    bed.host.helper = bed.project.join("probatum");
    bed.sh("rm probatum; printf '#!/bin/sh\\n' >probatum; chmod +x probatum").ok();
    assert_eq!(bed.sh("echo supervised").ok(), "supervised\n");
}

fn a_sandbox_that_cannot_be_set_up_runs_nothing(bed: Bed) {
    let refusal = |spec| bed.sandbox().start(&bed.next_dir(), &spec).unwrap_err();
    let mut spec = bed.spec("touch ran");
    spec.confinement.hidden.extend((0..1001).map(|n| bed.write(&format!("project/{n}.pem"), "")));
    assert!(matches!(refusal(spec), StartError::TooManyPaths { .. }));

    let mut spec = bed.spec("touch ran");
    spec.cwd = bed.root.join("state/jobs");
    assert!(refusal(spec).to_string().contains("cannot enter"));
    assert!(!bed.project.join("ran").exists());
}
