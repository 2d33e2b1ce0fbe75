//! Prepares text for the ledger. Nobody edits that text, so a mere likeness to a credential is enough to mask it.

use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{MASK, Secrets, is_secret_name, masked_text};

impl Secrets {
    /// Masks every known value, also one that the model may see, and whatever looks like a credential.
    pub fn sanitise(&self, text: &str) -> Sanitised {
        let found = self.known().search(text.as_bytes());
        let mut text = masked_text(text, found).into_owned();
        for pattern in CREDENTIAL_PATTERNS.iter() {
            text = pattern.replace_all(&text, mask_value).into_owned();
        }
        Sanitised(text)
    }
}

/// Each pattern captures the `value` to mask, and maybe a `name` that must be a secret's.
#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and every test of the ledger compiles them"
)]
static CREDENTIAL_PATTERNS: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        r"://(?<value>[^/[:space:]]+)@",
        r#"[?&](?:sig|[A-Za-z-]*[Ss]ignature|code)=(?<value>[^&[:space:]"']+)"#,
        r#"(?i-u:bearer|authorization: *(?:basic|token)) +(?<value>[^[:space:]"']{6,})"#,
        r#"(?:-H|--header) *["'](?<name>[[:word:]-]+): *(?<value>[^"']+)"#,
        r#"(?<name>[[:word:].-]+)=(?<value>"[^"]*"|'[^']*'|[^[:space:]"'&;|)?=][^[:space:]"'&;|)?]*)"#,
        r#"--(?<name>[[:word:]-]+) +(?<value>"[^"]*"|'[^']*'|[^[:space:]"'&;|)-][^[:space:]"'&;|)]*)"#,
        r#""(?<name>[[:word:]-]+)\\?" *: *\\?"(?<value>[^"\\]+)"#,
        r#"(?:curl[^|;&]* (?:-u|--user) +["']?[^[:space:]:]*:|mysql[^|;&]* -p|sshpass +-p *)(?<value>[^[:space:]"']+)"#,
        r"(?-u:\b)(?<value>(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|pbt_|AIza|AKIA)[[:word:]-]{16,})",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

fn mask_value(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let is_secret = found.name("name").is_none_or(|name| is_secret_name(name.as_str()));
    let Some(value) = found.name("value") else { return whole.as_str().to_owned() };
    let before = &whole.as_str()[..value.start() - whole.start()];
    let after = &whole.as_str()[value.end() - whole.start()..];
    if is_secret {
        format!("{before}{MASK}{after}")
    } else if after.is_empty() {
        // A harmless name can carry a secret one, as in `--env=TOKEN=x`.
        format!("{before}{}", mask_nested(value.as_str()))
    } else {
        whole.as_str().to_owned()
    }
}

fn mask_nested(value: &str) -> String {
    let mut start = 0;
    for name in value.split_inclusive('=') {
        start += name.len();
        if name.strip_suffix('=').is_some_and(is_secret_name) {
            return format!("{}{MASK}", &value[..start]);
        }
    }
    value.to_owned()
}

/// Text that has passed [`Secrets::sanitise`]. Events hold free text in no other form.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sanitised(String);

impl Sanitised {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Sanitised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
