//! What a person can change while the run is at work. The gate looks before each call.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::Mode;

#[derive(Clone, Default)]
pub struct Switches(Arc<Mutex<Wishes>>);

#[derive(Default)]
struct Wishes {
    mode: Mode,
    /// Until the run has taken it. An accepted plan ends the planning too, so the run's own state says the rest.
    planning: Option<bool>,
}

impl Switches {
    pub fn mode(&self) -> Mode {
        self.0.lock().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.0.lock().mode = mode;
    }

    pub fn planning(&self) -> Option<bool> {
        self.0.lock().planning
    }

    pub fn set_planning(&self, is_planning: bool) {
        self.0.lock().planning = Some(is_planning);
    }

    pub fn take_planning(&self) -> Option<bool> {
        self.0.lock().planning.take()
    }
}

pub fn describe_mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Ask => "edits and commands need approval",
        Mode::Assisted => "commands need approval",
        Mode::Full => "edits and commands need no approval",
    }
}
