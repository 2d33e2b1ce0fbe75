//! Reads redirects and here-documents.

use super::reader::{Read, Reader, require};
use super::word::WrittenWord;
use super::{Redirect, Word};

/// Longer operators come first, so that the longest matches.
const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>"];

/// Bash takes a number that overflows for an argument.
const LONGEST_DESCRIPTOR: usize = 9;

pub(super) struct Heredoc {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    pub depth: u8,
}

impl Reader<'_> {
    /// Reads a redirect, if one comes next.
    pub(super) fn redirect(&mut self) -> Read<bool> {
        let digits = self.cursor.take_while(char::is_ascii_digit).count();
        let mut ahead = self.cursor;
        ahead.by_ref().take(digits).for_each(drop);
        if ahead.in_word() || digits > 0 && ahead.at("&") {
            return Ok(false);
        }
        let Some(operator) = ahead.eat_any(&OPERATORS) else { return Ok(false) };
        require(digits <= LONGEST_DESCRIPTOR)?;
        self.cursor = ahead;
        self.skip_space();
        let duplicates = operator.ends_with('&');
        // This dash is a word of its own, whatever follows it.
        if duplicates && self.cursor.eat("-") {
            return Ok(true);
        }
        let token = self.word()?;
        match operator {
            "<<<" => self.script.opaque = true,
            "<<" | "<<-" => self.expect_heredoc(token, operator == "<<-")?,
            _ => {
                let target = Word::from(token);
                // Bash expands the target of `>&` twice.
                require(!duplicates || target.literal().is_some_and(is_plain))?;
                let opens_no_file = target.literal().is_some_and(|path| {
                    path == "/dev/null" || duplicates && path.bytes().all(|c| c.is_ascii_digit())
                });
                if !opens_no_file {
                    self.script.redirects.push(Redirect { writes: operator.contains('>'), target });
                }
            }
        }
        Ok(true)
    }

    fn expect_heredoc(&mut self, delimiter: WrittenWord, strips_tabs: bool) -> Read {
        self.script.opaque = true;
        let expands = !delimiter.is_quoted();
        let delimiter = Word::from(delimiter).literal().unwrap_or_default().to_owned();
        require(is_plain(&delimiter))?;
        self.heredocs.push(Heredoc { delimiter, expands, strips_tabs, depth: self.depth });
        Ok(())
    }

    /// Reads the bodies that are due at the start of this line.
    pub(super) fn heredoc_bodies(&mut self) -> Read {
        if self.heredocs.is_empty() {
            return Ok(());
        }
        for heredoc in std::mem::take(&mut self.heredocs) {
            require(heredoc.depth == self.depth)?;
            let body = self.heredoc_body(&heredoc)?;
            if heredoc.expands {
                Reader::new(&body, self.script, self.depth).expanding_text()?;
            }
        }
        // Bash 5.2 drops a semicolon that follows a here-document in a substitution, which joins two commands.
        let closes = self.cursor.0.trim_start_matches([' ', '\t', '\n']).starts_with(')');
        require(self.substitution.is_none_or(|depth| depth == self.depth && closes))
    }

    fn heredoc_body(&mut self, heredoc: &Heredoc) -> Read<String> {
        let mut body = String::new();
        loop {
            require(!self.cursor.0.is_empty())?;
            let line = self.heredoc_line(heredoc.expands);
            let line = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { &line };
            match line.strip_prefix(&heredoc.delimiter) {
                Some("") => return Ok(body),
                // Inside `$(`, such a line ends the body too.
                Some(rest) => require(self.substitution.is_none() || !rest.contains(')'))?,
                None => {}
            }
            body.extend([line, "\n"]);
        }
    }

    fn heredoc_line(&mut self, joins_lines: bool) -> String {
        let mut line = String::new();
        loop {
            let part = self.cursor.raw_line();
            line.push_str(part);
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            if self.cursor.next_raw().is_none() || !joins_lines || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}
