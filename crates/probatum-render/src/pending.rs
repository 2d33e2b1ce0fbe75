//! Shows, whole, what a paused run wants a person to decide on.

use probatum_core::{Sanitised, Suspicion};
use probatum_runtime::{Pending, Review};

use super::approval::{question, quoted};
use super::text::{self, FAINT, STRONG, WARY, paint};

const MOST_FILES: usize = 50;

/// Tests that share a diff, as when their data has changed, are shown together.
pub fn reviews(all: &[Review]) -> Vec<String> {
    let mut lines = Vec::new();
    for group in all.chunk_by(|one, next| one.diff == next.diff) {
        lines.push(format!(
            "\n{}",
            paint(WARY, "Review needed: a test has been changed or removed")
        ));
        lines.extend(text::at_most(
            MOST_FILES,
            group
                .iter()
                .map(|review| {
                    let note = on_old_code(review);
                    format!(
                        "  {}  {}",
                        paint(STRONG, text::line(review.test.as_str())),
                        paint(FAINT, note)
                    )
                })
                .collect(),
        ));
        lines.extend(group.iter().take(1).flat_map(|review| quoted(&review.diff)));
    }
    lines
}

pub fn on_old_code(review: &Review) -> &'static str {
    match review.fails_on_old_code {
        Some(true) => "as it is now, it fails on the old code",
        Some(false) => "as it is now, it passes on the old code too",
        None => "it is skipped or gone, or could not be tried on the old code",
    }
}

pub fn suspicion(Suspicion { path, line, detail, .. }: &Suspicion) -> String {
    format!(
        "{}  {}",
        paint(STRONG, text::line(&format!("{path}:{line}"))),
        text::line(detail.as_str())
    )
}

pub fn code_review(suspicions: &[Suspicion]) -> Vec<String> {
    let title =
        paint(WARY, "Review needed: the checks pass, but that may not mean that the task is done");
    [format!("\n{title}")]
        .into_iter()
        .chain(suspicions.iter().map(|it| format!("  {}", suspicion(it))))
        .collect()
}

pub fn models_question(question: &str, options: &[Sanitised]) -> Vec<String> {
    let options = (1..)
        .zip(options)
        .map(|(number, option)| format!("  [{number}] {}", text::line(option.as_str())));
    [vec![format!("\n{}", paint(WARY, "The model asks:"))], quoted(question), options.collect()]
        .concat()
}

pub fn describe(pending: &Pending) -> Vec<String> {
    match pending {
        Pending::TestReview { changes, .. } => reviews(changes),
        Pending::CodeReview { suspicions, challenge } => {
            [code_review(suspicions), quoted(challenge.as_deref().unwrap_or_default())].concat()
        }
        Pending::Question { question, options, .. } => models_question(question, options),
        Pending::Approval { call_id, shown, places, risk, .. } => {
            question(&call_id.to_string(), shown, places.as_str(), risk.as_str())
        }
        Pending::UnknownEffect { call_id, target, log, changed } => {
            let title = |title: &str, is_empty: bool| {
                vec![paint(FAINT, format!("  {title}{}", if is_empty { ": nothing" } else { "" }))]
            };
            let files = changed.iter().map(|change| {
                format!("    {}  {}", text::path(&change.path), paint(FAINT, change.status()))
            });
            [
                vec![format!(
                    "\n{} {}",
                    paint(WARY, "Cut short, with an unknown effect:"),
                    paint(STRONG, call_id)
                )],
                quoted(target.as_str()),
                // A wrapped command's output is not kept, so an empty log does not mean silence.
                title(
                    if log.is_empty() { "Recorded output" } else { "It had printed" },
                    log.is_empty(),
                ),
                quoted(log),
                title("Changed since it began", changed.is_empty()),
                text::at_most(MOST_FILES, files.collect()),
            ]
            .concat()
        }
    }
}
