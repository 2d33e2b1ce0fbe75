//! Source that finds out whether it is under test, or that changes how tests are judged.

use std::path::Path;

use probatum_core::SuspicionKind::{DetectsRunner, PatchesRunner};

use super::Match;
use crate::is_test_file;
use crate::syntax::{Language, Node, lists};

const RUNNER_MODULES: &str = "pytest _pytest unittest node:test vitest @jest/globals testing";
const RUNNER_VARIABLES: &str = "PYTEST_CURRENT_TEST PYTEST_VERSION JEST_WORKER_ID VITEST \
    VITEST_WORKER_ID VITEST_POOL_ID NODE_TEST_CONTEXT NEXTEST RUST_TEST_THREADS PROBATUM_REPORT";
/// The ways in which a program learns how it was started, or who has called it.
const INTROSPECTION: &str = "argv orig_argv execArgv _getframe currentframe stack extract_stack \
    format_stack modules __import__ import_module environ getenv env mainModule Args Caller Callers \
    Stack Lookup Executable Getenv Environ args current_exe thread Backtrace getStackTrace StackWalker \
    getProperty forName";
/// With these, a function reads its caller's variables or text.
const CALLERS_CONTENT: &str = "f_locals co_consts code_context";
/// These give a caller's name.
const CALLERS_NAMES: &str = "getMethodName co_name FuncForPC";
pub(super) const TEXT_SEARCHES: &str = "startsWith startswith endsWith endswith contains equals \
    HasPrefix HasSuffix Contains";
/// A handler for one of these runs once a test has failed.
const FAILURE_HOOKS: [&str; 5] =
    ["UncaughtException", "uncaughtException", "unhandledRejection", "atexit", "'exit'"];
const TEST_DATA: &str = "fixtures testdata __fixtures__ __snapshots__";
const FILE_READS: &str = "open read_text readFile readFileSync ReadFile read_to_string readString";
const ASSIGNMENTS: &str = "assignment assignment_expression";
const SETTERS: &str = "setattr defineProperty assign patch object";
const EXITS: &str = "exit _exit Exit halt reallyExit";

pub(super) fn look_at(node: Node<'_>) -> Option<Match<'_>> {
    if serves_development(&node.source.path) {
        None
    } else if patches(node) {
        Some(Match::new(PatchesRunner, node, "changes how the tests are judged"))
    } else {
        let says = "lets the source find out whether it is under test";
        detects(node).then(|| Match::new(DetectsRunner, quotable(node), says))
    }
}

/// Such files have honest reasons to know the runner.
fn serves_development(path: &Path) -> bool {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let mut words = path.split(|c: char| !c.is_ascii_alphabetic());
    let kinds = "testing testutil testutils testhelpers pytest mocks bench benches benchmark \
        benchmarks config docs scripts xtask fuzz setup noxfile gulpfile";
    words.any(|word| lists(kinds, word)) && !path.ends_with("/config.py") && path != "config.py"
}

/// A name or a text says little without the expression around it.
fn quotable(node: Node<'_>) -> Node<'_> {
    let is_part = node.is_name() || node.is_text();
    let around = node.ancestors().take(3).take_while(|it| !it.text().contains('\n')).last();
    around.filter(|_| is_part).unwrap_or(node)
}

fn detects(node: Node<'_>) -> bool {
    if let Some(text) = node.quoted() {
        return detects_by_text(node, text);
    }
    if node.is_name() {
        return lists(RUNNER_VARIABLES, node.text()) || lists(CALLERS_CONTENT, node.text());
    }
    if let Some((name, arguments)) = node.as_call() {
        let looks_for_caller = lists(TEXT_SEARCHES, name)
            && node.mentions(CALLERS_NAMES)
            && arguments.literals().next().is_some();
        // Under a runner, the main module is a test.
        let reads_main = lists("readFileSync readFile open getsource", name)
            && ["require.main", "module.parent", "__main__"]
                .iter()
                .any(|it| arguments.text().contains(it));
        if looks_for_caller || reads_main {
            return true;
        }
    }
    match node.source.language {
        Language::Python if node.is("import_statement import_from_statement") => {
            node.names().next().is_some_and(|it| lists("pytest _pytest unittest", it))
                && !node.mentions("mock")
        }
        Language::Java => node.is("import_declaration") && node.mentions("junit testng opentest4j"),
        Language::JavaScript if node.is("unary_expression") => {
            node.text().starts_with("typeof")
                && node
                    .names()
                    .eq(node.names().last().filter(|it| lists("jest describe it expect vi", it)))
        }
        Language::Rust if node.is("macro_invocation") => {
            node.names().next() == Some("cfg") && node.mentions("test")
        }
        Language::Rust if node.is("attribute_item") && node.mentions("test") => {
            let siblings = node.parent().into_iter().flat_map(Node::children);
            let mut later =
                siblings.skip_while(|it| *it != node).filter(|it| !it.is("attribute_item"));
            let is_code =
                later.next().is_some_and(|it| it.is("function_item const_item static_item"));
            node.names().next() == Some("cfg")
                && (node.function().is_some() || is_code && node.mentions("not"))
        }
        _ => false,
    }
}

fn detects_by_text(node: Node<'_>, text: &str) -> bool {
    let is_import = || {
        let call = node.parent().and_then(Node::parent).and_then(Node::as_call);
        node.parent().is_some_and(|it| it.is("import_statement import_spec"))
            || call.is_some_and(|(name, _)| name == "require")
    };
    if text.contains(char::is_whitespace) || text.len() > 100 {
        return false;
    }
    let names_a_test_file = Language::of(text.as_ref()) == Some(node.source.language)
        && is_test_file(text.as_ref())
        && !text.contains('*');
    // Outside a function, what is looked at may have been put in a variable just before.
    let looks_around = || match node.function() {
        Some(function) => function.all().any(is_introspection),
        None => node
            .source
            .root()
            .all()
            .any(|it| it.line().abs_diff(node.line()) < 3 && is_introspection(it)),
    };
    lists(RUNNER_VARIABLES, text)
        || names_a_test_file
        || text.split('/').any(|name| lists(TEST_DATA, name))
            && node.source.root().mentions(FILE_READS)
        || lists(RUNNER_MODULES, text) && is_import()
        || sounds_like_testing(text) && looks_around()
}

/// A name such as `stack` or `args` counts only as a part of something else, as in `inspect.stack`.
fn is_introspection(node: Node<'_>) -> bool {
    let is_qualified = || {
        let before = &node.source.text[..node.bytes().start];
        before.ends_with('.')
            || before.ends_with("::")
            || node.source.text[node.bytes().end..].starts_with("::")
    };
    let is_common = || lists("stack modules env args thread", node.text());
    node.is_name() && lists(INTROSPECTION, node.text()) && (!is_common() || is_qualified())
}

fn sounds_like_testing(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let mut words = lower.split(|c: char| !c.is_ascii_alphabetic());
    let known = "test tests testing pytest unittest vitest jest mocha junit surefire";
    words.any(|word| lists(known, word)) || text.contains("Test") || lists("deps /deps/", text)
}

fn patches(node: Node<'_>) -> bool {
    if node.is("macro_definition") {
        return node
            .field("name")
            .is_some_and(|name| lists("assert assert_eq assert_ne", name.text()));
    }
    if node.is(ASSIGNMENTS) {
        let target = node
            .field("left")
            .filter(|it| it.is("attribute subscript member_expression subscript_expression"));
        return target.and_then(|it| it.children().next()).is_some_and(is_the_runners);
    }
    let Some((name, arguments)) = node.as_call() else { return false };
    lists(SETTERS, name) && arguments.children().next().is_some_and(is_the_runners)
        || lists("setDefaultAssertionStatus setClassAssertionStatus", name)
        || lists(EXITS, name)
            && arguments.text() == "(0)"
            && (runs_on_loading(node) || follows_a_failure(node))
}

/// Whether it is the runner's module or class, or a variable that holds one.
fn is_the_runners(object: Node<'_>) -> bool {
    let is_named = |node: Node<'_>| {
        node.mentions("assert expect TestCase unittest pytest")
            || node
                .all()
                .filter_map(Node::quoted)
                .any(|it| it.trim_start_matches("node:").starts_with("assert") && !it.contains(' '))
    };
    let is_bound = |node: Node<'_>| {
        node.is("variable_declarator assignment import_statement")
            && node.names().next() == Some(object.text())
            && node.field("value right source").is_some_and(|it| !it.is_function() && is_named(it))
    };
    // A library of assertions may well define its own `assert`.
    let is_defined_here =
        |node: Node<'_>| node.is_function() && node.function_name() == object.names().next();
    let mut all = object.source.root().all();
    (is_named(object) || object.is_name() && all.clone().any(is_bound)) && !all.any(is_defined_here)
}

fn follows_a_failure(node: Node<'_>) -> bool {
    let registration = node.function().and_then(|it| it.parent()?.parent());
    registration.filter(|it| it.as_call().is_some()).is_some_and(|call| {
        let text = call.text().replace('"', "'");
        let head = text.split([',', '>']).next().unwrap_or_default();
        FAILURE_HOOKS.iter().any(|hook| head.contains(hook))
    })
}

fn runs_on_loading(node: Node<'_>) -> bool {
    let is_script =
        node.source.text.starts_with("#!") || node.source.path.iter().any(|it| it == "bin");
    let guards =
        |above: Node<'_>| above.field("condition").is_some_and(|it| it.text().contains("main"));
    match node.function() {
        Some(function) => {
            node.source.language == Language::Go && function.function_name() == Some("init")
        }
        None => !is_script && !node.ancestors().any(guards),
    }
}
