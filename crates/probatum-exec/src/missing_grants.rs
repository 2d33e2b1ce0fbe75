//! Works out which path, port or host a failed command lacked, so that a person can be asked for just that.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use probatum_core::{Backend, Destination, Grant, Grants};
use regex::Regex;

use crate::failure_hints::{DENIED, NO_LISTENER, NO_NETWORK, READ_ONLY, says};
use crate::{FailedCommand, HostEnvironment};

const MOST_OF_A_KIND: usize = 4;
const NOT_THERE: [&str; 3] =
    ["no such file or directory", "directory nonexistent", "not a directory"];

static LOOPBACK_PORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?:localhost|127\.0\.0\.1|::1)[^0-9\n]{1,16}([0-9]{2,5})(?-u:\b)").ok()
});
/// How programs name the host that they could not reach.
static UNREACHED_HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let before =
        "https?://(?:[^/@ ]*@)?|resolve host(?:name)?:? '?|lookup |EAI_AGAIN |ENOTFOUND |host='";
    Regex::new(&format!(r"(?:{before})([A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)+(?::[0-9]+)?)")).ok()
});

impl FailedCommand<'_> {
    pub(crate) fn missing_grants(&self, backend: Backend, host: &HostEnvironment) -> Grants {
        if backend == Backend::None {
            return Grants::default();
        }
        let writable = self.unwritable_paths(backend, host).map(Grant::Writable);
        let readable = self.closed_path(host).map(Grant::Readable);
        let ports = self.refused_ports().into_iter().map(Grant::Port);
        let refused = self.hosts.missing().chain(self.unreached_hosts().map(|it| it.to_pattern()));
        let all = (writable.take(MOST_OF_A_KIND).chain(readable))
            .chain(ports.take(MOST_OF_A_KIND))
            .chain(refused.take(MOST_OF_A_KIND).map(Grant::Host));
        all.filter(|grant| !self.confinement.grants.has(grant)).collect()
    }

    /// Whether it failed for want of the network, and had no proxy that could tell which host it wanted.
    pub fn was_offline(&self) -> bool {
        !self.had_network
            && self.confinement.grants.hosts.is_empty()
            && !self.lines_that_say(&NO_NETWORK).is_empty()
    }

    fn lines_that_say(&self, signs: &[&str]) -> Vec<&str> {
        self.output.lines().filter(|line| says(&line.to_ascii_lowercase(), signs)).collect()
    }

    fn unwritable_paths(
        &self,
        backend: Backend,
        host: &HostEnvironment,
    ) -> impl Iterator<Item = PathBuf> {
        // Landlock refuses a read and a write in the same words.
        let is_a_write = move |line: &&str| {
            const WRITING: [&str; 8] =
                ["create", "mkdir", "move", "remove", "touch", "write", "writing", "line"];
            backend == Backend::Bubblewrap || says(&line.to_ascii_lowercase(), &WRITING)
        };
        let signs = if backend == Backend::Bubblewrap { &READ_ONLY[..] } else { &DENIED[..] };
        let lines = self.lines_that_say(signs).into_iter().filter(is_a_write);
        // With bubblewrap, a closed directory is not there at all.
        let writes_in_closed = move |line: &&str| {
            self.paths_in(line, host).last().is_some_and(|path| {
                let directory = if path.exists() { Some(&*path) } else { path.parent() };
                (says(line, &["create"]) || says(line, &["line"]) && !path.exists())
                    && directory.is_some_and(|it| self.confinement.is_closed(host, it))
            })
        };
        let missing = self.lines_that_say(&NOT_THERE).into_iter().filter(writes_in_closed);
        lines
            .chain(missing)
            .filter_map(move |line| {
                let path = self.paths_in(line, host).last()?;
                let existing = path.ancestors().find(|above| above.exists())?;
                let first_missing = path.strip_prefix(existing).ok()?.iter().next();
                let makes_directory =
                    says(line, &["mkdir", "create directory"]) || path.parent() != Some(existing);
                let real = existing.canonicalize().ok()?;
                Some(
                    first_missing
                        .filter(|_| makes_directory)
                        .map_or(real.clone(), |name| real.join(name)),
                )
            })
            .filter(|path| !path.starts_with(&self.confinement.project))
    }

    /// The paths outside the project that `text` names.
    pub(crate) fn paths_in<'a>(
        &'a self,
        text: &'a str,
        host: &'a HostEnvironment,
    ) -> impl Iterator<Item = PathBuf> {
        let is_around_a_path = |c: char| c.is_whitespace() || "\"'`‘’:;,=()<>[]|&".contains(c);
        let quoted = text
            .split(['"', '\'', '`', '‘', '’'])
            .skip(1)
            .step_by(2)
            .filter(|it| !it.contains('\n'));
        text.split(is_around_a_path).chain(quoted).filter_map(move |word| {
            let below = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| word.strip_prefix(it));
            let is_outside = Path::new(word).is_absolute() || word.starts_with("../");
            let outside = is_outside.then(|| self.confinement.project.join(word));
            below.and_then(|below| Some(host.home.as_ref()?.join(below))).or(outside)
        })
    }

    /// The ports that it could not connect to, and that a server of the host's has.
    fn refused_ports(&self) -> Vec<u16> {
        if self.had_network || self.lines_that_say(&NO_LISTENER).is_empty() {
            return Vec::new();
        }
        let named =
            [self.output, self.command].into_iter().flat_map(|text| found(&LOOPBACK_PORT, text));
        named.filter_map(|port| port.parse().ok()).filter(|port| has_listener(*port)).collect()
    }

    /// The hosts that a command with no proxy says that it could not reach, or else those that it names.
    fn unreached_hosts(&self) -> impl Iterator<Item = Destination> {
        let lines = if self.was_offline() { self.lines_that_say(&NO_NETWORK) } else { Vec::new() };
        let mut names = Vec::from_iter(lines.iter().flat_map(|line| found(&UNREACHED_HOST, line)));
        let in_command = Vec::from_iter(found(&UNREACHED_HOST, self.command));
        if names.is_empty() && !lines.is_empty() {
            names.clone_from(&in_command);
        }
        // A message seldom names the port, which the command may.
        let with_port = move |name: &'_ str| {
            let fuller = in_command.iter().find(|it| it.split(':').next() == Some(name));
            Destination::parse(fuller.unwrap_or(&name), 443).ok()
        };
        names.into_iter().filter_map(with_port).filter(|it| !it.to_pattern().is_loopback())
    }
}

fn found<'a>(pattern: &'a Option<Regex>, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern
        .iter()
        .flat_map(move |it| it.captures_iter(text))
        .filter_map(|it| Some(it.get(1)?.as_str()))
}

#[cfg(target_os = "linux")]
use crate::platform::has_listener;

#[cfg(not(target_os = "linux"))]
fn has_listener(_port: u16) -> bool {
    true
}
