//! Asks a person, where policy wants one asked.

use std::sync::atomic::Ordering;
use std::time::Duration;

use probatum_core::{
    ApprovalAnswer, ApprovalQuestion, ApprovalReply, CallId, Decision, Digest, Effect, Event,
    FileWrite, Grants, Image, Mode, Reason, RecordedGrants, Rule, RunState, Sanitised, Stop,
    Suspicion,
};
use probatum_run::Review;
use serde_json::json;

use crate::{Gate, Intent, RiskDescription, RunError, RunView};

const RUN_AGAIN: &str = "the sandbox stopped this; run it again with more access";

/// A question for a person. It holds the whole command or diff, which the ledger does not.
#[derive(Debug, Clone, Copy)]
pub struct CallToApprove<'a> {
    pub tool: &'a str,
    pub target: &'a str,
    pub(crate) effects: &'a [Effect],
    /// Empty unless the call edits files.
    pub(crate) diff: &'a str,
    /// The hash that each edited file has, and will have.
    pub writes: &'a [FileWrite],
    /// The checks that run just before the call, and that the same answer allows.
    pub(crate) checks: Option<&'a Intent>,
    /// Set where the run can go on without an answer, and is to do so after this long.
    pub time_limit: Option<Duration>,
}

impl<'a> CallToApprove<'a> {
    pub(crate) fn new(tool: &'a str, target: &'a str, effects: &'a [Effect]) -> Self {
        Self { tool, target, effects, diff: "", writes: &[], checks: None, time_limit: None }
    }

    pub fn is_a_plan(&self) -> bool {
        self.effects == [Effect::AcceptPlan]
    }

    pub(crate) fn all_effects(&self) -> Vec<Effect> {
        [self.effects, self.checks.map_or(&[], |checks| &checks.effects)].concat()
    }

    /// The rules that would allow its commands and their like. Empty unless the call is a command.
    fn prefix_rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for effect in self.all_effects() {
            let more = match effect {
                Effect::Start { command, network: false, .. } => command.prefix_rules(),
                Effect::Use(_) | Effect::Supervise => continue,
                _ => Vec::new(),
            };
            if more.is_empty() {
                return more;
            }
            rules.extend(Vec::from_iter(more.into_iter().filter(|it| !rules.contains(it))));
        }
        rules
    }

    /// The whole diff, or else the whole command.
    pub fn shown(&self) -> &str {
        if self.diff.is_empty() { self.target } else { self.diff }
    }

    fn subject(&self) -> Digest {
        let effects: Vec<_> = self.all_effects().iter().map(Effect::scope).collect();
        Digest::of(json!([self.tool, self.target, effects, self.writes]).to_string())
    }
}

pub trait Approver: Send + Sync {
    /// `None` when no answer came.
    fn ask(&self, approval: &CallToApprove<'_>, risk: &RiskDescription) -> Option<ApprovalReply>;

    /// Whether there is anyone to ask.
    fn is_present(&self) -> bool;

    /// Whether one question may cover a call and the checks that run before it.
    fn takes_joint_questions(&self) -> bool {
        false
    }

    /// The mode that the person wants now, if they can change it while the run works.
    fn mode(&self) -> Option<Mode> {
        None
    }

    /// Takes the person's wish to begin planning, or to end it.
    fn planning(&self) -> Option<bool> {
        None
    }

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
            if self.listen()? {
                return Ok(None);
            }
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
        let time_limit = Some(self.run.offer_time_limit());
        let approval =
            CallToApprove { time_limit, ..CallToApprove::new(RUN_AGAIN, command, &effects) };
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
        let (mut rules, secrets) = (approval.prefix_rules(), self.run.secrets());
        if rules.iter().map(Rule::to_string).any(|rule| secrets.mask(&rule) != rule) {
            rules.clear();
        }
        let risk = RiskDescription::of(approval, &rules, self.run.jobs().backend());
        let question = ApprovalQuestion {
            target: self.run.secrets().sanitise(approval.target),
            shown: self.run.keep_masked(approval.shown())?,
            places: self.run.secrets().sanitise(&risk.places),
            risk: self.run.secrets().sanitise(&risk.danger),
            subject: approval.subject(),
            scopes: scopes(&approval.all_effects()),
            rules: rules.iter().map(|rule| secrets.sanitise(&rule.to_string())).collect(),
            grants: RecordedGrants::of(&grants_in(approval.effects), self.run.secrets()),
        };
        self.run
            .ledger()
            .record(Event::ApprovalRequested { call_id, question: question.clone() })?;
        let reply =
            self.approver.is_present().then(|| self.approver.ask(approval, &risk)).flatten();
        self.is_person_away.store(reply.is_none(), Ordering::Relaxed);
        let Some(ApprovalReply { answer, reason }) = reply else { return Ok(None) };
        if answer == ApprovalAnswer::ForProject {
            self.run.remember(&question)?;
        }
        let reason = reason.map(|reason| self.run.keep_masked(&reason)).transpose()?;
        self.run.ledger().record(Event::ApprovalSettled { call_id, answer, reason })?;
        Ok(Some(answer))
    }

    /// Records a change that the person has made to the mode or to planning. Returns whether there was one.
    pub fn notice_switches(&self) -> Result<bool, RunError> {
        let mode = self.approver.mode().filter(|mode| *mode != self.run.mode());
        let is_planning = self.run.read(|state| state.is_planning);
        let planning = self.approver.planning().filter(|wanted| *wanted != is_planning);
        let events = mode.map(|mode| Event::ModeChanged { mode }).into_iter();
        for event in events.chain(planning.map(|is_planning| Event::PlanningSet { is_planning })) {
            self.run.ledger().record_durably(event)?;
        }
        Ok(mode.is_some() || planning.is_some())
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
