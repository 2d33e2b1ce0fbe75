//! Replaces text in a file's original bytes, and leaves every other byte as it was.

use std::ops::Range;

use encoding_rs::UTF_8;
use memchr::memmem;
use probatum_core::{MASK, Place, Secrets};
use similar::{Algorithm, DiffTag};

use super::closest_match;
use crate::text_encoding::TextForm;
use crate::text_page::newlines;
use crate::{FileError, LARGEST_FILE, Notebook, TextEncoding};

const MOST_MATCHES_LISTED: usize = 20;

#[derive(Debug, Clone, Copy)]
pub struct Replacement<'a> {
    pub old_text: &'a str,
    pub new_text: &'a str,
    pub replace_all: bool,
}

/// A model is shown each line after its number and a tab, and may copy those too.
pub(super) fn replace(
    bytes: &[u8],
    edit: &Replacement<'_>,
    place: &Place,
    secrets: &Secrets,
    encoding: Option<TextEncoding>,
) -> Result<Vec<u8>, FileError> {
    let replace = |edit: &Replacement<'_>| replace_exactly(bytes, edit, place, secrets, encoding);
    if ![edit.old_text, edit.new_text].iter().any(|it| it.lines().any(|it| numbered(it).is_some()))
    {
        return replace(edit);
    }
    let (text, _) = TextForm::of(bytes, encoding).decode();
    let lines = Vec::from_iter(text.lines());
    // In a table whose rows start with a number, nothing tells a copied number from the row's own.
    let shows = |number: usize, copied: &str| {
        let line = number.checked_sub(1).and_then(|index| lines.get(index));
        line.is_some_and(|line| line.contains(copied) && numbered(line).is_none())
    };
    let is_copied = |line: &str| numbered(line).is_some_and(|(number, rest)| shows(number, rest));
    let mut old_lines = edit.old_text.lines();
    let first = old_lines.next().unwrap_or_default();
    match replace(edit) {
        Err(error @ FileError::NoMatch { .. })
            if (is_copied(first) || numbered(first).is_none()) && old_lines.all(is_copied) =>
        {
            let [old_text, new_text] = &[edit.old_text, edit.new_text].map(|text| {
                let lines = text.split_inclusive('\n');
                String::from_iter(lines.map(|line| numbered(line).map_or(line, |it| it.1)))
            });
            replace(&Replacement { old_text, new_text, ..*edit }).or(Err(error))
        }
        Ok(_) if numbered(edit.new_text).is_some_and(|(number, _)| shows(number, first)) => {
            Err(FileError::Invalid("new_text starts with its line's number; leave that out".into()))
        }
        edited => edited,
    }
}

/// The number at the start of `line`, and what follows its tab.
fn numbered(line: &str) -> Option<(usize, &str)> {
    line.split_once('\t').and_then(|(number, rest)| Some((number.parse().ok()?, rest)))
}

fn replace_exactly(
    bytes: &[u8],
    edit: &Replacement<'_>,
    place: &Place,
    secrets: &Secrets,
    encoding: Option<TextEncoding>,
) -> Result<Vec<u8>, FileError> {
    // The caller has read the masked text, so that is what `old_text` may have been copied from.
    let splice = |real: &[u8]| {
        let edited = match splice(real, edit, place, &|text| secrets.masked_ranges(text)) {
            Err(FileError::NoMatch { .. }) => {
                let masks = |text: &[u8]| {
                    memmem::find_iter(text, MASK).map(|at| at..at + MASK.len()).collect()
                };
                splice(&secrets.mask_bytes(real), edit, place, &masks)
            }
            edited => edited,
        };
        secrets.unmask(&edited?, real).map_err(|fault| FileError::Masked(place.clone(), fault))
    };
    let form = TextForm::of(bytes, encoding);
    if !form.is_utf8() {
        let edited = splice(form.decode_exactly(place)?.as_bytes())?;
        return form.encode(&String::from_utf8_lossy(&edited), place);
    }
    refuse_lossy(bytes, edit.new_text, place)?;
    let (text, is_lossy) = form.decode();
    if is_lossy && could_corrupt(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), edit) {
        return Err(FileError::NeedsEncoding(place.clone()));
    }
    match Notebook::parse(place.path(), &text).filter(|_| !is_lossy && encoding.is_none()) {
        Some(notebook) => form.encode(&in_cells(&notebook, &text, edit, place, &splice)?, place),
        None => splice(bytes),
    }
}

/// In an unknown encoding only ASCII is known to mean itself, and only where it is not a character's second byte.
fn could_corrupt(bytes: &[u8], edit: &Replacement<'_>) -> bool {
    const LOWEST_SECOND_BYTE: u8 = b'0';
    let first_line = edit.old_text.lines().next().unwrap_or_default();
    let follows_other = |start: usize| start > 0 && !bytes[start - 1].is_ascii();
    !edit.new_text.is_ascii()
        || first_line.bytes().next().is_some_and(|first| first >= LOWEST_SECOND_BYTE)
            && memmem::find_iter(bytes, first_line).any(follows_other)
}

type Splice<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>, FileError>;

/// Edits the sources of a notebook's cells, as `read` shows them.
fn in_cells(
    notebook: &Notebook<'_>,
    json: &str,
    edit: &Replacement<'_>,
    place: &Place,
    splice: Splice<'_>,
) -> Result<String, FileError> {
    let mut edited = Vec::new();
    for (number, (source, range)) in (1_usize..).zip(notebook.sources()) {
        match splice(source.as_bytes()) {
            Err(FileError::NoMatch { .. }) => {}
            source => edited.push((number, source?, range)),
        }
    }
    if edited.is_empty() {
        let why = "for its outputs and the rest of its JSON, name the encoding utf-8";
        return Err(FileError::Invalid(format!("old_text is in no cell of {place}; {why}")));
    }
    if edited.len() > 1 && !edit.replace_all {
        let cells = Vec::from_iter(edited.iter().map(|(number, ..)| number.to_string())).join(", ");
        let why = format!(
            "old_text matches {place} in the cells {cells}; add context, or set replace_all"
        );
        return Err(FileError::Invalid(why));
    }
    let mut whole = json.to_owned();
    for (_, source, range) in edited.iter().rev() {
        let source = notebook.source_as_json(&String::from_utf8_lossy(source), range.clone());
        whole.replace_range(range.clone(), &source);
    }
    Ok(whole)
}

/// The bytes that put `content` in the place of a file that holds `old`, in that file's own form.
pub(super) fn overwrite(
    old: &[u8],
    content: &str,
    place: &Place,
    secrets: &Secrets,
    encoding: Option<TextEncoding>,
) -> Result<Vec<u8>, FileError> {
    let form = TextForm::of(old, encoding);
    let (replaced, is_lossy) = form.decode();
    if form.is_utf8() {
        refuse_lossy(old, content, place)?;
    }
    if is_lossy && form.is_utf8() && !content.is_ascii() {
        return Err(FileError::NeedsEncoding(place.clone()));
    }
    let is_notebook = |text| Notebook::parse(place.path(), text).is_some();
    if is_notebook(&replaced) && !is_notebook(content) {
        let why = "is a notebook, and that is no notebook's JSON; change a cell's text with edit";
        return Err(FileError::Invalid(format!("{place} {why}")));
    }
    let unmasked = secrets.unmask(form.with_line_ends(content).as_bytes(), replaced.as_bytes());
    let unmasked = unmasked.map_err(|fault| FileError::Masked(place.clone(), fault))?;
    form.encode(&String::from_utf8_lossy(&unmasked), place)
}

/// Text copied from a lossy view of `bytes` would replace the real bytes with its placeholders.
fn refuse_lossy(bytes: &[u8], new_text: &str, place: &Place) -> Result<(), FileError> {
    let is_lossy = new_text.contains(char::REPLACEMENT_CHARACTER) && UTF_8.decode(bytes).2;
    if is_lossy { Err(FileError::Lossy(place.clone())) } else { Ok(()) }
}

fn splice(
    bytes: &[u8],
    edit: &Replacement<'_>,
    place: &Place,
    hidden_in: &dyn Fn(&[u8]) -> Vec<Range<usize>>,
) -> Result<Vec<u8>, FileError> {
    let [old, new] = [edit.old_text, edit.new_text].map(|text| text.replace("\r\n", "\n"));
    if old.is_empty() || old == new {
        let reason = "old_text must not be empty, and new_text must differ from it";
        return Err(FileError::Invalid(reason.to_owned()));
    }
    let view = LfView::of(bytes);
    // A match inside a masked secret counts only if it covers the whole secret, since the caller cannot see there.
    let hidden = hidden_in(&view.bytes);
    let is_meant = |start: &usize| {
        let cuts = |at: usize| {
            let around = hidden.get(hidden.partition_point(|range| range.end <= at));
            around.is_some_and(|range| range.start < at)
        };
        !cuts(*start) && !cuts(start + old.len())
    };
    let starts: Vec<_> = memmem::find_iter(&view.bytes, &old).filter(is_meant).collect();
    let &[first, ..] = starts.as_slice() else {
        let hint = closest_match::hint(&view.bytes, &old);
        return Err(FileError::NoMatch { place: place.clone(), hint });
    };
    let mut others = memmem::find_iter(&view.bytes[first + 1..], &old).map(|at| first + 1 + at);
    if !edit.replace_all && others.any(|start| is_meant(&start)) {
        let lines = lines_of_matches(&view.bytes, &old);
        return Err(FileError::Ambiguous { place: place.clone(), lines });
    }
    if (starts.len() * new.len().saturating_sub(old.len())) as u64 > LARGEST_FILE {
        return Err(FileError::TooLarge(place.clone()));
    }

    let [old_lines, new_lines] =
        [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines);
    let mut edited = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for start in starts {
        edited.extend_from_slice(&bytes[done..view.original(start)]);
        let mut at = start;
        for (tag, replaced, inserted) in steps.iter().map(|step| step.as_tag_tuple()) {
            let end = at + old_lines[replaced].iter().map(|line| line.len()).sum::<usize>();
            if tag == DiffTag::Equal {
                edited.extend_from_slice(&bytes[view.original(at)..view.original(end)]);
            } else {
                let mut ending = view.next_newline(at);
                for line in &new_lines[inserted] {
                    edited.extend_from_slice(line.replace('\n', view.ending_at(ending)).as_bytes());
                    // Line for line, each takes the ending of the one that it replaces.
                    let next = ending.and_then(|newline| view.next_newline(newline + 1));
                    ending = next.filter(|next| *next < end).or(ending);
                }
            }
            at = end;
        }
        done = view.original(at);
    }
    edited.extend_from_slice(&bytes[done..]);
    Ok(edited)
}

/// A file with each CRLF as LF, and the way back to its own offsets.
#[derive(Default)]
struct LfView {
    bytes: Vec<u8>,
    newlines: Vec<usize>,
    /// The newlines that had a CR before them.
    shortened: Vec<usize>,
}

impl LfView {
    fn of(original: &[u8]) -> Self {
        let mut view = Self { bytes: Vec::with_capacity(original.len()), ..Self::default() };
        for line in original.split_inclusive(|byte| *byte == b'\n') {
            if let Some(text) = line.strip_suffix(b"\r\n") {
                view.bytes.extend_from_slice(text);
                view.shortened.push(view.bytes.len());
                view.bytes.push(b'\n');
            } else {
                view.bytes.extend_from_slice(line);
            }
            view.newlines.extend(line.ends_with(b"\n").then(|| view.bytes.len() - 1));
        }
        view
    }

    fn original(&self, offset: usize) -> usize {
        offset + self.shortened.partition_point(|newline| *newline < offset)
    }

    /// The end of the line that holds `offset`, or of the line before when it has none.
    fn next_newline(&self, offset: usize) -> Option<usize> {
        let next = self.newlines.partition_point(|newline| *newline < offset);
        self.newlines.get(next).or(self.newlines.last()).copied()
    }

    fn ending_at(&self, newline: Option<usize>) -> &'static str {
        let is_crlf = newline.is_some_and(|newline| self.shortened.binary_search(&newline).is_ok());
        if is_crlf { "\r\n" } else { "\n" }
    }
}

/// Overlapping matches count, since each is a different edit.
fn lines_of_matches(bytes: &[u8], old: &str) -> String {
    let find_from =
        |from: usize| memmem::find(&bytes[from..], old.as_bytes()).map(|offset| from + offset);
    let mut starts = std::iter::successors(find_from(0), |start| find_from(start + 1));
    let line_of = |start| (1 + newlines(&bytes[..start])).to_string();
    let listed: Vec<_> = starts.by_ref().take(MOST_MATCHES_LISTED).map(line_of).collect();
    listed.join(", ") + if starts.next().is_some() { " and more" } else { "" }
}
