//! Measures painted text, and breaks it into rows. No character is lost at a break, so a command stays exact.

use anstream::adapter::strip_str;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub(crate) const TAB: &str = "    ";
const RESET: &str = "\x1b[0m";
/// Room for one wide character.
const NARROWEST: usize = 2;

pub(crate) fn width(painted: &str) -> usize {
    strip_str(painted).map(UnicodeWidthStr::width).sum()
}

/// Where each row of `text` after the first begins: after a space, unless that would leave a row almost empty.
pub(crate) fn breaks(
    text: &str,
    [first_room, later_room]: [usize; 2],
    measure: impl Fn(&str) -> usize,
) -> Vec<usize> {
    let (mut breaks, mut room, mut used) = (Vec::new(), first_room.max(NARROWEST), 0);
    let mut last_space = None;
    for (offset, grapheme) in text.grapheme_indices(true) {
        let cells = measure(grapheme);
        if used > 0 && used + cells > room {
            let (at, left_behind) = last_space
                .take()
                .filter(|&(_, column)| column > room / 4 && used - column + cells <= later_room)
                .unwrap_or((offset, used));
            breaks.push(at);
            (room, used) = (later_room.max(NARROWEST), used - left_behind);
        }
        used += cells;
        if grapheme == " " {
            last_space = Some((offset + 1, used));
        }
    }
    breaks
}

/// The rows of one painted line, each behind its margin, and each with its own paint.
pub(crate) fn rows(painted: &str, [first, later]: [&str; 2], columns: usize) -> Vec<String> {
    let painted = painted.replace('\t', TAB);
    let (plain, codes) = unpaint(&painted);
    let rooms = [first, later].map(|margin| columns.saturating_sub(width(margin)));
    let ends = breaks(&plain, rooms, UnicodeWidthStr::width).into_iter().chain([plain.len()]);

    let (mut codes, mut brush, mut from) = (codes.into_iter().peekable(), String::new(), 0);
    let mut rows = Vec::new();
    for end in ends {
        let mut row = format!("{}{brush}", if rows.is_empty() { first } else { later });
        while let Some((at, code)) = codes.next_if(|(at, _)| *at <= end) {
            row.extend([&plain[from..at], code]);
            from = at;
            if code == RESET { brush.clear() } else { brush.push_str(code) }
        }
        row.extend([&plain[from..end], if brush.is_empty() { "" } else { RESET }]);
        from = end;
        rows.push(row);
    }
    rows
}

/// As [`rows`], going on under the line's own indent, its quote's bar or its second column.
pub(crate) fn hanging(painted: &str, columns: usize) -> Vec<String> {
    let plain = strip_str(painted).to_string();
    let indent = plain.len() - plain.trim_start_matches(' ').len();
    let margin = match painted.split_once("│") {
        Some((bar, _)) if plain[indent..].starts_with('│') => format!("{bar}│{RESET} "),
        _ => {
            let gap = plain[indent..].find("  ").map(|gap| plain[indent + gap..].trim_start());
            let column = gap.map(|rest| plain[..plain.len() - rest.len()].width());
            let column = column.filter(|column| *column <= columns / 3);
            " ".repeat(column.unwrap_or(indent.clamp(2, (columns / 3).max(2))))
        }
    };
    rows(painted, ["", &margin], columns)
}

/// One row, which ends in an ellipsis if there was more.
pub(crate) fn clip(painted: &str, columns: usize) -> String {
    if width(painted) <= columns {
        return painted.to_owned();
    }
    rows(painted, ["", ""], columns.saturating_sub(1)).swap_remove(0) + "…"
}

/// The text, and each style's code with its place in it. All other escapes have been spelt out before.
fn unpaint(mut painted: &str) -> (String, Vec<(usize, &str)>) {
    let (mut plain, mut codes) = (String::new(), Vec::new());
    while let Some(start) = painted.find('\x1b') {
        let end = painted[start..].find('m').map_or(painted.len(), |end| start + end + 1);
        plain += &painted[..start];
        codes.push((plain.len(), &painted[start..end]));
        painted = &painted[end..];
    }
    (plain + painted, codes)
}
