//! What Linux lets a process do about its own privileges and descendants.

use std::ffi::CStr;
use std::{fs, io};

use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_name, set_no_new_privs};

/// Names the process for `ps`, and closes its memory and descriptors to others of the same user.
pub(crate) fn become_helper(name: &CStr) -> io::Result<()> {
    set_name(name)?;
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Scans `/proc`, because not every kernel lists a process's children.
pub(crate) fn children() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?));
    let own = Some(getpid());
    pids.filter(|&pid| parent_of(pid) == own).collect()
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The line is "pid (name) state parent ...", and the name can hold any bytes.
    let stat = String::from_utf8_lossy(&stat);
    parse_pid(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// With `no_new_privs`, not even root gets its capabilities back by running a program.
pub(super) fn drop_privileges() -> io::Result<()> {
    set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}
