//! Finds the examples in documentation that a runner executes.

use std::path::Path;

use super::{InlineTest, InlineTestKind};

const NOT_RUN: [&str; 6] = ["text", "ignore", "toml", "json", "sh", "console"];

/// One test for each docstring, or one for a whole text file.
pub(super) fn python(file: &Path, text: &str) -> Vec<InlineTest> {
    let is_source = file.extension().is_some_and(|extension| extension == "py");
    let mut scopes: Vec<(usize, String)> = Vec::new();
    let mut found: Vec<(Vec<String>, Vec<&str>)> = Vec::new();
    let mut in_example = false;
    for line in text.lines() {
        let code = line.trim_start();
        let opened = code.trim_start_matches(['r', '"', '\'']);
        if opened.starts_with(">>>") || in_example && !code.is_empty() && !code.starts_with("```") {
            let line = if opened.starts_with(">>>") { opened } else { code };
            let closed =
                ["\"\"\"", "'''"].iter().find_map(|quotes| line.trim_end().strip_suffix(quotes));
            let owner: Vec<_> = scopes.iter().map(|(_, name)| name.clone()).collect();
            match found.last_mut() {
                Some((last, lines)) if *last == owner => lines.push(closed.unwrap_or(line)),
                _ => found.push((owner, vec![closed.unwrap_or(line)])),
            }
            in_example = closed.is_none();
            continue;
        }
        in_example = false;
        let defined =
            ["def ", "async def ", "class "].iter().find_map(|keyword| code.strip_prefix(keyword));
        if let Some(name) =
            defined.filter(|_| is_source).and_then(|rest| rest.split(['(', ':', '[']).next())
        {
            let indent = line.len() - code.len();
            scopes.retain(|(outer, _)| *outer < indent);
            scopes.push((indent, name.trim().to_owned()));
        }
    }
    let kind = InlineTestKind::PythonDoctest;
    found
        .into_iter()
        .map(|(owner, lines)| InlineTest::of_lines(file, kind, owner, &lines))
        .collect()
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
