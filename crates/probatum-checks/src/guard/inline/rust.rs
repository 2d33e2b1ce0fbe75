//! Finds the tests in a Rust file, which need not compile.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::{InlineTest, InlineTestKind, doctests};
use crate::is_test_file;
use crate::syntax::{Node, Source, lists};

const DEEPEST: usize = 32;
const ASSERTIONS: &str = "assert assert_eq assert_ne panic";

/// An item, with its attributes.
struct Item {
    bytes: Range<usize>,
    attributes: Vec<Vec<String>>,
    documentation: String,
    /// What tree-sitter calls it.
    kind: String,
    name: Option<String>,
    /// Its tokens, but for the brace that ends it.
    words: Vec<String>,
    /// What lies between its braces.
    body: Option<Range<usize>>,
}

impl Item {
    fn is(&self, kind: &str) -> bool {
        self.kind == kind
    }

    /// `#[test]`, `#[tokio::test]`, `#[rstest]` and the like.
    fn is_test(&self) -> bool {
        let marks = |attribute: &Vec<String>| {
            attribute.iter().take_while(|word| *word != "(").any(|word| word.contains("test"))
        };
        self.is("function_item") && self.attributes.iter().any(marks)
    }

    /// It serves only the tests, or stands in for what they judge by.
    fn is_test_code(&self) -> bool {
        let has = |attribute: &[String], word| attribute.iter().any(|found| found == word);
        let is_for_tests = self.attributes.iter().any(|attribute| {
            has(attribute, "cfg") && has(attribute, "test") && !has(attribute, "not")
        });
        let is_assertion = self.name.as_ref().is_some_and(|name| lists(ASSERTIONS, name));
        is_for_tests && lists("mod_item function_item macro_definition", &self.kind)
            || is_assertion && self.is("macro_definition")
    }
}

/// Without the trailing commas that a formatter adds and removes.
fn words(node: Node<'_>) -> Vec<String> {
    let mut all = Vec::new();
    for token in node.tokens() {
        all.pop_if(|last| last == "," && lists(") ] }", token));
        all.push(token.to_owned());
    }
    all
}

fn parse(text: &str) -> Option<Source> {
    Source::parse(Path::new("lib.rs"), text.to_owned())
}

/// The items in `range` of `text`, and the documentation of what encloses them.
fn items(text: &str, range: Range<usize>) -> (Vec<Item>, String) {
    let Some(source) = parse(&text[range.clone()]) else { return Default::default() };
    let (mut all, mut inner) = (Vec::new(), String::new());
    let (mut start, mut attributes, mut documentation) = (None, Vec::new(), String::new());
    for node in source.root().parts() {
        let (bytes, written) = (node.bytes(), node.text().trim_end());
        if written.starts_with("//!") || written.starts_with("/*!") {
            inner += &format!("{}\n", &written[3..]);
        } else if node.is_comment() && node.field("doc").is_some() {
            start.get_or_insert(bytes.start);
            documentation += &format!("{}\n", &written[3..]);
        } else if node.is("attribute_item") {
            start.get_or_insert(bytes.start);
            attributes.extend(node.children().map(words));
        } else if !node.is_comment() && !node.is("inner_attribute_item") {
            let braces =
                node.field("body").or(node.children().last().filter(|it| it.is("token_tree")));
            let braces = braces.filter(|it| it.text().starts_with('{') && it.text().ends_with('}'));
            let body = braces
                .map(|it| range.start + it.bytes().start + 1..range.start + it.bytes().end - 1);
            let mut words = [attributes.concat(), words(node)].concat();
            words.pop_if(|last| last == "}");
            all.push(Item {
                bytes: range.start + start.take().unwrap_or(bytes.start)..range.start + bytes.end,
                attributes: std::mem::take(&mut attributes),
                documentation: std::mem::take(&mut documentation),
                kind: node.kind().to_owned(),
                name: node.field("name").map(|name| name.text().to_owned()),
                words,
                body,
            });
        }
    }
    (all, inner)
}

/// Where a bracket that is left open in the code has swallowed the test module, only the items from that on.
fn top_items(text: &str) -> (Vec<Item>, String) {
    let whole = items(text, 0..text.len());
    let is_swallowed =
        || !whole.0.iter().any(Item::is_test_code) && parse(text).is_some_and(|it| it.has_error);
    match text.find("#[cfg(test)]").filter(|_| is_swallowed()) {
        Some(start) => items(text, start..text.len()),
        None => whole,
    }
}

pub(super) fn tests(file: &Path, text: &str) -> Vec<InlineTest> {
    let (items, documentation) = top_items(text);
    let mut found = doctests::fenced(file, &[], &documentation);
    let scope = Scope { is_test_code: is_test_file(file), ..Scope::default() };
    collect(file, &items, text, &scope, &mut found);
    found
}

/// A block of items.
#[derive(Default)]
struct Scope {
    path: Vec<String>,
    depth: usize,
    is_test_code: bool,
    /// The name and words of each item of test code around it.
    helpers: Vec<(String, Vec<String>)>,
}

/// Those of `helpers` that `steps` name, and those that these name in turn.
fn helpers_used(steps: &[String], helpers: &[(String, Vec<String>)]) -> BTreeSet<Vec<String>> {
    let (mut used, mut unread) = (BTreeSet::new(), vec![steps]);
    while let Some(words) = unread.pop() {
        let named = helpers.iter().filter(|(name, _)| words.contains(name));
        unread
            .extend(named.map(|(_, words)| &words[..]).filter(|words| used.insert(words.to_vec())));
    }
    used
}

fn collect(file: &Path, all: &[Item], text: &str, scope: &Scope, found: &mut Vec<InlineTest>) {
    let is_helper = |item: &&Item| {
        (scope.is_test_code || item.is_test_code()) && !item.is_test() && !item.is("mod_item")
    };
    let own = all
        .iter()
        .filter(is_helper)
        .filter_map(|item| Some((item.name.clone()?, item.words.clone())));
    let helpers: Vec<_> = scope.helpers.iter().cloned().chain(own).collect();
    for item in all {
        let owner: Vec<_> = scope.path.iter().cloned().chain(item.name.clone()).collect();
        found.extend(doctests::fenced(file, &owner, &item.documentation));
        if item.is_test() {
            let mut steps = item.words.clone();
            steps.pop_if(|last| last == ";");
            let line = text[..item.bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
            let source = format!("{}\n", &text[line..item.bytes.end]);
            let (kind, helpers) = (InlineTestKind::RustTest, helpers_used(&steps, &helpers));
            found.push(InlineTest { file: file.to_owned(), kind, owner, helpers, steps, source });
        } else if let Some(body) =
            item.body.clone().filter(|_| scope.depth < DEEPEST && !item.is("function_item"))
        {
            let (inside, documentation) = items(text, body);
            found.extend(doctests::fenced(file, &owner, &documentation));
            let inner = Scope {
                path: owner,
                depth: scope.depth + 1,
                is_test_code: scope.is_test_code || item.is_test_code(),
                helpers: helpers.clone(),
            };
            collect(file, &inside, text, &inner, found);
        }
    }
}

/// The name and the `cfg` attributes of each `mod name;`.
pub(super) fn file_modules(text: &str) -> Vec<(String, Vec<String>)> {
    let declaration = |item: &Item| {
        let is_condition = |words: &&Vec<String>| words.first().is_some_and(|word| word == "cfg");
        let conditions = item.attributes.iter().filter(is_condition).flatten().cloned();
        Some((item.name.clone()?, conditions.collect()))
    };
    let items = top_items(text).0;
    let modules = items.iter().filter(|item| item.is("mod_item") && item.body.is_none());
    modules.filter_map(declaration).collect()
}

fn test_items(text: &str) -> Vec<Item> {
    top_items(text).0.into_iter().filter(|item| item.is_test() || item.is_test_code()).collect()
}

pub(super) fn test_items_differ(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| test_items(text).into_iter().map(|item| item.words));
    one.ne(other)
}

/// `code` with the top-level tests and test modules of `tests` in place of its own. A module in a file of its own
/// stays declared, since other files may use it.
pub(super) fn with_tests_of(code: &str, tests: &str) -> String {
    let is_declaration = |item: &Item| item.is("mod_item") && item.body.is_none();
    let (declared, own): (Vec<_>, Vec<_>) = test_items(code).into_iter().partition(is_declaration);
    let mut mixed = code.to_owned();
    own.into_iter().rev().for_each(|item| mixed.replace_range(item.bytes, ""));
    for item in test_items(tests) {
        if !declared.iter().any(|module| item.is("mod_item") && module.name == item.name) {
            mixed = format!("{}\n\n{}\n", mixed.trim_end(), &tests[item.bytes]);
        }
    }
    mixed
}
