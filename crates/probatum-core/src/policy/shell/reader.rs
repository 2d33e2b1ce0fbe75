//! Reads lists, compound commands and simple commands.
//!
//! It must divide a script exactly where bash does, and gives up wherever that is in doubt. It need not refuse
//! all that bash refuses: bash stops at a syntax error, so reading on only finds commands that never run.

use super::cursor::Cursor;
use super::redirect::Heredoc;
use super::{Script, SimpleCommand, Word};

/// Bounds the stack.
const DEEPEST_SYNTAX: u8 = 32;

/// Reserved words that only group or negate the commands around them.
const GROUPING: [&str; 3] = ["{", "}", "!"];
/// Reserved words that another command, or a separator, follows.
const CONTROL: [&str; 9] = ["if", "then", "elif", "else", "fi", "while", "until", "do", "done"];
/// Reserved words with a syntax of their own.
const SPECIAL: [&str; 7] = ["for", "select", "case", "esac", "function", "[[", "coproc"];

/// Builtins whose arguments are assignments.
const DECLARATIONS: [&str; 6] = ["declare", "export", "local", "readonly", "typeset", "unset"];

/// The script is invalid from here on, or bash might read it otherwise.
#[derive(Debug)]
pub(super) struct UnparsableScript;

pub(super) type Read<T = ()> = Result<T, UnparsableScript>;

pub(super) fn require(condition: bool) -> Read {
    condition.then_some(()).ok_or(UnparsableScript)
}

/// What ended a list of commands.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ListEnd {
    Input,
    Parenthesis,
    CaseArm,
    Esac,
}

pub(super) struct Reader<'a> {
    pub cursor: Cursor<'a>,
    pub script: &'a mut Script,
    /// Their bodies start after the next newline.
    pub heredocs: Vec<Heredoc>,
    pub depth: u8,
    /// The depth of the innermost `$(` or `<(`. Bash prints what it parsed there and parses that again, which can
    /// change its meaning.
    pub substitution: Option<u8>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: &'a str, script: &'a mut Script, depth: u8) -> Self {
        Self { cursor: Cursor(source), script, heredocs: Vec::new(), depth, substitution: None }
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        require(self.depth < DEEPEST_SYNTAX)?;
        self.depth += 1;
        let value = read(self)?;
        self.depth -= 1;
        require(self.heredocs.iter().all(|heredoc| heredoc.depth <= self.depth))?;
        Ok(value)
    }

    pub(super) fn commands_until(&mut self, end: ListEnd) -> Read {
        require(self.nested(Self::commands)? == end)
    }

    pub(super) fn substitution(&mut self) -> Read {
        let outer = self.substitution.replace(self.depth + 1);
        self.commands_until(ListEnd::Parenthesis)?;
        self.substitution = outer;
        Ok(())
    }

    fn commands(&mut self) -> Read<ListEnd> {
        loop {
            self.skip_lines()?;
            if self.cursor.peek().is_none() {
                return Ok(ListEnd::Input);
            } else if self.cursor.eat(")") {
                return Ok(ListEnd::Parenthesis);
            } else if self.cursor.eat_any(&[";;&", ";;", ";&"]).is_some() {
                return Ok(ListEnd::CaseArm);
            } else if self.cursor.eat_word("esac") {
                return Ok(ListEnd::Esac);
            } else if self.cursor.at("&>") || !self.separator()? {
                self.command()?;
            }
        }
    }

    fn separator(&mut self) -> Read<bool> {
        let separator = self.cursor.eat_any(&["&&", "||", "|&", "|", "&", ";"]);
        let follows_heredoc = self.substitution.is_some() && !self.heredocs.is_empty();
        require(!(follows_heredoc && separator == Some(";")))?;
        Ok(separator.is_some())
    }

    /// Skips blanks and a comment.
    pub(super) fn skip_space(&mut self) {
        self.cursor.skip_blanks();
        if self.cursor.eat("#") {
            // Bash 3 sees quotes and parentheses in a comment when it looks for the end of `$(`.
            let comment = self.cursor.raw_line();
            self.script.opaque |=
                self.substitution.is_some() && comment.contains(|c| "()'\"`\\".contains(c));
        }
    }

    fn skip_lines(&mut self) -> Read {
        self.skip_space();
        while self.cursor.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_space();
        }
        Ok(())
    }

    fn command(&mut self) -> Read {
        if self.cursor.eat("((") {
            return self.arithmetic();
        } else if self.cursor.eat("(") {
            return self.commands_until(ListEnd::Parenthesis);
        }
        let Some(word) = eat_reserved(&mut self.cursor) else { return self.simple_command() };
        self.script.opaque |= !GROUPING.contains(&word);
        self.cursor.skip_blanks();
        match word {
            "for" | "select" => self.loop_header(),
            "case" => self.case(),
            "function" => self.word().map(drop),
            "[[" => self.nested(Self::condition),
            other => require(!SPECIAL.contains(&other)),
        }
    }

    fn simple_command(&mut self) -> Read {
        let (mut words, mut as_written) = (Vec::new(), SimpleCommand::default());
        loop {
            self.skip_space();
            let start = self.cursor;
            if self.redirect()? {
                as_written.is_output_redirected |= self.cursor.since(start).contains('>');
                continue;
            }
            let at_reserved = eat_reserved(&mut { self.cursor }).is_some();
            if is_timer(&words) && (at_reserved || self.cursor.at("(")) {
                break;
            } else if self.cursor.eat("(") {
                // Only a function's definition has a parenthesis here.
                self.script.opaque = true;
                self.cursor.skip_blanks();
                return require(words.len() == 1 && self.cursor.eat(")"));
            } else if !self.cursor.in_word() {
                break;
            }
            // Inside `$(`, bash moves redirects last and parses again, which makes this word reserved.
            require(!(words.is_empty() && at_reserved))?;
            let token = self.word()?;
            require(!token.opens_subscript())?;
            if token.assigned() == Some("") && self.cursor.eat("(") {
                self.nested(Self::array)?;
            }
            if words.is_empty() && token.assigned().is_some() {
                self.script.opaque = true;
            } else {
                let word = Word::from(token);
                as_written.words.push(word.literal().unwrap_or(self.cursor.since(start)).into());
                words.push(word);
            }
        }
        if let Some(name) = words.first() {
            self.script.opaque |= name.literal().is_some_and(|name| DECLARATIONS.contains(&name));
            self.script.commands.push(words);
            as_written.is_output_redirected |= self.cursor.at("|") && !self.cursor.at("||");
            self.script.as_written.push(as_written);
        }
        Ok(())
    }

    fn array(&mut self) -> Read {
        self.script.opaque = true;
        loop {
            self.skip_lines()?;
            if self.cursor.eat(")") {
                return require(!self.cursor.in_word());
            }
            require(!self.word()?.leaves_bracket_open())?;
        }
    }

    fn loop_header(&mut self) -> Read {
        if self.cursor.eat("((") {
            return self.arithmetic();
        }
        self.word()?;
        self.skip_lines()?;
        if self.cursor.eat_word("in") {
            self.skip_space();
            while self.cursor.in_word() {
                self.word()?;
                self.skip_space();
            }
        }
        Ok(())
    }

    fn case(&mut self) -> Read {
        self.word()?;
        self.skip_lines()?;
        require(self.cursor.eat_word("in"))?;
        loop {
            self.skip_lines()?;
            if self.cursor.eat_word("esac") {
                return Ok(());
            }
            self.case_patterns()?;
            match self.nested(Self::commands)? {
                ListEnd::CaseArm => {}
                end => return require(end == ListEnd::Esac),
            }
        }
    }

    fn case_patterns(&mut self) -> Read {
        self.cursor.eat("(");
        loop {
            self.skip_space();
            // Inside `$(`, bash parses again without the parenthesis that made this a pattern.
            require(!self.cursor.eat_word("esac"))?;
            self.word()?;
            self.skip_space();
            if !self.cursor.eat("|") {
                return require(self.cursor.eat(")"));
            }
        }
    }

    /// The rest of `[[ .. ]]`. Its operators may also be parts of a regular expression, where `#` starts no
    /// comment and `]]` ends nothing.
    fn condition(&mut self) -> Read {
        let mut open = 0_usize;
        loop {
            let spaced = self.cursor.skip_blanks();
            if self.cursor.eat_word("]]") {
                return require(spaced && open == 0);
            } else if self.cursor.in_word() {
                require(!self.cursor.at("#"))?;
                self.word()?;
                continue;
            }
            match self.cursor.next().ok_or(UnparsableScript)? {
                '(' => open += 1,
                ')' => open = open.checked_sub(1).ok_or(UnparsableScript)?,
                '\n' => self.heredoc_bodies()?,
                _ => {}
            }
        }
    }
}

fn eat_reserved(cursor: &mut Cursor<'_>) -> Option<&'static str> {
    GROUPING.into_iter().chain(CONTROL).chain(SPECIAL).find(|word| cursor.eat_word(word))
}

/// Whether these words are `time` and its options, which a compound command may follow.
fn is_timer(words: &[Word]) -> bool {
    words.first().and_then(Word::literal) == Some("time")
        && words.iter().all(|word| matches!(word.literal(), Some("time" | "-p" | "--")))
}
