//! Lays a table out in columns, and wraps its cells where it is too wide.

use pulldown_cmark::Alignment;

use crate::line_wrap;
use probatum_render::text::{FAINT, paint};

const GUTTER: &str = "  ";
const NARROWEST: usize = 4;

#[derive(Default)]
pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Painted, row by row. The parser gives every row as many as the head has.
    cells: Vec<String>,
}

impl Table {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub(super) fn push(&mut self, cell: String) {
        self.cells.push(cell);
    }

    pub(super) fn rows(&self, room: usize) -> Vec<String> {
        let widths = self.widths(room);
        let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join(GUTTER);
        let mut records = self.cells.chunks(widths.len().max(1)).map(|it| self.record(it, &widths));
        let head = records.next().into_iter().flatten();
        head.chain([paint(FAINT, rule)]).chain(records.flatten()).collect()
    }

    /// The widest columns give way first.
    fn widths(&self, room: usize) -> Vec<usize> {
        let count = self.alignments.len();
        let wanted = |column| {
            self.cells.iter().skip(column).step_by(count).map(|cell| line_wrap::width(cell)).max()
        };
        let wanted: Vec<_> = (0..count).map(|column| wanted(column).unwrap_or(0)).collect();
        let capped = |cap: usize| wanted.iter().map(move |width| cap.min(*width));
        let room = room.saturating_sub(GUTTER.len() * count.saturating_sub(1));
        let cap = (NARROWEST..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room);
        capped(cap.unwrap_or(NARROWEST)).collect()
    }

    fn record(&self, cells: &[String], widths: &[usize]) -> Vec<String> {
        let wrapped = |(cell, width): (&String, &usize)| line_wrap::rows(cell, ["", ""], *width);
        let cells: Vec<_> = cells.iter().zip(widths).map(wrapped).collect();
        let row = |index: usize| {
            let parts = cells.iter().zip(widths).zip(&self.alignments);
            let parts = parts.map(|((cell, width), alignment)| {
                let part = cell.get(index).map_or("", String::as_str);
                let spare = width.saturating_sub(line_wrap::width(part));
                let left = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                format!("{}{part}{}", " ".repeat(left), " ".repeat(spare - left))
            });
            parts.collect::<Vec<_>>().join(GUTTER).trim_end().to_owned()
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }
}
