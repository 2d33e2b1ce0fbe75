//! Finds the commands and redirects in a shell script.

mod cursor;
mod reader;
mod redirect;
mod word;

use reader::{ListEnd, Reader};

use crate::Command;

/// Bounds the work on scripts nested through `bash -c`.
const DEEPEST_NESTING: u8 = 4;

/// Programs that run their arguments as a command.
pub(super) const WRAPPERS: [&str; 16] = [
    "builtin", "busybox", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "xargs",
];

/// Wrappers whose first argument is seldom the command.
const TAKE_OPERANDS: [&str; 3] = ["env", "find", "timeout"];

pub(super) const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Word {
    Literal(String),
    /// Its value depends on a variable, a glob or another command.
    Dynamic,
}

#[derive(Debug)]
pub(super) struct Redirect {
    pub writes: bool,
    pub target: Word,
}

/// A simple command of a script, without its leading assignments and its redirects.
#[derive(Debug, Default)]
pub struct SimpleCommand {
    /// A literal word is unquoted. A word that expands is as it was written.
    pub words: Vec<String>,
    /// Its output goes to a pipe or is redirected.
    pub is_output_redirected: bool,
}

/// The simple commands of a script. Where the reader gives up, each line is also read on its own, so the list may
/// have repeats and commands that never run.
pub fn simple_commands(source: &str) -> Vec<SimpleCommand> {
    let Script { mut as_written, broken, .. } = Script::parse(source);
    if broken {
        as_written.extend(source.lines().flat_map(|line| Script::parse(line).as_written));
    }
    as_written
}

#[derive(Debug, Default)]
pub(super) struct Script {
    /// The words of every simple command, as rules match them.
    pub commands: Vec<Vec<Word>>,
    as_written: Vec<SimpleCommand>,
    /// Redirects that open a file. `2>&1` and `/dev/null` are not among them.
    pub redirects: Vec<Redirect>,
    /// It uses syntax that can do more than `commands` and `redirects` say.
    pub opaque: bool,
    /// Part of it is unreadable, so commands and redirects may be missing.
    pub broken: bool,
}

impl Script {
    pub(super) fn of(command: &Command) -> Self {
        match command {
            Command::Shell(source) => Self::parse(source),
            Command::Argv(argv) => {
                let words = argv.iter().cloned().map(Word::Literal).collect();
                Self { commands: vec![words], ..Self::default() }
            }
        }
    }

    /// Whether its commands say all that it does. A redirect's target may be a link to anywhere.
    pub(super) fn is_plain(&self) -> bool {
        !self.opaque && !self.broken && self.redirects.is_empty() && !self.commands.is_empty()
    }

    pub(super) fn parse(source: &str) -> Self {
        let mut script = Self::default();
        let read = Reader::new(source, &mut script, 0).commands_until(ListEnd::Input);
        // Bash uses these bytes as marks of its own.
        script.broken |= read.is_err() || source.contains(['\0', '\x01', '\x7f']);
        script
    }

    /// Adds the commands that the listed ones would go on to run, and each program by its bare name. Only deny
    /// rules see these: allowing `ls` must not allow `./ls` or `sudo ls`.
    pub(super) fn with_indirect_commands(self) -> Self {
        self.unfold(DEEPEST_NESTING)
    }

    fn unfold(mut self, depth: u8) -> Self {
        for command in self.commands.clone() {
            let program = command.first().and_then(Word::program);
            let is_wrapper = program.is_some_and(|name| WRAPPERS.contains(&name));
            if wraps_unknown_program(&command) {
                self.commands.push(vec![Word::Dynamic]);
            }
            // A wrapper's own options are few, so its command starts early.
            for start in 0..command.len().min(if is_wrapper { 16 } else { 1 }) {
                let Some(program) = command[start].program() else { continue };
                let arguments = &command[start + 1..];
                self.commands.push([&[Word::Literal(program.to_owned())], arguments].concat());
                match (inline_script(program, arguments), depth.checked_sub(1)) {
                    (Some(Word::Literal(source)), Some(depth)) => {
                        self.absorb(Self::parse(&source).unfold(depth))
                    }
                    (Some(_), _) => self.commands.push(vec![Word::Dynamic]),
                    (None, _) => {}
                }
            }
        }
        self
    }

    fn absorb(&mut self, inner: Self) {
        self.commands.extend(inner.commands);
        self.redirects.extend(inner.redirects);
        self.broken |= inner.broken;
    }
}

/// As in `exec "$@"` or `time $BUILD`.
fn wraps_unknown_program(command: &[Word]) -> bool {
    let takes_command = |name: &str| WRAPPERS.contains(&name) && !TAKE_OPERANDS.contains(&name);
    let is_prefix = |word: &&Word| {
        word.literal().is_some_and(|text| text.contains('='))
            || word.program().is_some_and(takes_command)
    };
    command.iter().find(|word| !is_prefix(word)) == Some(&Word::Dynamic)
}

/// The script that `eval` or a shell's `-c` is given.
fn inline_script(program: &str, arguments: &[Word]) -> Option<Word> {
    if program == "eval" {
        let words: Option<Vec<_>> = arguments.iter().map(Word::literal).collect();
        return Some(words.map_or(Word::Dynamic, |words| Word::Literal(words.join(" "))));
    }
    let is_option = |word: &Word| word.literal().is_some_and(|text| text.starts_with('-'));
    let is_flag =
        |text: &str| text.starts_with('-') && !text.starts_with("--") && text.contains('c');
    let flag = arguments.iter().position(|word| word.literal().is_some_and(is_flag));
    let flag = flag.filter(|_| SHELLS.contains(&program))?;
    arguments[flag..].iter().find(|word| !is_option(word)).cloned()
}

impl Word {
    pub(super) fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Dynamic => None,
        }
    }

    fn program(&self) -> Option<&str> {
        self.literal()?.rsplit('/').next()
    }
}
