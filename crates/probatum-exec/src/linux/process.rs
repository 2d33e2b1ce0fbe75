//! What Linux lets a process do about its own privileges and descendants.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::path::Path;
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

pub(crate) fn children() -> Vec<Pid> {
    children_of(getpid())
}

fn children_of(parent: Pid) -> Vec<Pid> {
    let ids_in = |directory: &str| {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?))
    };
    // Not every kernel lists a process's children.
    if !Path::new("/proc/thread-self/children").exists() {
        return ids_in("/proc").filter(|&id| parent_of(id) == Some(parent)).collect();
    }
    let listed = |thread| fs::read_to_string(format!("/proc/{parent}/task/{thread}/children")).ok();
    let lists = String::from_iter(ids_in(&format!("/proc/{parent}/task")).filter_map(listed));
    lists.split_whitespace().filter_map(parse_pid).collect()
}

/// Each process below this one, parents first, with its `status` file. Its children are listed only once the next
/// item is asked for, so that it can be stopped first.
pub(super) fn descendants() -> impl Iterator<Item = (Pid, String)> {
    let (mut pending, mut last) = (VecDeque::new(), getpid());
    std::iter::from_fn(move || {
        pending.extend(children_of(last));
        loop {
            last = pending.pop_front()?;
            let Ok(status) = fs::read(format!("/proc/{last}/status")) else { continue };
            return Some((last, String::from_utf8_lossy(&status).into_owned()));
        }
    })
}

pub(super) fn parent_of(pid: Pid) -> Option<Pid> {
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
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(set_capabilities(None, sets)?)
}
