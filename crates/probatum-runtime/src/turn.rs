//! One turn of another agent, as its hooks report it. No process holds the run between them.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use probatum_config::Config;
use probatum_core::{
    Cancel, CheckState, ErrorKind, Reason, RunId, RunState, RuntimeTool, Shortfall, Stop, SuiteEnd,
    TreeId,
};
use probatum_run::heartbeat_file;
use probatum_workspace::{TreeTracker, Workspace};

use crate::{Failure, OpenRun, Project, Unattended, Work, preflight};

/// The hooks of a wrapped agent cannot reach the state directory. This names a directory that they can use instead.
pub const WRAPPED_HOOKS: &str = "PROBATUM_WRAPPED";
/// In that directory, the wrapped run's config.
pub const WRAPPED_CONFIG: &str = "config.json";

/// Something that stands against a turn, and that its agent could mend.
pub struct TurnObjection {
    pub text: String,
    /// The agent may be right to leave it, as with a test that was red before. So it is raised only once.
    pub is_raised_once: bool,
}

impl Project {
    /// Takes the checkpoint that the turn is judged against, and can be undone to.
    pub fn begin_turn(
        &self,
        id: RunId,
        config: Config,
        agent: &str,
        prompt: &str,
    ) -> Result<(), Failure> {
        // People also start an agent in `~/Downloads`, and its first tool would wait for a copy of all that.
        let workspace = Workspace::open(&self.root)?;
        let is_a_project = workspace.is_in_git() || !preflight::checks(self, &config).is_empty();
        if !is_a_project && TreeTracker::new(&workspace, None).is_large() {
            return Err(Failure::usage(format!(
                "{} is large, and has neither git nor a check; if it is a project, run `git init`",
                self.root.display()
            )));
        }
        let work = Work::Turn { agent: agent.to_owned(), prompt: prompt.to_owned() };
        let mut builder = self.new_run(config, work);
        builder.id = Some(id);
        let run = builder.open(Arc::new(Unattended), Cancel::default())?;
        run.gate.run().start()?;
        Ok(run.let_turn_go_on()?)
    }

    /// What changes until `moment` counts as the turn's.
    pub fn extend_turn(&self, run: RunId, moment: SystemTime) -> Result<(), Failure> {
        Ok(File::create(heartbeat_file(self.store()?, run))?.set_modified(moment)?)
    }

    /// Takes in what the turn has changed. If that is nothing, its run is removed, so that `last` stays of use.
    pub fn reopen_turn(
        &self,
        id: RunId,
        time_left: Duration,
        cancel: Cancel,
    ) -> Result<Option<OpenRun>, Failure> {
        // A kill came before the run began, or after an earlier call of this had removed it.
        if self.store()?.terms(id)?.is_none() {
            return Ok(self.store()?.discard_run(id).map(|()| None)?);
        }
        let mut builder = self.recorded_run(id)?.with_work(Work::Verdict);
        let most_ms = u64::try_from(time_left.as_millis()).unwrap_or(u64::MAX);
        builder.adjust = Box::new(move |terms| {
            terms.limits.run_timeout_ms = most_ms.min(terms.limits.run_timeout_ms)
        });
        let run = builder.open(Arc::new(Unattended), cancel)?;
        run.gate.run().resume(None)?;
        if run.view().read(|state| state.calls.last > 0 || !state.timeline.undos.is_empty())
            || run.report()?.has_changes()
        {
            return Ok(Some(run));
        }
        run.abandon();
        drop(run);
        Ok(self.store()?.discard_run(id).map(|()| None)?)
    }
}

impl OpenRun {
    pub fn judge_turn(&self) -> Result<(), Failure> {
        let (run, spans) =
            (self.gate.run(), self.view().read(|state| state.timeline.spans.clone()));
        if probatum_workspace::is_only_a_checkout(run.workspace(), &spans, run.content())? {
            let why = "the turn only checked out another commit, so nothing was checked";
            return Ok(run.close(Stop::new(Reason::Unproven, why), "")?);
        }
        Ok(probatum_agent::wrap::drive(&self.gate, |_| Ok(()))?)
    }

    pub fn end_interrupted_turn(&self) -> Result<(), Failure> {
        Ok(self.gate.run().close(Stop::new(Reason::Aborted, "the agent was interrupted"), "")?)
    }

    pub fn let_turn_go_on(&self) -> io::Result<()> {
        self.gate.run().launcher().cover_others_work()
    }

    /// Whether the agent has been sent back fewer than `maxRepairs` times, by the ledger.
    pub fn has_repairs_left(&self) -> bool {
        let refusals = self.view().read(|state| {
            let finishes = state
                .calls
                .past
                .values()
                .filter(|it| it.tool.as_str() == RuntimeTool::Finish.name());
            finishes.filter(|call| call.error == Some(ErrorKind::NotProven)).count()
        });
        refusals <= self.config.limits.max_repairs as usize
    }

    pub fn turn_objections(&self) -> Vec<TurnObjection> {
        self.view().read(|state| {
            let Some(judgement) = &state.judgement else { return Vec::new() };
            judgement
                .shortfalls
                .iter()
                .flat_map(|it| objections(state, judgement.tree, it))
                .collect()
        })
    }
}

fn objections(state: &RunState, tree: TreeId, shortfall: &Shortfall) -> Vec<TurnObjection> {
    let objection = |text, is_raised_once| TurnObjection { text, is_raised_once };
    match shortfall {
        Shortfall::CheckFailed { name, .. } => {
            let check = state.checks.iter().find(|check| check.terms.name == *name);
            match check.and_then(|check| earlier_failures(check, tree)) {
                Some(texts) => texts.into_iter().map(|text| objection(text, true)).collect(),
                None => vec![objection(shortfall.to_string(), false)],
            }
        }
        Shortfall::GuardBroken { .. }
        | Shortfall::OutputMissing { .. }
        | Shortfall::CodeRefused { .. }
        | Shortfall::CheckChangesFiles { .. } => vec![objection(shortfall.to_string(), false)],
        // A check that could not start before the turn either is the person's to mend.
        Shortfall::CheckCannotStart { name, .. } => {
            let baseline = state
                .checks
                .iter()
                .find(|it| it.terms.name == *name)
                .and_then(|it| it.baseline.as_ref());
            let is_news = baseline.is_none_or(|it| it.cannot_start.is_none());
            Vec::from_iter(is_news.then(|| objection(shortfall.to_string(), true)))
        }
        Shortfall::SuspiciousCode { path, detail, .. } => {
            vec![objection(format!("{path}: {detail}"), true)]
        }
        _ => Vec::new(),
    }
}

/// Each of the check's failures in words, if it had them all before the turn.
fn earlier_failures(check: &CheckState, tree: TreeId) -> Option<Vec<String>> {
    let (before, now) = (check.baseline.as_ref().filter(|it| !it.ok)?, check.latest.as_ref()?);
    let says = |what: String| format!("{what} fails, as it did before this turn");
    let Some(tally) = now.tests.as_ref().filter(|it| it.end == SuiteEnd::Summary && it.failed > 0)
    else {
        let is_alike = before.tests == now.tests;
        return is_alike.then(|| vec![says(format!("the check `{}`", check.terms.name))]);
    };
    let known = check.courses(tree).iter().filter(|test| test.is_known_failure());
    let known = Vec::from_iter(known.map(|test| says(format!("the test `{}`", test.name))));
    (known.len() == tally.failed as usize).then_some(known)
}
