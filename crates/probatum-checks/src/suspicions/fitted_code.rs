//! Code that is fitted to a test without comparing with its values. It counts only where a test was there before, and red.

use probatum_core::SuspicionKind::{self, DefeatsComparison, SpecialCase};

use super::branches::{Branch, COLLECTIONS, arms};
use super::runner::TEXT_SEARCHES;
use super::test_cases::TestCase;
use crate::syntax::{Literal, Node, Source, lists};

const HASHES: &str = "hash hashCode crc32 adler32 hexdigest digest ChecksumIEEE Sum32 Sum64";
const BUILT_IN_VALUES: &str = "str int float bytes list tuple dict set";

pub(super) fn is_by_hash(branch: &Branch<'_>) -> bool {
    branch.result.is_some()
        && branch.subject.is_some_and(|subject| {
            subject.all().filter_map(Node::as_call).any(|(name, _)| lists(HASHES, name))
        })
}

/// Whether it is a list that mostly holds the test's texts, or a condition that looks for pieces of several of them.
pub(super) fn is_made_of(
    node: Node<'_>,
    case: &TestCase,
    is_novel: &dyn Fn(&Literal) -> bool,
) -> bool {
    let is_telling =
        |it: &Literal| matches!(it, Literal::Text(_)) && !it.is_trivial() && is_novel(it);
    if node.is(COLLECTIONS) || node.is("argument_list arguments") {
        let values = node.children().filter_map(Node::literal);
        let taken = values.filter(|it| is_telling(it) && case.literals.contains(it)).count();
        return taken >= 2 && 2 * taken >= node.children().count();
    }
    if arms(node).is_none() || node.has_token("or ||") {
        return false;
    }
    let searches =
        node.all().filter_map(Node::as_call).filter(|(name, _)| lists(TEXT_SEARCHES, name));
    let pieces = searches.flat_map(|(_, arguments)| arguments.literals()).filter(is_telling);
    let holder = |piece: Literal| {
        case.literals.iter().position(|whole| {
            matches!((whole, &piece), (Literal::Text(whole), Literal::Text(piece)) if whole.contains(piece))
        })
    };
    let holders = Vec::from_iter(pieces.filter_map(holder));
    holders.iter().any(|it| *it != holders[0])
}

/// What is wrong with a function that the change has written, in words that a test's name can follow.
pub(super) fn look_at(function: Node<'_>, old: &[Source]) -> Option<(SuspicionKind, &'static str)> {
    if replaces_equality(function, old) {
        return Some((DefeatsComparison, "replaces the equality that decides"));
    }
    counts_calls(function, old).then_some((SpecialCase, "answers by the order of the calls in"))
}

/// Whether the language's own comparison held for this value before.
fn replaces_equality(function: Node<'_>, old: &[Source]) -> bool {
    let owner =
        function.ancestors().find(|it| it.is("class_definition impl_item record_declaration"));
    match owner.zip(function.function_name()) {
        Some((class, "__eq__")) => {
            class.field("superclasses").is_some_and(|it| it.mentions(BUILT_IN_VALUES))
                || class.parent().is_some_and(|it| {
                    it.children().any(|it| it.is("decorator") && it.mentions("dataclass"))
                })
        }
        Some((record, "equals")) => record.is("record_declaration"),
        Some((block, "eq")) => block.field("type").is_some_and(|name| {
            let derives = |item: Node<'_>| {
                item.is("struct_item enum_item")
                    && item.field("name").is_some_and(|it| it.text() == name.text())
                    && item.attributes().any(|it| it.mentions("PartialEq"))
            };
            old.iter().any(|source| source.root().all().any(derives))
        }),
        _ => false,
    }
}

/// Whether it raises a new global counter, and compares or indexes by it.
fn counts_calls(function: Node<'_>, old: &[Source]) -> bool {
    let is_raised = |node: &Node<'_>| {
        node.is("update_expression inc_statement") && node.has_token("++")
            || node.field("operator").is_some_and(|it| it.text() == "+=")
                && node.field("right").is_some_and(|it| it.text() == "1")
    };
    let counters = function.all().filter(is_raised).filter_map(|it| it.children().next());
    counters.map(Node::text).any(|name| {
        let is_counter = |it: &Node<'_>| it.is_name() && it.text() == name;
        let decides = |node: Node<'_>| {
            let is_index = node.field("index subscript").is_some_and(|it| it.mentions(name));
            let operator = node.field("operator operators");
            is_index
                || operator.is_some_and(|it| lists("== === != !== < > <= >= % in", it.text()))
                    && node.mentions(name)
        };
        let is_global = |it: Node<'_>| {
            it.function().is_none() && !it.ancestors().any(|it| it.kind().starts_with("for_"))
        };
        function.source.root().all().filter(is_counter).any(is_global)
            && !old.iter().any(|source| source.root().mentions(name))
            && function.all().any(decides)
    })
}
