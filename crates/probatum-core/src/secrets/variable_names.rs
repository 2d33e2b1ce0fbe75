//! Tells secrets by the names of their variables.

use super::ordinary_words::is_among;

/// Whether a variable, flag or field with this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "auth", "authorization", "pass", "pat", "cookie", "dsn"];
    const ENDINGS: &str = "token secret secrets password passwd passphrase credential credentials apikey \
        accesskey privatekey secretkey";
    let name = name.to_ascii_lowercase();
    // Git's numbered config names a setting with "key", and breaks if one of the set is missing.
    !name.starts_with("git_config_key_")
        && (name.ends_with("_pwd")
            || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
                WORDS.contains(&word) || ENDINGS.split(' ').any(|ending| word.ends_with(ending))
            }))
}

/// Whether a value under this name is masked. It holds for more names than [`is_secret_name`] does.
pub(super) fn is_secret_key(name: &str) -> bool {
    const NO_PASSWORDS: [&str; 4] = ["bypass", "compass", "oldpwd", "pwd"];
    let words = in_snake_case(name);
    let last = words.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_password = ["pw", "salt"].contains(&last)
        || (last.ends_with("pass") || last.ends_with("pwd")) && !NO_PASSWORDS.contains(&last);
    is_password || is_secret_name(name) || is_secret_name(&words)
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
    match Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric())).as_slice() {
        [.., kind, "key"] if is_among(KINDS_OF_KEY, kind) => true,
        [.., "public" | "publishable", "key"] => true,
        [_, .., last] => is_among(LAST_WORDS, last),
        _ => false,
    }
}

/// Whether the name is ambiguous: its secret's word is not its last, or is a key of no known kind.
pub(super) fn may_be_setting_name(name: &str) -> bool {
    const KINDS_OF_SECRET: &str =
        "access api app auth encryption license master private secret signing";
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    match Vec::from_iter(in_snake_case(name).split(|c: char| !c.is_ascii_alphanumeric())).as_slice()
    {
        [.., kind, "key"] => !is_variable && !is_among(KINDS_OF_SECRET, kind),
        [.., "key" | "cookie"] => true,
        [.., last] => !is_secret_key(last),
        [] => false,
    }
}
