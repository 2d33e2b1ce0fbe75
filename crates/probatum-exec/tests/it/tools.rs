//! Everyday tools work in the sandbox, and leave nothing of ours in the project.

use std::fs;

use probatum_exec::{Confinement, JobSpec};

use crate::bed::{Bed, sysroot};

cases![
    cargo_builds,
    npm_tests,
    pytest_runs_and_sees_a_same_size_edit,
    git_commits_in_every_kind_of_checkout,
    temporary_files_last_for_the_run,
    python_runs_processes_and_threads,
    a_command_reaches_its_own_port_or_is_told_how,
    a_terminal_of_its_own_takes_bubblewrap,
    a_virtual_environment_under_tmp_is_readable,
    a_home_at_tmp_stays_readable,
    a_project_outside_tmp_works,
];

fn listing(bed: &Bed) -> String {
    bed.outside("ls -A | LC_ALL=C sort | xargs")
}

fn cargo_builds(bed: Bed) {
    bed.write("home/.cargo/credentials.toml", "[registry]\ntoken = \"dummy\"\n");
    bed.write("project/Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n");
    bed.write("project/src/main.rs", "fn main() { println!(\"built\") }");
    let mut spec = bed.spec("cargo build && target/debug/shop");
    spec.env = vec![("PATH".into(), format!("{}/bin:/usr/bin:/bin", sysroot().display()).into())];
    assert_eq!(bed.run(&spec).ok(), "built\n");
    assert_eq!(listing(&bed), "Cargo.lock Cargo.toml src target\n");
}

fn npm_tests(bed: Bed) {
    bed.write("home/.npmrc", "//registry.example.invalid/:_authToken=dummy\n");
    bed.write("project/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    bed.write("project/a.test.js", "require('node:test')('adds', () => {});");
    let ran = bed.sh("npm test && ! grep -s dummy ~/.npmrc");
    assert_eq!(ran.stderr, "");
    assert!(ran.ok().contains("pass 1"));
    assert_eq!(listing(&bed), "a.test.js package.json\n");
}

fn pytest_runs_and_sees_a_same_size_edit(bed: Bed) {
    bed.write("project/calc.py", "SUM = 3\n");
    let test = "import calc\ndef test_sum(tmp_path):\n    (tmp_path / 'f').touch()\n    assert calc.SUM == 3\n";
    bed.write("project/test_calc.py", test);
    assert!(bed.sh("pytest").ok().contains("1 passed"));
    bed.outside("cp -p calc.py ../old; echo 'SUM = 4' >calc.py; touch -r ../old calc.py");
    assert!(bed.sh("pytest").stdout.contains("1 failed"));
    assert_eq!(listing(&bed), ".pytest_cache calc.py test_calc.py\n");
}

fn git_commits_in_every_kind_of_checkout(mut bed: Bed) {
    bed.outside(
        "git init -q ../library; git -C ../library commit -q --allow-empty -m first
         git init -q; mkdir folder; git -c protocol.file.allow=always submodule -q add ../library
         git commit -q -m first; git worktree add -q ../linked",
    );
    for checkout in ["project", "project/folder", "linked", "project/library"] {
        bed.project = bed.root.join(checkout);
        let before = listing(&bed);
        bed.sh("echo $PWD >new && git add new && git commit -m second").ok();
        assert_eq!(bed.outside("git log -1 --format=%s; git status -s .; rm new"), "second\n");
        assert_eq!(listing(&bed), before);
        if bed.is_bubblewrap() {
            bed.sh("git config core.pager evil").failed();
            bed.sh("touch \"$(git rev-parse --git-path hooks)/pre-commit\"").failed();
            bed.sh("test -f .git && echo >.git").failed();
            bed.sh("test -d library && git -C library config core.pager evil").failed();
        }
        bed.sh("touch ../sibling").failed();
    }
}

fn temporary_files_last_for_the_run(bed: Bed) {
    let file = bed.sh("f=$(mktemp) && echo kept >$f && echo noise >/dev/null && printf $f").ok();
    assert_eq!(bed.sh(&format!("cat {file} >/dev/stdout")).ok(), "kept\n");
    assert_eq!(fs::read_to_string(&file).unwrap(), "kept\n");

    let name = format!("{}.note", bed.temp.display());
    let spec = bed.spec(&format!("echo kept >{name}"));
    if bed.is_bubblewrap() {
        bed.run(&spec).ok();
        assert_eq!(bed.sh(&format!("cat {name}")).ok(), "kept\n");
    } else {
        assert!(bed.advice(&spec).contains("$TMPDIR"));
    }
    assert!(!fs::exists(name).unwrap());
    assert_eq!(listing(&bed), "\n");
}

fn python_runs_processes_and_threads(bed: Bed) {
    let source = "import asyncio, multiprocessing
if __name__ == '__main__':
    for method in ['fork', 'spawn']:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    print(asyncio.run(asyncio.to_thread(abs, -3)))";
    assert_eq!(bed.run(&bed.python(source)).ok(), "[1, 2]\n[1, 2]\n3\n");

    // A fork server listens on a Unix socket.
    let spec = bed.python(&source.replace("'fork', 'spawn'", "'forkserver'"));
    works_or_needs_network(&bed, spec, bed.is_bubblewrap() || bed.abi() >= 9);
}

fn a_command_reaches_its_own_port_or_is_told_how(bed: Bed) {
    let has_loopback = bed.is_bubblewrap() || bed.abi() >= 4;
    let source = "import socket
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname())";
    works_or_needs_network(&bed, bed.python(source), has_loopback);
    let node = bed.spec("node -e 'net.createServer().listen(0, \"127.0.0.1\", process.exit)'");
    works_or_needs_network(&bed, node, has_loopback);
}

fn works_or_needs_network(bed: &Bed, spec: JobSpec, works: bool) {
    if works {
        bed.run(&spec).ok();
    } else {
        let advice = bed.advice(&spec);
        assert!(advice.contains("`network: true`") && advice.contains("bubblewrap"), "{advice}");
        bed.run(&JobSpec { network: true, ..spec }).ok();
    }
}

fn a_terminal_of_its_own_takes_bubblewrap(bed: Bed) {
    bed.run(&bed.python("import os\nos.openpty()")).succeeded_if(bed.is_bubblewrap());
}

fn a_virtual_environment_under_tmp_is_readable(bed: Bed) {
    let venv = tempfile::tempdir_in("/tmp").unwrap();
    let path = venv.path().display();
    bed.outside(&format!("python3 -m venv --without-pip {path}"));
    let mut spec =
        bed.spec(&format!("python -c 'import sys; print(sys.prefix)' && ! touch {path}/x"));
    spec.env = vec![("PATH".into(), format!("{path}/bin:/usr/bin").into())];
    assert_eq!(bed.run(&spec).ok(), format!("{path}\n"));
}

fn a_home_at_tmp_stays_readable(mut bed: Bed) {
    let settings = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = settings.path().display();
    let spec = bed.spec(&format!("cat {path} && ! rm -f {path} && touch here $TMPDIR/there"));
    bed.host.home = Some("/tmp".into());
    bed.run(&spec).ok();
}

fn a_project_outside_tmp_works(bed: Bed) {
    let [project, temp] = [(); 2].map(|()| tempfile::tempdir_in("/var/tmp").unwrap());
    let spec = JobSpec {
        cwd: project.path().to_owned(),
        confinement: Confinement::new(project.path(), temp.path()),
        ..bed.spec("touch here $TMPDIR/there && cat ~/.gitconfig")
    };
    assert!(bed.run(&spec).ok().contains("[user]"));
    assert!(project.path().join("here").exists() && temp.path().join("there").exists());
}
