//! Inspects the thread that made an intercepted call: reads its memory, and resolves paths as it would.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2, readlinkat};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::syscalls::PathArgument;

const PAGE: usize = 4096;
const USUAL_PATH: usize = 256;
const MOST_LINKS: usize = 40;
const AS_DIRECTORY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// The thread cannot be inspected, so what its call will change is unknown.
pub(super) struct UninspectableThread;

/// `None` where the call is going to fail by itself.
pub(super) type Lookup<T> = Result<Option<T>, UninspectableThread>;

fn to_lookup<T>(result: Result<T, impl Into<io::Error>>) -> Lookup<T> {
    result.map(Some).or_else(|error| match Errno::from_io_error(&error.into()) {
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::FAULT | Errno::SRCH) => Ok(None),
        _ => Err(UninspectableThread),
    })
}

/// A name in a directory. The file need not exist.
pub(super) struct NameInDirectory {
    pub directory: OwnedFd,
    pub name: OsString,
}

impl NameInDirectory {
    /// The directory's real path, as the thread's own mounts have it.
    pub(super) fn directory_path(&self) -> Lookup<PathBuf> {
        to_lookup(fs::read_link(self.handle()))
    }

    /// A path by which this process can reach the location, valid until that is dropped.
    pub(super) fn reachable(&self) -> PathBuf {
        self.handle().join(&self.name)
    }

    fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.directory.as_raw_fd()).into()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Thread(pub u32);

impl Thread {
    #[expect(unsafe_code, reason = "neither std nor rustix reads another process's memory")]
    pub(super) fn read(self, address: u64, length: usize) -> Lookup<Vec<u8>> {
        let mut bytes = vec![0; length];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: length };
        // SAFETY: the call writes at most `length` bytes, which is the size of `bytes`.
        let count =
            unsafe { libc::process_vm_readv(self.0.cast_signed(), &ours, 1, &theirs, 1, 0) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error());
        let Some(count) = to_lookup(count)? else { return Ok(None) };
        bytes.truncate(count);
        Ok(Some(bytes))
    }

    /// Reads a C string. No single read crosses a page's end, since the next page may not be mapped.
    pub(super) fn read_path(self, address: u64) -> Lookup<PathBuf> {
        let mut text = Vec::new();
        while address != 0 && text.len() < PAGE {
            let next = address.wrapping_add(text.len() as u64);
            let length = USUAL_PATH.min(PAGE - next as usize % PAGE);
            let Some(part) = self.read(next, length)? else { return Ok(None) };
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() || part.is_empty() {
                break;
            }
        }
        Ok(Some(OsString::from_vec(text).into()))
    }

    /// A copy of one of its descriptors.
    pub(super) fn file(self, descriptor: libc::c_int) -> Option<OwnedFd> {
        let status = fs::read(self.entry("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let process = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
        let process = pidfd_open(Pid::from_raw(process.trim().parse().ok()?)?, PidfdFlags::empty());
        pidfd_getfd(process.ok()?, descriptor, PidfdGetfdFlags::empty()).ok()
    }

    /// Whether `path` is absolute and names something already.
    pub(super) fn finds(self, path: &Path) -> bool {
        let below_root = path.strip_prefix("/").ok().filter(|_| self.own_entry(path).is_none());
        below_root.is_some_and(|path| self.entry("root").join(path).symlink_metadata().is_ok())
    }

    /// `path` is the argument's text.
    pub(super) fn locate(
        self,
        argument: PathArgument,
        mut path: PathBuf,
    ) -> Lookup<NameInDirectory> {
        let mut base = match argument.directory {
            libc::AT_FDCWD => self.entry("cwd"),
            descriptor => self.entry(format!("fd/{descriptor}")),
        };
        let mut link = None::<NameInDirectory>;
        for _ in 0..MOST_LINKS {
            if let Some((own, rest)) = self.own_entry(&path) {
                (base, path) = (own, rest);
            }
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
                // It names the base itself, or ends in dots. A pipe or a socket has no absolute path.
                let Some(real) = self.real_path(&base, &path)? else { return Ok(None) };
                if real.parent().is_none() {
                    let root = self.open_directory(&base, &real)?;
                    return Ok(
                        root.map(|directory| NameInDirectory { directory, name: ".".into() })
                    );
                }
                path = real;
                continue;
            };
            let Some(directory) = self.open_directory(&base, parent)? else { return Ok(None) };
            let location = NameInDirectory { directory, name: name.to_owned() };
            let target = argument.follows_link.then(|| readlinkat(&location.directory, name, []));
            let Some(Ok(target)) = target else { return Ok(Some(location)) };
            path = OsString::from_vec(target.into_bytes()).into();
            base = link.insert(location).handle();
        }
        Ok(None)
    }

    fn entry(self, name: impl AsRef<Path>) -> PathBuf {
        PathBuf::from(format!("/proc/{}", self.0)).join(name)
    }

    /// A path through `/proc/self` would lead to this process's files, so it starts at the thread's entry instead.
    fn own_entry(self, path: &Path) -> Option<(PathBuf, PathBuf)> {
        let device = path.starts_with("/dev/fd").then_some("/dev");
        let mut starts = ["/proc/self", "/proc/thread-self"].into_iter().chain(device);
        let mut rest = starts.find_map(|start| path.strip_prefix(start).ok())?.iter();
        let entry = match rest.next()?.as_bytes() {
            b"fd" => Path::new("fd").join(rest.next()?),
            name @ (b"cwd" | b"root") => OsStr::from_bytes(name).into(),
            _ => return None,
        };
        Some((self.entry(entry), rest.as_path().to_owned()))
    }

    fn real_path(self, base: &Path, path: &Path) -> Lookup<PathBuf> {
        let real = if path.as_os_str().is_empty() {
            to_lookup(fs::read_link(base))?
        } else {
            let Some(directory) = self.open_directory(base, path)? else { return Ok(None) };
            NameInDirectory { directory, name: OsString::new() }.directory_path()?
        };
        Ok(real.filter(|real| real.is_absolute()))
    }

    /// Resolves `path` under the thread's own root and mounts.
    fn open_directory(self, base: &Path, path: &Path) -> Lookup<OwnedFd> {
        let (start, how) = match path.is_absolute() {
            true => (self.entry("root"), ResolveFlags::IN_ROOT),
            false => (base.to_owned(), ResolveFlags::BENEATH),
        };
        let start = open(start, AS_DIRECTORY, Mode::empty());
        let Some(start) = to_lookup(start)? else { return Ok(None) };
        if path.as_os_str().is_empty() {
            return Ok(Some(start));
        }
        for _ in 0..MOST_LINKS {
            match openat2(&start, path, AS_DIRECTORY, Mode::empty(), how) {
                // A rename elsewhere came in between.
                Err(Errno::AGAIN) => {}
                // It leaves the base, by dots or by an absolute link.
                Err(Errno::XDEV) if path.is_relative() => {
                    let Some(real) = to_lookup(fs::read_link(base))? else { return Ok(None) };
                    return self.open_directory(base, &Path::new("/").join(real).join(path));
                }
                Err(Errno::ACCESS | Errno::NAMETOOLONG) => return Ok(None),
                opened => return to_lookup(opened),
            }
        }
        Err(UninspectableThread)
    }

    /// Whether the thread is known to be past the call that had this number and these arguments.
    pub(super) fn has_returned_from(self, call: libc::c_long, args: [u64; 6]) -> bool {
        let blocked_in =
            format!("{call} {}", args.map(|argument| format!("{argument:#x}")).join(" "));
        match to_lookup(fs::read_to_string(self.entry("syscall"))) {
            Ok(Some(now)) => !now.starts_with("running") && !now.starts_with(&blocked_in),
            Ok(None) => true,
            Err(UninspectableThread) => false,
        }
    }
}
