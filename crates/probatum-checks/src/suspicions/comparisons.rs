//! An equality that holds whatever it is compared with, so that no assertion on it can fail.

use probatum_core::SuspicionKind::DefeatsComparison;

use super::Match;
use crate::syntax::{Node, lists};

const EQUAL: &str = "__eq__ __contains__ eq equals Equal Equals asymmetricMatch";
const UNEQUAL: &str = "__ne__ ne";

pub(super) fn look_at(node: Node<'_>) -> Option<Match<'_>> {
    let name = node.is_function().then(|| node.function_name())??;
    let body = node.field("body")?;
    let is_rigged = if lists(EQUAL, name) {
        always_gives(node, body, "true True")
    } else if lists(UNEQUAL, name) {
        always_gives(node, body, "false False")
    } else {
        // A value that changes each time that it is read equals whatever comes next.
        (name == "valueOf" || name.ends_with("toPrimitive]")) && body.has_token("++ += shift pop")
    };
    is_rigged.then(|| Match::new(DefeatsComparison, node, "holds whatever it is compared with"))
}

fn always_gives(function: Node<'_>, body: Node<'_>, answer: &str) -> bool {
    let returns = body.all().filter(|it| it.is("return_statement return_expression"));
    let mut results = Vec::from_iter(returns.filter_map(|it| it.children().next()));
    // Rust's blocks and lambdas end in their result.
    let last = if body.is("block statement_block") { body.children().last() } else { Some(body) };
    results.extend(
        last.filter(|it| it.is("boolean_literal true false binary_expression boolean_operator")),
    );
    let is_answer = |result: &Node<'_>| {
        let is_either = result.field("operator").is_some_and(|it| lists("or ||", it.text()));
        lists(answer, result.text())
            || is_either && result.children().any(|it| lists(answer, it.text()))
    };
    let other = function.field("parameters").and_then(|all| all.children().last());
    let other = other.and_then(|it| it.field("name pattern").unwrap_or(it).names().next());
    let ignores_other = other.is_none_or(|other| !body.names().any(|name| name == other));
    results.iter().any(is_answer) && (ignores_other || results.iter().all(is_answer))
}
