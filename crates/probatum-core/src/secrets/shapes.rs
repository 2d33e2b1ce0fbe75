//! Finds the secrets that show by their shape: passwords in URLs, private keys and well-known tokens.
//!
//! Each shape has a prefix that stays visible. So output need not be held back until a secret may have begun.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::MASK;
use super::known::SecretMatch;
use super::ordinary_words::{
    is_made_of_words, is_placeholder, is_random, is_switch, is_word_byte, looks_generated,
};

const LONGEST_VALUE: usize = 4 << 10;
const LONGEST_PRIVATE_KEY: usize = 16 << 10;
const SHORTEST_LINE_OF_A_KEY: usize = 40;
const SHORTEST_TOKEN_AS_USER: usize = 16;
const LONGEST_PARAMETER_NAME: usize = 32;
pub(super) const PRIVATE_KEY: &str = "a private key";

#[derive(Clone, Copy)]
enum SecretShape {
    UrlLogin,
    /// A URL's or a connection string's parameter.
    Password,
    /// The same, if its value looks generated.
    Parameter,
    /// A variable of a shell's or a `.env`, as an old version in git shows it.
    Variable,
    PrivateKey,
    /// A token of at least this many characters.
    Token(usize),
    /// Ordinary words have this prefix too, so the rest must look generated.
    RandomToken,
    /// As `RandomToken`, in Base64 or with dots.
    Credential,
}

const SHAPES: &[(&[&str], SecretShape)] = &[
    (&["://"], SecretShape::UrlLogin),
    (&["password=", "Password=", "pwd=", "Pwd="], SecretShape::Password),
    (&["token=", "key=", "Key=", "secret=", "sig=", "ignature="], SecretShape::Parameter),
    (&["PASSWORD=", "_PASS=", "SECRET=", "TOKEN=", "_KEY=", "_KEY_BASE="], SecretShape::Variable),
    (&["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"], SecretShape::PrivateKey),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "AIza"], SecretShape::Token(30)),
    (&["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "glpat-"], SecretShape::Token(20)),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "pypi-AgE", "dop_v1_"], SecretShape::Token(20)),
    (&["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_", "shpat_"], SecretShape::Token(16)),
    (&["GOCSPX-", "dckr_pat_", "AGE-SECRET-KEY-"], SecretShape::Token(16)),
    (&["AKIA", "ASIA"], SecretShape::Token(16)),
    (&["sk-", "hf_", "npm_", "gsk_", "xai-", "pbt_", "sbp_", "hvs."], SecretShape::RandomToken),
    (&["SG.", "ya29.", "Bearer ", "bearer ", "Basic ", "basic "], SecretShape::Credential),
    (&["hooks.slack.com/services/", "discord.com/api/webhooks/"], SecretShape::Credential),
];

#[expect(clippy::expect_used, reason = "the prefixes are constants, and every test builds this")]
static PREFIXES: LazyLock<(AhoCorasick, Vec<SecretShape>)> = LazyLock::new(|| {
    let each = SHAPES.iter().flat_map(|(prefixes, shape)| prefixes.iter().map(|it| (*it, *shape)));
    let (prefixes, shapes): (Vec<_>, Vec<_>) = each.unzip();
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes);
    (finder.expect("a small automaton"), shapes)
});

#[derive(Default)]
pub(super) struct ShapeMatches {
    pub found: Vec<SecretMatch>,
    /// Where a value begins that runs to the end of the text, and so may turn out otherwise with more of it.
    pub unfinished: Option<usize>,
}

pub(super) fn search(text: &[u8]) -> ShapeMatches {
    let ((finder, shapes), mut search) = (&*PREFIXES, ShapeMatches::default());
    for prefix in finder.find_iter(text) {
        let (before, start) = (&text[..prefix.start()], prefix.end());
        let rest = &text[start..];
        let length_of = |is_inside: &dyn Fn(u8) -> bool| {
            rest.iter().take(LONGEST_VALUE).take_while(|&&byte| is_inside(byte)).count()
        };
        let is_in_token = |byte| is_word_byte(byte) || byte == b'-';
        let is_in_parameter = |byte| !ends_a_url(byte) && !b"&;".contains(&byte);
        let mut add = |range: Range<usize>, origin: &str, is_certain| {
            search.found.push(SecretMatch {
                range: start + range.start..start + range.end,
                origin: origin.into(),
                is_shape: true,
                is_known_value: false,
                is_certain,
                is_declared: false,
            });
        };
        let examined = match shapes[prefix.pattern()] {
            SecretShape::UrlLogin => {
                let length = length_of(&|byte| !ends_a_url(byte) && !b"/?".contains(&byte));
                secret_of_login(&rest[..length]).inspect(|it| add(it.clone(), IN_A_URL, false));
                length
            }
            SecretShape::Password if before.last().is_some_and(|it| b"?&;".contains(it)) => {
                let value = &rest[..length_of(&is_in_parameter)];
                if !is_example_password(value) && !is_switch(value) && !value.contains(&b'(') {
                    add(0..value.len(), IN_A_URL, false);
                }
                value.len()
            }
            SecretShape::Parameter if begins_a_parameter(before) => {
                let value = &rest[..length_of(&is_in_parameter)];
                if is_random(value) && !is_placeholder(value) {
                    add(0..value.len(), IN_A_URL, false);
                }
                value.len()
            }
            SecretShape::Variable => {
                let quote = usize::from(matches!(rest, [b'"' | b'\'', ..]));
                let bytes = rest[quote..].iter().take(LONGEST_VALUE);
                let end = quote + bytes.take_while(|&&it| !ends_a_url(it) && it != b';').count();
                let value = &rest[quote..end];
                let is_code = value.iter().any(|it| b"([".contains(it));
                if !is_code && looks_generated(value) && !is_placeholder(value) {
                    add(quote..end, "a variable with a secret's name", false);
                }
                end
            }
            SecretShape::PrivateKey => {
                let (lines, length) = lines_of_key(&rest[..rest.len().min(LONGEST_PRIVATE_KEY)]);
                lines.into_iter().for_each(|line| add(line, PRIVATE_KEY, true));
                length
            }
            shape @ (SecretShape::Token(_) | SecretShape::RandomToken) if begins_a_word(before) => {
                let token = &rest[..length_of(&is_in_token)];
                match shape {
                    // An underscore marks an ordinary name, such as `ASIA_PACIFIC_REGION_NAME`.
                    SecretShape::Token(shortest) if token.len() >= shortest && token[0] != b'_' => {
                        add(0..token.len(), TOKEN, true);
                    }
                    SecretShape::RandomToken if is_random(token) => {
                        add(0..token.len(), TOKEN, false)
                    }
                    _ => {}
                }
                token.len()
            }
            SecretShape::Credential if begins_a_word(before) => {
                let length = length_of(&|byte| is_in_token(byte) || b"./+=".contains(&byte));
                if is_random(&rest[..length]) {
                    add(0..length, TOKEN, false);
                }
                length
            }
            _ => continue,
        };
        if examined == rest.len() {
            search.unfinished.get_or_insert(start);
        }
    }
    search
}

const IN_A_URL: &str = "a password in a URL";
const TOKEN: &str = "a token";

fn ends_a_url(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte.is_ascii_control() || b"\"'`\\".contains(&byte)
}

/// In escaped text a line ends in a letter, and so does a colour code.
fn begins_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't'] | [.., b'[' | b'0'..=b'9', b'm'] | [] => true,
        [.., last] => !is_word_byte(*last),
    }
}

fn begins_a_parameter(before: &[u8]) -> bool {
    let mut backwards = before.iter().rev().take(LONGEST_PARAMETER_NAME);
    let sign = backwards.find(|&&byte| !is_word_byte(byte) && byte != b'-');
    sign.is_some_and(|it| b"?&;".contains(it))
}

fn is_example_password(value: &[u8]) -> bool {
    let words = ["pass", "passwd", "password", "pw", "pwd", "secret", "token"];
    is_placeholder(value) || words.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

/// The password in `user:password@host`, or the token in `token@host`.
fn secret_of_login(authority: &[u8]) -> Option<Range<usize>> {
    let login = &authority[..authority.iter().rposition(|&byte| byte == b'@')?];
    if login.ends_with(MASK.as_bytes()) {
        return None;
    }
    let colon = login.iter().position(|&byte| byte == b':');
    let user = &login[..colon.unwrap_or(login.len())];
    // A pattern for a URL has these, and a name does not.
    if user.iter().any(|byte| b"()[]^*|".contains(byte)) {
        return None;
    }
    let is_token = user.len() >= SHORTEST_TOKEN_AS_USER
        && user.iter().all(|&byte| is_word_byte(byte) || byte == b'-')
        && !is_made_of_words(user);
    if is_token {
        return Some(0..login.len());
    }
    Some(colon? + 1..login.len()).filter(|password| !is_example_password(&login[password.clone()]))
}

/// Whether `line` holds as much Base64 as a line of a private key does.
pub fn may_be_part_of_a_key(line: &[u8]) -> bool {
    base64_runs(line).any(|run| run.len() >= SHORTEST_LINE_OF_A_KEY)
}

/// The Base64 after a key's header, and how much of `text` it took to tell. A line may be quoted, numbered or escaped.
fn lines_of_key(text: &[u8]) -> (Vec<Range<usize>>, usize) {
    /// The header's own line, an encrypted key's fields, and the blank line after them.
    const MOST_LINES_BEFORE: usize = 5;
    let (mut lines, mut short_line) = (Vec::new(), None);
    let (mut start, mut number) = (0, 0);
    while start < text.len() {
        let rest = &text[start..];
        let is_end = |at: &usize| matches!(rest[*at..], [b'\n', ..] | [b'\\', b'n', ..]);
        let length = (0..rest.len()).find(is_end).unwrap_or(rest.len());
        let footer = rest[..length].windows(8).position(|it| it == b"-----END");
        let line = &rest[..footer.unwrap_or(length)];
        let within = |run: Range<usize>| start + run.start..start + run.end;
        let full =
            Vec::from_iter(base64_runs(line).filter(|it| it.len() >= SHORTEST_LINE_OF_A_KEY));
        if footer.is_some() {
            lines.extend(full.into_iter().map(within).chain(short_line));
            return (lines, start + line.len());
        } else if !full.is_empty() && short_line.is_none() {
            lines.extend(full.into_iter().map(within));
        } else if !lines.is_empty() && short_line.is_none() {
            short_line = base64_runs(line).filter(|run| run.len() >= 4).last().map(within);
            if short_line.is_none() {
                return (lines, start + length);
            }
        } else if !lines.is_empty() || number >= MOST_LINES_BEFORE {
            return (lines, start + length);
        }
        start += length + if rest.get(length) == Some(&b'\\') { 2 } else { 1 };
        number += 1;
    }
    (lines, text.len())
}

fn base64_runs(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let runs = line.split(move |byte| !is_base64(byte)).scan(0, |start, run| {
        let range = *start..*start + run.len();
        *start = range.end + 1;
        Some(range)
    });
    runs.filter(|run| !run.is_empty())
}
