//! Recognises a failure that the sandbox caused, and names the grant that would help.

use std::path::PathBuf;

use probatum_core::{Backend, HostPattern};

use crate::{Confinement, HostEnvironment, HostLog};

/// A command that exited with an error.
pub struct FailedCommand<'a> {
    pub command: &'a str,
    pub output: &'a str,
    pub confinement: &'a Confinement,
    pub had_network: bool,
    pub hosts: HostLog,
    /// Whether an offline job of the same run is running.
    pub is_beside_offline_job: bool,
}

/// The socket filter answers with this error, which little else does.
const SOCKET_REFUSED: [&str; 2] = ["network is down", "enetdown"];

pub(crate) const NO_NETWORK: [&str; 25] = [
    "all attempts to connect to",
    "network was disabled",
    "network connectivity is disabled",
    "blocked because of your configuration settings",
    "err_pnpm_no_offline_meta",
    "err_pnpm_no_offline_tarball",
    "unknownhostexception",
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
    "could not resolve host",
    "could not resolve hostname",
    "couldn't resolve host",
    "unknown host",
    "failed to lookup address",
    "dial tcp",
    "dial udp",
];

pub(crate) const NO_LISTENER: [&str; 4] =
    ["connection refused", "econnrefused", "could not connect to", "couldn't connect to"];
const RESET: [&str; 3] = ["connection reset", "econnreset", "closed the connection unexpectedly"];
const IN_USE: [&str; 2] = ["address already in use", "eaddrinuse"];
pub(crate) const READ_ONLY: [&str; 2] = ["read-only file system", "erofs"];
const BUSY: [&str; 3] = ["resource busy", "ebusy", "could not write config file"];
pub(crate) const DENIED: [&str; 3] = ["permission denied", "eacces", "out of pty devices"];
const UNSIGNED: [&str; 5] = [
    "failed to sign the data",
    "couldn't load public key",
    "no private key found",
    "signing failed",
    "failed to write commit object",
];
const ON_SIGNING: &str = "If git was to sign that: the sandbox hides the user's signing keys and agents. Leave the \
                          commit to the user, or make it with --no-gpg-sign if they allow that.";

/// Variables whose absence a tool reports without naming them, each with the tool's message.
const MISSED: [(&str, &str); 2] =
    [("PGPASSWORD", "no password supplied"), ("MYSQL_PWD", "using password: no")];
const MOST_NAMED_VARIABLES: usize = 3;
const MOST_NAMED_HOSTS: usize = 5;

impl FailedCommand<'_> {
    pub(crate) fn explain(&self, backend: Backend, host: &HostEnvironment) -> Option<String> {
        let lower = self.output.to_ascii_lowercase();
        let says = |signs: &[&str]| says(&lower, signs);
        if backend != Backend::None && says(&UNSIGNED) {
            return Some(ON_SIGNING.to_owned());
        }
        let closed = self.closed_hint(host).filter(|_| backend != Backend::None);
        let hint = self.network_hint(backend, says).or_else(|| file_hint(backend, says));
        let hint = hint.filter(|_| closed.is_none() || says(&READ_ONLY)).map(str::to_owned);
        let hints = [self.withheld_variables(host, says), closed, self.refused_hosts().or(hint)];
        let hints = Vec::from_iter(hints.into_iter().flatten());
        (!hints.is_empty()).then(|| hints.join(" "))
    }

    /// A path that the output or the command names, if only the closed home directory hides it.
    pub(crate) fn closed_path(&self, host: &HostEnvironment) -> Option<PathBuf> {
        let paths =
            [self.output, self.command].into_iter().flat_map(|text| self.paths_in(text, host));
        // A part of a quoted path with spaces can exist too.
        let closed = paths.filter(|path| self.confinement.is_closed(host, path));
        closed
            .reduce(|first, other| {
                match other.to_string_lossy().starts_with(&format!("{} ", first.display())) {
                    true => other,
                    false => first,
                }
            })?
            .canonicalize()
            .ok()
    }

    fn closed_hint(&self, host: &HostEnvironment) -> Option<String> {
        let closed = self.closed_path(host)?;
        let closed = closed.strip_prefix(host.home.as_ref()?.canonicalize().ok()?).ok()?.display();
        Some(format!(
            "The sandbox shows commands only the toolchains and caches of the home directory: the user can \
             grant ~/{closed} with `sandbox.readable: [~/{closed}]`."
        ))
    }

    fn refused_hosts(&self) -> Option<String> {
        let names =
            Vec::from_iter(self.hosts.refused.iter().take(MOST_NAMED_HOSTS).map(String::as_str));
        (!names.is_empty()).then(|| {
            format!("The sandbox refused {}: the user can allow a host with --allow-host, or under `permissions.hosts`.", names.join(", "))
        })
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
        let has_hosts = !self.confinement.grants.hosts.is_empty();
        let has_loopback_host = self.confinement.grants.hosts.iter().any(HostPattern::is_loopback);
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
            Backend::Landlock if says(&SOCKET_REFUSED) => {
                "The Landlock sandbox does not allow that socket here: run the command with `network: true` \
                 (see `permissions.network`), or install bubblewrap."
            }
            _ if has_hosts && (says(&NO_NETWORK) || says(&SOCKET_REFUSED))
                || has_loopback_host && self.hosts.is_empty() && says(&NO_LISTENER) =>
            {
                "The command's hosts are reached only through the HTTP proxy that $HTTPS_PROXY names, and \
                 this program did not use it. Give it that proxy, or run it with `network: true`."
            }
            Backend::Bubblewrap | Backend::Landlock if says(&NO_LISTENER) => {
                "The run's commands share a loopback of their own. Start the server as a job; or, \
                 if it is on the host, the user can grant its port under `sandbox.ports`, or \
                 `network: true` reaches it (see `permissions.network`)."
            }
            _ if says(&NO_NETWORK) || says(&SOCKET_REFUSED) => {
                "The sandbox has no network. A command can be given some hosts (`needs`, --allow-host), or all of it \
                 with `network: true` (see `permissions.network`)."
            }
            Backend::Bubblewrap if has_ports && says(&RESET) => {
                "If that port is under `sandbox.ports`, nothing may be listening on it on the host."
            }
            _ if has_ports && says(&IN_USE) => {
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
             terminals and files under `permissions.deny`. The host's Unix sockets take \
             `network: true`; the user can grant a TCP port under `sandbox.ports`."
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

/// `text` is in lower case.
pub(crate) fn says(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| has_phrase(text, sign))
}

/// Whole words only: `ModuleNotFoundError` does not say `ENOTFOUND`.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(phrase).any(|(at, _)| {
        !text[..at].ends_with(is_word) && !text[at + phrase.len()..].starts_with(is_word)
    })
}
