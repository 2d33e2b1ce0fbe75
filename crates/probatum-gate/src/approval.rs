//! Asks a person, where policy wants one asked.

use probatum_core::{
    Answer, Backend, CallId, Digest, Effect, EffectKind, Event, FileWrite, Image, Place, Question,
};
use serde_json::json;

use crate::{Review, Run, RunError};

/// A question for a person. It holds the whole command or diff, which the ledger does not.
#[derive(Debug)]
pub struct Approval<'a> {
    pub tool: &'a str,
    pub target: &'a str,
    pub(crate) effects: &'a [Effect],
    /// Empty unless the call edits files.
    pub(crate) diff: &'a str,
    /// The hash that each edited file has, and will have.
    pub(crate) writes: &'a [FileWrite],
}

/// What approving a call would mean, in words for a person.
pub struct Risk {
    pub places: String,
    pub danger: String,
    /// What "for this run" would cover.
    pub scope: String,
}

impl Risk {
    fn of(effects: &[Effect], backend: Backend) -> Self {
        let (mut places, mut dangers, mut scopes): (Vec<_>, Vec<_>, Vec<_>) =
            effects.iter().filter_map(|effect| describe(effect, backend)).collect();
        places.dedup();
        dangers.dedup();
        scopes.dedup();
        Self { places: places.join(", "), danger: dangers.join("; "), scope: scopes.join(", and ") }
    }
}

fn describe(effect: &Effect, backend: Backend) -> Option<(String, &'static str, &'static str)> {
    Some(match effect {
        Effect::Read(_) | Effect::Supervise | Effect::Wrap => return None,
        Effect::Write(place @ Place::Inside(_)) => {
            (place.to_string(), "changes files in the project", "all edits in the project")
        }
        Effect::Write(place) => (
            place.to_string(),
            "changes a file OUTSIDE the project, which no snapshot covers",
            "these files",
        ),
        Effect::Feed(_) => {
            ("a running job".to_owned(), "the job may run this input as commands", "this input")
        }
        Effect::Fetch { host, .. } => (
            host.clone(),
            "sends this URL to the host, and shows its page to the model",
            "this host",
        ),
        Effect::Declared { tool, kind } => {
            let danger = match kind {
                EffectKind::Read => return None,
                EffectKind::Write => "changes files in the project",
                EffectKind::Process => "runs commands",
                EffectKind::Network => "uses the network",
                EffectKind::External => "is EXTERNAL: it sends data out, or cannot be undone",
            };
            (format!("the tool {tool}"), danger, "every call of this tool")
        }
        Effect::Start { cwd, network, .. } => {
            let danger = match (backend, network) {
                (Backend::None, _) => "runs a command with NO sandbox",
                (_, true) => {
                    "runs a command in the sandbox, WITH the network: it can change the project and send data out"
                }
                (_, false) => "runs a command in the sandbox, offline: it can change the project",
            };
            let is_root = cwd.path().as_os_str().is_empty();
            let place = if is_root { "the project's root".to_owned() } else { cwd.to_string() };
            (place, danger, "this exact command")
        }
    })
}

impl Approval<'_> {
    /// The whole diff, or else the whole command.
    pub fn shown(&self) -> &str {
        if self.diff.is_empty() { self.target } else { self.diff }
    }

    fn subject(&self) -> Digest {
        let effects: Vec<_> = self.effects.iter().map(Effect::scope).collect();
        Digest::of(json!([self.tool, self.target, effects, self.writes]).to_string())
    }
}

pub trait Approver: Send + Sync {
    /// Whether there is anyone to ask.
    fn is_present(&self) -> bool;

    /// `None` when no answer came.
    fn ask(&self, approval: &Approval<'_>, risk: &Risk) -> Option<Answer>;

    /// Whether the changes to these tests are accepted. `None` when no answer came.
    fn review(&self, reviews: &[Review]) -> Option<bool>;

    /// Takes the oldest thing that the person has said unasked.
    fn message(&self) -> Option<Message> {
        None
    }
}

/// What a person says to the model.
pub struct Message {
    pub text: String,
    pub images: Vec<Image>,
}

/// Leaves every question on record, to be answered from elsewhere.
pub struct Nobody;

impl Approver for Nobody {
    fn is_present(&self) -> bool {
        false
    }

    fn ask(&self, _: &Approval<'_>, _: &Risk) -> Option<Answer> {
        None
    }

    fn review(&self, _: &[Review]) -> Option<bool> {
        None
    }
}

impl Run {
    /// Whether a person has already approved these effects for the whole run.
    pub fn is_granted(&self, effects: &[Effect]) -> bool {
        let scopes = scopes(effects);
        !scopes.is_empty()
            && self.read(|state| scopes.iter().all(|scope| state.calls.grants.contains(scope)))
    }

    /// What a person has already said to exactly this.
    pub(crate) fn recorded_answer(
        &self,
        call_id: CallId,
        approval: &Approval<'_>,
    ) -> Option<Answer> {
        self.read(|state| state.calls.open.get(&call_id)?.answers.get(&approval.subject()).copied())
    }

    /// Records the question and, if one comes, the answer.
    pub(crate) fn seek_approval(
        &self,
        approver: &dyn Approver,
        call_id: CallId,
        approval: &Approval<'_>,
    ) -> Result<Option<Answer>, RunError> {
        if let Some(answer) = self.recorded_answer(call_id, approval) {
            return Ok(Some(answer));
        }
        let risk = Risk::of(approval.effects, self.backend());
        let question = Question {
            target: self.secrets().sanitise(approval.target),
            shown: self.keep_masked(approval.shown())?,
            places: self.secrets().sanitise(&risk.places),
            risk: self.secrets().sanitise(&risk.danger),
            subject: approval.subject(),
            scopes: scopes(approval.effects),
        };
        self.record(Event::ApprovalRequested { call_id, question })?;
        let answer = approver.is_present().then(|| approver.ask(approval, &risk)).flatten();
        if let Some(answer) = answer {
            self.record(Event::ApprovalSettled { call_id, answer })?;
        }
        Ok(answer)
    }
}

fn scopes(effects: &[Effect]) -> Vec<Digest> {
    let mut scopes: Vec<_> = effects.iter().filter_map(Effect::scope).collect();
    scopes.dedup();
    scopes
}
