//! The system calls that a command may not make.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, c_int};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::Network;

/// For each call, the cases in which it is refused. With no cases, it always is.
type Refusals = BTreeMap<i64, Vec<SeccompRule>>;

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

/// One program for all that is refused. Installing one takes as long as a short command.
pub(super) fn refusals(network: &Network, own_unix_sockets: bool) -> Result<BpfProgram, Error> {
    let mut general = Vec::from(REFUSE_X32);
    general.extend(compile(always_refused()?, libc::EPERM)?);
    if *network == Network::Host {
        return Ok(general);
    }
    // An error that little else gives, so that a failure can be traced to the sandbox.
    Ok(chain(general, compile(refused_sockets(network, own_unix_sockets)?, libc::ENETDOWN)?))
}

/// Has `then` decide on each call that `first` allows.
pub(super) fn chain(mut first: BpfProgram, then: BpfProgram) -> BpfProgram {
    use libc::{BPF_JA, BPF_JMP, BPF_RET, SECCOMP_RET_ALLOW};
    for (steps_left, step) in (0..).zip(first.iter_mut().rev()) {
        if (step.code, step.k) == (BPF_RET as u16, SECCOMP_RET_ALLOW) {
            *step = sock_filter { code: (BPF_JMP | BPF_JA) as u16, jt: 0, jf: 0, k: steps_left };
        }
    }
    first.extend(then);
    first
}

fn always_refused() -> Result<Refusals, BackendError> {
    // io_uring makes sockets without the `socket` call, and the kernel's keyrings hold credentials.
    let calls = [
        libc::SYS_io_uring_setup,
        libc::SYS_io_uring_enter,
        libc::SYS_io_uring_register,
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
    ];
    let mut refused = Refusals::from(calls.map(|call| (call, Vec::new())));
    // These two type into a terminal.
    let typing = |request| case([(1, Eq, request as c_int)]);
    refused.insert(libc::SYS_ioctl, vec![typing(libc::TIOCSTI)?, typing(libc::TIOCLINUX)?]);
    Ok(refused)
}

/// Families are allowed by name, since some, such as vsock, reach out of a network namespace.
fn refused_sockets(network: &Network, own_unix_sockets: bool) -> Result<Refusals, BackendError> {
    let mut families = vec![AF_NETLINK];
    if *network != Network::None {
        families.extend([AF_INET, AF_INET6]);
    }
    if own_unix_sockets {
        families.push(AF_UNIX);
    }
    let other_family = case(families.into_iter().map(|family| (0, Ne, family)))?;
    // Programs list the network interfaces through the routing protocol.
    let other_netlink = case([(0, Eq, AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)])?;
    let mut sockets = vec![other_family, other_netlink];
    let mut pairs = vec![case([(0, Ne, AF_UNIX)])?];
    if !own_unix_sockets {
        // One end of a datagram pair can still send to any address. A raw pair is a datagram pair.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(case([(1, MaskedEq(SOCKET_TYPE), kind)])?);
        }
    }
    let mut refused = Refusals::from([(libc::SYS_socketpair, pairs)]);
    if matches!(network, Network::Ports(_)) {
        // Landlock knows the ports of no protocol but TCP. The interceptor gives a UDP socket that cannot send.
        let (kinds, protocols) =
            ([libc::SOCK_STREAM, libc::SOCK_DGRAM], [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP]);
        for family in [AF_INET, AF_INET6] {
            let other_protocol = protocols.map(|protocol| (2, Ne, protocol));
            sockets.push(case([(0, Eq, family)].into_iter().chain(other_protocol))?);
            for kind in (0..=SOCKET_TYPE as c_int).filter(|kind| !kinds.contains(kind)) {
                sockets.push(case([(0, Eq, family), (1, MaskedEq(SOCKET_TYPE), kind)])?);
            }
        }
        // TCP Fast Open connects without the call that Landlock checks.
        let sends = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
        for (call, flags) in sends {
            let is_set = MaskedEq(libc::MSG_FASTOPEN.cast_unsigned().into());
            refused.insert(call, vec![case([(flags, is_set, libc::MSG_FASTOPEN)])?]);
        }
    }
    refused.insert(libc::SYS_socket, sockets);
    Ok(refused)
}

/// An argument's index, how it is compared, and with what.
type ArgumentTest = (u8, SeccompCmpOp, c_int);

/// Matches a call whose arguments pass all of `tests`.
fn case(tests: impl IntoIterator<Item = ArgumentTest>) -> Result<SeccompRule, BackendError> {
    let conditions = tests.into_iter().map(|(index, test, value)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value.cast_unsigned().into())
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

/// The program also kills a process that uses another architecture's calls.
fn compile(refused: Refusals, errno: c_int) -> Result<BpfProgram, BackendError> {
    let refusal = SeccompAction::Errno(errno.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture)?.try_into()
}

/// The x32 calls pass for x86-64 under other numbers, which the library does not check.
const REFUSE_X32: [sock_filter; 3] = {
    use libc::{BPF_ABS, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, ENOSYS, SECCOMP_RET_ERRNO};
    const FIRST_X32_CALL: u32 = 0x4000_0000;
    [
        sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: 0 },
        sock_filter { code: (BPF_JMP | BPF_JGE) as u16, jt: 0, jf: 1, k: FIRST_X32_CALL },
        sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: SECCOMP_RET_ERRNO | ENOSYS as u32 },
    ]
};
