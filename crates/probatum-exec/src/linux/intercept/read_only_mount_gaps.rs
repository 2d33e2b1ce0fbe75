//! Refuses what bubblewrap's read-only mounts let through.

use std::os::unix::fs::FileTypeExt;

use probatum_writelog::UpcomingChange;
use rustix::fs::{StatVfsMountFlags, fstatvfs};
use rustix::io::Errno;

use super::access_check::SyscallAnswer;
use super::action::{PlannedAction, TargetName};

pub(super) fn rule(action: &PlannedAction, guards_sockets: bool) -> SyscallAnswer {
    match action {
        // The sandbox's devices are the host's own, and root owns them. A terminal is the command's.
        PlannedAction::Touch(target, UpcomingChange::Mode(_))
            if target.directory.as_os_str() == "/dev" =>
        {
            let found = target.location.reachable().metadata();
            SyscallAnswer::refuse_if(
                found.is_ok_and(|it| it.file_type().is_char_device()),
                Errno::PERM,
            )
        }
        // A socket that a command has made lies where commands can write.
        PlannedAction::Connect(Some(socket)) if guards_sockets && socket.exists() => {
            SyscallAnswer::refuse_if(is_read_only(socket), Errno::ACCESS)
        }
        // What is written to a named pipe reaches a program outside the sandbox.
        PlannedAction::Touch(target, UpcomingChange::Write) => {
            let is_pipe = || {
                target
                    .location
                    .reachable()
                    .symlink_metadata()
                    .is_ok_and(|it| it.file_type().is_fifo())
            };
            SyscallAnswer::refuse_if(is_pipe() && is_read_only(target), Errno::ROFS)
        }
        _ => SyscallAnswer::Allow,
    }
}

fn is_read_only(target: &TargetName) -> bool {
    let flags = fstatvfs(&target.location.directory).map(|mount| mount.f_flag);
    flags.is_ok_and(|flags| flags.contains(StatVfsMountFlags::RDONLY))
}
