//! Points at which the crash simulation can kill a debug build. In a release build each function here is empty.

#[cfg(debug_assertions)]
mod control_directory;

use std::process::Command;

/// Marks a boundary between two durable writes. The process dies here if the simulation says so.
#[inline(always)]
pub fn point(_name: &str) {
    #[cfg(debug_assertions)]
    control_directory::reach(_name);
}

/// Whether to leave a write out, which is how the simulation shows that its checker can fail.
#[inline(always)]
pub fn drops(_write: &str) -> bool {
    #[cfg(debug_assertions)]
    return control_directory::drops(_write);
    #[cfg(not(debug_assertions))]
    false
}

/// Does `work` with its points switched off.
#[inline(always)]
pub fn sparing<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(debug_assertions)]
    return control_directory::sparing(work);
    #[cfg(not(debug_assertions))]
    work()
}

/// Makes the points of a helper process count too.
#[inline(always)]
pub fn pass_on(_helper: &mut Command) {
    #[cfg(debug_assertions)]
    control_directory::pass_on(_helper);
}

/// Whether this is the variable that arms the points, which no command may inherit.
#[inline(always)]
pub fn is_armed_by(_variable: &str) -> bool {
    #[cfg(debug_assertions)]
    return _variable == control_directory::VARIABLE;
    #[cfg(not(debug_assertions))]
    false
}
