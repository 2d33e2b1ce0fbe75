//! Asks a person, where policy wants one asked.

use std::sync::atomic::Ordering;
use std::time::Duration;

use probatum_core::{
    ApprovalAnswer, ApprovalQuestion, Backend, CallId, Decision, Digest, Effect, EffectKind, Event,
    FileWrite, Grant, Grants, Image, Place, Reason, RecordedGrants, RunState, Sanitised, Stop,
    Suspicion,
};
use probatum_run::Review;
use serde_json::json;

use crate::{Gate, RunError, RunView};

const RUN_AGAIN: &str = "the sandbox stopped this; run it again with more access";

/// A question for a person. It holds the whole command or diff, which the ledger does not.
#[derive(Debug)]
pub struct CallToApprove<'a> {
    pub tool: &'a str,
    pub target: &'a str,
    pub(crate) effects: &'a [Effect],
    /// Empty unless the call edits files.
    pub(crate) diff: &'a str,
    /// The hash that each edited file has, and will have.
    pub(crate) writes: &'a [FileWrite],
    /// Set where the run can go on without an answer, and is to do so after this long.
    pub time_limit: Option<Duration>,
}

/// What approving a call would mean, in words for a person.
pub struct RiskDescription {
    pub places: String,
    pub danger: String,
    /// What "for this run" would cover.
    pub scope: String,
    /// Whether there are grants, which an answer can keep for the project.
    pub has_grants: bool,
}

impl RiskDescription {
    fn of(effects: &[Effect], backend: Backend) -> Self {
        let (mut places, mut dangers, mut scopes): (Vec<_>, Vec<_>, Vec<_>) =
            effects.iter().filter_map(|effect| describe(effect, backend)).collect();
        places.dedup();
        dangers.dedup();
        scopes.dedup();
        Self {
            places: places.join(", "),
            danger: dangers.join("; "),
            scope: scopes.join(", and "),
            has_grants: grants_in(effects).iter().next().is_some(),
        }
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
        Effect::Use(grant) => {
            let danger = match grant {
                Grant::Writable(_) => {
                    "lets it read and change files OUTSIDE the project, which no undo covers"
                }
                Grant::Readable(_) => "lets it read this, and show it to the model",
                Grant::Port(_) => "lets it use whatever listens on this port of your machine",
                Grant::Host(host) if host.is_private() => {
                    "lets it reach your machine or a PRIVATE network"
                }
                Grant::Host(_) => "lets it reach this host, and send data there",
            };
            (grant.to_string(), danger, "this access, for every command")
        }
        Effect::Fetch(destination) => (
            destination.host(),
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

impl CallToApprove<'_> {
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
    /// `None` when no answer came.
    fn ask(&self, approval: &CallToApprove<'_>, risk: &RiskDescription) -> Option<ApprovalAnswer>;

    /// Whether there is anyone to ask.
    fn is_present(&self) -> bool;

    /// Whether the changes to these tests are accepted. `None` when no answer came.
    fn review(&self, reviews: &[Review]) -> Option<bool>;

    /// Whether this code is accepted. `None` when no answer came.
    fn review_code(&self, suspicions: &[Suspicion]) -> Option<bool>;

    /// The person's answer to the model's question. `None` when none came.
    fn answer(&self, question: &str, options: &[Sanitised]) -> Option<String>;

    /// Takes the oldest thing that the person has said unasked.
    fn message(&self) -> Option<Message>;

    /// Tells a caller that cannot be paused what a person has to do.
    fn explain(&self, run: &RunView, blocker: &Blocker) -> String;
}

/// Why nothing more can be done without a person.
pub enum Blocker {
    Approval(CallId),
    /// With the call's target.
    UnknownEffect(CallId, Sanitised),
    /// The owner has stopped the session.
    Stopped,
}

/// What a person says to the model.
#[derive(Clone)]
pub struct Message {
    pub text: String,
    pub images: Vec<Image>,
}

impl Gate {
    /// What a person has already said to exactly this.
    pub(crate) fn recorded_answer(
        &self,
        call_id: CallId,
        approval: &CallToApprove<'_>,
    ) -> Option<ApprovalAnswer> {
        self.run
            .read(|state| state.calls.open.get(&call_id)?.answers.get(&approval.subject()).copied())
    }

    /// Has a person settle the suspicious code and the changed tests. Returns why the run must not go on, if nobody does.
    pub fn review(&self) -> Result<Option<Stop>, RunError> {
        let (run, judgement) = (&self.run, self.run.verifier().judge()?);
        let (suspicions, is_present) =
            (run.read(RunState::code_under_review), self.approver.is_present());
        let reviews = run.read(|state| Review::pending(state, run.content()))?;
        let on_code = (is_present && !suspicions.is_empty())
            .then(|| self.approver.review_code(&suspicions))
            .flatten();
        if let Some(accepted) = on_code {
            run.recorder().review_code(accepted)?;
        }
        let may_ask =
            is_present && !reviews.is_empty() && (suspicions.is_empty() || on_code == Some(true));
        let on_tests = may_ask.then(|| self.approver.review(&reviews)).flatten();
        if let Some(accepted) = on_tests {
            run.recorder().review_tests(&[], accepted)?;
        }
        let is_settled =
            on_code == Some(false) || on_tests.is_some() || on_code.is_some() && reviews.is_empty();
        Ok((!is_settled).then(|| run.cancel().raised().map_or(Stop::from(&judgement), Stop::from)))
    }

    /// Has a person answer what the model has asked. Returns why the run must not go on, if nobody does.
    pub fn put_question(&self) -> Result<Option<Stop>, RunError> {
        let (run, _asking) = (&self.run, self.asking.lock());
        let Some(asked) = run.read(|state| state.questions.get(&run.lane()).cloned()) else {
            return Ok(None);
        };
        let question = run.content().get_text(asked.question)?;
        let answer =
            self.approver.is_present().then(|| self.approver.answer(&question, &asked.options));
        let Some(answer) = answer.flatten() else {
            let pause = Stop::new(Reason::Question, "the model has a question for you");
            return Ok(Some(run.cancel().raised().map_or(pause, Stop::from)));
        };
        run.ledger()
            .record(Event::MessageQueued { text: run.keep_masked(&answer)?, images: Vec::new() })?;
        Ok(None)
    }

    /// Asks whether a command that the sandbox has stopped is to run again with `grants`. It never pauses the run.
    pub(crate) fn offer_grants(
        &self,
        call: CallId,
        command: &str,
        grants: &Grants,
    ) -> Result<bool, RunError> {
        let effects = Vec::from_iter(grants.iter().map(Effect::Use));
        let approval = CallToApprove {
            tool: RUN_AGAIN,
            target: command,
            effects: &effects,
            diff: "",
            writes: &[],
            time_limit: Some(self.run.offer_time_limit()),
        };
        if !self.approver.is_present()
            || self.run.offer_time_limit().is_zero()
            || self.is_person_away.load(Ordering::Relaxed)
            || self.run.policy().decide(RUN_AGAIN, &effects) != Decision::Ask
        {
            return Ok(false);
        }
        let _asking = self.asking.lock();
        Ok(self.seek_approval(call, &approval)?.is_some_and(|answer| answer != ApprovalAnswer::No))
    }

    /// Records the question and, if one comes, the answer.
    pub(crate) fn seek_approval(
        &self,
        call_id: CallId,
        approval: &CallToApprove<'_>,
    ) -> Result<Option<ApprovalAnswer>, RunError> {
        if let Some(answer) = self.recorded_answer(call_id, approval) {
            return Ok(Some(answer));
        }
        let risk = RiskDescription::of(approval.effects, self.run.jobs().backend());
        let question = ApprovalQuestion {
            target: self.run.secrets().sanitise(approval.target),
            shown: self.run.keep_masked(approval.shown())?,
            places: self.run.secrets().sanitise(&risk.places),
            risk: self.run.secrets().sanitise(&risk.danger),
            subject: approval.subject(),
            scopes: scopes(approval.effects),
            grants: RecordedGrants::of(&grants_in(approval.effects), self.run.secrets()),
        };
        self.run.ledger().record(Event::ApprovalRequested { call_id, question })?;
        let answer =
            self.approver.is_present().then(|| self.approver.ask(approval, &risk)).flatten();
        self.is_person_away.store(answer.is_none(), Ordering::Relaxed);
        if answer == Some(ApprovalAnswer::ForProject) {
            self.run.remember_grants(&grants_in(approval.effects))?;
        }
        if let Some(answer) = answer {
            self.run.ledger().record(Event::ApprovalSettled { call_id, answer })?;
        }
        Ok(answer)
    }
}

fn grants_in(effects: &[Effect]) -> Grants {
    let grant = |effect: &Effect| match effect {
        Effect::Use(grant) => Some(grant.clone()),
        _ => None,
    };
    effects.iter().filter_map(grant).collect()
}

fn scopes(effects: &[Effect]) -> Vec<Digest> {
    let mut scopes: Vec<_> = effects.iter().filter_map(Effect::scope).collect();
    scopes.dedup();
    scopes
}
