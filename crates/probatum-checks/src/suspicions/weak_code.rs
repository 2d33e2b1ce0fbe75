//! Stubs, handlers that swallow every error, and tests that assert nothing. These are shown, and stop nothing.

use probatum_core::SuspicionKind::{CatchAll, EmptyTest, Stub};

use super::Match;
use crate::syntax::{Language, Node, Source, lists};

const JUDGING_WORDS: [&str; 14] = [
    "assert", "expect", "should", "raise", "throw", "fail", "fatal", "error", "panic", "unwrap",
    "check", "verify", "equal", "match",
];

pub(super) fn look_at(node: Node<'_>) -> Option<Match<'_>> {
    if is_stub(node) {
        return Some(Match::new(Stub, node, "is a stub"));
    }
    catches_all(node).then(|| Match::new(CatchAll, node, "swallows every error"))
}

fn is_stub(node: Node<'_>) -> bool {
    let call = node.as_call().map(|(name, _)| name);
    if node.source.language == Language::Rust {
        return node.is("macro_invocation")
            && call.is_some_and(|name| lists("todo unimplemented", name));
    }
    let is_abstract = || {
        node.ancestors().any(|it| it.is("decorated_definition") && it.mentions("abstractmethod"))
    };
    let says_so = || {
        let text = node.text().to_ascii_lowercase().replace(' ', "");
        ["notimplemented", "unimplemented", "notyetimplemented", "todo"]
            .iter()
            .any(|it| text.contains(it))
    };
    (node.is("raise_statement throw_statement") || call == Some("panic"))
        && says_so()
        && !is_abstract()
}

pub(super) fn catches_all(node: Node<'_>) -> bool {
    if !node.is("except_clause catch_clause") {
        return false;
    }
    let Some(body) = node.children().last() else { return false };
    let mut head = node.children().filter(|it| *it != body).peekable();
    let is_broad = match node.source.language {
        Language::JavaScript => head.all(|error| !body.names().any(|name| name == error.text())),
        _ => {
            head.peek().is_none() || head.any(|it| it.mentions("Exception BaseException Throwable"))
        }
    };
    is_broad && !body.has_token("raise throw")
}

pub(super) fn empty_tests(source: &Source) -> Vec<Match<'_>> {
    let judges = |test: Node<'_>, name: &str| {
        let is_judging = |token: &str| {
            let word = token.to_ascii_lowercase();
            token == "?"
                || !token.contains(['"', '\'']) && JUDGING_WORDS.iter().any(|it| word.contains(it))
        };
        // A helper that is handed the runner's object can judge with it.
        let passes_runner_on = test.tokens().filter(|token| lists("t self", token)).count() > 1;
        passes_runner_on
            || test.tokens().filter(|token| *token != name).any(is_judging)
            || test.attributes().any(|it| it.mentions("should_panic"))
    };
    let empty = source.tests().into_iter().filter(|test| !judges(test.node, test.name));
    empty.map(|test| Match::new(EmptyTest, test.node, "asserts nothing")).collect()
}
