//! A process and all that it starts, held in a job object.

#![expect(unsafe_code, reason = "std has no job objects, and cannot resume a process")]

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOB_OBJECT_LIMIT_PROCESS_TIME, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, GetCurrentProcess, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::control::POLL_INTERVAL;

/// The exit code that a shell reports for a killed process.
const KILLED: u32 = 128 + 9;
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
const TICKS_IN_A_SECOND: i64 = 10_000_000;

/// Its processes are killed when it is dropped, or when this process dies.
pub(super) struct ProcessTree(OwnedHandle);

impl ProcessTree {
    /// The root starts suspended, so that it can start nothing before it is held.
    pub(super) fn spawn(mut command: Command, flags: u32) -> io::Result<(Self, Child)> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let tree = Self::with(&limits)?;
        let mut root = command.creation_flags(flags | CREATE_SUSPENDED).spawn()?;
        let held = tree.hold(root.as_raw_handle()).and_then(|()| resume(root.id()));
        held.inspect_err(|_| drop(root.kill()))?;
        Ok((tree, root))
    }

    /// Bounds this process for good, and lets it start no other.
    pub(super) fn confine_self(processor_secs: u64, memory: usize) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION {
            ProcessMemoryLimit: memory,
            ..Default::default()
        };
        let basic = &mut limits.BasicLimitInformation;
        basic.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_TIME
            | JOB_OBJECT_LIMIT_PROCESS_MEMORY
            | JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        basic.PerProcessUserTimeLimit = processor_secs.cast_signed() * TICKS_IN_A_SECOND;
        basic.ActiveProcessLimit = 1;
        let tree = Self::with(&limits)?;
        // SAFETY: it takes nothing, and returns a constant.
        tree.hold(unsafe { GetCurrentProcess() })
    }

    fn with(limits: &JOBOBJECT_EXTENDED_LIMIT_INFORMATION) -> io::Result<Self> {
        // SAFETY: both arguments are optional, and the result is null or a handle that nothing else owns.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(limits) as u32);
        // SAFETY: `limits` is the structure of that class, and has that size.
        check(unsafe {
            SetInformationJobObject(job.as_raw_handle(), class, ptr::from_ref(limits).cast(), size)
        })?;
        Ok(Self(job))
    }

    fn hold(&self, process: HANDLE) -> io::Result<()> {
        // SAFETY: the kernel checks both handles.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) })
    }

    /// Returns once no process is left.
    pub(super) fn kill(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) })?;
        if self.empties_within(KILL_TIMEOUT)? {
            Ok(())
        } else {
            Err(io::Error::other("a process of the command cannot be ended"))
        }
    }

    pub(super) fn empties_within(&self, timeout: Duration) -> io::Result<bool> {
        let began = Instant::now();
        while self.living()? > 0 {
            if began.elapsed() >= timeout {
                return Ok(false);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(true)
    }

    fn living(&self) -> io::Result<u32> {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        let (job, answer) = (self.0.as_raw_handle(), (&raw mut counts).cast());
        // SAFETY: `counts` is the structure of that class, and has that size. The last argument is optional.
        check(unsafe { QueryInformationJobObject(job, class, answer, size, ptr::null_mut()) })?;
        Ok(counts.ActiveProcesses)
    }
}

/// std closes the handle of a new process's thread, so it has to be found again.
fn resume(process: u32) -> io::Result<()> {
    // SAFETY: the result is invalid, or a handle that nothing else owns.
    let threads =
        unsafe { HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) };
    let threads = OwnedHandle::try_from(threads).map_err(|_| io::Error::last_os_error())?;
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: the handle is open, and `entry` states its own size.
    check(unsafe { Thread32First(threads.as_raw_handle(), &mut entry) })?;
    while entry.th32OwnerProcessID != process {
        // SAFETY: as for the first.
        check(unsafe { Thread32Next(threads.as_raw_handle(), &mut entry) })?;
    }
    // SAFETY: the result is null, or a handle that nothing else owns.
    let first = unsafe {
        HandleOrNull::from_raw_handle(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))
    };
    let first = OwnedHandle::try_from(first).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the handle is open.
    check((unsafe { ResumeThread(first.as_raw_handle()) } != u32::MAX).into())
}

fn check(has_succeeded: i32) -> io::Result<()> {
    if has_succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
