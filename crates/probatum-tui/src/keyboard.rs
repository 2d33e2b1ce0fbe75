//! Reads the terminal's input. A terminal without bracketed paste types a paste, line ends and all, so lines that
//! come faster than a person can type are made one paste.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers};

use crate::editor::LONGEST_DRAFT;

/// A long paste comes in pieces, with gaps no longer than this.
const LONGEST_GAP: Duration = Duration::from_millis(15);
/// With none at all, crossterm would not look at what it has read already.
const SHORTEST_GAP: Duration = Duration::from_millis(1);

/// Returns once the terminal is gone.
pub(crate) fn listen(deliver: impl Fn(Event)) {
    while let Ok(burst) = read_burst() {
        for run in burst.chunk_by(|one, next| character(one).and(character(next)).is_some()) {
            let text = String::from_iter(run.iter().filter_map(character));
            let from_first_word = text.trim_start_matches(['\r', '\n']);
            match from_first_word.split_once('\r') {
                Some((_, rest)) if !rest.is_empty() => deliver(Event::Paste(text)),
                _ => run.iter().cloned().for_each(&deliver),
            }
        }
    }
}

fn read_burst() -> io::Result<Vec<Event>> {
    let mut burst = vec![event::read()?];
    let gap = |burst: &[Event]| if burst.len() > 1 { LONGEST_GAP } else { SHORTEST_GAP };
    // A little more than a draft can hold, so that too long a paste is refused whole.
    while burst.len() <= 2 * LONGEST_DRAFT && event::poll(gap(&burst))? {
        burst.push(event::read()?);
    }
    // Windows reports each key twice.
    burst.retain(|event| !event.is_key_release());
    Ok(burst)
}

/// The character that a paste would have had for this key.
fn character(event: &Event) -> Option<char> {
    let key = event.as_key_event()?;
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(character), KeyModifiers::NONE) => Some(character),
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        _ => None,
    }
}
