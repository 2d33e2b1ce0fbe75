//! Turns the signals that would end this process into an interrupt.

use std::{io, thread};

use probatum_core::{Cancel, Interrupt, Outcome};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub(crate) fn abort() -> io::Result<Cancel> {
    raising(Interrupt::Aborted)
}

/// The first signal ends the work in good order. A second Ctrl-C is from someone who will not wait for that.
pub(crate) fn raising(cause: Interrupt) -> io::Result<Cancel> {
    let cancel = Cancel::default();
    let (mut signals, raised) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, cancel.clone());
    thread::spawn(move || {
        for signal in &mut signals {
            if signal == SIGINT && raised.raised().is_some() {
                std::process::exit(Outcome::Aborted.exit_code().into());
            }
            raised.raise(cause);
        }
    });
    Ok(cancel)
}
