//! A call's result, folded into one line and in full.

use serde_json::Value;

use probatum_render::approval::quoted;
use probatum_render::text::{self, FAINT, STRONG, paint};

const WIDEST_PREVIEW: usize = 48;
/// The fields that a person would read, where a result has any.
const TEXTS: [&str; 5] = ["message", "content", "diff", "stdout", "stderr"];

/// The last line that a command printed, and how many there were.
pub(crate) fn preview(result: &Value) -> Option<String> {
    let streams = ["stdout", "stderr"].map(|name| result[name].as_str().unwrap_or_default());
    let lines = || streams.iter().flat_map(|stream| stream.lines());
    let last = lines().rfind(|line| !line.trim().is_empty())?;
    let preview = text::shorten(last, WIDEST_PREVIEW);
    let more = match lines().count() as u64 {
        1 if preview == last.trim() => String::new(),
        count => format!(" · {}, Ctrl-O unfolds", text::count(count, "line")),
    };
    Some(paint(FAINT, format!("  └ {}{more}", text::line(&preview))))
}

/// All that the model was told.
pub(crate) fn whole(title: &str, result: &Value) -> String {
    let texts = TEXTS.iter().filter_map(|name| result[name].as_str());
    let mut lines: Vec<_> = texts.flat_map(quoted).collect();
    if lines.is_empty() {
        lines = quoted(&format!("{result:#}"));
    }
    format!("\n{}\n{}\n", paint(STRONG, text::line(&format!("▾ {title}"))), lines.join("\n"))
}
