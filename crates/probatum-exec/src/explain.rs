//! Recognises a failure that the sandbox caused.

use probatum_core::Backend;

/// The socket filter answers with this error, which little else does.
const SOCKET_REFUSED: [&str; 2] = ["network is down", "enetdown"];

const NO_NETWORK: [&str; 11] = [
    "network is unreachable",
    "enetunreach",
    "eai_again",
    "enotfound",
    "failure in name resolution",
    "name or service not known",
    "could not resolve",
    "couldn't resolve",
    "failed to lookup address",
    "dial tcp",
    "dial udp",
];

const NO_LISTENER: [&str; 4] =
    ["connection refused", "econnrefused", "could not connect to", "couldn't connect to"];
const READ_ONLY: [&str; 2] = ["read-only file system", "erofs"];
const BUSY: [&str; 3] = ["resource busy", "ebusy", "could not write config file"];
const DENIED: [&str; 3] = ["permission denied", "eacces", "out of pty devices"];

pub(crate) fn explain(backend: Backend, network: bool, output: &str) -> Option<&'static str> {
    let output = output.to_ascii_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| has_phrase(&output, sign));
    let offline = |signs: &[&str]| !network && says(signs);
    Some(match backend {
        Backend::None => return None,
        Backend::Landlock if offline(&SOCKET_REFUSED) || offline(&NO_LISTENER) => {
            "The Landlock sandbox refuses sockets, even to the command's own loopback port: run it \
             with `network: true` (see `permissions.network`), or install bubblewrap."
        }
        _ if offline(&NO_NETWORK) || offline(&SOCKET_REFUSED) => {
            "The sandbox has no network: if the command needs it, run it with `network: true` (see \
             `permissions.network`)."
        }
        Backend::Bubblewrap if offline(&NO_LISTENER) => {
            "Each command has a loopback of its own: start the server in the same command, or reach \
             one outside with `network: true` (see `permissions.network`)."
        }
        Backend::Bubblewrap if says(&READ_ONLY) || says(&BUSY) => {
            "The sandbox lets commands write only in the project and $TMPDIR, and not to git's hooks \
             and config, probatum.yaml or paths under `permissions.deny`."
        }
        Backend::Bubblewrap if says(&DENIED) => {
            "This may be the sandbox, which hides credentials and files under `permissions.deny`, \
             and allows the host's sockets only with `network: true`."
        }
        Backend::Landlock if says(&DENIED) => {
            "This may be the sandbox, which lets commands write only in the project and $TMPDIR (not \
             /tmp), hides credentials and terminals, and allows the host's sockets only with \
             `network: true`."
        }
        _ => return None,
    })
}

/// Whole words only: `ModuleNotFoundError` does not say `ENOTFOUND`.
fn has_phrase(text: &str, phrase: &str) -> bool {
    text.match_indices(phrase).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + phrase.len()..].starts_with(char::is_alphanumeric)
    })
}
