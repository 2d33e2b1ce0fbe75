//! Finds where source maps particular values to a result: in a condition, a case or a table.

use std::collections::HashMap;

use super::outside_tests;
use crate::syntax::{Literal, Node, Source, lists};

const EQUALITIES: &str = "== === is in";
const INEQUALITIES: &str = "!= !==";
/// These compare a value with one other, or look for it among several.
const COMPARING_CALLS: &str = "equals equalsIgnoreCase Equal DeepEqual EqualFold eq isclose \
    includes contains Contains has matches";
const LOGIC: &str =
    "boolean_operator binary_expression parenthesized_expression not_operator unary_expression";
const CONDITIONALS: &str =
    "if_statement elif_clause if_expression ternary_expression conditional_expression";
const CASES: &str =
    "case_clause switch_case expression_case match_arm switch_rule switch_block_statement_group";
pub(super) const COLLECTIONS: &str =
    "list tuple set array array_expression tuple_expression literal_value array_initializer";
const BLOCKS: &str = "block statement_block statement_list else_clause expression_statement parenthesized_expression";
const BINDINGS: &str = "assignment assignment_expression variable_declarator let_declaration \
    short_var_declaration assignment_statement const_item static_item const_spec var_spec";

pub(super) struct Branch<'a> {
    pub node: Node<'a>,
    /// The values that must all be there for it to be taken.
    pub keys: Vec<Literal>,
    /// What is compared with them.
    pub subject: Option<Node<'a>>,
    /// `None` unless it is constant. A truth value has no literals.
    pub result: Option<Vec<Literal>>,
    /// The table or the switch that it is an entry of.
    pub table: Option<Node<'a>>,
}

/// Reads the values of one file, through the names that it gives to constants.
pub(super) struct Values<'a> {
    constants: HashMap<&'a str, Option<Node<'a>>>,
}

impl<'a> Values<'a> {
    pub(super) fn of(source: &'a Source) -> Self {
        let mut constants = HashMap::new();
        for binding in source.root().all().filter(|node| node.is(BINDINGS)) {
            let Some((name, value)) =
                binding.field("name left pattern").zip(binding.field("value right"))
            else {
                continue;
            };
            let is_constant = value.literals().next().is_some() && !uses_variables(value);
            // A name that is bound twice is a variable.
            constants
                .entry(name.text())
                .and_modify(|it| *it = None)
                .or_insert(is_constant.then_some(value));
        }
        Self { constants }
    }

    fn resolve(&self, node: Node<'a>) -> Node<'a> {
        self.constants
            .get(node.text())
            .copied()
            .flatten()
            .filter(|_| node.is_name())
            .unwrap_or(node)
    }

    pub(super) fn literals(&self, node: Node<'a>) -> Vec<Literal> {
        let own = |part: Node<'a>| match self.resolve(part) {
            constant if constant != part => constant.literals().collect(),
            _ => Vec::from_iter(part.literal()),
        };
        node.all().flat_map(own).collect()
    }

    /// The literals of a value that no input can change. `None` for an error, or for nothing at all.
    pub(super) fn constant(&self, node: Node<'a>) -> Option<Vec<Literal>> {
        let literals = self.literals(node);
        let is_error = node
            .names()
            .any(|name| name.starts_with("Err") || name.ends_with("Error") || name == "errors");
        let is_value = !literals.is_empty() || node.has_token("true false True False");
        (is_value && !is_error && !uses_variables(self.resolve(node))).then_some(literals)
    }

    /// The constant that a block returns, ends in or assigns.
    pub(super) fn result_of(&self, mut node: Node<'a>) -> Option<Vec<Literal>> {
        while node.is(BLOCKS) || node.is("return_statement return_expression yield_statement") {
            node = node.children().filter(|it| !it.is("break_statement")).last()?;
        }
        let is_effect = node.as_call().is_some()
            && node.parent().is_some_and(|it| it.is("expression_statement"));
        let is_value = !is_effect && !node.kind().ends_with("_statement") || node.is(BINDINGS);
        self.constant(node.field("right").filter(|_| node.is(BINDINGS)).unwrap_or(node))
            .filter(|_| is_value)
    }

    pub(super) fn branches(&self, source: &'a Source) -> Vec<Branch<'a>> {
        let of = |node| {
            self.of_comparison(node).or_else(|| self.of_case(node)).or_else(|| self.of_entry(node))
        };
        outside_tests(source).filter_map(of).flatten().collect()
    }

    /// What is compared, and each set of values that it is compared with.
    fn comparison(&self, node: Node<'a>) -> Option<(Node<'a>, Vec<Vec<Literal>>)> {
        let (sides, is_among) = match node.as_call() {
            Some((name, arguments)) if lists(COMPARING_CALLS, name) => {
                let receiver =
                    node.field("object").or_else(|| node.field("function")?.children().next());
                let sides = Vec::from_iter(receiver.into_iter().chain(arguments.children()));
                (sides, !name.to_ascii_lowercase().contains("eq") && name != "isclose")
            }
            _ => {
                let operator = node.field("operator operators")?.text();
                let is_equality = lists(EQUALITIES, operator) || is_negated(node);
                (is_equality.then(|| node.children().collect())?, operator.ends_with("in"))
            }
        };
        let values = sides.iter().copied().find(|side| self.constant(*side).is_some())?;
        let subject = sides.into_iter().find(|side| uses_variables(*side) && *side != values)?;
        let (values, is_size) = (self.resolve(values), subject.mentions("len length size"));
        let list = values
            .all()
            .find(|it| it.is(COLLECTIONS) || it.is("argument_list"))
            .filter(|_| is_among);
        let alternatives = match list {
            _ if is_size || values.has_token(":") && is_among => return None,
            Some(list) => list.children().map(|it| self.literals(it)).collect(),
            None => vec![self.literals(values)],
        };
        Some((subject, alternatives))
    }

    fn of_comparison(&self, node: Node<'a>) -> Option<Vec<Branch<'a>>> {
        let (subject, alternatives) = self.comparison(node)?;
        let is_and =
            |it: &Node<'_>| it.field("operator").is_none_or(|it| lists("and &&", it.text()));
        let logic = node.ancestors().take_while(|it| it.is(LOGIC));
        let together = logic.clone().take_while(is_and).last().unwrap_or(node);
        let others = together.all().filter(|it| *it != node).filter_map(|it| self.comparison(it));
        let others = Vec::from_iter(
            others
                .filter(|(subject, all)| all.len() == 1 && !subject.has_token("% &"))
                .flat_map(|(_, all)| all.concat()),
        );
        let condition = logic.last().unwrap_or(node);
        let result = match arms(condition) {
            Some([then, otherwise]) => {
                (if is_negated(node) { otherwise } else { then }).and_then(|it| self.result_of(it))
            }
            None if is_returned(condition) => Some(Vec::new()),
            None => None,
        };
        let table = (alternatives.len() > 1).then_some(node);
        let branch = |keys: Vec<_>| Branch {
            node: condition,
            keys: [keys, others.clone()].concat(),
            subject: Some(subject),
            result: result.clone(),
            table,
        };
        Some(alternatives.into_iter().map(branch).collect())
    }

    fn of_case(&self, node: Node<'a>) -> Option<Vec<Branch<'a>>> {
        let pattern = node.is(CASES).then(|| node.children().next())??;
        let body = node.children().skip(1).filter(|it| !it.is("break_statement")).last();
        let result = body.and_then(|body| self.result_of(body));
        let switch = node.ancestors().take(2).find_map(|it| it.field("subject value condition"));
        let is_list =
            |it: &Node<'_>| it.is("or_pattern union_pattern expression_list switch_label");
        let alternatives = match pattern.all().take(2).find(is_list) {
            Some(list) => list.children().collect(),
            None => vec![pattern],
        };
        let branch = |keys: Node<'a>| Branch {
            node,
            keys: self.literals(keys),
            subject: switch,
            result: result.clone(),
            table: node.parent(),
        };
        // A case that compares is found as a comparison.
        Some(
            alternatives
                .into_iter()
                .filter(|it| !it.is("binary_expression range_pattern"))
                .map(branch)
                .collect(),
        )
    }

    fn of_entry(&self, node: Node<'a>) -> Option<Vec<Branch<'a>>> {
        let is_row = node.is(COLLECTIONS)
            && node.parent().is_some_and(|it| it.is(COLLECTIONS) || it.is("literal_element"));
        let (parts, table) = match node.as_call() {
            Some((name, arguments)) if lists("put insert set entry of", name) => {
                (Vec::from_iter(arguments.children()), node.function().or(node.parent()))
            }
            _ if is_row || node.is("pair keyed_element") => {
                (node.children().collect(), node.parent())
            }
            _ => return None,
        };
        let entry = |row: &[Node<'a>]| {
            let (value, keys) = row.split_last()?;
            // A JavaScript key needs no quotes.
            let key = |key: &Node<'a>| match key.is("property_identifier") {
                true => Some(vec![Literal::Text(key.text().to_owned())]),
                false => self.constant(*key),
            };
            let keys = keys.iter().map(key).collect::<Option<Vec<_>>>()?.concat();
            Some(Branch { node, keys, subject: None, result: Some(self.constant(*value)?), table })
        };
        let width = if node.as_call().is_some() { 2 } else { parts.len().max(1) };
        Some(parts.chunks_exact(width).filter_map(entry).collect())
    }
}

fn is_negated(comparison: Node<'_>) -> bool {
    let operator = comparison.field("operator operators").map(Node::text);
    operator.is_some_and(|it| lists(INEQUALITIES, it) || it == "not in")
}

/// What follows when `condition` holds, and when it does not.
pub(super) fn arms(condition: Node<'_>) -> Option<[Option<Node<'_>>; 2]> {
    let choice = condition.parent()?;
    if choice.is("conditional_expression") {
        let parts = Vec::from_iter(choice.children());
        return (parts.get(1) == Some(&condition))
            .then(|| [parts.first().copied(), parts.get(2).copied()]);
    }
    if choice.is(CONDITIONALS) && choice.field("condition") == Some(condition) {
        return Some([choice.field("consequence"), choice.field("alternative")]);
    }
    // Go's `switch {}` and Rust's guards.
    let case = choice.parent().filter(|it| it.is("expression_case match_arm"))?;
    Some([case.children().last(), None])
}

fn is_returned(node: Node<'_>) -> bool {
    let mut around = node.ancestors().filter(|it| !it.is("expression_list"));
    around
        .next()
        .is_some_and(|it| it.is("return_statement return_expression block") || it.is_function())
}

/// Whether it names a parameter of a function around it, or a variable that one computes.
pub(super) fn uses_variables(node: Node<'_>) -> bool {
    let is_member = |name: Node<'_>| name.source.text[..name.bytes().start].ends_with('.');
    let names = node.all().filter(|it| it.is("identifier self this") && !is_member(*it));
    let is_called = |name: Node<'_>| {
        let after = name.source.text[name.bytes().end..].trim_start();
        after.starts_with(['(', '!']) && !after.starts_with("!=") || after.starts_with("::")
    };
    // Types, modules' members and constants start with a capital.
    let is_variable = |name: Node<'_>| {
        let text = name.text().trim_start_matches('_');
        !text.starts_with(char::is_uppercase)
            && !is_called(name)
            && !lists("nil datetime decimal big", text)
    };
    names.into_iter().any(is_variable)
        || node.all().any(|it| it.is_text() && it.literal().is_none())
}
