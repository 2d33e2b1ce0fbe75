//! The project's earlier runs: their prompts, a list of them, and taking one up.

use probatum_core::{ContentStore, DriverKind, Event, RunId, RunState};
use probatum_render::text::{self, STRONG, paint};
use probatum_runtime::Failure;

use super::{ChatController, run_standing};
use crate::mentions;
use crate::renderer::ChatRenderer;
use crate::status::ChatStatus;

const MOST_RECALLED: u32 = 50;
const MOST_LISTED: u32 = 10;
const MOST_RETOLD: u64 = 400;
const WIDEST: usize = 60;

impl ChatController {
    /// The runs that a model was driven in, newest first, each with what was typed to begin it.
    fn earlier(&self, most: u32) -> Result<Vec<(RunId, String)>, Failure> {
        let runs = self.store.runs(Some(&self.project.root), most)?.into_iter();
        let prompts = runs.filter_map(|run| match run.first?.event {
            Event::RunStarted(terms) if terms.driver.kind == DriverKind::Model => {
                let prompt = self.store.get_text(terms.prompt).ok()?;
                Some((run.id, mentions::take_apart(&prompt).0.to_owned()))
            }
            _ => None,
        });
        Ok(prompts.collect())
    }

    /// Oldest first.
    pub(crate) fn earlier_prompts(&self) -> Result<Vec<String>, Failure> {
        let earlier = self.earlier(MOST_RECALLED)?.into_iter().rev();
        let mut prompts: Vec<_> = earlier.map(|(_, prompt)| prompt).collect();
        prompts.dedup();
        Ok(prompts)
    }

    pub(super) fn list_runs(&self) -> Result<(), Failure> {
        let mut runs = self.earlier(MOST_LISTED)?;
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
    pub(super) fn take_up(&mut self, name: &str) -> Result<(), Failure> {
        let run = self.project.find_run(name)?;
        let recorded = self.project.recorded_run(run)?;
        let (project, config, last) =
            (&recorded.project, recorded.config.clone(), recorded.read(|state| state.seq));
        if recorded.read(RunState::driver) != Some(DriverKind::Model) {
            return Err(Failure::usage(format!(
                "run {run} was another agent's work, so it has no conversation to go on with"
            )));
        }
        if project.root != self.project.root {
            let project = project.root.display();
            return Err(Failure::usage(format!(
                "run {run} worked in {project}; `probatum resume {run}` goes on with it there"
            )));
        }
        if self.flags.read_only && !config.permissions.read_only {
            return Err(Failure::usage(format!(
                "run {run} may change files, and this chat is read-only"
            )));
        }
        let config = project.loader()?.amend(config, &self.flags)?;
        // The run works where it did. After a refusal, the next message must still get its worktree.
        let in_worktree = std::mem::take(&mut self.in_worktree);
        self.adopt(config).inspect_err(|_| self.in_worktree = in_worktree)?;

        let status = ChatStatus { run: None, ..self.status.clone() };
        let renderer = ChatRenderer::new(&self.ui, &self.store, status, false);
        if last > MOST_RETOLD {
            self.ui.note(&format!("this is only the end; `probatum show {run}` has it all"));
        }
        let mut state = RunState::default();
        self.store.read_after(run, 0, |entry| {
            state.apply(&entry.record);
            match state.seq + MOST_RETOLD > last {
                true => renderer.event(&entry, &state),
                false => renderer.note(&entry.record, &state),
            }
            Ok::<_, Failure>(())
        })?;
        self.status = renderer.status();
        let report = self.report(&state)?;
        renderer.answer(&report);
        self.ui.text(run_standing::of(&report, true));
        Ok(())
    }
}
