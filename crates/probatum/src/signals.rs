//! Turns the signals that would end this process into an interrupt.

use std::{io, thread};

use probatum_core::{Cancel, Interrupt, Outcome};
use signal_hook::consts::SIGINT;

pub(crate) fn abort() -> io::Result<Cancel> {
    raising(Interrupt::Aborted)
}

/// As [`abort`], for work that has its `Cancel` already.
pub(crate) fn abort_by(cancel: &Cancel) -> io::Result<()> {
    watch(cancel.clone(), |_| Interrupt::Aborted).map(drop)
}

pub(crate) fn raising(cause: Interrupt) -> io::Result<Cancel> {
    watch(Cancel::default(), move |_| cause)
}

/// For work that others do: only Ctrl-C is meant for them too.
pub(crate) fn abort_or_leave() -> io::Result<Cancel> {
    watch(Cancel::default(), |signal| {
        if signal == SIGINT { Interrupt::Aborted } else { Interrupt::ShutDown }
    })
}

/// The first signal ends the work in good order. A second Ctrl-C is from someone who will not wait for that.
fn watch(cancel: Cancel, cause: impl Fn(i32) -> Interrupt + Send + 'static) -> io::Result<Cancel> {
    let (signals, raised) = (catch()?, cancel.clone());
    thread::spawn(move || {
        for signal in signals {
            if signal == SIGINT && raised.raised().is_some() {
                std::process::exit(Outcome::Aborted.exit_code().into());
            }
            raised.raise(cause(signal));
        }
    });
    Ok(cancel)
}

/// Those signals, as they arrive.
#[cfg(unix)]
pub(crate) fn catch() -> io::Result<impl Iterator<Item = i32> + Send> {
    use signal_hook::consts::{SIGHUP, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    Ok(std::iter::from_fn(move || signals.forever().next()))
}

/// Ctrl-C, and Ctrl-Break or the closing of the console. A handler can only set a flag here.
#[cfg(windows)]
pub(crate) fn catch() -> io::Result<impl Iterator<Item = i32> + Send> {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    const LOOK: std::time::Duration = std::time::Duration::from_millis(50);
    let latest = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, signal_hook::consts::SIGBREAK] {
        signal_hook::flag::register_usize(signal, Arc::clone(&latest), signal as usize)?;
    }
    let look = move || {
        thread::sleep(LOOK);
        latest.swap(0, Ordering::SeqCst) as i32
    };
    Ok(std::iter::repeat_with(look).filter(|signal| *signal != 0))
}
