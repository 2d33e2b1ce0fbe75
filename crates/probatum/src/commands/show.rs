//! `probatum show`

use std::sync::Arc;

use probatum_core::RunState;
use probatum_gate::Observer;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::report::Report;
use crate::ui::Screen;

pub(super) fn show(machine: &Machine, name: &str, json: bool) -> Result<(), Failure> {
    let store = Arc::new(machine.store()?);
    let run = store.find_run(name, &machine.project)?;
    let (screen, mut state) = (Screen::replay(Arc::clone(&store), json), RunState::default());
    store.read_after(run, 0, |entry| {
        state.apply(&entry.record);
        screen.event(&entry, &state);
        Ok::<_, Failure>(())
    })?;
    if !json {
        screen.conclude(&Report::of(run, &state, &*store)?);
    }
    Ok(())
}
