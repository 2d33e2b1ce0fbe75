//! Turns the model's Markdown into painted rows. Text is escaped after parsing, since an entity can name any character.

mod table;

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use probatum_render::text::{self, FAINT, paint};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::viewport;
use crate::line_wrap;

/// Only the runtime writes in the first column, so that the model's words cannot pass for its own.
const MARGIN: &str = "  ";
const LONGEST_RULE: usize = 40;

#[derive(Default)]
pub(crate) struct RenderedRows {
    pub rows: Vec<String>,
    /// How many of them no further line could change.
    pub settled: usize,
    /// Where the last outermost block begins: in the source, and in the rows.
    pub last_block: (usize, usize),
}

pub(crate) fn render(source: &str, columns: usize) -> RenderedRows {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut pen = MarkdownWriter { source, columns, ..MarkdownWriter::default() };
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        pen.take(event, range);
    }
    pen.write_passed_over(source.len());
    pen.page
}

#[derive(Default)]
struct MarkdownWriter<'a> {
    source: &'a str,
    columns: usize,
    page: RenderedRows,
    /// Where the last outermost block ends in the source.
    read_to: usize,
    line: String,
    /// One for each open tag.
    styles: Vec<Style>,
    /// For each open quote or item: the margin of its next row, and of the rows after.
    margins: Vec<[String; 2]>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// For each open link, its target.
    links: Vec<String>,
    /// The language of the open code block.
    code: Option<String>,
    table: table::Table,
}

impl MarkdownWriter<'_> {
    fn take(&mut self, event: Event<'_>, range: Range<usize>) {
        if self.styles.is_empty() {
            self.begin_block(range);
        }
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(lines) if self.code.is_some() => self.write_code(&lines),
            Event::Html(lines) => lines.lines().for_each(|line| self.put(&text::line(line))),
            Event::Code(code) if viewport::is_plain() => self.write(&format!("`{code}`")),
            Event::Code(code) => {
                self.write_in(self.style().fg_color(Some(AnsiColor::Cyan.into())), &code)
            }
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                let length = self.columns.saturating_sub(MARGIN.len()).min(LONGEST_RULE);
                self.put(&paint(FAINT, "─".repeat(length)));
            }
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }),
            Event::Text(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.write(&text),
        }
    }

    fn begin_block(&mut self, range: Range<usize>) {
        let line_start = self.source[..range.start].rfind('\n').map_or(0, |end| end + 1);
        self.write_passed_over(line_start);
        self.leave_gap();
        self.page.settled = self.page.rows.len();
        (self.page.last_block, self.read_to) = ((line_start, self.page.settled), range.end);
    }

    /// The parser says nothing of a link's definition, but its use may be printed already.
    fn write_passed_over(&mut self, end: usize) {
        let passed_over = self.source.get(self.read_to..end).unwrap_or_default().trim();
        if !passed_over.is_empty() {
            self.leave_gap();
            passed_over.lines().for_each(|line| self.put(&paint(FAINT, text::line(line))));
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        let style = self.style();
        self.styles.push(match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.strikethrough(),
            Tag::Link { .. } => style.underline(),
            _ => style,
        });
        match tag {
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock => self.begin_leaf(),
            Tag::BlockQuote(_) => {
                self.end_line();
                self.margins.push([paint(FAINT, "▎ "), paint(FAINT, "▎ ")]);
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                self.begin_leaf();
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => {
                        *next += 1;
                        format!("{}. ", *next - 1)
                    }
                    _ => "• ".to_owned(),
                };
                let indent = " ".repeat(line_wrap::width(&marker));
                self.margins.push([marker, indent]);
            }
            Tag::CodeBlock(kind) => {
                self.begin_leaf();
                let language = match kind {
                    CodeBlockKind::Fenced(language) => text::line(&language),
                    CodeBlockKind::Indented => String::new(),
                };
                self.put(&paint(FAINT, format!("```{language}")));
                self.code = Some(language);
            }
            Tag::Table(alignments) => {
                self.begin_leaf();
                self.table = table::Table::new(alignments);
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(text::line(&dest_url))
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) => self.end_line(),
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                // An item with no text, such as "42.", is all marker.
                if self.margins.last().is_some_and(|[next, later]| next != later) {
                    self.put("");
                }
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock => {
                self.code = None;
                self.put(&paint(FAINT, "```"));
            }
            TagEnd::TableCell => self.table.push(std::mem::take(&mut self.line)),
            TagEnd::Table => {
                let room = self.columns.saturating_sub(line_wrap::width(&self.margin(1)));
                self.table.rows(room).iter().for_each(|row| self.put(row));
            }
            // A link never hides where it leads.
            TagEnd::Link | TagEnd::Image => {
                if let Some(target) = self.links.pop().filter(|target| !self.ends_in(target)) {
                    self.line += &paint(FAINT, format!(" ({target})"));
                }
            }
            _ => {}
        }
    }

    fn ends_in(&self, word: &str) -> bool {
        text::plain(&self.line).split(' ').next_back() == Some(word)
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, words: &str) {
        self.write_in(self.style(), words);
    }

    fn write_in(&mut self, style: Style, words: &str) {
        self.line += &paint(style, text::line(words));
    }

    fn write_code(&mut self, lines: &str) {
        if self.code.as_deref() == Some("diff") {
            text::diff(lines).for_each(|line| self.put(line.trim_end_matches('\r')));
        } else {
            lines.lines().for_each(|line| self.put(&text::line(line)));
        }
        self.page.settled = self.page.rows.len();
    }

    fn begin_leaf(&mut self) {
        self.end_line();
        self.page.settled = self.page.rows.len();
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.put(&line);
        }
    }

    fn leave_gap(&mut self) {
        self.page.rows.extend((!self.page.rows.is_empty()).then(String::new));
    }

    fn margin(&self, which: usize) -> String {
        let nested = self.margins.iter().map(|margins| margins[which].as_str());
        std::iter::once(MARGIN).chain(nested).collect()
    }

    fn put(&mut self, line: &str) {
        let rows = line_wrap::rows(line, [&self.margin(0), &self.margin(1)], self.columns);
        self.page.rows.extend(rows);
        self.margins.iter_mut().for_each(|[next, later]| next.clone_from(later));
    }
}
