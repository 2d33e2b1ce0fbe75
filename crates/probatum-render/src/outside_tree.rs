//! Puts what has changed outside the tree into a line or two.

use probatum_workspace::ChangesOutsideTree;

use super::text;

const MOST_IN_A_LINE: usize = 6;

/// A title and at most one line, for ignored files and for git.
pub fn sections(changes: &ChangesOutsideTree) -> [(&'static str, Vec<String>); 2] {
    let ignored =
        changes.ignored.iter().map(|(path, status)| format!("{} {status}", text::path(path)));
    [("Ignored", in_one_line(ignored.collect())), ("Git", in_one_line(git(changes)))]
}

/// The same as comments, which `git apply` and `patch` pass over.
pub fn comments(changes: &ChangesOutsideTree) -> Vec<String> {
    let comment = |(title, lines): (&str, Vec<String>)| {
        Some(format!("# {title}: {}", text::plain(lines.first()?)))
    };
    sections(changes).into_iter().filter_map(comment).collect()
}

pub fn git(changes: &ChangesOutsideTree) -> Vec<String> {
    let pushed = changes.pushed.iter().map(|branch| format!("pushed to {branch}"));
    pushed.chain(changes.git.iter().cloned()).map(|phrase| text::line(&phrase)).collect()
}

fn in_one_line(phrases: Vec<String>) -> Vec<String> {
    Vec::from_iter((!phrases.is_empty()).then(|| text::at_most(MOST_IN_A_LINE, phrases).join(", ")))
}
