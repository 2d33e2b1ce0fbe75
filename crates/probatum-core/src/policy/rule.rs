//! Allow and deny rules, such as `bash(cargo test *)` and `read(.env)`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use super::shell::Word;
use crate::id::serde_as_text;
use crate::{Destination, HostPattern, names_tool};

/// `tool`, or `tool(pattern)`.
#[derive(Debug, Clone)]
pub struct Rule {
    text: String,
    scope: RuleTarget,
}

#[derive(Debug, Clone)]
enum RuleTarget {
    /// Or all the tools of a server.
    Tool(String),
    Hosts(HostPattern),
    Reads(Option<GlobMatcher>),
    Writes(Option<GlobMatcher>),
    Commands(Option<CommandPattern>),
}

#[derive(Debug, Clone)]
struct CommandPattern {
    words: Vec<GlobMatcher>,
    /// The pattern ends in a lone `*`, which stands for any further words, or none.
    open_ended: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidRule {
    #[error("a rule is `tool` or `tool(pattern)`, such as `bash(cargo test *)` or `read(.env)`")]
    Shape,
    #[error(
        "`{0}` is not a tool that takes a pattern: a rule takes no pattern unless it is for `bash`, `web_fetch`, \
        `read` (every tool that reads) or `edit` (every tool that writes)"
    )]
    NoPattern(String),
    #[error(
        "expected a host, as in `web_fetch(example.com)`, `web_fetch(*.example.com)` or `web_fetch(localhost:3000)`"
    )]
    Host,
    #[error(
        "the rule holds {0:?}, which looks like a space but would never match one; type it again"
    )]
    OddSpace(char),
    #[error("the pattern has an unclosed quote")]
    Quoting,
    #[error(
        "a command rule matches one command at a time, so write one rule for each side of `{0}`"
    )]
    Compound(String),
    #[error("a path pattern is relative to the project, or absolute; `{0}` is not expanded")]
    Unexpanded(&'static str),
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

impl FromStr for Rule {
    type Err = InvalidRule;

    fn from_str(text: &str) -> Result<Self, InvalidRule> {
        let text = text.trim();
        if let Some(odd) = text.chars().find(|c| c.is_whitespace() && !c.is_ascii()) {
            return Err(InvalidRule::OddSpace(odd));
        }
        let (tool, pattern) = match text.split_once('(') {
            None => (text, None),
            Some((tool, rest)) => {
                let pattern =
                    rest.strip_suffix(')').map(str::trim).filter(|pattern| !pattern.is_empty());
                (tool.trim(), Some(pattern.ok_or(InvalidRule::Shape)?))
            }
        };
        let scope = match tool.to_ascii_lowercase().as_str() {
            "bash" | "exec" => RuleTarget::Commands(pattern.map(command_pattern).transpose()?),
            "read" => RuleTarget::Reads(pattern.map(path_pattern).transpose()?),
            "edit" | "write" | "edit_project_files" => {
                RuleTarget::Writes(pattern.map(path_pattern).transpose()?)
            }
            "" => return Err(InvalidRule::Shape),
            other => match pattern {
                None if other.contains(|c: char| c.is_whitespace() || c == ')') => {
                    return Err(InvalidRule::Shape);
                }
                None => RuleTarget::Tool(other.to_owned()),
                Some(host) if other == "web_fetch" => {
                    RuleTarget::Hosts(host.parse().map_err(|_| InvalidRule::Host)?)
                }
                Some(_) => return Err(InvalidRule::NoPattern(tool.to_owned())),
            },
        };
        Ok(Self { text: text.to_owned(), scope })
    }
}

fn command_pattern(pattern: &str) -> Result<CommandPattern, InvalidRule> {
    let mut words = shlex::split(pattern).ok_or(InvalidRule::Quoting)?;
    let is_operator = |word: &&String| ["&&", "||", "|", ";"].contains(&word.as_str());
    if let Some(operator) = words.iter().find(is_operator) {
        return Err(InvalidRule::Compound(operator.clone()));
    }
    let open_ended = words.pop_if(|word| word == "*").is_some();
    // Only `*` is special in a command: brackets and braces are common in real arguments.
    let glob = |word: &String| {
        let parts: Vec<_> = word.split('*').map(globset::escape).collect();
        Ok(GlobBuilder::new(&parts.join("*")).backslash_escape(false).build()?.compile_matcher())
    };
    let words = words.iter().map(glob).collect::<Result<_, InvalidRule>>()?;
    Ok(CommandPattern { words, open_ended })
}

/// As in `.gitignore`, a pattern with no inner slash matches at any depth.
fn path_pattern(pattern: &str) -> Result<GlobMatcher, InvalidRule> {
    if let Some(prefix) = ["~", "$"].into_iter().find(|prefix| pattern.starts_with(prefix)) {
        return Err(InvalidRule::Unexpanded(prefix));
    }
    let pattern = pattern.trim_end_matches('/');
    let glob = match pattern.strip_prefix("./") {
        Some(anchored) => anchored.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    Ok(GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher())
}

impl Rule {
    /// The name in a rule that is nothing but a name. Only the config knows whether there is such a tool.
    pub fn tool(&self) -> Option<&str> {
        match &self.scope {
            RuleTarget::Tool(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn covers_tool(&self, tool: &str) -> bool {
        self.tool().is_some_and(|name| names_tool(name, tool))
    }

    pub(super) fn covers_host(&self, destination: &Destination) -> bool {
        matches!(&self.scope, RuleTarget::Hosts(pattern) if pattern.covers(destination))
    }

    pub(super) fn is_one_host(&self) -> bool {
        matches!(&self.scope, RuleTarget::Hosts(pattern) if !pattern.is_wildcard())
    }

    pub(crate) fn is_about_reads(&self) -> bool {
        matches!(self.scope, RuleTarget::Reads(_))
    }

    pub(crate) fn is_about_writes(&self) -> bool {
        matches!(self.scope, RuleTarget::Writes(_))
    }

    pub(super) fn is_about_commands(&self) -> bool {
        matches!(self.scope, RuleTarget::Commands(_))
    }

    pub(super) fn covers_every_command(&self) -> bool {
        matches!(self.scope, RuleTarget::Commands(None))
    }

    /// Whether the pattern matches `path` or a directory above it.
    pub fn covers_path(&self, path: &Path) -> bool {
        let (RuleTarget::Reads(glob) | RuleTarget::Writes(glob)) = &self.scope else {
            return false;
        };
        let mut parts = path.ancestors().filter(|part| !part.as_os_str().is_empty());
        glob.as_ref().is_none_or(|glob| parts.any(|part| glob.is_match(part)))
    }

    /// Whether the rule speaks of places outside the project.
    pub(super) fn is_absolute(&self) -> bool {
        self.path_glob().is_some_and(|glob| glob.starts_with('/'))
    }

    fn path_glob(&self) -> Option<&str> {
        match &self.scope {
            RuleTarget::Reads(Some(it)) | RuleTarget::Writes(Some(it)) => Some(it.glob().glob()),
            _ => None,
        }
    }

    /// Whether it lets the model see the secrets in the files that it names, if it is an allow rule.
    pub fn reveals_secrets(&self) -> bool {
        let name = self.path_glob().and_then(|glob| glob.rsplit('/').next());
        self.is_about_reads() && name.is_some_and(|name| name.contains(char::is_alphanumeric))
    }

    /// An absolute pattern up to its first wildcard, unless that leaves the whole machine.
    pub(super) fn absolute_root(&self) -> Option<PathBuf> {
        let names = self.path_glob()?.strip_prefix('/')?.split('/');
        let root =
            PathBuf::from_iter(names.take_while(|name| !name.contains(['*', '?', '[', '{'])));
        root.file_name().map(|_| Path::new("/").join(&root))
    }

    pub(super) fn match_command(&self, words: &[Word]) -> RuleMatch {
        let pattern = match &self.scope {
            RuleTarget::Commands(Some(pattern)) => pattern,
            RuleTarget::Commands(None) => return RuleMatch::Yes,
            _ => return RuleMatch::No,
        };
        let mut words = words.iter();
        for glob in &pattern.words {
            match words.next() {
                Some(Word::Literal(word)) if glob.is_match(word) => {}
                Some(Word::Dynamic) => return RuleMatch::Maybe,
                _ => return RuleMatch::No,
            }
        }
        match words.as_slice() {
            rest if rest.is_empty() || pattern.open_ended => RuleMatch::Yes,
            rest if rest.iter().all(|word| *word == Word::Dynamic) => RuleMatch::Maybe,
            _ => RuleMatch::No,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RuleMatch {
    No,
    /// It depends on a word that only the shell will know.
    Maybe,
    Yes,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

serde_as_text!(Rule);
