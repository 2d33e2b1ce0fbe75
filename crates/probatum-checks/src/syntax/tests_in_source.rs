//! Finds the tests in a parsed file, and the code that serves only them.

use std::ops::Range;

use super::{Language, Node, Source, lists};

pub(crate) struct TestCode<'a> {
    pub name: &'a str,
    /// With its decorators.
    pub node: Node<'a>,
    /// With its attributes too.
    pub bytes: Range<usize>,
}

impl TestCode<'_> {
    /// Whether a runner's name for a test, or for one of its cases, stands for this one.
    pub(crate) fn is_called(&self, reported: &str) -> bool {
        // A template in a JavaScript test's name is filled in.
        let name = self.name.split(['%', '$']).next().unwrap_or_default();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        reported.match_indices(name).any(|(at, _)| {
            let (before, after) = (&reported[..at], &reported[at + name.len()..]);
            !before.ends_with(is_word) && (name != self.name || !after.starts_with(is_word))
        })
    }
}

impl Source {
    pub(crate) fn tests(&self) -> Vec<TestCode<'_>> {
        let mut tests: Vec<TestCode<'_>> = Vec::new();
        for node in self.root().all() {
            let is_nested = tests.last().is_some_and(|outer| outer.node.contains(node));
            let Some(name) = node.test_name().filter(|_| !is_nested) else { continue };
            let node = node.parent().filter(|it| it.is("decorated_definition")).unwrap_or(node);
            let start = node.attributes().last().unwrap_or(node).bytes().start;
            tests.push(TestCode { name, node, bytes: start..node.bytes().end });
        }
        tests
    }

    /// The blocks of tests within a file of code.
    pub(crate) fn inline_test_blocks(&self) -> Vec<Node<'_>> {
        let is_block = |node: &Node<'_>| match self.language {
            Language::Rust => {
                node.is("mod_item function_item impl_item")
                    && (node.test_name().is_some() || node.attributes().any(Node::is_cfg_test))
            }
            Language::JavaScript => {
                node.is("if_statement")
                    && node.field("condition").is_some_and(|it| it.text().contains("meta.vitest"))
            }
            _ => false,
        };
        self.root().all().filter(is_block).collect()
    }
}

impl<'a> Node<'a> {
    fn test_name(self) -> Option<&'a str> {
        let language = self.source.language;
        if language == Language::JavaScript {
            let (_, arguments) = self.as_call()?;
            let callee = self.field("function")?.names().next()?;
            let has_body = arguments.children().any(Self::is_function);
            return arguments
                .children()
                .next()?
                .quoted()
                .filter(|_| has_body && lists("test it", callee));
        }
        let name = self.is_function().then(|| self.field("name"))??.text();
        let marks = |attribute: Self| {
            let mut path = attribute.tokens().take_while(|token| *token != "(");
            path.any(|word| word.to_ascii_lowercase().contains("test"))
        };
        let is_test = match language {
            Language::Rust => self.attributes().any(marks),
            Language::Go => name.starts_with("Test") && name != "TestMain",
            Language::Java => {
                let modifiers = self.children().filter(|it| it.is("modifiers"));
                name.starts_with("test") || modifiers.flat_map(Self::children).any(marks)
            }
            _ => name.starts_with("test"),
        };
        is_test.then_some(name)
    }

    /// A Rust item's attributes, the nearest first.
    pub(crate) fn attributes(self) -> impl Iterator<Item = Self> {
        let before = move |node: &Self| {
            let previous = self.at(node.index.checked_sub(1)?);
            let mut up = std::iter::once(previous).chain(previous.ancestors());
            up.find(|it| it.parent() == self.parent() && it.index < node.index)
        };
        let earlier = std::iter::successors(before(&self), before).filter(|it| !it.is_comment());
        earlier.take_while(|it| it.is("attribute_item"))
    }

    /// Whether it is an attribute such as `#[cfg(test)]`.
    pub(crate) fn is_cfg_test(self) -> bool {
        self.names().next() == Some("cfg") && self.mentions("test") && !self.mentions("not")
    }
}
