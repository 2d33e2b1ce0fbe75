//! The project's earlier runs: their prompts, a list of them, and taking one up.

use std::sync::Arc;

use probatum_core::{ContentStore, DriverKind, Event, RunId, RunState};
use probatum_render::text::{self, STRONG, paint};
use probatum_runtime::{Failure, Project};
use probatum_store::Store;

use super::{ChatController, ChatOptions, run_standing};
use crate::{ChatScreen, mentions};

const MOST_RECALLED: u32 = 50;
const MOST_LISTED: u32 = 10;
pub(super) const MOST_RETOLD: u64 = 400;
const WIDEST: usize = 60;

impl ChatController {
    /// Opens a chat on a recorded run, and tells all of it again.
    pub fn reopen(
        project: Project,
        run: RunId,
        options: ChatOptions,
        ui: Arc<dyn ChatScreen>,
    ) -> Result<Self, Failure> {
        let mut controller = Self::unready(project, options, ui)?;
        controller.take_up(run, u64::MAX).map(|()| controller)
    }

    /// The runs of `project` that a model was driven in, newest first, each with what was typed to begin it.
    pub fn runs_of(project: &Project, most: u32) -> Result<Vec<(RunId, String)>, Failure> {
        let store: &Store = project.store()?;
        let runs = store.runs(Some(&project.root), most)?.into_iter();
        let prompts = runs.filter_map(|run| match run.first?.event {
            Event::RunStarted(terms) if terms.driver.kind == DriverKind::Model => {
                let prompt = store.get_text(terms.prompt).ok()?;
                Some((run.id, mentions::take_apart(&prompt).0.to_owned()))
            }
            _ => None,
        });
        Ok(prompts.collect())
    }

    /// Oldest first.
    pub fn earlier_prompts(&self) -> Result<Vec<String>, Failure> {
        let earlier = Self::runs_of(&self.project, MOST_RECALLED)?.into_iter().rev();
        let mut prompts: Vec<_> = earlier.map(|(_, prompt)| prompt).collect();
        prompts.dedup();
        Ok(prompts)
    }

    pub(super) fn list_runs(&self) -> Result<(), Failure> {
        let mut runs = Self::runs_of(&self.project, MOST_LISTED)?;
        runs.retain(|(id, _)| self.status.run.is_none_or(|own| own.id != *id));
        for (id, prompt) in &runs {
            let prompt = text::line(&text::shorten(prompt, WIDEST));
            self.ui.text(format!("  {}  {prompt}", paint(STRONG, id)));
        }
        self.ui.note(match runs.is_empty() {
            true => "this project has no other run to take up",
            false => "/resume RUN takes one up; the start of its id will do",
        });
        Ok(())
    }

    /// Makes a recorded run the chat's own, and tells its end again. Nothing runs until the person says so.
    pub(super) fn take_up(&mut self, run: RunId, most_retold: u64) -> Result<(), Failure> {
        let recorded = self.project.recorded_run(run)?;
        let (project, config, last) =
            (&recorded.project, recorded.config.clone(), recorded.read(|state| state.seq));
        if recorded.read(RunState::driver) != Some(DriverKind::Model) {
            return Err(Failure::usage(format!(
                "run {run} was another agent's work, so it has no conversation to go on with"
            )));
        }
        if self.store.project_of(run)? != self.project.root {
            let project = project.root.display();
            return Err(Failure::usage(format!(
                "run {run} worked in {project}; `probatum resume {run}` goes on with it there"
            )));
        }
        if self.options.flags.read_only && !config.permissions.read_only {
            return Err(Failure::usage(format!(
                "run {run} may change files, and this chat is read-only"
            )));
        }
        let config = project.loader()?.amend(config, &self.options.flags)?;
        // The run works where it did. After a refusal, the next message must still get its worktree.
        let in_worktree = std::mem::take(&mut self.options.in_worktree);
        self.adopt(project, config).inspect_err(|_| self.options.in_worktree = in_worktree)?;

        self.status.run = None;
        let frontend = self.frontend(false);
        if last > most_retold {
            self.ui.note(&format!("this is only the end; `probatum show {run}` has it all"));
        }
        let (rewound, mut state) =
            (recorded.read(|state| state.rewound.clone()), RunState::default());
        self.store.read_after(run, 0, |entry| {
            state.apply(&entry.record);
            self.status.follow(run, &entry.record.event, &state);
            if last - state.seq < most_retold && !rewound.iter().any(|it| it.contains(&state.seq)) {
                frontend.event(&entry, &state);
            }
            Ok::<_, Failure>(())
        })?;
        self.ui.show(crate::ChatUpdate::Status(self.status.clone()));
        let report = self.report(&state)?;
        frontend.final_answer(&report);
        self.ui.text(run_standing::of(&report, true));
        Ok(())
    }
}
