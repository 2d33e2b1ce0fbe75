//! Reads one word: its quotes, its expansions and the commands inside them.

use super::Word;
use super::reader::{ListEnd, Read, Reader, UnparsableScript, require};

const QUOTED: char = '\'';
const EXPANDED: char = '$';

/// A word as it was written.
#[derive(Default)]
pub(super) struct WrittenWord {
    /// Its value, if nothing in it expands.
    text: String,
    /// Its bare characters, with [`QUOTED`] or [`EXPANDED`] in place of every other part.
    shape: String,
}

impl WrittenWord {
    fn push_quoted(&mut self, text: impl IntoIterator<Item = char>) {
        self.text.extend(text);
        self.shape.push(QUOTED);
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.shape.contains(QUOTED)
    }

    /// The shape of the value, if this is an assignment.
    pub(super) fn assigned(&self) -> Option<&str> {
        let mut rest = self.after_name()?;
        if rest.starts_with('[') {
            rest = rest.split_once(']')?.1;
        }
        rest.strip_prefix('=').or_else(|| rest.strip_prefix("+="))
    }

    /// Where an assignment may stand, bash reads `name[` to its bracket, through blanks and operators.
    pub(super) fn opens_subscript(&self) -> bool {
        self.after_name().is_some_and(|rest| rest.starts_with('[')) && self.leaves_bracket_open()
    }

    pub(super) fn leaves_bracket_open(&self) -> bool {
        self.shape.chars().fold(0, count_brackets) > 0
    }

    fn after_name(&self) -> Option<&str> {
        self.shape
            .strip_prefix(|c: char| c.is_ascii_alphabetic() || c == '_')
            .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_'))
    }
}

impl From<WrittenWord> for Word {
    fn from(WrittenWord { text, shape }: WrittenWord) -> Self {
        let pair =
            |open, close| shape.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
        let braces = pair('{', '}') && (text.contains(',') || text.contains(".."));
        let tilde = shape.split(['=', ':']).any(|part| part.starts_with('~'));
        if shape.contains([EXPANDED, '*', '?']) || pair('[', ']') || braces || tilde {
            Self::Dynamic
        } else {
            Self::Literal(text)
        }
    }
}

impl Reader<'_> {
    pub(super) fn word(&mut self) -> Read<WrittenWord> {
        require(self.cursor.in_word())?;
        let mut token = WrittenWord::default();
        while self.cursor.in_word() {
            match self.next()? {
                '\\' => token.push_quoted([self.escaped()?]),
                '\'' => {
                    token.push_quoted(self.cursor.raw_until('\'').ok_or(UnparsableScript)?.chars())
                }
                '"' => self.double_quotes(&mut token)?,
                '$' if self.cursor.at("'") || self.cursor.at("\"") => {
                    self.dollar_quotes()?;
                    token.shape.push(EXPANDED);
                }
                '<' | '>' => {
                    self.script.opaque = true;
                    self.cursor.eat("(");
                    require(!self.cursor.at("("))?;
                    self.substitution()?;
                    token.shape.push(EXPANDED);
                }
                c if self.expansion(c)? => token.shape.push(EXPANDED),
                '$' => token.push_quoted(['$']),
                bare => {
                    token.text.push(bare);
                    token.shape.push(bare);
                }
            }
        }
        // `{name}>file` is a redirect that assigns to a variable.
        let names_descriptor = token.shape.starts_with('{') && token.shape.ends_with('}');
        require(!(names_descriptor && matches!(self.cursor.peek(), Some('<' | '>'))))?;
        Ok(token)
    }

    /// All that is left, as the body of a here-document.
    pub(super) fn expanding_text(&mut self) -> Read {
        while let Some(c) = self.cursor.next() {
            if c == '\\' {
                self.escaped()?;
            } else {
                self.expansion(c)?;
            }
        }
        Ok(())
    }

    fn next(&mut self) -> Read<char> {
        self.cursor.next().ok_or(UnparsableScript)
    }

    fn escaped(&mut self) -> Read<char> {
        self.cursor.next_raw().ok_or(UnparsableScript)
    }

    fn double_quotes(&mut self, token: &mut WrittenWord) -> Read {
        token.shape.push(QUOTED);
        loop {
            match self.next()? {
                '"' => return Ok(()),
                '\\' => match self.escaped()? {
                    special @ ('$' | '`' | '"' | '\\') => token.text.push(special),
                    other => token.text.extend(['\\', other]),
                },
                c if self.expansion(c)? => token.shape.push(EXPANDED),
                c => token.text.push(c),
            }
        }
    }

    /// `$'..'` or `$".."`, after the dollar.
    fn dollar_quotes(&mut self) -> Read {
        self.script.opaque = true;
        if self.next()? == '"' {
            return self.double_quotes(&mut WrittenWord::default());
        }
        loop {
            match self.escaped()? {
                '\'' => return Ok(()),
                '\\' => _ = self.escaped()?,
                _ => {}
            }
        }
    }

    /// Reads the expansion that `first` began, if it began one.
    fn expansion(&mut self, first: char) -> Read<bool> {
        match first {
            '`' => self.backticks()?,
            '$' if self.cursor.eat("((") => self.arithmetic()?,
            '$' if self.cursor.eat("(") => self.substitution()?,
            '$' if self.cursor.eat("{") => self.nested(Self::parameter)?,
            '$' if self.cursor.at("[") => return Err(UnparsableScript),
            // Bash's parser and its expander disagree on whether the second dollar starts something.
            '$' if self.cursor.eat("$") => {
                require(!matches!(self.cursor.peek(), Some('(' | '{' | '[' | '\'')))?;
            }
            '$' => {
                let names_parameter = |c: char| c.is_alphanumeric() || "_@*#?-!".contains(c);
                return Ok(self.cursor.peek().is_some_and(names_parameter));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The first backtick closes them, even in quotes. What a backslash means depends on what is around them.
    fn backticks(&mut self) -> Read {
        let source = self.cursor.raw_until('`').ok_or(UnparsableScript)?;
        // Bash goes on after a syntax error in here.
        let is_read = !source.contains('\\')
            && Reader::new(source, self.script, self.depth).commands_until(ListEnd::Input).is_ok();
        self.script.broken |= !is_read;
        Ok(())
    }

    /// The rest of `${..}`.
    fn parameter(&mut self) -> Read {
        self.script.opaque = true;
        // Bash 5.3 runs `${ command; }`.
        require(self.cursor.peek().is_some_and(|c| !" \t\n|(".contains(c)))?;
        let mut open = 0;
        loop {
            require(!self.cursor.at_process_substitution())?;
            match self.next()? {
                '}' => return require(open == 0),
                '\\' => _ = self.escaped()?,
                '\'' => require(self.cursor.raw_until('\'').is_some_and(is_inert))?,
                '"' => self.double_quotes(&mut WrittenWord::default())?,
                c if self.expansion(c)? => {}
                c => open = count_brackets(open, c),
            }
        }
    }

    /// The rest of `((..))`. Bash runs it as two subshells unless the parentheses pair up just so.
    pub(super) fn arithmetic(&mut self) -> Read {
        self.script.opaque = true;
        let start = self.cursor;
        self.nested(Self::parenthesised_expression)?;
        let text = self.cursor.since(start);
        let is_balanced = text.matches('(').count() + 1 == text.matches(')').count();
        require(is_balanced && self.cursor.eat(")"))
    }

    fn parenthesised_expression(&mut self) -> Read {
        loop {
            match self.next()? {
                ')' => return Ok(()),
                '(' => self.nested(Self::parenthesised_expression)?,
                '"' => self.double_quotes(&mut WrittenWord::default())?,
                '\'' | '\\' => return Err(UnparsableScript),
                ' ' | '\t' | '\n' => require(!self.cursor.at("#"))?,
                c => _ = self.expansion(c)?,
            }
        }
    }
}

fn count_brackets(open: usize, c: char) -> usize {
    match c {
        '[' => open + 1,
        ']' => open.saturating_sub(1),
        _ => open,
    }
}

/// Single quotes inside `${..}` quote in some places only. This text runs nothing either way.
fn is_inert(text: &str) -> bool {
    !text.contains(['$', '`', '"', '}', '('])
        && text.split('\\').skip(1).all(|escape| escape.starts_with(['n', 'r', 't']))
}
