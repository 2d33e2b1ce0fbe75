//! Shows a Jupyter notebook as the text of its cells, and finds where a cell's source lies in the file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const LONGEST_OUTPUT: usize = 2 << 10;

#[derive(Deserialize)]
pub struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
    #[serde(skip)]
    json: &'a str,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<CellOutput>,
}

#[derive(Deserialize)]
struct CellOutput {
    text: Option<Value>,
    /// By media type.
    #[serde(default)]
    data: BTreeMap<String, Value>,
    ename: Option<String>,
    evalue: Option<String>,
}

impl<'a> Notebook<'a> {
    /// `None` for any other file, and for a notebook that is damaged.
    pub fn parse(path: &Path, json: &'a str) -> Option<Self> {
        path.extension().filter(|extension| extension.eq_ignore_ascii_case("ipynb"))?;
        Some(Self { json, ..serde_json::from_str(json).ok()? })
    }

    pub fn to_text(&self) -> String {
        let cell = |(number, cell): (usize, &Cell<'_>)| {
            let outputs =
                cell.outputs.iter().map(|it| format!("# output:\n{}\n", it.to_text().trim_end()));
            let (kind, source) = (&cell.cell_type, cell.source());
            format!("# %% cell {number} [{kind}]\n{source}\n{}", String::from_iter(outputs))
        };
        (1..).zip(&self.cells).map(cell).collect()
    }

    /// Each cell's source, with the part of the file that holds it.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (String, Range<usize>)> {
        self.cells.iter().map(|cell| {
            let start = cell.source.get().as_ptr().addr() - self.json.as_ptr().addr();
            (cell.source(), start..start + cell.source.get().len())
        })
    }

    /// `source` as JSON, laid out like the source at `place`.
    pub(crate) fn source_as_json(&self, source: &str, place: Range<usize>) -> String {
        let Some(list) = self.json[place].strip_prefix('[').and_then(|it| it.strip_suffix(']'))
        else {
            return Value::from(source).to_string();
        };
        let (before, after) =
            (&list[..list.len() - list.trim_start().len()], &list[list.trim_end().len()..]);
        let lines = Vec::from_iter(
            source.split_inclusive('\n').map(|it| format!("{before}{}", Value::from(it))),
        );
        if lines.is_empty() { "[]".to_owned() } else { format!("[{}{after}]", lines.join(",")) }
    }
}

impl Cell<'_> {
    fn source(&self) -> String {
        joined(&serde_json::from_str(self.source.get()).unwrap_or_default())
    }
}

impl CellOutput {
    fn to_text(&self) -> String {
        let error = self
            .ename
            .as_ref()
            .map(|name| format!("{name}: {}", self.evalue.as_deref().unwrap_or_default()));
        let mut text = self
            .text
            .as_ref()
            .or(self.data.get("text/plain"))
            .map(joined)
            .or(error)
            .unwrap_or_default();
        if text.len() > LONGEST_OUTPUT {
            let kept = text.floor_char_boundary(LONGEST_OUTPUT);
            text = format!("{}\n[{} more bytes]", &text[..kept], text.len() - kept);
        }
        let others = self.data.keys().filter(|kind| *kind != "text/plain");
        let notes = others.map(|kind| format!("\n[{kind}, not shown]"));
        (text + &String::from_iter(notes)).trim_start_matches('\n').to_owned()
    }
}

/// A notebook keeps a text whole, or as a list of its lines.
fn joined(text: &Value) -> String {
    let lines = text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice);
    lines.iter().filter_map(Value::as_str).collect()
}
