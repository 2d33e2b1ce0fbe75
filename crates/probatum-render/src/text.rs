//! Makes text safe for a terminal, and gives it colour. The colour is taken out again for a pipe or `NO_COLOR`.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use probatum_core::{Spent, visible};

pub use probatum_runtime::text::*;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Without its colours.
pub fn plain(painted: &str) -> String {
    anstream::adapter::strip_str(painted).to_string()
}

/// The lines of a unified diff, safe and coloured. A file's CRLF endings stay, so that the diff still applies.
pub fn diff(diff: &str) -> impl Iterator<Item = String> {
    diff_keeping(diff, &['\t'])
}

/// As [`diff`], for a program to apply. A pipe can still end at a terminal, so only what cannot steer one stays.
pub fn patch(diff: &str) -> impl Iterator<Item = String> {
    diff_keeping(
        diff,
        &['\t', '\x0c', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2028}', '\u{2029}', '\u{2060}'],
    )
}

fn diff_keeping(diff: &str, kept: &'static [char]) -> impl Iterator<Item = String> {
    let mut in_header = false;
    diff.split_terminator('\n').map(move |raw| {
        in_header = raw.starts_with("diff --git ") || in_header && !raw.starts_with("@@");
        let style = match raw.chars().next() {
            _ if in_header => STRONG,
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        let (text, ending) = raw.strip_suffix('\r').map_or((raw, ""), |text| (text, "\r"));
        paint(style, visible(text, kept)) + ending
    })
}

/// Rows under a headline, with each section's title in the margin. An empty section is left out.
pub fn sections<'a>(sections: impl IntoIterator<Item = (&'a str, Vec<String>)>) -> String {
    let sections = Vec::from_iter(sections);
    let width = sections.iter().map(|(title, _)| title.len() + 1).max().unwrap_or(0);
    let mut all = String::new();
    for (title, rows) in sections {
        for (title, row) in [title].into_iter().chain(std::iter::repeat("")).zip(rows) {
            all += &format!("\n  {} {row}", paint(FAINT, format!("{title:width$}")));
        }
    }
    all
}

/// Tokens and cost. What is unknown is said to be.
pub fn spending(spent: &Spent) -> String {
    let tokens = match spent.usage.total() {
        _ if !spent.tokens_known => "tokens unknown".to_owned(),
        few @ ..10_000 => count(few, "token"),
        many => format!("{:.1}k tokens", many as f64 / 1000.0),
    };
    format!("{tokens} · {}", cost(spent.cost_usd))
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map_or("cost unknown".to_owned(), |cost| {
        format!("${cost:.*}", if (1e-9..0.1).contains(&cost) { 4 } else { 2 })
    })
}

/// Each column is as wide as its widest cell. The first row is the head.
pub fn table<const N: usize>(rows: Vec<[String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let draw = |(index, row): (usize, &[String; N])| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        let line = cells.join("  ").trim_end().to_owned();
        if index == 0 { paint(FAINT, line) } else { line }
    };
    rows.iter().enumerate().map(draw).collect()
}
