//! An event, as a line of the console's timeline.

use probatum_core::{ApprovalAnswer, Author, Event, Record, Restore};
use probatum_render::text::{self, name_of};

use crate::console_api::TimelineEntry;

const LONGEST_DETAIL: usize = 300;

/// `None` for one that tells a person nothing.
pub(super) fn moment(record: &Record) -> Option<TimelineEntry> {
    let (mut job, verb) = (None, |is_accepted| if is_accepted { "accepted" } else { "rejected" });
    let (ok, title, detail) = match &record.event {
        Event::RunStarted(terms) => {
            let (driver, mode) = (&terms.driver.model, name_of(terms.mode));
            let sandbox = &terms.sandbox.backend;
            let detail = format!("for {driver}, with sandbox {sandbox} and mode {mode}");
            (None, "began".to_owned(), detail)
        }
        Event::RunResumed { .. } => (None, "went on".to_owned(), String::new()),
        Event::TreeObserved { author: Author::Others, .. } if record.seq > 2 => {
            (None, "files changed".to_owned(), "by someone else".to_owned())
        }
        Event::ApprovalRequested { call_id, question } => {
            (None, format!("{call_id} asks"), question.target.to_string())
        }
        Event::ApprovalSettled { call_id, answer: ApprovalAnswer::No, .. } => {
            (Some(false), format!("{call_id} was denied"), String::new())
        }
        Event::ApprovalSettled { call_id, .. } => {
            (Some(true), format!("{call_id} was approved"), String::new())
        }
        Event::JobStarted { job_id, command, call_id: Some(_), .. } => {
            job = Some(*job_id);
            (None, "started".to_owned(), command.to_string())
        }
        Event::CallFinished { call_id, tool, target, ok, error_kind, .. } => {
            let why = error_kind.map(|kind| format!("({}) ", name_of(kind).replace('_', " ")));
            let title = format!("{call_id} {}", text::shorten(tool.as_str(), 60));
            (Some(*ok), title, format!("{}{target}", why.unwrap_or_default()))
        }
        Event::CheckFinished(result) => {
            job = Some(result.job_id);
            let files = match result.trial {
                _ if result.baseline => ", on the starting files",
                Some(_) => ", in a trial of the guard's",
                None => "",
            };
            (Some(result.ok), "check".to_owned(), format!("{}{files}", result.name))
        }
        Event::EffectUnknown { call_id, effect } => {
            (Some(false), format!("{call_id} was cut short"), effect.target.to_string())
        }
        Event::TestsReviewed { accepted, .. } => {
            (Some(*accepted), format!("changed tests were {}", verb(*accepted)), String::new())
        }
        Event::CodeReviewed { accepted, .. } => {
            (Some(*accepted), format!("suspicious code was {}", verb(*accepted)), String::new())
        }
        Event::SecurityFinding(finding) => {
            (Some(false), "security finding".to_owned(), finding.detail.to_string())
        }
        Event::RestoreStarted { restore: Restore::Redo, .. } => {
            (None, "redo".to_owned(), String::new())
        }
        Event::RestoreStarted { .. } => (None, "undo".to_owned(), String::new()),
        Event::RunFinished { outcome, verdict, detail, .. } => {
            (None, format!("{}, {}", name_of(outcome), name_of(verdict)), detail.to_string())
        }
        _ => return None,
    };
    let detail = text::shorten(&detail, LONGEST_DETAIL);
    Some(TimelineEntry { seq: record.seq, time_ms: record.time_ms, ok, title, detail, job })
}
