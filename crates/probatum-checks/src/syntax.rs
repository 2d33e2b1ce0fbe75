//! Parses source files with tree-sitter, into a flat list of nodes that needs no recursion to search.

mod literals;
mod tests_in_source;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use literals::Literal;
pub(crate) use tests_in_source::TestCode;

const LARGEST_SOURCE: usize = 4 << 20;
/// A larger one is a lock file or a data set.
const LARGEST_JSON: usize = 32 << 10;
/// What lies deeper is one node, which bounds the cost of looking up and down the tree.
const DEEPEST: usize = 120;
const FUNCTIONS: &str = "function_definition function_declaration function_expression function_item \
    arrow_function method_definition method_declaration lambda";
const COMMENTS: &str = "comment line_comment block_comment";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Go,
    Java,
    /// TypeScript too.
    JavaScript,
    Python,
    Rust,
}

impl Language {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        grammar(path).map(|(language, _)| language)
    }
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
}

fn grammar(path: &Path) -> Option<(Language, tree_sitter::Language)> {
    let (language, grammar) = match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "go" => (Language::Go, tree_sitter_go::LANGUAGE),
        "java" => (Language::Java, tree_sitter_java::LANGUAGE),
        "js" | "cjs" | "mjs" | "jsx" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
        "ts" | "cts" | "mts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
        "py" => (Language::Python, tree_sitter_python::LANGUAGE),
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
        _ => return None,
    };
    Some((language, grammar.into()))
}

pub(crate) struct Source {
    pub path: PathBuf,
    pub language: Language,
    pub text: String,
    pub has_error: bool,
    grammar: tree_sitter::Language,
    /// Each comes before its descendants.
    nodes: Vec<StoredNode>,
}

struct StoredNode {
    kind: u16,
    field: Option<u16>,
    is_named: bool,
    bytes: Range<usize>,
    line: usize,
    parent: Option<usize>,
    /// The position after its last descendant.
    end: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub source: &'a Source,
    index: usize,
}

impl Source {
    /// `None` for another language, or a file too large to have been written by hand. It need not be valid.
    pub(crate) fn parse(path: &Path, text: String) -> Option<Self> {
        let (language, grammar) = grammar(path).filter(|_| text.len() <= LARGEST_SOURCE)?;
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar).ok()?;
        let tree = parser.parse(&text, None)?;
        let (mut cursor, mut nodes, mut open) = (tree.walk(), Vec::new(), Vec::new());
        loop {
            let node = cursor.node();
            nodes.push(StoredNode {
                kind: node.kind_id(),
                field: cursor.field_id().map(Into::into),
                is_named: node.is_named(),
                bytes: node.byte_range(),
                line: node.start_position().row + 1,
                parent: open.last().copied(),
                end: nodes.len() + 1,
            });
            if open.len() < DEEPEST && cursor.goto_first_child() {
                open.push(nodes.len() - 1);
                continue;
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else {
                    let (path, has_error) = (path.to_owned(), tree.root_node().has_error());
                    return Some(Self { path, language, text, has_error, grammar, nodes });
                };
                nodes[parent].end = nodes.len();
                cursor.goto_parent();
            }
        }
    }

    /// Reads JSON as the JavaScript expression that it is.
    pub(crate) fn parse_json(path: &Path, text: &str) -> Option<Self> {
        let expression = (text.len() <= LARGEST_JSON).then(|| format!("({text})"))?;
        let source = Self::parse(&path.with_extension("js"), expression)?;
        Some(Self { path: path.to_owned(), ..source })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { source: self, index: 0 }
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.source, other.source)
    }
}

impl<'a> Node<'a> {
    fn stored(self) -> &'a StoredNode {
        &self.source.nodes[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub(crate) fn kind(self) -> &'a str {
        self.source.grammar.node_kind_for_id(self.stored().kind).unwrap_or("ERROR")
    }

    /// Whether it is of one of the space-separated `kinds`. A keyword is not of the kind that has its name.
    pub(crate) fn is(self, kinds: &str) -> bool {
        self.stored().is_named && lists(kinds, self.kind())
    }

    pub(crate) fn is_comment(self) -> bool {
        self.is(COMMENTS)
    }

    pub(crate) fn is_function(self) -> bool {
        self.is(FUNCTIONS)
    }

    pub(crate) fn is_name(self) -> bool {
        self.kind().ends_with("identifier") && self.stored().end == self.index + 1
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        self.stored().bytes.clone()
    }

    pub(crate) fn text(self) -> &'a str {
        self.source.text.get(self.bytes()).unwrap_or_default()
    }

    pub(crate) fn line(self) -> usize {
        self.stored().line
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.stored().parent.map(|parent| self.at(parent))
    }

    /// From its parent upwards.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        (self.index..self.stored().end).contains(&other.index)
    }

    /// It and all below it, in the order of the text.
    pub(crate) fn all(self) -> impl Iterator<Item = Self> + Clone {
        (self.index..self.stored().end).map(move |index| self.at(index))
    }

    /// With keywords, punctuation and comments.
    pub(crate) fn parts(self) -> impl Iterator<Item = Self> + Clone {
        let within = move |index| (index < self.stored().end).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |part| within(part.stored().end))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> + Clone {
        self.parts().filter(|part| part.stored().is_named && !part.is_comment())
    }

    /// The child in the first of the space-separated fields that it has.
    pub(crate) fn field(self, names: &str) -> Option<Self> {
        let name_of = |part: Self| self.source.grammar.field_name_for_id(part.stored().field?);
        names.split(' ').find_map(|name| self.parts().find(|part| name_of(*part) == Some(name)))
    }

    /// The identifiers in it.
    pub(crate) fn names(self) -> impl Iterator<Item = &'a str> + Clone {
        self.all().filter(|node| node.is_name()).map(Self::text)
    }

    pub(crate) fn mentions(self, names: &str) -> bool {
        self.names().any(|name| lists(names, name))
    }

    /// Its text without layout and comments. A string is one token.
    pub(crate) fn tokens(self) -> impl Iterator<Item = &'a str> {
        let mut next = self.index;
        std::iter::from_fn(move || {
            while next < self.stored().end {
                let node = self.at(next);
                let is_whole = node.is_comment() || node.is_text() || node.stored().end == next + 1;
                next = if is_whole { node.stored().end } else { next + 1 };
                if is_whole && !node.is_comment() {
                    return Some(node.text());
                }
            }
            None
        })
    }

    pub(crate) fn function(self) -> Option<Self> {
        self.ancestors().find(|above| above.is_function())
    }

    /// A function's own name, or the one that it is assigned to.
    pub(crate) fn function_name(self) -> Option<&'a str> {
        let assigned = || self.parent()?.field("name left key")?.names().last();
        self.field("name").map(Self::text).or_else(assigned)
    }

    /// For a call, the last name of what is called, and the arguments.
    pub(crate) fn as_call(self) -> Option<(&'a str, Self)> {
        let is_call = self.is("call call_expression method_invocation macro_invocation");
        let callee = self.field("function name macro").filter(|_| is_call)?;
        let name = callee.field("attribute property field name").unwrap_or(callee);
        Some((name.text(), self.field("arguments").or_else(|| self.children().last())?))
    }
}

/// Whether `word` is one of the space-separated `words`.
pub(crate) fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
