//! Bounds what a JSON text costs to parse. A value of two bytes takes a hundred times that in memory.

const MOST_VALUES: usize = 100_000;

#[derive(Debug, thiserror::Error)]
#[error("a request may hold at most {MOST_VALUES} JSON values; send less at a time")]
pub struct TooManyValues;

/// Counts without parsing, and stops as soon as there are too many.
pub fn require_few_values(mut json: &[u8]) -> Result<(), TooManyValues> {
    let mut values = 0;
    while let [byte, rest @ ..] = json {
        json = if *byte == b'"' { after_string(rest) } else { rest };
        values += usize::from(b",[{".contains(byte));
        if values > MOST_VALUES {
            return Err(TooManyValues);
        }
    }
    Ok(())
}

fn after_string(mut json: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', json) {
        if json[at] == b'"' {
            return &json[at + 1..];
        }
        json = json.get(at + 2..).unwrap_or_default();
    }
    &[]
}
