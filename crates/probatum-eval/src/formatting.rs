//! How values are spelt in the grades and the reports.

/// Rounds to a whole percentage, but never up to 100% or down to 0%.
pub(crate) fn percent(rate: f64) -> String {
    let rounded = (rate * 100.0).round();
    format!("{}%", if rate > 0.0 && rate < 1.0 { rounded.clamp(1.0, 99.0) } else { rounded })
}

/// Escapes the characters that XML cannot hold even as entities, and those that would reorder the text on a page.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\n' | '\t' => escaped.push(c),
            _ if c.is_control()
                || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}') =>
            {
                escaped.extend(c.escape_default())
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
