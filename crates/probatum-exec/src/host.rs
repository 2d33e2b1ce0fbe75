//! The caller's environment, and the part of it that a command gets.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use probatum_core::is_secret_name;
use regex::Regex;

use crate::git::read_settings;
use crate::packages::{PackageAccess, npm_settings_file};
use crate::{Confinement, JobSpec};

/// What the library would otherwise have to read from its own process.
#[derive(Clone)]
pub struct HostEnvironment {
    /// This binary, whose `main` calls [`run_helper`](crate::run_helper).
    pub helper: PathBuf,
    pub home: Option<PathBuf>,
    /// The caller's whole environment.
    pub env: Vec<(OsString, OsString)>,
}

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// Nobody is there to page, edit or answer, and stale bytecode must not hide an edit.
const UNATTENDED: [(&str, &str); 15] = [
    ("CARGO_TERM_COLOR", "never"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("npm_config_update_notifier", "false"),
];

/// These would undo a setting above, or describe a shell that the command is not in.
const MISLEADING: [&str; 9] = [
    "CLICOLOR_FORCE",
    "COLORTERM",
    "FORCE_COLOR",
    "NPM_CONFIG_CACHE",
    "OLDPWD",
    "PY_COLORS",
    "SSH_ASKPASS",
    "TEMP",
    "TMP",
];

/// Where a tool writes if the job has no cache of the project's for it, in the temporary directory.
const CACHES: [(&str, &str); 6] = [
    ("npm_config_cache", ".npm"),
    ("GOCACHE", ".go-build"),
    ("PIP_CACHE_DIR", ".pip"),
    ("UV_CACHE_DIR", ".uv"),
    ("CCACHE_DIR", ".ccache"),
    ("CCACHE_TEMPDIR", ".ccache-tmp"),
];

impl HostEnvironment {
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
    }

    /// The directory that `variable` names, or else its `usual` place in the home directory.
    pub fn place(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = self.var(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        named.or_else(|| Some(self.home.as_ref()?.join(usual)))
    }

    /// The variables that commands would get if they were granted.
    pub(crate) fn grantable(&self, confinement: &Confinement) -> impl Iterator<Item = &str> {
        let Confinement { grants, withheld, .. } = confinement;
        let names = self.env.iter().filter_map(|(name, _)| name.to_str());
        names.filter(move |name| {
            is_secret_name(name) && !grants.env.iter().chain(withheld).any(|other| other == name)
        })
    }

    pub(crate) fn environment_for(&self, spec: &JobSpec, packages: &PackageAccess) -> Environment {
        let confinement = &spec.confinement;
        let is_passed = |name: &str| {
            (!is_secret_name(name) || confinement.grants.env.iter().any(|granted| granted == name))
                && !probatum_fault::is_armed_by(name)
                && !MISLEADING.contains(&name)
                && !confinement.withheld.iter().any(|withheld| withheld == name)
        };
        let mut env: Environment = self.env.iter().cloned().collect();
        env.retain(|name, _| is_passed(&name.to_string_lossy()));
        env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        env.extend(CACHES.map(|(name, dir)| (name.into(), confinement.temp.join(dir).into())));
        env.insert("TMPDIR".into(), confinement.temp.clone().into());
        env.insert("PWD".into(), spec.cwd.clone().into());
        for (name, value) in &packages.env {
            // npm takes a variable in any case.
            env.retain(|other, _| !other.eq_ignore_ascii_case(name));
            env.insert(name.into(), value.clone());
        }
        env.extend(spec.env.iter().cloned());
        env
    }
}

/// A directory that holds credentials, the variable that moves it, and the stores inside it.
const STORE_DIRS: [(&str, &str, &[&str]); 6] = [
    ("", "HOME", HOME_STORES),
    (".config", "XDG_CONFIG_HOME", CONFIG_STORES),
    (".local/share", "XDG_DATA_HOME", DATA_STORES),
    (".cargo", "CARGO_HOME", &["credentials", "credentials.toml"]),
    (".claude", "CLAUDE_CONFIG_DIR", &[".credentials.json"]),
    (".codex", "CODEX_HOME", &["auth.json"]),
];

const HOME_STORES: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".pypirc",
    ".gem/credentials",
    ".julia/logs",
    ".julia/servers",
    ".rbenv/vars",
    ".pub-cache/credentials.json",
    ".stack/upload",
    ".vault-token",
    ".terraform.d/credentials.tfrc.json",
    ".password-store",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".mozilla",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Cookies",
    "Library/Keychains",
    ".claude.json",
    ".gemini/oauth_creds.json",
    ".pi/agent/auth.json",
];
const CONFIG_STORES: &[&str] = &[
    "gh",
    "glab-cli",
    "git/credentials",
    "gcloud",
    "op",
    "rclone",
    "containers/auth.json",
    "github-copilot",
    "google-chrome",
    "chromium",
];
const DATA_STORES: &[&str] =
    &["keyrings", "gem/credentials", "opencode/auth.json", "uv/credentials"];

/// Root can read these, and so can the user of a container.
const SYSTEM_STORES: [&str; 7] = [
    "/etc/gshadow",
    "/etc/shadow",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
    "/var/run/secrets/kubernetes.io",
];

/// Variables that name a store, or a list of them.
const NAMED_STORES: [&str; 8] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLOUDSDK_CONFIG",
    "DOCKER_CONFIG",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
];

/// Settings that builds need. They count as a store only when they hold a login.
const SETTINGS_WITH_LOGINS: [&str; 2] = [".npmrc", ".yarnrc.yml"];
pub(crate) const LOGIN_KEYS: [&str; 3] = ["_auth", "_password", "npmAuth"];

pub(crate) fn holds_login(settings: &str) -> bool {
    LOGIN_KEYS.iter().any(|key| settings.contains(key)) || without_url_logins(settings) != settings
}

#[expect(
    clippy::expect_used,
    reason = "the pattern is a constant, and every test of npm compiles it"
)]
pub(crate) fn without_url_logins(text: &str) -> Cow<'_, str> {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"://[^/"[:space:]]*@"#).expect("a valid pattern"));
    if text.contains('@') { LOGIN.replace_all(text, "://") } else { text.into() }
}

/// The well-known places where credentials are kept. They need not exist.
pub fn credential_stores(host: &HostEnvironment) -> Vec<PathBuf> {
    let in_home = |path: &str| host.home.as_ref().map(|home| home.join(path));
    let mut stores = Vec::new();
    for (usual, moved_by, inside) in STORE_DIRS {
        for dir in in_home(usual).into_iter().chain(host.var(moved_by).map(PathBuf::from)) {
            stores.extend(inside.iter().map(|store| dir.join(store)));
        }
    }
    stores.extend(SYSTEM_STORES.map(PathBuf::from));
    stores.extend(host.var("XDG_RUNTIME_DIR").map(|it| Path::new(it).join("containers/auth.json")));
    let named = NAMED_STORES.into_iter().filter_map(|name| host.var(name));
    stores.extend(named.flat_map(std::env::split_paths));
    let settings =
        SETTINGS_WITH_LOGINS.into_iter().filter_map(in_home).chain(npm_settings_file(host));
    stores.extend(settings.filter(|path| read_settings(path).is_some_and(|it| holds_login(&it))));
    stores.retain(|store| store.is_absolute());
    stores.sort();
    stores.dedup();
    stores
}
