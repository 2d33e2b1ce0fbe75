//! Tells the files that people keep secrets in by their names.

use std::path::Path;

use super::ordinary_words::is_among;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SecretFileKind {
    /// Any value in it that looks generated is a secret.
    Secrets,
    /// It holds ordinary settings too, so only values under a secret's name are secrets.
    Settings,
}

const SECRETS: &str = ".dev.vars .dockercfg .envrc .flaskenv .git-credentials .htpasswd .my.cnf .netrc \
                       .pgpass .pypirc .renviron .vault-token env.sh id_dsa id_ecdsa id_ed25519 id_rsa";
const SECRET_EXTENSIONS: &str = "env key p8 pem secret secrets token";
const SETTINGS: &str = ".npmrc .yarnrc.yml gradle.properties key.properties keystore.properties \
                        local.properties local.settings.json";
const SETTINGS_EXTENSIONS: &str = "tfstate tfvars";
/// Of a data file, or of a directory of such files.
const STEMS: &str = "credential credentials envs secret secrets";
const PREFIXES: [&str; 4] =
    ["client_secret", "service-account", "service_account", "serviceaccount"];
const DATA_EXTENSIONS: &str = "cfg conf ini json properties toml txt yaml yml";
const CODE_EXTENSIONS: &str = "cjs js md mjs py ts";
/// A copy or a variant is of its original's kind.
const COPY_EXTENSIONS: &str = "backup bak local old orig save";
const TEMPLATE_WORDS: &str = "defaults dist example sample template";
/// A file in one of these is about secrets, and holds none.
const NEVER_SECRET: &str = "i18n lang locale locales translations workflows";

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Whether `path` is a `.env` or of its kind.
pub fn is_secret_file(path: &Path) -> bool {
    SecretFileKind::at(path).is_some()
}

/// Whether `path` shows how such a file is filled in, as `.env.example` does.
pub fn is_secret_template(path: &Path) -> bool {
    let name = name_of(path);
    is_template(&name)
        && name.split(['.', '-', '_']).any(|word| word == "env" || is_among(STEMS, word))
}

fn is_template(name: &str) -> bool {
    name.split(['.', '-', '_']).any(|word| is_among(TEMPLATE_WORDS, word))
}

impl SecretFileKind {
    pub(super) fn at(path: &Path) -> Option<Self> {
        let name = name_of(path);
        let name = name.trim_end_matches('~');
        let (original, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let directories = || path.ancestors().skip(1).take(2).map(name_of);
        let is_data =
            original.is_empty() || extension.is_empty() || is_among(DATA_EXTENSIONS, extension);
        let is_named_so = |name: &str| {
            name.split('.').find(|it| !it.is_empty()).is_some_and(|it| is_among(STEMS, it))
        };
        let is_env =
            name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']));

        let kind = if is_among(SECRETS, name)
            || is_among(SECRET_EXTENSIONS, extension)
            || is_env && !is_among(CODE_EXTENSIONS, extension)
        {
            Self::Secrets
        } else if is_among(SETTINGS, name)
            || is_among(SETTINGS_EXTENSIONS, extension)
            || name.ends_with(".tfvars.json")
            || path == Path::new("auth.json")
            || is_data && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        {
            Self::Settings
        } else if is_data && (is_named_so(name) || directories().any(|it| is_named_so(&it))) {
            Some(Self::Secrets).filter(|_| !directories().any(|it| is_among(NEVER_SECRET, &it)))?
        } else if is_among(COPY_EXTENSIONS, extension) {
            Self::at(&path.with_file_name(if original == "env" { ".env" } else { original }))?
        } else {
            return None;
        };
        (!is_template(name)).then_some(kind)
    }
}
