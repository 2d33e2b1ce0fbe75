//! Finds the hosts that a project's package managers are set to use, for a person to allow.
//!
//! No host is known beforehand. They come from lock files, from settings, and from asking the tools.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::{Cancel, Check, CheckOrigin, Destination, HostPattern};
use probatum_exec::{Sandbox, Stream};

use crate::{Project, StandaloneCommand};

const LARGEST_FILE: u64 = 32 << 20;
const MOST_HOSTS: usize = 20;
const QUERY_TIMEOUT_MS: u64 = 10_000;

/// Each list is separated by spaces.
struct Ecosystem {
    programs: &'static str,
    manifests: &'static str,
    /// In the package, or after `~/` in the home directory.
    files: &'static str,
    /// A line counts if it has one of these words.
    keys: &'static str,
    variables: &'static str,
    /// A command that prints the registry which the tool would use, and the text after which it does.
    query: (&'static str, &'static str),
}

const ECOSYSTEMS: [Ecosystem; 6] = [
    Ecosystem {
        programs: "npm npx pnpm yarn bun",
        manifests: "package.json",
        files: "package-lock.json yarn.lock pnpm-lock.yaml .npmrc .yarnrc.yml bunfig.toml ~/.npmrc ~/.yarnrc.yml",
        keys: "resolved tarball registry npmregistryserver",
        variables: "",
        query: ("npm config get registry", ""),
    },
    Ecosystem {
        programs: "pip pip3 uv poetry pdm",
        manifests: "pyproject.toml requirements.txt setup.py",
        files: "uv.lock poetry.lock pdm.lock requirements.txt uv.toml ~/.config/uv/uv.toml ~/.config/pip/pip.conf",
        keys: "registry url",
        variables: "PIP_EXTRA_INDEX_URL UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL",
        query: ("pip3 install --help", "--index-url <url>"),
    },
    Ecosystem {
        programs: "go",
        manifests: "go.mod",
        files: "",
        keys: "",
        variables: "",
        query: ("go env GOPROXY", ""),
    },
    Ecosystem {
        programs: "cargo",
        manifests: "Cargo.toml",
        files: ".cargo/config.toml ~/.cargo/config.toml",
        keys: "index registry dl",
        variables: "",
        query: ("", ""),
    },
    Ecosystem {
        programs: "mvn mvnw gradle gradlew",
        manifests: "pom.xml build.gradle build.gradle.kts",
        files: "~/.m2/settings.xml settings.gradle settings.gradle.kts gradle/wrapper/gradle-wrapper.properties",
        keys: "url distributionurl",
        variables: "",
        query: ("", ""),
    },
    Ecosystem {
        programs: "conda mamba micromamba",
        manifests: "environment.yml environment.yaml",
        files: "environment.yml environment.yaml ~/.condarc",
        keys: "http https",
        variables: "",
        query: ("conda config --show channel_alias", ""),
    },
];

impl Project {
    /// For the project itself, and the packages that `checks` run in.
    pub fn package_hosts(&self, checks: &[Check], sandbox: &Sandbox) -> Vec<HostPattern> {
        self.hosts_of(ECOSYSTEMS.iter(), checks, sandbox)
    }

    /// Those of the package managers that `command` names.
    pub(crate) fn package_hosts_for(&self, command: &str) -> Vec<HostPattern> {
        let words = BTreeSet::from_iter(command.split(|c: char| !c.is_alphanumeric()));
        let is_named = |it: &&Ecosystem| it.programs.split(' ').any(|name| words.contains(name));
        self.hosts_of(
            ECOSYSTEMS.iter().filter(is_named),
            &self.detect_checks(),
            &self.probe_sandbox(),
        )
    }

    fn hosts_of<'a>(
        &self,
        ecosystems: impl Iterator<Item = &'a Ecosystem>,
        checks: &[Check],
        sandbox: &Sandbox,
    ) -> Vec<HostPattern> {
        let directories = BTreeSet::from_iter(
            checks.iter().map(|it| self.root.join(&it.cwd)).chain([self.root.clone()]),
        );
        let mut hosts = BTreeSet::new();
        for &Ecosystem { manifests, files, keys, variables, query, .. } in ecosystems {
            let is_used =
                |directory: &&PathBuf| manifests.split(' ').any(|it| directory.join(it).is_file());
            let packages = Vec::from_iter(directories.iter().filter(is_used));
            if packages.is_empty() {
                continue;
            }
            let texts = packages.iter().flat_map(|it| {
                files.split_whitespace().filter_map(|file| self.read_settings(it, file))
            });
            for text in texts.chain(self.cargo_registries(manifests)) {
                hosts.extend(text.lines().filter(|line| has_key(line, keys)).flat_map(hosts_in));
            }
            let (command, label) = query;
            let answer = self.ask_tool(command, sandbox).unwrap_or_default();
            let mut words =
                answer.split_once(label).into_iter().flat_map(|(_, rest)| rest.split_whitespace());
            hosts.extend(words.find(|word| word.contains("://")).into_iter().flat_map(hosts_in));
            let values =
                variables.split_whitespace().filter_map(|name| self.environment.variable(name));
            hosts.extend(values.flat_map(|value| Vec::from_iter(hosts_in(&value))));
        }
        hosts.into_iter().take(MOST_HOSTS).collect()
    }

    fn read_settings(&self, package: &Path, file: &str) -> Option<String> {
        let path = match file.strip_prefix("~/") {
            Some(below) => self.environment.host.home.as_ref()?.join(below),
            None => package.join(file),
        };
        path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_FILE)?;
        fs::read_to_string(path).ok()
    }

    /// Cargo names its cache of each index after the host, and keeps there where the downloads are.
    fn cargo_registries(&self, manifests: &str) -> Vec<String> {
        let home = self
            .environment
            .host
            .cache_of("cargo", &self.root)
            .filter(|_| manifests == "Cargo.toml");
        let indexes = home.and_then(|home| fs::read_dir(home.join("registry/index")).ok());
        let described = |index: fs::DirEntry| {
            let (name, settings) = (
                index.file_name().into_string().ok()?,
                self.read_settings(&index.path(), "config.json")?,
            );
            let downloads =
                settings.split(',').find(|part| part.contains("\"dl\""))?.replace('\n', " ");
            Some(format!("index https://{}\n{downloads}", name.rsplit_once('-')?.0))
        };
        indexes.into_iter().flatten().flatten().filter_map(described).collect()
    }

    fn ask_tool(&self, query: &str, sandbox: &Sandbox) -> Option<String> {
        let words = Vec::from_iter(query.split_whitespace().map(str::to_owned));
        self.programs().find(words.first()?).filter(|program| !program.starts_with(&self.root))?;
        let query = Check {
            timeout_ms: QUERY_TIMEOUT_MS,
            ..Check::new("query", words, CheckOrigin::Detected)
        };
        let command = StandaloneCommand { project: self, sandbox, cancel: &Cancel::default() };
        let read = |_, job: &probatum_exec::Job, _: &_| {
            Ok(Some(job.log(Stream::Stdout).excerpt(0, 64 << 10)?.text))
        };
        command.run(&query, |spec| spec.confinement.is_frozen = true, read).ok()
    }
}

fn has_key(line: &str, keys: &str) -> bool {
    let before = line.split("://").next().unwrap_or(line).to_ascii_lowercase();
    let is_comment = before.trim_start().starts_with(['#', ';', '|']);
    !is_comment
        && before
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| keys.split_whitespace().any(|key| key == word))
}

fn hosts_in(line: &str) -> impl Iterator<Item = HostPattern> {
    let after =
        |scheme: &'static str, port| line.split(scheme).skip(1).map(move |rest| (rest, port));
    let urls = after("https://", 443).chain(after("https\\://", 443)).chain(after("http://", 80));
    urls.filter_map(|(rest, port)| {
        let authority = rest.split(|c: char| c.is_whitespace() || "/\"',<)|".contains(c)).next()?;
        Some(Destination::parse(authority.rsplit('@').next()?, port).ok()?.to_pattern())
    })
}
