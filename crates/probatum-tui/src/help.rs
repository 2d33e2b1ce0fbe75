//! What `/help` lists.

use probatum_chat::slash_commands;
use probatum_core::Skill;
use probatum_render::text::{self, FAINT, STRONG, paint};

const WIDEST_PURPOSE: usize = 56;

const KEYS: [(&str, &str); 9] = [
    ("Enter", "send; a working model hears it at its next turn"),
    ("Alt-Enter, Ctrl-J", "begin a new line; so does \\ before Enter"),
    ("@path", "send a file, a listing or an image along; Tab completes"),
    ("!command", "run it yourself, in the sandbox; the model is told"),
    ("Shift-Tab", "go from ask to planning to assisted, also in mid-turn"),
    ("Up, Down", "recall earlier messages"),
    ("Esc", "interrupt"),
    ("Ctrl-O", "unfold the latest call; again for the one before"),
    ("Ctrl-C, Ctrl-D", "clear the draft or interrupt; leave"),
];

pub(crate) fn text(skills: &[Skill]) -> String {
    let commands = (slash_commands::ALL.iter())
        .map(|(name, arguments, purpose)| row(&format!("{name} {arguments}"), purpose));
    let skills = skills.iter().map(|skill| row(&format!("/{}", skill.name), &purpose_of(skill)));
    let keys = KEYS.iter().map(|(key, purpose)| row(key, purpose));
    Vec::from_iter(commands.chain(skills).chain([String::new()]).chain(keys)).join("\n")
}

pub(crate) fn purpose_of(skill: &Skill) -> String {
    text::line(&text::shorten(&skill.description, WIDEST_PURPOSE))
}

fn row(what: &str, purpose: &str) -> String {
    format!("{}  {}", paint(STRONG, format!("{:22}", text::line(what))), paint(FAINT, purpose))
}
