//! Turns a unified diff into what an editor shows: each hunk's old and new text, and where it lies.

use std::path::Path;

use agent_client_protocol_schema::v1::{Diff, ToolCallLocation, ToolCallUpdateFields};
use probatum_core::FileWrite;
use probatum_render::text;

/// `writes` names the diff's files, in its order.
pub(crate) fn shown(diff: &str, writes: &[FileWrite], project: &Path) -> ToolCallUpdateFields {
    let (mut content, mut locations) = (Vec::new(), Vec::new());
    for (of_file, write) in diff.split("\ndiff --git ").zip(writes) {
        let (path, mut first_line) = (project.join(write.path.as_str()), None);
        for hunk in of_file.split("\n@@ ").skip(1) {
            let (header, lines) = hunk.split_once('\n').unwrap_or((hunk, ""));
            let start = header
                .split_once('+')
                .and_then(|(_, it)| it.split([',', ' ']).next()?.parse::<u32>().ok());
            let unchanged = lines.lines().take_while(|line| line.starts_with(' ')).count() as u32;
            first_line = first_line.or(start.map(|start| (start + unchanged).max(1)));
            let side = |sign| side_of(lines, sign);
            content
                .push(Diff::new(&path, side('+')).old_text(write.before.map(|_| side('-'))).into());
        }
        locations.push(ToolCallLocation::new(path).line(first_line));
    }
    ToolCallUpdateFields::new().content(content).locations(locations)
}

/// Whether a person could overlook what `diff` changes, in an editor's view of it.
pub(crate) fn has_invisible_parts(diff: &str) -> bool {
    diff.contains("\n\\") || text::block(diff) != diff
}

/// The text of a hunk's unchanged lines and of those marked with `sign`, with the line ends that they have.
fn side_of(lines: &str, sign: char) -> String {
    let (mut side, mut lines) = (String::new(), lines.split_terminator('\n').peekable());
    while let Some(line) = lines.next() {
        let has_no_end = lines.next_if(|next| next.starts_with('\\')).is_some();
        if let Some(kept) = line.strip_prefix([' ', sign]) {
            side.extend([kept, if has_no_end { "" } else { "\n" }]);
        }
    }
    side
}
