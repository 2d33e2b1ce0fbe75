//! Shows a call that needs approval, whole, with its target and its risk.

use std::sync::Arc;

use probatum_core::{Answer, Backend, Cancel, Effect, Place};
use probatum_exec::Sandbox;
use probatum_gate::{Approval, Approver};

use super::text::{self, FAINT, STRONG, WARY, paint};
use super::{Screen, ask};

pub(crate) struct TerminalApprover {
    screen: Arc<Screen>,
    cancel: Cancel,
    backend: Backend,
}

impl TerminalApprover {
    pub(crate) fn new(screen: Arc<Screen>, cancel: Cancel, sandbox: &Sandbox) -> Self {
        Self { screen, cancel, backend: sandbox.isolation().backend }
    }

    /// The effect's target, its risk, and what "for this run" would cover.
    fn describe(&self, effect: &Effect) -> Option<(String, String, &'static str)> {
        Some(match effect {
            Effect::Read(_) | Effect::Supervise => return None,
            Effect::Write(place @ Place::Inside(_)) => (
                place.to_string(),
                "changes files in the project".to_owned(),
                "all edits in the project",
            ),
            Effect::Write(place) => (
                place.to_string(),
                "changes a file OUTSIDE the project, which no snapshot covers".to_owned(),
                "these files",
            ),
            Effect::Feed(_) => (
                "a running job".to_owned(),
                "the job may run this input as commands".to_owned(),
                "this input",
            ),
            Effect::Start { cwd, network, .. } => {
                let reach = match (self.backend, network) {
                    (Backend::None, _) => "with NO sandbox",
                    (_, true) => {
                        "in the sandbox, WITH the network: it can change the project and send data out"
                    }
                    (_, false) => "in the sandbox, offline: it can change the project",
                };
                let place = if cwd.path().as_os_str().is_empty() {
                    "the project's root".to_owned()
                } else {
                    cwd.to_string()
                };
                (place, format!("runs a command {reach}"), "this exact command")
            }
        })
    }
}

impl Approver for TerminalApprover {
    fn is_present(&self) -> bool {
        ask::is_anyone_there()
    }

    fn ask(&self, approval: &Approval<'_>) -> Option<Answer> {
        self.screen.quieten();
        let mut lines = vec![format!(
            "\n{} {}",
            paint(WARY, "Approval needed:"),
            paint(STRONG, text::line(approval.tool))
        )];
        // Every line has a margin, so that none of the model's text can pass for the question.
        let margin = paint(FAINT, "  │");
        if approval.diff.is_empty() {
            lines.extend(
                approval.target.split('\n').map(|line| format!("{margin} {}", text::line(line))),
            );
        }
        lines.extend(text::diff(approval.diff).map(|line| format!("{margin} {line}")));

        let (mut targets, mut risks, mut scopes): (Vec<_>, Vec<_>, Vec<_>) =
            approval.effects.iter().filter_map(|effect| self.describe(effect)).collect();
        targets.dedup();
        risks.dedup();
        scopes.dedup();
        lines.push(format!("  {} {}", paint(FAINT, "Target"), text::line(&targets.join(", "))));
        lines.push(format!("  {} {}\n", paint(FAINT, "Risk  "), risks.join("; ")));
        ask::say(&lines.join("\n"));

        let question =
            format!("Allow? [y] once  [a] for this run ({})  [n] no", scopes.join(", and "));
        ask::choose(&question, &self.cancel, |typed| match typed {
            "y" | "yes" | "o" | "once" => Some(Answer::Once),
            "a" | "always" | "r" | "run" => Some(Answer::ForRun),
            "n" | "no" => Some(Answer::No),
            _ => None,
        })
    }
}
