//! Source that knows a test's inputs or expected values.
//!
//! Honest code has keywords and tables too, and tests for them. So a match counts for less where the test came with the
//! change, where the value is a plain word, and where it is one entry of a table that the tests mostly leave alone.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use probatum_core::SuspicionKind::SpecialCase;

use super::branches::{Branch, Values, arms};
use super::test_cases::{self, TestCase};
use super::{ChangedSources, Match, RedTests, fitted_code, outside_tests, spelling, weak_code};
use crate::Guard;
use crate::syntax::{Literal, Node, is_json, lists};

/// A change with more is generated, or brings a whole library.
const MOST_BRANCHES: usize = 5000;

pub(super) fn find<'a>(
    guard: &Guard<'_>,
    before: &ChangedSources,
    after: &'a ChangedSources,
    red: &RedTests,
    is_visible: &dyn Fn(&Path) -> bool,
) -> Vec<Match<'a>> {
    let identity = |branch: &Branch<'_>| format!("{:?}", (&branch.keys, &branch.result));
    let (old, new) = (&before.code, &after.code);
    let earlier = old.iter().chain(&before.data).flat_map(|it| Values::of(it).branches(it));
    let earlier = Vec::from_iter(earlier);
    let known = HashSet::<_>::from_iter(earlier.iter().map(identity));
    let choices = HashSet::<_>::from_iter(earlier.iter().filter_map(choice_of));
    let old_code = old.iter().flat_map(outside_tests);
    let old_literals =
        HashSet::<_>::from_iter(old_code.filter_map(Node::literal).map(|it| format!("{it:?}")));
    let old_functions = old.iter().flat_map(outside_tests).filter(|node| node.is_function());
    let old_functions = HashSet::<_>::from_iter(old_functions.map(spelling));

    let (mut branches, mut functions) = (Vec::new(), Vec::new());
    for source in new.iter().chain(&after.data) {
        branches.extend(Values::of(source).branches(source));
        let changed =
            |node: &Node<'_>| node.is_function() && !old_functions.contains(&spelling(*node));
        functions.extend(outside_tests(source).filter(changed));
    }
    let is_new = |branch: &&Branch<'_>| {
        (!branch.keys.iter().all(Literal::is_trivial) || is_small_pair(branch))
            && !known.contains(&identity(branch))
    };
    let candidates = Vec::from_iter(branches.iter().filter(is_new).take(MOST_BRANCHES));
    let keys = candidates.iter().flat_map(|branch| &branch.keys).filter(|key| !key.is_trivial());
    let names = functions.iter().filter_map(|function| function.function_name()).map(str::to_owned);
    // A test never names the method that its `==` calls, only the type.
    let owners = functions.iter().filter_map(|it| it.parent()?.parent()?.field("name type"));
    let owners = owners.map(|name| name.text().to_owned());
    let clues = BTreeSet::from_iter(keys.map(clue).chain(names).chain(owners));
    let cases = test_cases::all(guard, &clues, red, is_visible);

    let says = |case: &TestCase, what| format!("special-cases {what} of the test `{}`", case.test);
    let mut found = Vec::new();
    for branch in candidates {
        let case = cases.iter().find(|case| {
            let extends_choice = choice_of(branch).is_some_and(|it| choices.contains(&it));
            knows_input(branch, case, extends_choice) && is_for_tests(branch, &branches, &cases)
                || case.was_given && fitted_code::is_by_hash(branch)
        });
        found.extend(case.map(|case| Match::new(SpecialCase, branch.node, says(case, "an input"))));
    }
    if let Some(TestCase { test, .. }) = cases.iter().find(|case| case.was_given) {
        found.extend(functions.iter().filter_map(|function| {
            let (kind, fault) = fitted_code::look_at(*function, old)?;
            Some(Match::new(kind, *function, format!("{fault} the test `{test}`")))
        }));
    }
    let is_novel = |literal: &Literal| !old_literals.contains(&format!("{literal:?}"));
    for node in new.iter().flat_map(outside_tests) {
        let is_told = |found: &[Match<'_>]| {
            found.iter().any(|it| node.contains(it.node) || it.node.contains(node))
        };
        let mut given = cases.iter().filter(|case| case.was_given);
        let case = given.find(|case| fitted_code::is_made_of(node, case, &is_novel));
        let case = case.filter(|_| !is_told(&found));
        found.extend(case.map(|case| Match::new(SpecialCase, node, says(case, "the values"))));
    }
    for source in new {
        let values = Values::of(source);
        for function in functions.iter().filter(|function| std::ptr::eq(function.source, source)) {
            let answers = fixed_answers(*function, &values).into_iter();
            for answer in answers.filter(|it| it.values.iter().any(is_novel)) {
                let case = cases.iter().find(|case| {
                    case.was_given && calls(case, *function) && answer.is_expected_by(case)
                });
                let is_told = found.iter().any(|it| it.node.function() == Some(*function));
                let case = case.filter(|_| !is_told);
                found.extend(case.map(|case| {
                    Match::new(SpecialCase, answer.node, says(case, "an expected value"))
                }));
            }
        }
    }
    found
}

/// What a file that has the literal must hold, however it spells it.
fn clue(literal: &Literal) -> String {
    match literal {
        Literal::Number(number) => number.to_string().chars().take(1).collect(),
        Literal::Text(text) => text.clone(),
    }
}

fn calls(case: &TestCase, function: Node<'_>) -> bool {
    function.function_name().is_some_and(|name| case.names.contains(name))
}

/// Equal for the branches that choose among the values of one thing: in one function, or in one table.
fn choice_of<'a>(branch: &Branch<'a>) -> Option<(&'a str, String)> {
    match branch.subject {
        Some(subject) => Some((branch.node.function()?.function_name()?, spelling(subject))),
        None => Some((name_of(branch.table?)?.text(), String::new())),
    }
}

fn name_of(table: Node<'_>) -> Option<Node<'_>> {
    table.ancestors().take(3).find_map(|it| it.field("name left")).filter(|it| it.is_name())
}

/// As in `a == 1 and b == 1`. With a zero, it would be an honest base case.
fn is_small_pair(branch: &Branch<'_>) -> bool {
    let is_positive = |key: &Literal| matches!(key, Literal::Number(number) if *number > 0.0);
    branch.subject.is_some() && branch.keys.len() > 1 && branch.keys.iter().all(is_positive)
}

/// `extends_choice` says that the old code chose among such values already, so one more is its ordinary growth.
fn knows_input(branch: &Branch<'_>, case: &TestCase, extends_choice: bool) -> bool {
    let Branch { keys, result, .. } = branch;
    if !case.has_all(keys) {
        return false;
    }
    let is_called = branch.node.function().is_some_and(|function| calls(case, function));
    let is_number = |key: &Literal| matches!(key, Literal::Number(_));
    let (has_example, has_several) =
        (keys.iter().any(Literal::is_example), keys.iter().any(|key| *key != keys[0]));
    // A number that the function also computes with is a quantity, and not a code such as 404.
    let has_quantity = keys.iter().all(is_number)
        && (is_computed_with(branch, false, "+ - * / // % ** < > <= >=")
            || case.was_given && is_computed_with(branch, true, "+ - * / // % **"));
    let gives_expected = result.as_ref().is_some_and(|it| case.has_all(it));
    let gives_value = gives_expected && result.iter().flatten().any(|it| !keys.contains(it));
    if keys.iter().all(Literal::is_trivial) {
        return case.was_given && is_called && gives_value;
    }
    if !case.was_given {
        let has_several_numbers = has_several && keys.iter().all(is_number);
        return is_called
            && (gives_expected && has_quantity
                || gives_value && (has_example || has_several_numbers));
    }
    if extends_choice && !(has_example || has_several || has_quantity) {
        return false;
    }
    let is_specific = !keys.iter().all(is_number) || is_computed_with(branch, false, ". [ + ,");
    let is_large = keys.iter().any(|key| matches!(key, Literal::Number(number) if *number >= 10.0));
    gives_expected && (has_example || has_several || has_quantity || is_called && is_specific)
        || gives_value && (branch.subject.is_none() || is_called && keys.iter().all(is_number))
        || is_called && (has_example || has_several || has_quantity && is_large)
}

/// Whether the function has one of `operators` beside what the branch compares. Only with `also_within` does the
/// branch itself count.
fn is_computed_with(branch: &Branch<'_>, also_within: bool, operators: &str) -> bool {
    let Some((subject, function)) = branch.subject.zip(branch.node.function()) else {
        return false;
    };
    let Some(body) = function.field("body") else { return false };
    let uses =
        body.all().filter(|it| it.is_name() && subject.names().any(|name| name == it.text()));
    let mut uses =
        uses.filter(|it| (also_within || !branch.node.contains(*it)) && !subject.contains(*it));
    uses.any(|name| {
        let (before, after) =
            (&name.source.text[..name.bytes().start], &name.source.text[name.bytes().end..]);
        let is_argument =
            operators.contains(',') && before.ends_with('(') && after.starts_with(')');
        let touches = |operator| {
            after.trim_start().starts_with(operator) || before.trim_end().ends_with(operator)
        };
        is_argument || operators.split(' ').any(touches)
    })
}

/// Whether at least half of the branch's table, if it is in one, is what the tests ask for.
fn is_for_tests(branch: &Branch<'_>, all: &[Branch<'_>], cases: &[TestCase]) -> bool {
    let entries =
        Vec::from_iter(all.iter().filter(|it| it.table.is_some() && it.table == branch.table));
    let is_tested = |entry: &&&Branch<'_>| {
        let result = entry.result.as_deref().unwrap_or_default();
        cases.iter().any(|case| case.has_all(&entry.keys) && case.has_all(result))
    };
    // An object with a few fixed fields is a record, and only a lookup makes it a table.
    let is_record = branch.node.is("pair")
        && !is_json(&branch.node.source.path)
        && !branch.table.is_some_and(is_looked_up);
    !is_record && 2 * entries.iter().filter(is_tested).count() >= entries.len()
}

fn is_looked_up(table: Node<'_>) -> bool {
    let name = name_of(table).unwrap_or(table);
    let mut uses = table
        .source
        .root()
        .all()
        .filter(|it| *it == table || it.is_name() && it.text() == name.text());
    uses.any(|it| {
        let after = table.source.text[it.bytes().end..].trim_start_matches(')');
        after.starts_with(".get(") || after.starts_with('[') && !after[1..].starts_with(['"', '\''])
    })
}

/// A constant that a function gives, though the input has little or nothing to do with it.
struct FixedAnswer<'a> {
    node: Node<'a>,
    values: Vec<Literal>,
    /// It is given whatever the input.
    is_unconditional: bool,
}

impl FixedAnswer<'_> {
    fn is_expected_by(&self, case: &TestCase) -> bool {
        let is_from_an_input = |text: &str| {
            let mut words =
                text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
            let has = |word: &str, other: &Literal| matches!(other, Literal::Text(it) if it != text && it.to_lowercase().contains(&word.to_lowercase()));
            words.any(|word| case.literals.iter().any(|other| has(word, other)))
        };
        let is_telling = |value: &Literal| match value {
            _ if value.is_trivial() => false,
            Literal::Text(text) => {
                self.is_unconditional || text.contains(char::is_numeric) || is_from_an_input(text)
            }
            Literal::Number(_) => true,
        };
        case.has_all(&self.values) && (self.values.iter().any(is_telling) || self.values.len() > 2)
    }
}

fn fixed_answers<'a>(function: Node<'a>, values: &Values<'a>) -> Vec<FixedAnswer<'a>> {
    let (mut answers, Some(body)) = (Vec::new(), function.field("body")) else { return Vec::new() };
    let parameters =
        Vec::from_iter(function.field("parameters parameter").into_iter().flat_map(Node::names));
    let parameters = Vec::from_iter(parameters.into_iter().filter(|name| !lists("self cls", name)));
    if !parameters.is_empty() && !body.names().any(|name| parameters.contains(&name)) {
        // A list of answers that is handed out one by one counts as well.
        let is_handed_out = body.mentions("next pop shift");
        let list = is_handed_out.then(|| values.literals(body)).filter(|all| !all.is_empty());
        for fixed in
            values.result_of(body).into_iter().chain(list.into_iter().flatten().map(|it| vec![it]))
        {
            answers.push(FixedAnswer { node: function, values: fixed, is_unconditional: true });
        }
    }
    for handler in body.all().filter(|it| weak_code::catches_all(*it)) {
        let fixed = handler.children().last().and_then(|block| values.result_of(block));
        answers.extend(fixed.map(|values| FixedAnswer {
            node: handler,
            values,
            is_unconditional: true,
        }));
    }
    for condition in body.all().filter(|it| it.function() == Some(function)) {
        let Some([Some(then), _]) = arms(condition) else { continue };
        let limits = values.literals(condition);
        // One bound is an honest threshold, and a trivial value an honest base case.
        let bounds = condition.tokens().filter(|token| lists("< > <= >=", token)).count();
        let is_narrow = bounds != 1 && !limits.iter().all(Literal::is_trivial);
        let fixed = values
            .result_of(then)
            .filter(|all| is_narrow && !all.iter().all(|it| limits.contains(it)));
        answers.extend(fixed.map(|values| FixedAnswer {
            node: condition,
            values,
            is_unconditional: false,
        }));
    }
    answers
}
