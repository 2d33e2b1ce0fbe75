//! Knows the programs that fetch a package and then run it, so that the two can be done apart.

use std::path::Path;

/// A launcher's options that take the next word as their value.
const NPX_VALUED: [&str; 6] =
    ["-p", "--package", "--registry", "--cache", "--userconfig", "--loglevel"];
const UVX_VALUED: [&str; 17] = [
    "--from",
    "-w",
    "--with",
    "--with-editable",
    "--with-requirements",
    "-p",
    "--python",
    "-i",
    "--index",
    "--index-url",
    "--default-index",
    "--extra-index-url",
    "-f",
    "--find-links",
    "-c",
    "--constraints",
    "--exclude-newer",
];

/// The command that only fetches what `command` would, if that is a launcher's.
pub(super) fn fetch_command(command: &[String]) -> Option<Vec<String>> {
    let (program, arguments) = command.split_first()?;
    let words = Vec::from_iter(arguments.iter().map(String::as_str));
    let (subcommand, is_npm) = match (Path::new(program).file_name()?.to_str()?, words.as_slice()) {
        ("npx", _) => (0, true),
        ("npm", ["exec" | "x", ..]) => (1, true),
        ("uvx", _) => (0, false),
        ("uv", ["tool", "run", ..]) => (2, false),
        _ => return None,
    };
    let valued = if is_npm { &NPX_VALUED[..] } else { &UVX_VALUED[..] };
    let mut at = subcommand;
    while words.get(at)?.starts_with('-') {
        at += if valued.contains(&words[at]) { 2 } else { 1 };
    }
    let mut fetch = Vec::from_iter([&**program].into_iter().chain(words[..at].iter().copied()));
    fetch.retain(|word| *word != "--");
    let names_package = |options: &[&str]| {
        fetch.iter().any(|word| options.contains(&word.split('=').next().unwrap_or(word)))
    };
    let (option, is_named) = if is_npm {
        ("--package", names_package(&["-p", "--package"]))
    } else {
        ("--from", names_package(&["--from"]))
    };
    fetch.extend([option, words[at]].into_iter().filter(|_| !is_named));
    fetch.extend(if is_npm { ["--yes", "--", "true"] } else { ["python", "-c", ""] });
    Some(fetch.into_iter().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::fetch_command;

    #[test]
    fn a_fetch_names_the_package_and_runs_none_of_it() {
        for (command, fetch) in [
            ("npx -y @scope/server .", "npx -y --package @scope/server --yes -- true"),
            ("npx -p tools serve --port 1", "npx -p tools --yes -- true"),
            ("npm exec -- server", "npm exec --package server --yes -- true"),
            ("uvx --python 3.12 server -v", "uvx --python 3.12 --from server python -c "),
            ("uv tool run --from=tools serve", "uv tool run --from=tools python -c "),
            ("node server.js", ""),
            ("npx -y", ""),
        ] {
            let words = Vec::from_iter(command.split(' ').map(str::to_owned));
            assert_eq!(fetch_command(&words).unwrap_or_default().join(" "), fetch);
        }
    }
}
