//! Reads an answer from a Windows console, a key at a time, since nothing interrupts its own reading of a line.

use std::time::Duration;

use crossterm::event::{self, KeyCode};
use probatum_core::Cancel;

use super::say;

const LOOK: Duration = Duration::from_millis(50);

pub(super) fn discard_typed() {
    while event::poll(Duration::ZERO).unwrap_or(false) && event::read().is_ok() {}
}

pub(super) fn read_line(cancel: &Cancel) -> Option<String> {
    let mut line = String::new();
    while cancel.raised().is_none() {
        if !event::poll(LOOK).ok()? {
            continue;
        }
        match event::read().ok()?.as_key_press_event().map(|key| key.code) {
            Some(KeyCode::Enter) => {
                say("\n");
                return Some(line);
            }
            Some(KeyCode::Backspace) if line.pop().is_some() => say("\x08 \x08"),
            Some(KeyCode::Char(typed)) => {
                line.push(typed);
                say(&typed.to_string());
            }
            _ => {}
        }
    }
    None
}
