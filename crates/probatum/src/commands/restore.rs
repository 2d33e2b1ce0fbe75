//! `probatum undo` and `probatum redo`

use std::process::ExitCode;

use probatum_core::Restore;
use probatum_render::text;
use probatum_runtime::{Failure, Project, RestoreMode};

use super::{diff, reports};
use crate::signals;
use crate::ui::ask;

pub(super) fn restore(
    project: &Project,
    name: &str,
    restore: Restore,
    mode: RestoreMode,
    json: bool,
) -> Result<ExitCode, Failure> {
    let run = project.recorded_run(project.find_run_to_restore(name)?)?.open(signals::abort()?)?;
    let known = run.view().read(|state| state.findings.len());
    let report = run.restore(restore, mode);
    for finding in run.view().read(|state| state.findings[known..].to_vec()) {
        ask::say(&format!("! security finding: {}\n", text::line(finding.detail.as_str())));
    }
    let report = report?;
    let print = || {
        if mode.dry_run && !json {
            diff::print(&report.changes)?;
        }
        let redo = format!("probatum redo {}", report.run.id());
        let apply = format!("probatum apply {}", report.run.id());
        reports::print(json, &report.to_result()?, || {
            probatum_render::restore::of(&report, &redo, &apply)
        })
    };
    reports::exit_code(print(), !report.is_blocked && !report.restored.restoration.has_losses())
}
