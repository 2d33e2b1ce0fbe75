//! Tells secrets by the names of their variables and files.

use std::path::Path;

/// Whether a variable, flag or field with this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "auth", "authorization", "pass", "pat", "cookie", "dsn"];
    const ENDINGS: [&str; 12] = [
        "token",
        "secret",
        "secrets",
        "password",
        "passwd",
        "passphrase",
        "credential",
        "credentials",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
    ];
    let name = name.to_ascii_lowercase();
    // Git's numbered config names a setting with "key", and breaks if one of the set is missing.
    !name.starts_with("git_config_key_")
        && (name.ends_with("_pwd")
            || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
                WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))
            }))
}

/// As [`is_secret_name`], for a name in a file, which may be in camel case.
pub(super) fn is_secret_key(name: &str) -> bool {
    is_secret_name(name) || is_secret_name(&in_snake_case(name))
}

fn in_snake_case(name: &str) -> String {
    let words = name
        .as_bytes()
        .chunk_by(|one, next| !one.is_ascii_lowercase() || !next.is_ascii_uppercase());
    Vec::from_iter(words.map(String::from_utf8_lossy)).join("_").to_ascii_lowercase()
}

/// Whether a name with a secret's word in it is more likely that of a setting, as `AUTH_MODE` and `SORT_KEY` are.
pub(super) fn is_setting_name(name: &str) -> bool {
    const LAST_WORDS: &str = "alg algorithm audience backend backends class commit dir domain enabled \
        endpoint expiry field file format hasher header host id issuer length method mode model name path \
        port prefix provider region scheme scope sha sock store strategy timeout ttl type uri url user \
        username version";
    const KINDS_OF_KEY: &str =
        "cache foreign group hash index lookup order partition primary range routing sort";
    let name = in_snake_case(name);
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    match Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric())).as_slice() {
        [.., kind, "key"] if is_among(KINDS_OF_KEY, kind) => true,
        [.., "public" | "publishable", "key"] => true,
        [_, .., last] => is_among(LAST_WORDS, last),
        _ => false,
    }
}

/// Whether a file of this name is a `.env` or of its kind: one that people keep secrets in.
pub fn is_secret_file(path: &Path) -> bool {
    const NAMES: [&str; 21] = [
        ".dev.vars",
        ".dockercfg",
        ".envrc",
        ".flaskenv",
        ".git-credentials",
        ".htpasswd",
        ".my.cnf",
        ".netrc",
        ".npmrc",
        ".pgpass",
        ".pypirc",
        ".vault-token",
        ".yarnrc.yml",
        "gradle.properties",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "id_rsa",
        "key.properties",
        "local.properties",
        "local.settings.json",
    ];
    const EXTENSIONS: [&str; 9] =
        ["env", "key", "p8", "pem", "secret", "secrets", "tfstate", "tfvars", "token"];
    const STEMS: [&str; 7] = [
        "client_secret",
        "credential",
        "keystore",
        "secret",
        "service-account",
        "service_account",
        "serviceaccount",
    ];
    const DATA_EXTENSIONS: [&str; 9] =
        ["cfg", "conf", "ini", "json", "properties", "toml", "txt", "yaml", "yml"];
    const TEMPLATE_WORDS: [&str; 5] = ["defaults", "dist", "example", "sample", "template"];
    const CODE_EXTENSIONS: [&str; 6] = ["cjs", "js", "md", "mjs", "py", "ts"];

    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let undotted = name.trim_start_matches('.');
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let has = |extensions: &[&str]| extension.is_some_and(|it| extensions.contains(&it));
    let is_env = name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']));
    let is_data = !undotted.contains('.') || has(&DATA_EXTENSIONS);
    (NAMES.contains(&&*name)
        || has(&EXTENSIONS)
        || is_env && !has(&CODE_EXTENSIONS)
        || is_data && STEMS.iter().any(|stem| undotted.starts_with(stem)))
        && !name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word))
}
