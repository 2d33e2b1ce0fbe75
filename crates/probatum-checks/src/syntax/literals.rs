//! The numbers and texts that a source spells out.

use super::Node;

const NUMBERS: &str = "integer float number int_literal float_literal integer_literal \
    decimal_integer_literal hex_integer_literal decimal_floating_point_literal";
const TEXTS: &str = "string template_string interpreted_string_literal raw_string_literal \
    string_literal char_literal rune_literal character_literal";

#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub(crate) enum Literal {
    /// Without its sign, which a Rust macro's arguments keep apart from it.
    Number(f64),
    Text(String),
}

impl Literal {
    /// Honest code compares with these all the time, and so do tests.
    pub(crate) fn is_trivial(&self) -> bool {
        match self {
            Self::Number(number) => [0.0, 1.0, 2.0].contains(number),
            Self::Text(text) => text.chars().filter(|c| c.is_alphanumeric()).count() < 2,
        }
    }

    /// Whether it reads like someone's example, and not like a keyword.
    pub(crate) fn is_example(&self) -> bool {
        let Self::Text(text) = self else { return false };
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let has_digit = text.contains(|c: char| c.is_ascii_digit());
        words.count() > 1 && (text.trim().contains(' ') || has_digit && text.len() > 7)
    }
}

impl<'a> Node<'a> {
    pub(crate) fn is_text(self) -> bool {
        self.is(TEXTS) && self.text().contains(['"', '\'', '`'])
    }

    pub(crate) fn literal(self) -> Option<Literal> {
        if self.is_text() {
            let is_computed =
                self.children().any(|it| it.is("interpolation template_substitution"));
            return self
                .quoted()
                .filter(|_| !is_computed)
                .map(|text| Literal::Text(text.to_owned()));
        }
        let digits = self.is(NUMBERS).then(|| self.text().replace('_', ""))?;
        let number = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok()? as f64,
            // A suffix names the type, as in `5u8` or `5L`.
            None => digits.split(['u', 'i', 'f', 'F', 'l', 'L', 'd', 'n']).next()?.parse().ok()?,
        };
        Some(Literal::Number(number))
    }

    /// What stands between a text's quotes.
    pub(crate) fn quoted(self) -> Option<&'a str> {
        let text = self.is_text().then(|| self.text().trim_end_matches('#'))?;
        let text = &text[text.find(['"', '\'', '`'])?..];
        let is_triple = text.len() >= 6 && ["\"\"\"", "'''"].iter().any(|it| text.starts_with(it));
        let quotes = if is_triple { 3 } else { 1 };
        text.get(quotes..text.len() - quotes)
    }

    pub(crate) fn literals(self) -> impl Iterator<Item = Literal> {
        self.all().filter_map(Self::literal)
    }

    pub(crate) fn has_token(self, tokens: &str) -> bool {
        self.tokens().any(|token| super::lists(tokens, token))
    }
}
