//! A run that this process holds, and all that can be done with one.

use std::io;
use std::sync::Arc;

use probatum_agent::wrap;
use probatum_config::Config;
use probatum_core::{Decision, Outcome, RuntimeTool};
use probatum_gate::{Gate, ToolContext};

use crate::{
    Agents, AppliedWorktree, Catalogue, ChangeToJudge, Failure, Frontend, Pending, Project, Report,
    RunError, StreamUpdate,
};

pub struct OpenRun {
    /// Where it works, which may be a worktree.
    pub project: Project,
    pub config: Config,
    pub(crate) gate: Gate,
    pub(crate) agents: Option<Agents>,
    pub(crate) message: Option<String>,
    pub(crate) change: Option<Box<ChangeToJudge>>,
    pub(crate) frontend: Arc<dyn Frontend>,
}

impl OpenRun {
    pub fn view(&self) -> &ToolContext {
        self.gate.context()
    }

    pub fn tools(&self) -> &Catalogue {
        self.gate.catalogue()
    }

    /// Those of its main agent.
    pub fn skills(&self) -> &[probatum_core::Skill] {
        self.agents.as_ref().map_or(&[], |agents| &agents.default.settings.skills)
    }

    pub fn report(&self) -> io::Result<Report<'_>> {
        let run = self.view();
        Report::of(&self.project.environment, run.id(), &run.read(Clone::clone), run.content())
    }

    /// Does the run's work until it ends or pauses. A session's work is its host's, so that one is only begun.
    pub fn drive(&self) -> Result<(), Failure> {
        let (gate, stream) =
            (&self.gate, &|streamed: StreamUpdate<'_>| self.frontend.stream(streamed));
        let is_new = self.view().read(|state| state.terms.is_none());
        Ok(match (&self.agents, is_new) {
            (Some(agents), true) => probatum_agent::start(gate, agents, stream),
            (Some(agents), false) => {
                probatum_agent::resume(gate, agents, self.message.as_deref(), stream)
            }
            (None, _) if self.view().is_hosted() => gate.run().start(),
            (None, true) => match &self.change {
                Some(change) => wrap::drive(gate, |_| self.start_check(change)),
                None => wrap::start(gate),
            },
            (None, false) => wrap::resume(gate),
        }?)
    }

    fn start_check(&self, change: &ChangeToJudge) -> Result<(), RunError> {
        let (run, effects) = (self.gate.run(), self.view().checks_intent(|_| true).effects);
        run.start_on(&change.sides)?;
        let has_changed = run.read(|state| state.timeline.changes().next().is_some());
        let is_allowed =
            run.policy().decide(RuntimeTool::Finish.name(), &effects) == Decision::Allow;
        if has_changed && is_allowed { run.verifier().start_baselines(&effects) } else { Ok(()) }
    }

    /// As [`Self::drive`]. `conclude` gets a report even where the record could not take the run's end.
    pub fn drive_to_report(&self, conclude: impl FnOnce(&Report<'_>)) -> Result<Outcome, Failure> {
        match (self.drive(), self.report()) {
            (Ok(()), report) => Ok(report.inspect(conclude)?.outcome.unwrap_or(Outcome::Failed)),
            (Err(failure), report) => {
                let detail = self.view().secrets().sanitise(&failure.to_string());
                report.map(|report| conclude(&report.failed_with(detail))).ok();
                Err(failure)
            }
        }
    }

    /// Asks the front end what became of each call that was cut short. Nothing can run before that is known.
    pub fn reconcile(&self) -> Result<(), Failure> {
        if self.view().owed_pause().is_none() {
            return Ok(());
        }
        for waiting in self.report()?.pending {
            if let Pending::UnknownEffect { call_id, .. } = waiting {
                let finding = self.frontend.reconcile(&waiting).ok_or(RunError::Interrupted)?;
                self.gate.run().recorder().reconcile(call_id, finding)?;
            }
        }
        Ok(())
    }

    /// Has a summary stand in for all but the model's last turn. Returns whether that saved anything.
    pub fn compact(&self) -> Result<bool, RunError> {
        self.agents.as_ref().map_or(Ok(false), |agents| probatum_agent::compact(&self.gate, agents))
    }

    pub fn apply(&self, with_conflicts: bool) -> Result<AppliedWorktree, RunError> {
        self.gate.run().restorer().apply(with_conflicts)
    }

    /// Leaves nothing behind of a run that nobody will resume.
    pub fn abandon(&self) {
        self.gate.run().abandon();
    }
}
