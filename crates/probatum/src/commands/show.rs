//! `probatum show`

use probatum_core::RunState;
use probatum_runtime::{Failure, Frontend, Project, Report};

use crate::ui::Terminal;

pub(super) fn show(project: &Project, name: &str, json: bool) -> Result<(), Failure> {
    let (store, run) = (project.store()?, project.find_run(name)?);
    let (terminal, mut state) = (Terminal::new(store, false, json), RunState::default());
    store.read_after(run, 0, |entry| {
        state.apply(&entry.record);
        terminal.event(&entry, &state);
        Ok::<_, Failure>(())
    })?;
    if !json {
        terminal.conclude(&Report::of(&project.environment, run, &state, &**store)?);
    }
    Ok(())
}
