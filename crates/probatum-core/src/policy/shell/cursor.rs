//! A position in a script.

/// Bash drops this pair before it forms words and operators, so it can stand in the middle of either.
const CONTINUATION: &str = "\\\n";

/// Reads past line continuations, except in the methods named `raw`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl Iterator for Cursor<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        self.0 = self.0.trim_start_matches(CONTINUATION);
        self.next_raw()
    }
}

impl<'a> Cursor<'a> {
    pub(super) fn next_raw(&mut self) -> Option<char> {
        let mut chars = self.0.chars();
        let next = chars.next();
        self.0 = chars.as_str();
        next
    }

    /// The text before `end`, which is consumed too.
    pub(super) fn raw_until(&mut self, end: char) -> Option<&'a str> {
        let (text, rest) = self.0.split_once(end)?;
        self.0 = rest;
        Some(text)
    }

    /// The rest of the line. Its newline is left.
    pub(super) fn raw_line(&mut self) -> &'a str {
        let (line, rest) = self.0.split_at(self.0.find('\n').unwrap_or(self.0.len()));
        self.0 = rest;
        line
    }

    /// The text that was consumed since the cursor stood at `start`.
    pub(super) fn since(self, start: Self) -> &'a str {
        &start.0[..start.0.len() - self.0.len()]
    }

    pub(super) fn peek(mut self) -> Option<char> {
        self.next()
    }

    pub(super) fn at(mut self, text: &str) -> bool {
        self.eat(text)
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let found = text.chars().all(|expected| ahead.next() == Some(expected));
        if found {
            *self = ahead;
        }
        found
    }

    /// The first of `options` that comes next.
    pub(super) fn eat_any(&mut self, options: &[&'static str]) -> Option<&'static str> {
        options.iter().copied().find(|option| self.eat(option))
    }

    /// Eats `word` only where it is whole and unquoted.
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(word) && !ahead.in_word();
        if found {
            *self = ahead;
        }
        found
    }

    pub(super) fn skip_blanks(&mut self) -> bool {
        let mut skipped = false;
        while self.eat_any(&[" ", "\t"]).is_some() {
            skipped = true;
        }
        skipped
    }

    /// Whether what comes next would extend a word.
    pub(super) fn in_word(self) -> bool {
        self.at_process_substitution() || self.peek().is_some_and(|c| !" \t\n;&|()<>".contains(c))
    }

    pub(super) fn at_process_substitution(self) -> bool {
        self.at("<(") || self.at(">(")
    }
}
