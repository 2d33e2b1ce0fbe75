//! What a tool may do once the gate has let its call through.

use std::io;

use probatum_core::{
    CallId, Effect, Event, Grants, JobId, Judgement, Note, Place, Plan, QuestionToUser, TreeId,
};
use probatum_exec::{Job, JobSpec};
use probatum_workspace::ChangeSet;
use probatum_writelog::WriteLogSpec;
use serde_json::json;

use crate::{ChallengeOutcome, Gate, LaunchRequest, RunError, ToolContext, ToolError};

pub struct Call<'a> {
    pub id: CallId,
    pub run: &'a ToolContext,
    /// What was allowed. A tool acts on these places, and does not resolve its paths again.
    pub effects: &'a [Effect],
    pub edits: &'a ChangeSet,
    pub(crate) gate: &'a Gate,
    /// An identical call has started this job, which this call joins if it is still running.
    pub(crate) earlier_job: Option<JobId>,
}

impl Call<'_> {
    /// Starts the call's job or, after a crash, finds the one that it had started.
    pub fn launch(
        &self,
        launch: &LaunchRequest<'_>,
        adjust: impl FnOnce(&mut JobSpec),
    ) -> Result<(JobId, Job), ToolError> {
        self.run.0.launcher().start_for(self.id, self.earlier_job, launch, adjust)
    }

    /// Asks the person, if one is there, whether the call's command is to run again with `grants`. If so, the next
    /// [`Self::launch`] starts it anew.
    pub fn offer_grants(&self, command: &str, grants: &Grants) -> Result<bool, RunError> {
        self.gate.offer_grants(self.id, command, grants)
    }

    /// Has the model's work wait for the user's answer.
    pub fn ask_user(&self, question: &str, options: &[String]) -> Result<(), RunError> {
        let (question, secrets) = (self.run.keep_masked(question)?, self.run.secrets());
        let options = options.iter().map(|option| secrets.sanitise(option)).collect();
        self.run.0.ledger().record(Event::UserAsked(QuestionToUser {
            call_id: self.id,
            question,
            options,
        }))
    }

    pub fn stop_jobs(&self) {
        self.run.0.jobs().stop_jobs();
    }

    /// Does `work`, which may change the project with no job to hold it, so that undo covers it.
    pub fn cover<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, ToolError> {
        self.run.0.launcher().cover(work)
    }

    /// As [`Self::cover`], for work that can have its writes intercepted.
    pub fn cover_or_intercept<T>(
        &self,
        work: impl FnOnce(Option<WriteLogSpec>) -> io::Result<T>,
    ) -> Result<T, ToolError> {
        self.run.0.launcher().cover_or_intercept(work)
    }

    /// For a call that goes on where the run cannot see it end. It gets no result until a person has reconciled it.
    pub fn leave_unknown(&self) -> Result<(), RunError> {
        let target = self.run.read(|state| Some(state.calls.past.get(&self.id)?.target.clone()));
        self.run.0.ledger().record_unknown(self.id, target.unwrap_or_default())
    }

    /// Runs the checks that were allowed, and returns the tree that they leave.
    pub fn run_checks(&self) -> Result<TreeId, ToolError> {
        self.run.0.trees().tree_for_checks()?;
        self.run.0.verifier().run_checks(self.effects)
    }

    /// Runs the checks that were allowed, and puts their tests before the guard.
    pub fn gather_evidence(&self) -> Result<(), ToolError> {
        self.run.0.verifier().gather_evidence(self.effects)
    }

    /// Runs the checks that were allowed, with one more file of tests, and apart from the project.
    pub fn try_challenge(
        &self,
        path: &std::path::Path,
        content: &str,
    ) -> Result<ChallengeOutcome, ToolError> {
        self.run.0.verifier().try_challenge(self.effects, path, content)
    }

    /// Records that the caller has only answered a question.
    pub fn note_answer(&self) -> Result<(), RunError> {
        self.run.0.ledger().record(Event::QuestionAnswered { in_chat: self.run.is_chat() })
    }

    /// What the evidence on record says of the present files. It ends nothing.
    pub fn judge(&self) -> Result<Judgement, RunError> {
        self.run.0.verifier().judge()
    }

    /// In a workflow, the outputs of other steps stand. Otherwise these replace the earlier ones.
    pub fn declare_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        match self.run.lane() {
            Some(_) => self.run.0.trees().add_outputs(outputs),
            None => self.run.0.trees().declare_outputs(outputs),
        }
    }

    pub fn show_plan(&self, plan: &Plan, durable: bool) -> Result<(), RunError> {
        let plan = self.run.keep(&json!(plan).to_string())?;
        self.run.0.ledger().record(Event::PlanUpdated { plan, durable })
    }

    /// For a plan that the person has accepted.
    pub fn end_planning(&self) -> Result<(), RunError> {
        self.run.0.ledger().record(Event::PlanningSet { is_planning: false })
    }

    pub fn post_note(&self, kind: &str, text: &str) -> Result<(), RunError> {
        let (kind, text) = (self.run.secrets().sanitise(kind), self.run.keep_masked(text)?);
        self.run.0.ledger().record(Event::NotePosted(Note { kind, text }))
    }
}
