//! Shows a call that needs approval, whole, with its target and its risk.

use std::sync::Arc;

use probatum_core::{Answer, Cancel};
use probatum_gate::{Approval, Approver, Review, Risk};

use super::text::{self, FAINT, STRONG, WARY, paint};
use super::{Screen, ask, pending};

pub(crate) struct TerminalApprover {
    pub screen: Arc<Screen>,
    pub cancel: Cancel,
}

pub(crate) fn question(title: &str, shown: &str, places: &str, risk: &str) -> Vec<String> {
    let mut lines =
        vec![format!("\n{} {}", paint(WARY, "Approval needed:"), paint(STRONG, text::line(title)))];
    lines.extend(quoted(shown));
    lines.push(format!("  {} {}", paint(FAINT, "Target"), text::line(places)));
    lines.push(format!("  {} {}", paint(FAINT, "Risk  "), text::line(risk)));
    lines
}

/// Every line has a margin, so that none of the model's text can pass for the runtime's.
pub(crate) fn quoted(shown: &str) -> Vec<String> {
    let lines: Vec<_> = if shown.starts_with("diff --git ") {
        text::diff(shown).collect()
    } else {
        shown.split_terminator('\n').map(text::line).collect()
    };
    lines.iter().map(|line| format!("{} {line}", paint(FAINT, "  │"))).collect()
}

impl Approver for TerminalApprover {
    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.screen.quieten();
        ask::say(&(pending::reviews(reviews).join("\n") + "\n"));
        ask::choose(
            "Is that what you asked for? [y] yes  [n] no",
            &self.cancel,
            |typed| match typed {
                "y" | "yes" => Some(true),
                "n" | "no" => Some(false),
                _ => None,
            },
        )
    }

    fn is_present(&self) -> bool {
        ask::is_anyone_there()
    }

    fn ask(&self, approval: &Approval<'_>, risk: &Risk) -> Option<Answer> {
        self.screen.quieten();
        ask::say(
            &(question(approval.tool, approval.shown(), &risk.places, &risk.danger).join("\n")
                + "\n"),
        );
        let question = format!("Allow? [y] once  [a] for this run ({})  [n] no", risk.scope);
        ask::choose(&question, &self.cancel, |typed| match typed {
            "y" | "yes" | "o" | "once" => Some(Answer::Once),
            "a" | "always" | "r" | "run" => Some(Answer::ForRun),
            "n" | "no" => Some(Answer::No),
            _ => None,
        })
    }
}
