//! Recognises a failure that the sandbox caused, and names the grant that would help.

use std::path::Path;

use probatum_core::Backend;

use crate::{Confinement, HostEnvironment};

/// A command that exited with an error.
pub struct FailedCommand<'a> {
    pub command: &'a str,
    pub output: &'a str,
    pub confinement: &'a Confinement,
    pub had_network: bool,
    /// Whether an offline job of the same run is running.
    pub is_beside_offline_job: bool,
}

/// The socket filter answers with this error, which little else does.
const SOCKET_REFUSED: [&str; 2] = ["network is down", "enetdown"];

const NO_NETWORK: [&str; 16] = [
    "could not be found in registry index",
    "--offline",
    "offline mode",
    "enotcached",
    "network is unreachable",
    "enetunreach",
    "eai_again",
    "enotfound",
    "failure in name resolution",
    "name or service not known",
    "nodename nor servname",
    "could not resolve",
    "couldn't resolve",
    "failed to lookup address",
    "dial tcp",
    "dial udp",
];

const NO_LISTENER: [&str; 4] =
    ["connection refused", "econnrefused", "could not connect to", "couldn't connect to"];
const RESET: [&str; 3] = ["connection reset", "econnreset", "closed the connection unexpectedly"];
const IN_USE: [&str; 2] = ["address already in use", "eaddrinuse"];
const READ_ONLY: [&str; 2] = ["read-only file system", "erofs"];
const BUSY: [&str; 3] = ["resource busy", "ebusy", "could not write config file"];
const DENIED: [&str; 3] = ["permission denied", "eacces", "out of pty devices"];

/// Variables whose absence a tool reports without naming them, each with the tool's message.
const MISSED: [(&str, &str); 2] =
    [("PGPASSWORD", "no password supplied"), ("MYSQL_PWD", "using password: no")];
const MOST_NAMED_VARIABLES: usize = 3;

impl FailedCommand<'_> {
    pub(crate) fn explain(&self, backend: Backend, host: &HostEnvironment) -> Option<String> {
        let lower = self.output.to_ascii_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| has_phrase(&lower, sign));
        let closed = self.closed_path(host).filter(|_| backend != Backend::None);
        let hint = self.network_hint(backend, says).or_else(|| file_hint(backend, says));
        let hint = hint.filter(|_| closed.is_none() || says(&READ_ONLY));
        let hints = [self.withheld_variables(host, says), closed, hint.map(str::to_owned)];
        let hints = Vec::from_iter(hints.into_iter().flatten());
        (!hints.is_empty()).then(|| hints.join(" "))
    }

    /// A hint for a path that the output or the command names, if only the closed home directory hides it.
    fn closed_path(&self, host: &HostEnvironment) -> Option<String> {
        let home = host.home.as_ref()?;
        let is_around_a_path = |c: char| c.is_whitespace() || "\"'`‘’:;,=()<>[]|&".contains(c);
        let quoted = self.output.split(['"', '\'', '`', '‘', '’']).filter(|it| !it.contains('\n'));
        let words =
            [self.output, self.command].into_iter().flat_map(|it| it.split(is_around_a_path));
        let mut paths = quoted.chain(words).filter_map(|word| {
            let below = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| word.strip_prefix(it));
            let is_outside = Path::new(word).starts_with(home) || word.starts_with("../");
            let outside = is_outside.then(|| self.confinement.project.join(word));
            below.map(|below| home.join(below)).or(outside)
        });
        let closed =
            paths.find(|path| self.confinement.is_closed(host, path))?.canonicalize().ok()?;
        let closed = closed.strip_prefix(home.canonicalize().ok()?).ok()?.display();
        Some(format!(
            "The sandbox shows commands only the toolchains and caches of the home directory: the user can \
             grant ~/{closed} with `sandbox.readable: [~/{closed}]`."
        ))
    }

    fn withheld_variables(
        &self,
        host: &HostEnvironment,
        says: impl Fn(&[&str]) -> bool,
    ) -> Option<String> {
        let is_missed = |name: &&str| {
            has_phrase(self.output, name)
                || MISSED.iter().any(|(variable, sign)| variable == name && says(&[sign]))
        };
        let missed = host.grantable(self.confinement).filter(is_missed);
        let names = missed.take(MOST_NAMED_VARIABLES).collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| {
            format!("The sandbox keeps secret variables from commands: the user can grant {names} under `sandbox.env`.")
        })
    }

    fn network_hint(
        &self,
        backend: Backend,
        says: impl Fn(&[&str]) -> bool,
    ) -> Option<&'static str> {
        let has_ports = !self.confinement.grants.ports.is_empty();
        Some(match backend {
            Backend::None => return None,
            Backend::Bubblewrap
                if self.had_network && self.is_beside_offline_job && says(&NO_LISTENER) =>
            {
                "With `network: true` a command is on the host's loopback, not the run's: to reach \
                 a server that an offline job started, run it offline too."
            }
            _ if self.had_network => return None,
            Backend::Landlock if says(&SOCKET_REFUSED) || says(&NO_LISTENER) => {
                "The Landlock sandbox allows only connections to the host's loopback ports that the \
                 user grants under `sandbox.ports`. For more, even the command's own port, run it \
                 with `network: true` (see `permissions.network`), or install bubblewrap."
            }
            Backend::Bubblewrap if says(&NO_LISTENER) => {
                "The run's commands share a loopback of their own. Start the server as a job; or, \
                 if it is on the host, the user can grant its port under `sandbox.ports`, or \
                 `network: true` reaches it (see `permissions.network`)."
            }
            _ if says(&NO_NETWORK) || says(&SOCKET_REFUSED) => {
                "The sandbox has no network: if the command needs it, run it with `network: true` \
                 (see `permissions.network`)."
            }
            Backend::Bubblewrap if has_ports && says(&RESET) => {
                "If that port is under `sandbox.ports`, nothing may be listening on it on the host."
            }
            Backend::Bubblewrap if has_ports && says(&IN_USE) => {
                "A port under `sandbox.ports` leads to the host, so no command can listen on it."
            }
            _ => return None,
        })
    }
}

fn file_hint(backend: Backend, says: impl Fn(&[&str]) -> bool) -> Option<&'static str> {
    Some(match backend {
        Backend::Bubblewrap if says(&READ_ONLY) || says(&BUSY) => {
            "The sandbox lets commands write only in the project, $TMPDIR and paths that the user \
             grants under `sandbox.writable`, and not to git's hooks and config, probatum.yaml or \
             paths under `permissions.deny`."
        }
        Backend::Bubblewrap if says(&DENIED) => {
            "This may be the sandbox, which hides credentials and files under `permissions.deny`, \
             and allows the host's Unix sockets only with `network: true`; the user can grant a \
             TCP port under `sandbox.ports`."
        }
        Backend::Landlock if says(&DENIED) => {
            "This may be the sandbox, which lets commands write only in the project, $TMPDIR (not \
             /tmp) and paths that the user grants under `sandbox.writable`, and hides credentials, \
             terminals and files under `permissions.deny`. Listening, and any socket but a port under `sandbox.ports`, takes \
             `network: true`."
        }
        Backend::Seatbelt if says(&["operation not permitted", "eperm"]) => {
            "This may be the sandbox, which lets commands write only in the project, $TMPDIR (not \
             /tmp) and paths that the user grants under `sandbox.writable`, and not to git's hooks \
             and config. It hides credentials and terminals. Listening, and any connection but to a \
             port under `sandbox.ports`, takes `network: true`."
        }
        _ => return None,
    })
}

/// Whole words only: `ModuleNotFoundError` does not say `ENOTFOUND`.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(phrase).any(|(at, _)| {
        !text[..at].ends_with(is_word) && !text[at + phrase.len()..].starts_with(is_word)
    })
}
