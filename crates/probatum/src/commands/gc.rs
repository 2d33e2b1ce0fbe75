//! `probatum gc`

use std::io::Write;
use std::time::Duration;

use bytesize::ByteSize;
use probatum_render::text::{self, WARY, paint};
use probatum_runtime::{Failure, Project};
use probatum_store::{GcResult, KeepReason};
use serde_json::{Value, json};

use crate::cli::GcFlags;

const USUAL_AGE: Duration = Duration::from_hours(30 * 24);
const MOST_LISTED: usize = 12;

pub(super) fn gc(project: &Project, flags: &GcFlags, json: bool) -> Result<(), Failure> {
    let &GcFlags { older_than, max_size, dry_run } = flags;
    let max_age = older_than.or(max_size.is_none().then_some(USUAL_AGE));
    let collection = project.collect_garbage(max_age, max_size, dry_run)?;
    let missed = max_size.filter(|most| collection.bytes_after > *most);
    let said = match json {
        true => to_json(&collection, dry_run, missed.is_none()).to_string(),
        false => to_text(&collection, dry_run, missed),
    };
    Ok(writeln!(anstream::stdout(), "{said}")?)
}

fn to_json(collection: &GcResult, dry_run: bool, fits: bool) -> Value {
    let kept = collection.held.iter().map(|(run, hold)| json!({ "run_id": run, "reason": hold }));
    json!({
        "dry_run": dry_run,
        "removed": collection.removed,
        "kept": Vec::from_iter(kept),
        "caches_removed": collection.caches_removed,
        "bytes_before": collection.bytes_before,
        "bytes_after": collection.bytes_after,
        "fits": fits,
    })
}

/// `missed` is the size that was asked for, if the history is still larger.
fn to_text(collection: &GcResult, dry_run: bool, missed: Option<u64>) -> String {
    let GcResult { removed, held, caches_removed, bytes_before, bytes_after } = collection;
    let mut runs = text::count(removed.len() as u64, "run");
    if *caches_removed > 0 {
        runs += &format!(" and {}", text::count(*caches_removed as u64, "package cache"));
    }
    let (before, after) = (ByteSize(*bytes_before), ByteSize(*bytes_after));
    let headline = if dry_run {
        format!("Would remove {runs}. The history takes {before}, and would take about {after}.")
    } else {
        format!("Removed {runs}. The history took {before}, and now takes {after}.")
    };
    let title = if dry_run { "remove" } else { "removed" };
    let kept = held.iter().map(|(run, hold)| format!("{run}: {}", explain(*hold))).collect();
    let lists = text::sections([
        (title, text::at_most(MOST_LISTED, removed.iter().map(ToString::to_string).collect())),
        ("kept", text::at_most(MOST_LISTED, kept)),
    ]);
    let warning = missed.map(|most| {
        let cause =
            if held.is_empty() { "no more can be removed" } else { "the kept runs need the rest" };
        format!("\n{}", paint(WARY, format!("That is more than {}: {cause}.", ByteSize(most))))
    });
    headline + &lists + &warning.unwrap_or_default()
}

fn explain(hold: KeepReason) -> &'static str {
    match hold {
        KeepReason::InUse => "a process is working on it",
        KeepReason::Paused => "paused",
        KeepReason::Unfinished => "cut short, and not yet resumed",
        KeepReason::RunningJobs => "it left jobs running",
        KeepReason::UnfinishedUndo => "an undo or a redo of it is unfinished",
        KeepReason::Unapplied => {
            "its worktree has changes; `apply` takes them, and `undo` drops the run's"
        }
        KeepReason::Damaged => "its record is damaged",
    }
}
