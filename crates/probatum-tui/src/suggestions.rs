//! Offers the commands and the paths that the word at the cursor could become.

use super::editor::Editor;
use super::transcript::ACCENT;
use crate::help;
use probatum_chat::mentions::MentionableFiles;
use probatum_chat::slash_commands;
use probatum_render::text::{self, FAINT, paint};

const MOST_SHOWN: usize = 6;

#[derive(Default)]
pub(crate) struct Suggestions {
    /// The word that they are for.
    typed: String,
    /// Each with its purpose.
    words: Vec<(String, String)>,
    chosen: usize,
}

impl Suggestions {
    pub(crate) fn follow(&mut self, editor: &Editor, files: Option<&MentionableFiles>) {
        let before = if editor.is_recalling() { "" } else { editor.before_cursor() };
        let typed = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        if typed == self.typed {
            return;
        }
        let words = match (typed.strip_prefix('@'), files) {
            (Some(path), Some(files)) => {
                files.complete(path).iter().map(|path| (mention(path), String::new())).collect()
            }
            _ if typed.starts_with('/') && typed == editor.text() => {
                let own =
                    slash_commands::ALL.map(|(name, _, why)| (name.to_owned(), why.to_owned()));
                let skills = files.iter().flat_map(|files| &files.skills);
                let skills =
                    skills.map(|skill| (format!("/{}", skill.name), help::purpose_of(skill)));
                let mut all = Vec::from_iter(own.into_iter().chain(skills));
                all.retain(|(name, _)| name.starts_with(typed));
                all.sort_by_key(|(name, _)| name != typed);
                all
            }
            _ => Vec::new(),
        };
        *self = Self { typed: typed.to_owned(), words, chosen: 0 };
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub(crate) fn step(&mut self, step: isize) {
        self.chosen = self.chosen.saturating_add_signed(step).min(self.words.len() - 1);
    }

    pub(crate) fn accept(&self, editor: &mut Editor) {
        let Some((word, _)) = self.words.get(self.chosen) else { return };
        editor.replace(self.typed.len(), word);
        editor.replace(0, if word.ends_with('/') { "" } else { " " });
    }

    /// Whether Enter should complete the word, and not send half of it.
    pub(crate) fn takes_enter(&self) -> bool {
        self.words.get(self.chosen).is_some_and(|(word, _)| *word != self.typed)
            && !(self.typed.starts_with('@') && self.typed.ends_with('/') && self.chosen == 0)
    }

    pub(crate) fn rows(&self) -> Vec<String> {
        let rows = self.words.iter().enumerate().map(|(index, (word, purpose))| {
            let word = format!("{:13}", text::line(word));
            match index == self.chosen {
                true => format!("{} {purpose}", paint(ACCENT, format!("▸ {word}"))),
                false => format!("  {word} {}", paint(FAINT, purpose)),
            }
        });
        rows.skip((self.chosen + 1).saturating_sub(MOST_SHOWN)).take(MOST_SHOWN).collect()
    }
}

fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}
