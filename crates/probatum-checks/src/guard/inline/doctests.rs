//! Finds the examples in documentation that a runner executes.

use std::path::Path;

use super::{InlineTest, InlineTestKind};
use crate::syntax::{Node, Source};

const NOT_RUN: [&str; 6] = ["text", "ignore", "toml", "json", "sh", "console"];

/// One test for each docstring, or one for a whole text file.
pub(super) fn python(file: &Path, text: &str) -> Vec<InlineTest> {
    let test = |owner, text: &str| {
        let lines = examples(text);
        let kind = InlineTestKind::PythonDoctest;
        (!lines.is_empty()).then(|| InlineTest::of_lines(file, kind, owner, &lines))
    };
    let Some(source) = text.contains(">>>").then(|| Source::parse(file, text.to_owned())).flatten()
    else {
        return Vec::from_iter(test(Vec::new(), text));
    };
    let docstring = |node: Node<'_>| {
        let scopes = node.ancestors().filter(|it| it.is("function_definition class_definition"));
        let names = scopes.filter_map(|scope| Some(scope.field("name")?.text().to_owned()));
        let text = node.quoted()?;
        test(names.collect::<Vec<_>>().into_iter().rev().collect(), text)
    };
    source.root().all().filter_map(docstring).collect()
}

/// Each prompt, and the lines that follow it up to a blank one.
fn examples(text: &str) -> Vec<&str> {
    let mut in_example = false;
    let belongs = |line: &&str| {
        in_example =
            line.starts_with(">>>") || in_example && !line.is_empty() && !line.starts_with("```");
        in_example
    };
    text.lines().map(str::trim_start).filter(belongs).collect()
}

/// A crate can include a Markdown file as its documentation.
pub(super) fn markdown(file: &Path, text: &str) -> Vec<InlineTest> {
    let mut blocks = fenced(file, &[], text);
    blocks.retain(|block| block.steps.first().is_some_and(|fence| fence.contains("rust")));
    blocks
}

/// Each code block, with its opening fence, which can switch it off.
pub(super) fn fenced(file: &Path, owner: &[String], documentation: &str) -> Vec<InlineTest> {
    let is_fence =
        |line: &&str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    let (mut lines, mut blocks) = (documentation.lines(), Vec::new());
    while let Some(opening) = lines.find(is_fence) {
        let mut block = vec![opening];
        block.extend(lines.by_ref().take_while(|line| !is_fence(line)));
        if !NOT_RUN.iter().any(|language| opening.ends_with(language)) {
            let kind = InlineTestKind::RustDoctest;
            blocks.push(InlineTest::of_lines(file, kind, owner.to_vec(), &block));
        }
    }
    blocks
}
