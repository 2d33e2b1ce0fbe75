//! Tells a value that is made of words, and so may well stand in ordinary code, from one that is not.

const MOST_CONSONANTS_IN_A_ROW: usize = 5;
const LONGEST_WORD: usize = 20;
const LONGEST_NUMBER: usize = 5;
/// Longer words, strung together, make a passphrase.
const MOST_LETTERS_OF_A_COMMON_WORD: usize = 12;
const MOST_DIGITS_OF_A_COMMON_NUMBER: usize = 10;
const SHORTEST_GENERATED_RUN: usize = 8;
const SHORTEST_RANDOM_RUN: usize = 20;

/// Whether a list of words with spaces between them has this one.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// As `created_at`, `accounts.User`, `HS256` and `http://localhost:3000` are.
pub(super) fn is_made_of_words(value: &[u8]) -> bool {
    value.split(|byte| b"_-./:,@~ ".contains(byte)).all(|run| {
        let is_one_piece = |one: &u8, next: &u8| {
            one.is_ascii_digit() == next.is_ascii_digit()
                && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
        };
        let pieces = || run.chunk_by(is_one_piece);
        pieces().count() <= 1 + run.len().div_ceil(5) && pieces().all(is_word_or_number)
    })
}

fn is_word_or_number(piece: &[u8]) -> bool {
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    if piece.iter().all(u8::is_ascii_digit) {
        return piece.len() <= LONGEST_NUMBER;
    }
    piece.iter().all(u8::is_ascii_alphabetic)
        && piece.len() <= LONGEST_WORD
        && piece.split(is_vowel).all(|consonants| consonants.len() <= MOST_CONSONANTS_IN_A_ROW)
}

/// As `password`, `postgres` and `12345678` are. `topsecret` is no word of anyone's code.
pub(super) fn is_common_word(value: &str) -> bool {
    let bytes = value.as_bytes();
    if bytes.iter().all(u8::is_ascii_digit) {
        return bytes.len() <= MOST_DIGITS_OF_A_COMMON_NUMBER;
    }
    let lower = value.to_ascii_lowercase();
    let is_compound =
        ["password", "secret"].iter().any(|word| lower.contains(word) && lower != *word);
    bytes.len() <= MOST_LETTERS_OF_A_COMMON_WORD && is_word_or_number(bytes) && !is_compound
}

/// Words alone, as `my_app` and `change-me-later` are.
pub(super) fn is_plain(value: &str) -> bool {
    !value.contains(|c: char| c.is_ascii_digit()) && is_made_of_words(value.as_bytes())
}

/// Whether some run of letters and digits in `value` is too long and too mixed to be a word, a date or a version.
pub(super) fn looks_generated(value: &[u8]) -> bool {
    let mut runs = value.split(|byte| !byte.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= SHORTEST_GENERATED_RUN && is_mixed(run))
}

pub(super) fn is_random(run: &[u8]) -> bool {
    run.len() >= SHORTEST_RANDOM_RUN && is_mixed(run)
}

fn is_mixed(run: &[u8]) -> bool {
    run.iter().any(u8::is_ascii_alphabetic) && !is_made_of_words(run)
}

/// All of `value` if it looks generated. Of a URL, a path or a sentence, the long parts that do.
pub(super) fn generated_parts(value: &str) -> impl Iterator<Item = &str> {
    let has_parts = value.contains("://")
        || value.contains(' ')
        || value.starts_with(['/', '.', '~', '#', '[']);
    let parts =
        value.split(move |c: char| has_parts && !c.is_ascii_alphanumeric() && !"+_-".contains(c));
    parts.filter(move |part| {
        looks_generated(part.as_bytes())
            && (!has_parts || part.len() >= SHORTEST_RANDOM_RUN)
            && is_a_value(part)
    })
}

/// Whether a setting's value could be a secret at all. A shell's variable has capitals, so `$uperman` could.
pub(super) fn is_a_value(value: &str) -> bool {
    let is_reference = |name: &str| !name.starts_with(|c: char| c.is_ascii_lowercase());
    let is_placeholder =
        is_placeholder(value.as_bytes()) && value.strip_prefix('$').is_none_or(is_reference);
    !is_placeholder && !is_switch(value.as_bytes())
}

pub(super) fn is_switch(value: &[u8]) -> bool {
    const SWITCHES: [&str; 10] =
        ["0", "1", "false", "no", "none", "null", "off", "on", "true", "yes"];
    SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `value` only shows where a secret goes, as `${PASSWORD}`, `{}`, `%s` and `<token>` do.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_name =
        |name: &[u8]| name.iter().all(|&byte| is_word_byte(byte)) && is_made_of_words(name);
    match value {
        [b'$', b'{' | b'(', ..] | [b'#', b'{', ..] | [b'%', b'(' | b'{', ..] | [b'{', b'{', ..] => {
            true
        }
        [b'{', name @ .., b'}'] => !looks_generated(name),
        [b'<', .., b'>'] | [b'[', .., b']'] | [b'%', _] => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] => is_name(name),
        _ => value.iter().all(|byte| b"*xX.|>-{[".contains(byte)),
    }
}
