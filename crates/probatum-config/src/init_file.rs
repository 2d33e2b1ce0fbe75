//! The file that `init` writes.

use std::path::Path;

use probatum_core::{Check, HostPattern};

use crate::excerpt::is_visible;

const HEAD: &str = "\
# Probatum's settings for this project. After an edit, run `probatum trust`.
schemaVersion: 2

# A task is proven only when every check passes on the final files. No shell reads a command.
checks:
";

const NO_CHECKS: &str = "\
# None yet, so each run looks for the test command. To name one:
#  - name: tests
#    command: [make, test]
";

const TAIL: &str = r#"
# provider:
#   id: anthropic

# permissions:
#   mode: assisted  # ask: reads are free. assisted: so are file edits. full: so are commands
#   deny: ["read(.env)", "bash(git push *)"]

# runtime:
#   maxCostUsd: 5
"#;

pub(crate) fn render(checks: &[Check], hosts: &[HostPattern]) -> String {
    let entries: String = checks.iter().map(entry).collect();
    let hosts = Vec::from_iter(hosts.iter().map(|host| scalar(&host.to_string()))).join(", ");
    let offer = format!(
        "# permissions:\n#   hosts: [{hosts}]  # what the project's package managers are set to use\n"
    );
    let tail =
        if hosts.is_empty() { TAIL.to_owned() } else { TAIL.replace("# permissions:\n", &offer) };
    format!("{HEAD}{}{tail}", if checks.is_empty() { NO_CHECKS } else { &entries })
}

fn entry(check: &Check) -> String {
    let words: Vec<_> = check.command.iter().map(|word| scalar(word)).collect();
    let mut entry =
        format!("  - name: {}\n    command: [{}]\n", scalar(&check.name), words.join(", "));
    if check.cwd != Path::new(".") && check.cwd != Path::new("") {
        entry += &format!("    cwd: {}\n", scalar(&check.cwd.to_string_lossy()));
    }
    if check.timeout_ms != Check::DEFAULT_TIMEOUT_MS {
        entry += &format!("    timeoutMs: {}\n", check.timeout_ms);
    }
    entry
}

/// An ordinary word as it is, and anything else in quotes.
fn scalar(text: &str) -> String {
    let is_word = text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !text.eq_ignore_ascii_case("null");
    if is_word {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\t' => c.escape_default().to_string(),
        c if is_visible(c) && !matches!(c, '\u{fffe}' | '\u{ffff}') => c.to_string(),
        c => format!("\\u{:04x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
