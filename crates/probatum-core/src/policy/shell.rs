//! Finds the commands and redirects in a shell script.

use tree_sitter::{Node, Parser};

/// Bounds the work on scripts nested through `bash -c`.
const DEEPEST_NESTING: u8 = 4;

/// Syntax whose only effects are the commands and redirects inside it. The parser accepts more than it
/// understands, so anything else makes a script opaque.
const TRANSPARENT: [&str; 22] = [
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "negated_command",
    "redirected_statement",
    "command",
    "command_name",
    "file_redirect",
    "file_descriptor",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "concatenation",
    "simple_expansion",
    "variable_name",
    "special_variable_name",
    "command_substitution",
    "comment",
];

/// Programs that run their arguments as a command.
const WRAPPERS: [&str; 16] = [
    "builtin", "busybox", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "xargs",
];

const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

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

#[derive(Debug, Default)]
pub(super) struct Script {
    /// Every simple command, as written.
    pub commands: Vec<Vec<Word>>,
    /// Redirects that open a file. `2>&1` and `/dev/null` are not among them.
    pub redirects: Vec<Redirect>,
    /// It uses syntax that can do more than the two lists say.
    pub opaque: bool,
    /// Part of it did not parse, so commands may be missing.
    pub broken: bool,
}

impl Script {
    pub(super) fn of_argv(argv: &[String]) -> Self {
        Self {
            commands: vec![argv.iter().cloned().map(Word::Literal).collect()],
            ..Self::default()
        }
    }

    pub(super) fn parse(source: &str) -> Self {
        let mut parser = Parser::new();
        let tree = parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .ok()
            .and_then(|()| parser.parse(source, None));
        let Some(tree) = tree else { return Self { broken: true, ..Self::default() } };
        // The parser splits words at these where bash does not.
        let misread =
            source.contains(['\r', '\x0b', '\x0c', '\0']) || joins_lines_inside_a_word(source);
        let mut script =
            Self { broken: misread || tree.root_node().has_error(), ..Self::default() };
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            script.visit(node, source);
            pending.extend(node.named_children(&mut node.walk()));
        }
        script
    }

    fn visit(&mut self, node: Node<'_>, source: &str) {
        self.opaque |= !TRANSPARENT.contains(&node.kind());
        match node.kind() {
            "command" => {
                let mut cursor = node.walk();
                let arguments = node.children_by_field_name("argument", &mut cursor);
                let words = node.child_by_field_name("name").into_iter().chain(arguments);
                self.commands.push(words.map(|word| Word::of(word, source)).collect());
            }
            "file_redirect" => self.visit_redirect(node, source),
            // Inside backticks an escaped backtick nests another command, which the parser reads as a word.
            "command_substitution" => self.broken |= source[node.byte_range()].contains("\\`"),
            _ => {}
        }
    }

    fn visit_redirect(&mut self, node: Node<'_>, source: &str) {
        let operator = node
            .children(&mut node.walk())
            .find(|child| !child.is_named())
            .map_or("", |child| child.kind());
        let targets: Vec<_> =
            node.children_by_field_name("destination", &mut node.walk()).collect();
        // The parser files the arguments that follow a redirect under it, so their command is incomplete.
        self.broken |= targets.len() > 1;
        let Some(target) = targets.first().map(|target| Word::of(*target, source)) else { return };
        let opens_no_file = matches!(&target, Word::Literal(path)
            if path == "/dev/null" || operator.ends_with('&') && path.parse::<u32>().is_ok());
        if !opens_no_file {
            self.redirects.push(Redirect { writes: operator.contains('>'), target });
        }
    }

    /// Adds the commands that the listed ones would go on to run, and each program by its bare name. Only deny
    /// rules see these: allowing `ls` must not allow `./ls` or `sudo ls`.
    pub(super) fn with_indirect_commands(self) -> Self {
        self.unfold(DEEPEST_NESTING)
    }

    fn unfold(mut self, depth: u8) -> Self {
        for command in self.commands.clone() {
            let is_wrapper = command
                .first()
                .and_then(Word::program)
                .is_some_and(|name| WRAPPERS.contains(&name));
            // A wrapper's own options are few, so its command starts early.
            for start in 0..command.len().min(if is_wrapper { 16 } else { 1 }) {
                let (Some(program), arguments) = (command[start].program(), &command[start + 1..])
                else {
                    continue;
                };
                self.commands.push([&[Word::Literal(program.to_owned())], arguments].concat());
                match (inline_script(program, arguments), depth.checked_sub(1)) {
                    (Some(Word::Literal(source)), Some(depth)) => {
                        self.absorb(Self::parse(&source).unfold(depth))
                    }
                    (Some(_), _) => self.broken = true,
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

fn joins_lines_inside_a_word(source: &str) -> bool {
    source.match_indices("\\\n").any(|(at, _)| !source[..at].ends_with([' ', '\t']))
}

/// The script that `eval` or a shell's `-c` is given.
fn inline_script(program: &str, arguments: &[Word]) -> Option<Word> {
    if program == "eval" {
        let words: Option<Vec<_>> = arguments.iter().map(Word::literal).collect();
        return Some(words.map_or(Word::Dynamic, |words| Word::Literal(words.join(" "))));
    }
    let is_flag = |word: &Word| {
        word.literal().is_some_and(|flag| flag.starts_with('-') && flag.ends_with('c'))
    };
    let flag = arguments.iter().position(is_flag).filter(|_| SHELLS.contains(&program))?;
    arguments.get(flag + 1).cloned()
}

impl Word {
    fn of(node: Node<'_>, source: &str) -> Self {
        let text = &source[node.byte_range()];
        let mut pending = vec![node];
        while let Some(part) = pending.pop() {
            match part.kind() {
                "word" if source[part.byte_range()].contains(['*', '?', '[', '{', '$']) => {
                    return Self::Dynamic;
                }
                "word" | "number" | "raw_string" | "string" | "string_content"
                | "concatenation" | "command_name" => {}
                _ => return Self::Dynamic,
            }
            pending.extend(part.named_children(&mut part.walk()));
        }
        match shlex::split(text).as_deref() {
            Some([word]) if !text.starts_with('~') => Self::Literal(word.clone()),
            _ => Self::Dynamic,
        }
    }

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
