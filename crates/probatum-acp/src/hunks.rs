//! Turns a unified diff into what an editor shows: each hunk's old and new text, and where it lies.

use std::path::Path;

use agent_client_protocol_schema::v1::{Diff, ToolCallLocation, ToolCallUpdateFields};
use probatum_core::FileWrite;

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
            let side = |sign: char| {
                let kept = lines.lines().filter_map(|line| line.strip_prefix([' ', sign]));
                String::from_iter(kept.flat_map(|line| [line, "\n"]))
            };
            content
                .push(Diff::new(&path, side('+')).old_text(write.before.map(|_| side('-'))).into());
        }
        locations.push(ToolCallLocation::new(path).line(first_line));
    }
    ToolCallUpdateFields::new().content(content).locations(locations)
}
