//! `probatum export`

use std::io::{self, Write};
use std::path::Path;

use probatum_render::{ExportFormat, text};
use probatum_runtime::{Failure, Project};

use super::reports::print;

pub(super) fn export(
    project: &Project,
    name: &str,
    path: &Path,
    format: ExportFormat,
    json: bool,
) -> Result<(), Failure> {
    let exported = project.export(project.find_run(name)?, path)?;
    if path == Path::new("-") {
        return Ok(io::stdout().write_all(format.content(&exported).as_bytes())?);
    }
    format.write(&exported, path)?;
    print(json, &exported, || {
        let since = match exported.later_events {
            0 => "",
            _ => " It is as the run ended, without what has been recorded since.",
        };
        let verdict = text::name_of(exported.verdict);
        format!("Wrote {}: run {}, {verdict}.{since}", text::path(path), exported.run_id)
    })
}
