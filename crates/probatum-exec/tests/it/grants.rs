//! Each grant allows what it names, and nothing else. Every target is one that the test made.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixListener;
use std::thread;

use probatum_exec::JobSpec;

use crate::bed::Bed;

cases![
    a_granted_path_is_writable_and_nothing_beside_it,
    a_link_in_a_grants_place_grants_nothing,
    no_grant_thaws_a_frozen_project,
    a_granted_directory_opens_no_host_socket,
    a_granted_variable_arrives_and_a_missed_one_is_named,
    a_granted_port_answers_and_no_other_does,
    a_granted_port_carries_much_and_many,
    a_granted_port_opens_no_other_way_out,
];

/// Echoes each connection on a free port of `address`.
fn echo_server(address: &str) -> u16 {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || {
                io::copy(&mut &stream, &mut &stream).and_then(|_| stream.shutdown(Shutdown::Write))
            });
        }
    });
    port
}

fn with_port(mut spec: JobSpec, port: u16) -> JobSpec {
    spec.confinement.grants.ports.push(port);
    spec
}

/// Where no port can be granted, requires that this is said.
fn has_ports(bed: &Bed) -> bool {
    let probed = bed.sandbox().probe_ports(&bed.root);
    if bed.is_bubblewrap() || bed.abi() >= 4 {
        probed.unwrap();
        return true;
    }
    assert!(probed.unwrap_err().contains("takes bubblewrap, or Landlock ABI 4"));
    bed.sandbox().start(&bed.next_dir(), &with_port(bed.spec("true"), 1)).unwrap_err();
    false
}

fn a_granted_path_is_writable_and_nothing_beside_it(bed: Bed) {
    let history = bed.write("home/history", "");
    let mut spec = bed.spec("mkdir -p ../target/debug && echo kept >>~/history");
    assert!(bed.advice(&spec).contains("`sandbox.writable`"));
    spec.confinement.grants.writable = vec![bed.root.join("target"), history];
    bed.run(&spec).ok();
    assert_eq!(bed.outside("ls ../target; cat ~/history"), "debug\nkept\n");
    for script in ["touch ../beside", "touch ~/beside", "mv ../target ../moved", "rm ~/history"] {
        spec.argv[2] = script.into();
        bed.run(&spec).failed();
    }
}

fn a_link_in_a_grants_place_grants_nothing(bed: Bed) {
    bed.outside("ln -s home ../target");
    for path in ["target", "target/new"] {
        let mut spec = bed.spec("touch ~/planted");
        spec.confinement.grants.writable.push(bed.root.join(path));
        let refusal = bed.sandbox().start(&bed.next_dir(), &spec).unwrap_err().to_string();
        assert!(refusal.contains("granted path: it now leads to"), "{refusal}");
    }
    assert_eq!(bed.outside("ls ~"), "");
}

fn no_grant_thaws_a_frozen_project(mut bed: Bed) {
    bed.outside("mkdir member");
    let parent = bed.project.clone();
    bed.project.push("member");
    let mut spec = bed.spec("touch here ../beside");
    spec.confinement.grants.writable.push(parent);
    bed.run(&spec).ok();
    spec.confinement.is_frozen = true;
    spec.argv[2] = "echo >here".into();
    bed.run(&spec).failed();
}

fn a_granted_directory_opens_no_host_socket(bed: Bed) {
    bed.outside("mkdir ../shared");
    let _listener = UnixListener::bind(bed.root.join("shared/socket")).unwrap();
    let mut spec = bed.python("from socket import *\nsocket(AF_UNIX).connect('../shared/socket')");
    spec.confinement.grants.writable.push(bed.root.join("shared"));
    if has_ports(&bed) {
        spec = with_port(spec, echo_server("127.0.0.1"));
    }
    bed.run(&spec).succeeded_if(bed.is_bubblewrap() && bed.abi() < 9);
}

fn a_granted_variable_arrives_and_a_missed_one_is_named(mut bed: Bed) {
    for name in ["DB_PASSWORD", "OTHER_TOKEN", "PROVIDER_KEY"] {
        bed.host.env.push((name.into(), "dummy".into()));
    }
    let mut spec = bed.spec("echo ${DB_PASSWORD?} $OTHER_TOKEN $PROVIDER_KEY >seen || exit 1");
    spec.confinement.withheld.push("PROVIDER_KEY".into());
    let advice = bed.explain(&spec, &bed.run(&spec).stderr).unwrap();
    assert!(advice.contains("grant DB_PASSWORD under `sandbox.env`"), "{advice}");
    assert_eq!(bed.explain(&spec, "PROVIDER_KEY or MY_DB_PASSWORD is not set"), None);

    spec.confinement.grants.env = vec!["DB_PASSWORD".into(), "PROVIDER_KEY".into()];
    bed.run(&spec).ok();
    assert_eq!(bed.read("project/seen"), "dummy\n");
    assert_eq!(bed.explain(&spec, "DB_PASSWORD is wrong"), None);
}

fn a_granted_port_answers_and_no_other_does(bed: Bed) {
    if !has_ports(&bed) {
        return;
    }
    let [granted, other] = [(); 2].map(|()| echo_server("127.0.0.1"));
    let ask = |port| {
        bed.spec(&format!("exec 3<>/dev/tcp/localhost/{port} && echo hi >&3 && head -1 <&3"))
    };
    assert!(bed.advice(&ask(granted)).contains("`sandbox.ports`"));
    assert_eq!(bed.run(&with_port(ask(granted), granted)).ok(), "hi\n");
    assert!(bed.advice(&with_port(ask(other), granted)).contains("`sandbox.ports`"));
    bed.run(&JobSpec { network: true, ..with_port(ask(other), granted) }).ok();

    // Node's sockets do not block.
    let node =
        format!("node -e 'net.connect({granted}, \"localhost\").end(\"hi\").pipe(process.stdout)'");
    assert_eq!(bed.run(&with_port(bed.spec(&node), granted)).ok(), "hi");

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let wait = format!("import socket\nsocket.create_connection(('127.0.0.1', {closed})).recv(1)");
    assert!(bed.advice(&with_port(bed.python(&wait), closed)).contains("`sandbox.ports`"));
    let listen = format!("import socket\nsocket.create_server(('', {closed}))");
    assert!(bed.advice(&with_port(bed.python(&listen), closed)).contains("`sandbox.ports`"));
}

fn a_granted_port_carries_much_and_many(bed: Bed) {
    if !has_ports(&bed) {
        return;
    }
    let port = echo_server("127.0.0.1");
    let source = format!(
        "import os, socket, threading
def exchange(size):
    data = os.urandom(size)
    with socket.create_connection(('127.0.0.1', {port})) as peer:
        threading.Thread(target=lambda: (peer.sendall(data), peer.shutdown(socket.SHUT_WR))).start()
        return peer.makefile('rb').read() == data
idle = [socket.create_connection(('127.0.0.1', {port})) for _ in range(50)]
print(exchange(16 << 20), all(exchange(1) for _ in range(300)))"
    );
    assert_eq!(bed.run(&with_port(bed.python(&source), port)).ok(), "True True\n");
}

fn a_granted_port_opens_no_other_way_out(bed: Bed) {
    if !has_ports(&bed) {
        return;
    }
    let granted = echo_server("127.0.0.1");
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("('127.0.0.1', {})", other.local_addr().unwrap().port());
    let python =
        |call: &str| with_port(bed.python(&format!("from socket import *\n{call}")), granted);
    for call in [
        format!("socket().sendto(b'x', MSG_FASTOPEN, {address})"),
        format!("socket().sendmsg([b'x'], [], MSG_FASTOPEN, {address})"),
        format!("socket(AF_INET, SOCK_STREAM, 262).connect({address})"),
    ] {
        bed.run(&python(&call)).failed();
    }
    other.set_nonblocking(true).unwrap();
    assert_eq!(other.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    // Only the loopback device is there to send through, whichever host is named.
    if bed.is_bubblewrap() {
        let devices = "print([name for _, name in if_nameindex() if name.startswith(('lo', 'e'))])";
        assert_eq!(bed.run(&python(devices)).ok(), "['lo']\n");
    } else {
        let device = "print(socket().getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))";
        assert_eq!(bed.run(&python(device)).ok(), "b'lo\\x00'\n");
        bed.run(&python("socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'')")).failed();
        bed.run(&python(&format!("socket(AF_INET, SOCK_DGRAM).sendto(b'x', {address})"))).failed();
    }
}
