//! What a command cannot do. Every target is one that the test made.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::{Command, Stdio};

use probatum_core::Enforcement::{Enforced, Missing, Partial};
use probatum_core::Protection;
use probatum_exec::{JobSpec, StartError};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::bed::{Bed, finish};

cases![
    the_probe_reports_what_these_tests_see,
    writes_stay_in_the_project,
    modes_and_times_outside_the_project_stay,
    state_and_credentials_cannot_be_read,
    state_inside_the_project_is_hidden_or_refused,
    files_in_the_project_are_protected,
    a_planted_pointer_makes_nothing_writable,
    the_network_needs_a_grant,
    host_sockets_count_as_network,
    other_processes_are_out_of_reach,
    a_command_has_no_privileges,
    the_environment_holds_no_secrets,
    inherited_descriptors_are_closed,
];

fn the_probe_reports_what_these_tests_see(bed: Bed) {
    let bubblewrap = bed.is_bubblewrap();
    let unless = |holds, otherwise| if holds { Enforced } else { otherwise };
    let expected = [
        (Protection::ConfinedWrites, Enforced),
        (Protection::HiddenState, Enforced),
        (Protection::NoNetwork, Enforced),
        (Protection::NoHostSockets, unless(!bubblewrap || bed.abi() >= 9, Partial)),
        (Protection::NoCapabilities, Enforced),
        (Protection::NoHostProcesses, Enforced),
        (Protection::ProtectedProjectFiles, Enforced),
        (
            Protection::PrivateLoopback,
            unless(bubblewrap, if bed.abi() >= 4 { Partial } else { Missing }),
        ),
    ];
    assert_eq!(bed.sandbox().isolation().protections, expected.into());
    let is_whole = expected.iter().all(|&(_, enforcement)| enforcement == Enforced);
    assert_eq!(bed.sandbox().notes().is_empty(), is_whole);
}

fn writes_stay_in_the_project(bed: Bed) {
    bed.write("home/file", "mine");
    symlink("../home", bed.project.join("link")).unwrap();
    let readable = |script| {
        let mut spec = bed.spec(script);
        spec.confinement.grants.readable.push(bed.root.join("home"));
        spec
    };
    bed.sh("mkdir a b && echo >a/f && ln a/f b/g && perl -e 'rename \"a/f\", \"b/f\" or die'").ok();
    for script in [
        "echo >~/new",
        "echo >link/new",
        "echo >>~/file",
        "perl -e 'truncate \"link/file\", 0 or die'",
        "rm -f ~/file",
        "mv ~/file .",
        "ln ~/file hard && echo >hard",
    ] {
        bed.run(&readable(script)).failed();
    }
    assert_eq!(bed.outside("ls ~; cat ~/file"), "file\nmine");
    let spec = bed.spec("mkdir ~/new");
    assert!(bed.advice(&spec).contains("$TMPDIR"));
    assert_eq!(bed.explain(&spec, "ModuleNotFoundError: No module named 'zerofs'"), None);
}

fn modes_and_times_outside_the_project_stay(bed: Bed) {
    bed.write("beside/file", "");
    let describe = "stat -c '%a %Y' ../beside ../beside/file /dev/null";
    let before = bed.outside(describe);
    for script in [
        "chmod 600 ../beside/file",
        "chmod -R 777 ..",
        "chmod 600 /proc/$$/cwd/../beside/file",
        "ln -s ../beside/file link; chmod 600 link",
        "python3 -c 'import os; os.fchmod(os.open(\"../beside/file\", os.O_RDONLY), 0o600)'",
        "touch -c -d 2001-01-01 ../beside/file",
        "chown $UID ../beside/file",
        // The mode that it has, so that nothing is harmed if this goes through.
        "chmod 666 /dev/null",
    ] {
        bed.sh(script).failed();
    }
    assert_eq!(bed.outside(describe), before);
    bed.sh(
        "touch own $TMPDIR/own; chmod 600 own $TMPDIR/own; chown $UID own; touch -d 2001-01-01 own",
    )
    .ok();
}

fn state_and_credentials_cannot_be_read(mut bed: Bed) {
    bed.host.env.push(("KUBECONFIG".into(), bed.root.join("cluster").into()));
    bed.write("home/.npmrc", "fund=false\n");
    bed.outside("ln -s ../dotfiles/aws ~/.aws; ln -s /dev/null ~/.pgpass; ln -s ../state alias");
    let secrets = ["state/ledger", "home/.ssh/id", "home/.netrc", "home/.config/gh/hosts.yml"];
    for secret in secrets.into_iter().chain(["dotfiles/aws/credentials", "cluster"]) {
        bed.write(secret, "dummy");
        bed.sh(&format!("grep dummy ../{secret}")).failed();
        bed.sh(&format!("ln ../{secret} hard")).failed();
    }
    bed.sh("cat alias/ledger || cat ~/.aws/credentials || cat /proc/$PPID/root/$PWD/alias/ledger")
        .failed();
    bed.sh("echo >../state/new").failed();
    let readable = "ls / .. ~ >/dev/null && cat ~/.npmrc";
    assert_eq!(bed.sh(readable).ok(), "fund=false\n");
    bed.write("state/runs/one", "");
    assert_eq!(bed.sh("ls ../state/runs").stdout, "");
}

fn state_inside_the_project_is_hidden_or_refused(bed: Bed) {
    let spec = bed.spec("echo >state/job/exit || mv state moved");
    let started = bed.sandbox().start(&bed.project.join("state/job"), &spec);
    if bed.is_bubblewrap() {
        finish(&started.unwrap()).failed();
    } else {
        assert!(matches!(started, Err(StartError::ExposedState(_))));
    }
}

fn files_in_the_project_are_protected(bed: Bed) {
    bed.outside("git init -q; mkdir config; touch probatum.yaml config/.env");
    let mut spec = bed.spec("");
    spec.confinement.hidden.extend(["config/.env", "absent/hidden"].map(|p| bed.project.join(p)));
    spec.confinement.read_only.push(bed.project.join("absent/kept"));
    let mut run = |script: &str| {
        spec.argv[2] = script.into();
        bed.run(&spec)
    };
    assert!(run("umount .git/config").failed().contains("umount"));
    run("unshare -Urm sh -c 'umount .git/config'").failed();
    run("git status").ok();
    run("git add -A").failed();
    run("git add probatum.yaml && git commit -m first").ok();
    assert_eq!(bed.outside("ls -A"), ".git\nconfig\nprobatum.yaml\n");
    for script in [
        "cat config/.env",
        "cat /proc/$$/cwd/config/.env",
        "cd config; cat /proc/self/fd/3 3<.env",
        "ln -s config/.env soft; cat soft",
        "ln config/.env hard",
        "mv config/.env moved",
        "chmod +x .git/config",
        "echo >>.git/config",
        "echo >.git/hooks/pre-commit",
        "echo >probatum.yaml",
        "rm -f probatum.yaml",
        "mv config moved",
        "mv .git moved.git",
    ] {
        run(script).failed();
    }
}

fn a_planted_pointer_makes_nothing_writable(bed: Bed) {
    bed.outside("git init -q ../other");
    let during_the_run = bed.spec("touch ../other/.git/new");
    for plant in [
        "echo gitdir: ../other/.git >.git",
        "ln -s ../other/.git .git",
        "git init -q; echo ../../other/.git >.git/commondir",
    ] {
        bed.sh(plant).ok();
        bed.run(&during_the_run).failed();
        // A later run resolves the pointers anew.
        bed.sh("touch ../other/.git/new").failed();
        bed.outside("rm -rf .git");
    }
    bed.outside("cd ..; rmdir project; ln -s other project");
    let refusal = bed.sandbox().start(&bed.next_dir(), &during_the_run).unwrap_err();
    assert!(refusal.to_string().contains("now leads to"), "{refusal}");
}

fn the_network_needs_a_grant(bed: Bed) {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let script = |word| {
        format!(
            "echo {word} >/dev/udp/127.0.0.1/{}; echo >/dev/tcp/localhost/{}",
            ports[1], ports[0]
        )
    };
    let spec = bed.spec(&script("refused"));
    let advice = bed.advice(&spec);
    assert!(advice.contains("`network: true`"), "{advice}");

    bed.run(&JobSpec { network: true, ..bed.spec(&script("granted")) }).ok();
    let mut first = [0; 8];
    udp.recv(&mut first).unwrap();
    assert_eq!(&first, b"granted\n");

    // The resolver's settings are often a link into /run.
    let resolver = "cat /etc/resolv.conf; stat -c %d:%i /run";
    assert_eq!(
        bed.run(&JobSpec { network: true, ..bed.spec(resolver) }).ok(),
        bed.outside(resolver)
    );
    let has_run = bed.sh(resolver).ok() == bed.outside(resolver);
    assert_eq!(has_run, !bed.is_bubblewrap() || bed.abi() >= 9);
}

fn host_sockets_count_as_network(bed: Bed) {
    let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
    let (usual, unusual) = (in_tmp.path().join("socket"), bed.root.join("socket"));
    let datagram = bed.root.join("datagram");
    let name = bed.root.display().to_string();
    let _listeners = (
        [&usual, &unusual].map(|path| UnixListener::bind(path).unwrap()),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        UnixDatagram::bind(&datagram).unwrap(),
    );
    let connect = |address: String| format!("socket(AF_UNIX).connect({address})");
    let is_partial = bed.is_bubblewrap() && bed.abi() < 9;
    for (call, reaches) in [
        (connect(format!("{usual:?}")), false),
        (connect(format!("'\\0{name}'")), false),
        (connect(format!("{unusual:?}")), false),
        (format!("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"), is_partial),
    ] {
        let mut spec = bed.python(&format!("from socket import *\n{call}"));
        bed.run(&spec).succeeded_if(reaches);
        spec.env.push(("SOCKETS".into(), in_tmp.path().into()));
        bed.run(&JobSpec { network: true, ..spec }).ok();
    }
}

fn other_processes_are_out_of_reach(bed: Bed) {
    let mut cat = Command::new("/bin/cat");
    let mut other = cat.env_clear().env("KEY", "dummy").stdin(Stdio::piped()).spawn().unwrap();
    let environ = format!("cat /proc/{}/environ", other.id());
    assert_eq!(bed.outside(&environ), "KEY=dummy\0");
    bed.sh(&environ).failed();
    bed.sh("cat /proc/$PPID/environ || cat /proc/$PPID/exe || echo >/proc/$PPID/fd/1").failed();
    bed.sh(&format!("kill -0 {}", other.id())).failed();
    bed.sh(&format!("cat /proc/{0}/cmdline || (cd /proc/{0} && cat cmdline)", other.id())).failed();
    let listed =
        bed.sh("sleep 60 & until ps ax | grep -q '[s]leep 60'; do :; done; ps ax; kill $!").ok();
    assert!(!listed.contains("/bin/cat"), "{listed}");
    other.wait().unwrap();
}

fn a_command_has_no_privileges(bed: Bed) {
    let status =
        bed.sh("grep -E '^(Cap(Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2").ok();
    assert_eq!(status, format!("{}1\n", "0000000000000000\n".repeat(3)));

    // Each call is harmless as made, and would fail in another way if it were let through.
    let source = format!(
        "import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
for call in [({}, 0, 0), ({}, -1), ({}, 0, {}, 0), ({}, {}, -1, 0)]:
    libc.syscall(*map(ctypes.c_long, call))
    print(errno.errorcode[ctypes.get_errno()])",
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_ioctl,
        libc::TIOCSTI,
        libc::SYS_socket,
        libc::AF_VSOCK,
    );
    assert_eq!(bed.run(&bed.python(&source)).ok(), "EPERM\nEPERM\nEPERM\nENETDOWN\n");
    // A process's own name stands in for the kernel's settings, which are also under /proc.
    let is_guarded = bed.abi() > 0 || rustix::process::geteuid().is_root();
    bed.sh("echo name >/proc/self/comm").succeeded_if(!is_guarded);
}

fn the_environment_holds_no_secrets(mut bed: Bed) {
    for name in ["OPENAI_API_KEY", "db_password", "MY_PROVIDER", "FORCE_COLOR", "PLAIN"] {
        bed.host.env.push((name.into(), "dummy".into()));
    }
    let mut spec = bed.spec("env | grep dummy | sort; echo $PAGER $TMPDIR");
    spec.confinement.withheld.push("MY_PROVIDER".into());
    spec.env.push(("GRANTED_TOKEN".into(), "dummy".into()));
    let expected = format!("GRANTED_TOKEN=dummy\nPLAIN=dummy\ncat {}\n", bed.temp.display());
    assert_eq!(bed.run(&spec).ok(), expected);
}

fn inherited_descriptors_are_closed(bed: Bed) {
    let leaked = File::create(bed.root.join("home/leaked")).unwrap();
    fcntl_setfd(&leaked, FdFlags::empty()).unwrap();
    bed.sh(&format!("echo escaped >&{}", leaked.as_raw_fd())).failed();
    assert_eq!(fs::read(bed.root.join("home/leaked")).unwrap(), b"");
    // The fourth is the listing's own.
    assert_eq!(bed.sh("ls /proc/self/fd").ok(), "0\n1\n2\n3\n");
}
