//! Puts questions to the person at the terminal.

#[cfg_attr(unix, path = "ask/unix.rs")]
#[cfg_attr(windows, path = "ask/windows.rs")]
mod keyboard;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use probatum_config::ProjectFile;
use probatum_core::{Cancel, Interrupt, Subscription};
use probatum_model::KnownProvider;
use probatum_render::approval;
use probatum_render::text::{self, STRONG, paint};

/// Input from a pipe is never taken for a person's answer.
pub(crate) fn is_anyone_there() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub(crate) fn trust(file: &ProjectFile) -> bool {
    let path = text::path(file.path());
    say(&format!("{path} has not been trusted as it is now.{}\n", powers(file)));
    let answer = choose("Trust it? [y] yes  [n] no", &Cancel::default(), |typed| match typed {
        "y" | "yes" => Some(true),
        "n" | "no" | "" => Some(false),
        _ => None,
    });
    answer == Some(true)
}

pub(crate) fn powers(file: &ProjectFile) -> String {
    match file.powers().as_slice() {
        [] => " It names no command or host, and widens no permission.".to_owned(),
        powers => format!(" It will:\n  {}", powers.join("\n  ")),
    }
}

/// Offers the providers that need no model named.
pub(crate) fn provider(with_keys: &[&'static KnownProvider]) -> Option<&'static KnownProvider> {
    let offered: Vec<_> =
        with_keys.iter().filter_map(|known| Some((*known, known.default_model?))).collect();
    let (first, _) = offered.first()?;
    say("Which provider may see your code? The choice is remembered; --model overrides it.\n");
    for (number, (known, model)) in (1..).zip(&offered) {
        say(&format!("  [{number}] {}/{model} at {}\n", known.id, known.base_url));
    }
    let chosen = choose("Number, or [n] for none", &Cancel::default(), |typed| match typed {
        "n" | "no" | "none" => Some(None),
        "y" | "yes" if offered.len() == 1 => Some(Some(*first)),
        _ => (1..)
            .zip(&offered)
            .find(|(number, (known, _))| typed == known.id || typed.parse() == Ok(*number))
            .map(|(_, (known, _))| Some(*known)),
    });
    chosen.flatten()
}

/// What is raised with `cancel`, and also after `limit`.
pub(super) fn within(limit: Option<Duration>, cancel: &Cancel) -> (Cancel, Subscription) {
    let waiting = Cancel::default();
    if let Some(limit) = limit {
        say(&format!("{}\n", approval::time_limit(limit)));
        let waiting = waiting.clone();
        std::thread::spawn(move || {
            std::thread::sleep(limit);
            waiting.raise(Interrupt::Cancelled);
        });
    }
    let forwarding = cancel.forward_to(&waiting);
    (waiting, forwarding)
}

/// As [`line`], for an answer in any letter case.
pub(super) fn choose<T>(
    question: &str,
    cancel: &Cancel,
    understand: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    line(question, cancel, |typed| understand(&typed.to_lowercase()))
}

/// Asks until an answer is understood. `None` at the end of input, or when `cancel` is raised.
pub(super) fn line<T>(
    question: &str,
    cancel: &Cancel,
    understand: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    // What was typed before the question was shown is no answer to it.
    keyboard::discard_typed();
    loop {
        say(&format!("{} ", paint(STRONG, format!("{question}:"))));
        let Some(typed) = keyboard::read_line(cancel) else {
            say("\n");
            return None;
        };
        if let Some(answer) = understand(typed.trim()) {
            return Some(answer);
        }
    }
}

pub(crate) fn say(text: &str) {
    anstream::stderr().write_all(text.as_bytes()).ok();
}
