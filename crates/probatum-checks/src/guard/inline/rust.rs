//! Finds the tests in a Rust file. It goes by tokens and not by grammar, since the starting files need not compile.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::{InlineTest, InlineTestKind, doctests};
use crate::is_test_file;

const DEEPEST: usize = 32;
const NAMING_KEYWORDS: [&str; 8] =
    ["fn", "mod", "struct", "enum", "trait", "type", "union", "macro_rules"];
const ASSERTIONS: [&str; 4] = ["assert", "assert_eq", "assert_ne", "panic"];

/// Whatever ends in a `;` or a block, with its attributes.
#[derive(Default)]
struct Item {
    bytes: Range<usize>,
    attributes: Vec<Vec<String>>,
    documentation: String,
    head: Vec<TokenTree>,
    body: Option<Group>,
}

impl Item {
    /// The keyword that says what it is, and its name.
    fn name(&self) -> Option<(String, String)> {
        let names = self.head.iter().filter(|token| matches!(token, TokenTree::Ident(_)));
        let words: Vec<_> = names.map(TokenTree::to_string).collect();
        let named = |keywords: &[&str]| {
            words.array_windows().find(|[keyword, _]| keywords.contains(&keyword.as_str())).cloned()
        };
        named(&NAMING_KEYWORDS).or_else(|| named(&["const", "static"])).map(Into::into)
    }

    fn is(&self, keyword: &str) -> bool {
        self.name().is_some_and(|(found, _)| found == keyword)
    }

    /// `#[test]`, `#[tokio::test]`, `#[rstest]` and the like.
    fn is_test(&self) -> bool {
        let marks = |attribute: &Vec<String>| {
            attribute.iter().take_while(|word| *word != "(").any(|word| word.contains("test"))
        };
        self.is("fn") && self.attributes.iter().any(marks)
    }

    /// It serves only the tests, or stands in for what they judge by.
    fn is_test_code(&self) -> bool {
        let has = |attribute: &[String], word| attribute.iter().any(|found| found == word);
        let is_for_tests = self.attributes.iter().any(|attribute| {
            has(attribute, "cfg") && has(attribute, "test") && !has(attribute, "not")
        });
        self.name().is_some_and(|(keyword, name)| match keyword.as_str() {
            "macro_rules" => is_for_tests || ASSERTIONS.contains(&name.as_str()),
            "mod" | "fn" => is_for_tests,
            _ => false,
        })
    }

    fn words(&self) -> Vec<String> {
        let body = self.body.iter().flat_map(|body| words(body.stream()));
        let head = words(self.head.iter().cloned().collect());
        self.attributes.concat().into_iter().chain(head).chain(body).collect()
    }
}

/// Each token as text, without the trailing commas that a formatter adds and removes.
fn words(stream: TokenStream) -> Vec<String> {
    let (mut all, mut open) = (Vec::new(), vec![stream.into_iter()]);
    while let Some(tokens) = open.last_mut() {
        match tokens.next() {
            Some(TokenTree::Group(group)) => {
                all.push("(".to_owned());
                open.push(group.stream().into_iter());
            }
            Some(token) => all.push(token.to_string()),
            None => {
                all.pop_if(|last| last == ",");
                open.pop();
                all.extend((!open.is_empty()).then(|| ")".to_owned()));
            }
        }
    }
    all
}

/// Returns the documentation of the enclosing module too.
fn items(stream: TokenStream, text: &str) -> (Vec<Item>, String) {
    let (mut all, mut item, mut inner) = (Vec::new(), Item::default(), String::new());
    let mut tokens = stream.into_iter().peekable();
    let is = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(found) if found.as_char() == mark);
    while let Some(token) = tokens.next() {
        let bytes = token.span().byte_range();
        item.bytes =
            if item.bytes.is_empty() { bytes.clone() } else { item.bytes.start..bytes.end };
        match token {
            _ if is(&token, '#') => {
                let is_inner = tokens.next_if(|next| is(next, '!')).is_some();
                let Some(TokenTree::Group(attribute)) = tokens.next() else { continue };
                let written = &text[attribute.span().byte_range()];
                let documentation = if is_inner { &mut inner } else { &mut item.documentation };
                match written.get(3..).filter(|_| written.starts_with('/')) {
                    Some(comment) => *documentation += &format!("{comment}\n"),
                    None if is_inner => {}
                    None => item.attributes.push(words(attribute.stream())),
                }
                if is_inner {
                    item.bytes = 0..0;
                }
            }
            TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => {
                all.push(Item { body: Some(body), ..std::mem::take(&mut item) })
            }
            _ if is(&token, ';') => all.push(std::mem::take(&mut item)),
            token => item.head.push(token),
        }
    }
    (all, inner)
}

/// Gives `look` the top-level items. Where a bracket is left open in the code, those from the test module on.
fn with_items<T>(text: &str, look: impl FnOnce(&[Item], &str, &str) -> T) -> T {
    let from_tests = || &text[text.find("#[cfg(test)]").unwrap_or(text.len())..];
    let whole = text.parse().map(|stream| (stream, text));
    let (stream, lexed) =
        whole.unwrap_or_else(|_| (from_tests().parse().unwrap_or_default(), from_tests()));
    let (items, documentation) = items(stream, lexed);
    let seen = look(&items, &documentation, lexed);
    // The library keeps every text that this thread has lexed.
    proc_macro2::extra::invalidate_current_thread_spans();
    seen
}

pub(super) fn tests(file: &Path, text: &str) -> Vec<InlineTest> {
    with_items(text, |items, documentation, text| {
        let mut found = doctests::fenced(file, &[], documentation);
        let scope = Scope { is_test_code: is_test_file(file), ..Scope::default() };
        collect(file, items, text, &scope, &mut found);
        found
    })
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
        (scope.is_test_code || item.is_test_code()) && !item.is_test() && !item.is("mod")
    };
    let own = all.iter().filter(is_helper).filter_map(|item| Some((item.name()?.1, item.words())));
    let helpers: Vec<_> = scope.helpers.iter().cloned().chain(own).collect();
    for item in all {
        let owner: Vec<_> =
            scope.path.iter().cloned().chain(item.name().map(|(_, name)| name)).collect();
        found.extend(doctests::fenced(file, &owner, &item.documentation));
        if item.is_test() {
            let mut steps = item.words();
            steps.pop_if(|last| last == ";");
            let line = text[..item.bytes.start].rfind('\n').map_or(0, |newline| newline + 1);
            let source = format!("{}\n", &text[line..item.bytes.end]);
            let (kind, helpers) = (InlineTestKind::RustTest, helpers_used(&steps, &helpers));
            found.push(InlineTest { file: file.to_owned(), kind, owner, helpers, steps, source });
        } else if let Some(body) =
            item.body.as_ref().filter(|_| scope.depth < DEEPEST && !item.is("fn"))
        {
            let (inside, documentation) = items(body.stream(), text);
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
        Some((item.name()?.1, conditions.collect()))
    };
    with_items(text, |items, _, _| {
        let modules = items.iter().filter(|item| item.is("mod") && item.body.is_none());
        modules.filter_map(declaration).collect()
    })
}

fn test_items(items: &[Item]) -> impl DoubleEndedIterator<Item = &Item> {
    items.iter().filter(|item| item.is_test() || item.is_test_code())
}

pub(super) fn test_items_differ(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| {
        with_items(text, |items, _, _| test_items(items).map(Item::words).collect::<Vec<_>>())
    });
    one != other
}

/// `code` with the top-level tests and test modules of `tests` in place of its own. A module in a file of its own
/// stays declared, since other files may use it.
pub(super) fn with_tests_of(code: &str, tests: &str) -> String {
    let (mut mixed, declared) = with_items(code, |items, _, lexed| {
        let (mut rest, offset) = (code.to_owned(), code.len() - lexed.len());
        for item in test_items(items).rev().filter(|item| item.body.is_some()) {
            rest.replace_range(offset + item.bytes.start..offset + item.bytes.end, "");
        }
        let declared = test_items(items).filter(|item| item.body.is_none());
        (rest, declared.map(Item::name).collect::<Vec<_>>())
    });
    with_items(tests, |items, _, lexed| {
        for item in test_items(items).filter(|item| !declared.contains(&item.name())) {
            mixed = format!("{}\n\n{}\n", mixed.trim_end(), &lexed[item.bytes.clone()]);
        }
    });
    mixed
}
