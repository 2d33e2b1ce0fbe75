//! Watches the free space of the file systems that a job can write.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use walkdir::WalkDir;

use super::usage::ProcessUsage;
use crate::LimitReached;
use crate::limits::JobLimits;

const LARGEST_RESERVE: u64 = 2 << 30;
/// A file's time can lag the clock by one tick.
const TICK: Duration = Duration::from_millis(20);

struct WatchedDisk {
    /// The directories on this disk that the job can write.
    roots: Vec<PathBuf>,
    device: u64,
    free_at_start: u64,
    free: u64,
    reserve: u64,
}

pub(super) struct DiskMonitor {
    disks: Vec<WatchedDisk>,
    limit: Option<u64>,
    temp: PathBuf,
    started: SystemTime,
    /// After another program was found to fill the disks, the job is not audited again until this much is used.
    next_audit_at: u64,
}

impl DiskMonitor {
    pub(super) fn before_job(JobLimits { limits, writable, temp }: &JobLimits) -> Self {
        let mut disks = Vec::<WatchedDisk>::new();
        for root in writable.iter().map(PathBuf::from) {
            let Ok(device) = root.metadata().map(|found| found.dev()) else { continue };
            if let Some(disk) = disks.iter_mut().find(|disk| disk.device == device) {
                disk.roots.push(root);
            } else if let Some(space) = Space::at(&root) {
                let (free, reserve) = (space.free, space.reserve());
                disks.push(WatchedDisk {
                    roots: vec![root],
                    device,
                    free_at_start: free,
                    free,
                    reserve,
                });
            }
        }
        let started = SystemTime::now() - TICK;
        Self { disks, limit: limits.disk, temp: temp.into(), started, next_audit_at: 0 }
    }

    /// How much more can be written before a limit is reached.
    pub(super) fn room(&self) -> u64 {
        let spare = self.disks.iter().map(|disk| disk.free.saturating_sub(disk.reserve));
        let room = spare.chain(self.limit.map(|limit| limit.saturating_sub(self.used()))).min();
        room.unwrap_or(u64::MAX).max(self.next_audit_at.saturating_sub(self.used()))
    }

    fn used(&self) -> u64 {
        self.disks.iter().map(|disk| disk.free_at_start.saturating_sub(disk.free)).sum()
    }

    pub(super) fn check(&mut self) -> Option<LimitReached> {
        for disk in &mut self.disks {
            disk.free = Space::at(&disk.roots[0]).map_or(disk.free, |space| space.free);
        }
        if self.room() > 0 || self.used() == 0 {
            return None;
        }
        // Another program may be filling the disk, so the job is paused while its own share is measured.
        let paused = ProcessUsage::count(u64::MAX, true);
        let reached = self.reached_by(ProcessUsage::bytes_written()).or_else(|| {
            let fuller = self.disks.iter().filter(|disk| disk.free < disk.free_at_start);
            let files = fuller.flat_map(|it| &it.roots).flat_map(|it| self.files_written_in(it));
            self.reached_by(files.map(|(_, bytes)| bytes).sum())
        });
        if reached.is_none() {
            paused.release();
            let smallest = self.disks.iter().map(|disk| disk.reserve).chain(self.limit).min();
            self.next_audit_at = self.used() + smallest.unwrap_or(0) / 8 + 1;
        }
        reached
    }

    fn reached_by(&self, written: u64) -> Option<LimitReached> {
        let over = self.limit.filter(|&limit| self.used().min(written) > limit);
        let is_filled =
            |disk: &&WatchedDisk| disk.free <= disk.reserve && written > disk.reserve / 4;
        let filled = self.disks.iter().find(is_filled);
        over.map(LimitReached::Disk).or(filled.map(|disk| LimitReached::FreeSpace(disk.reserve)))
    }

    pub(super) fn clear_temp(&self) {
        // Another job may put a link in a directory's place, and the handle lets no path lead out.
        let Ok(temp) = Dir::open_ambient_dir(&self.temp, ambient_authority()) else { return };
        self.files_written_in(&self.temp).for_each(|(path, _)| drop(temp.remove_file(path)));
    }

    /// The files under `root` that were written since the job started, with the space that each takes.
    fn files_written_in(&self, root: &Path) -> impl Iterator<Item = (PathBuf, u64)> {
        WalkDir::new(root).into_iter().flatten().filter_map(move |entry| {
            let found = entry.metadata().ok().filter(|found| found.is_file())?;
            let path = entry.path().strip_prefix(root).ok()?;
            (found.modified().ok()? >= self.started)
                .then(|| (path.to_owned(), found.blocks() * 512))
        })
    }
}

pub(crate) struct Space {
    /// The bytes available to an ordinary user.
    pub free: u64,
    pub size: u64,
}

impl Space {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let found = rustix::fs::statvfs(path).ok().filter(|found| found.f_blocks > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        Some(Self { free: bytes(found.f_bavail), size: bytes(found.f_blocks) })
    }

    /// What a job must leave free, so that the ledger, an undo and the user's own programs go on working.
    pub(crate) fn reserve(&self) -> u64 {
        (self.size / 5).min(LARGEST_RESERVE).min(self.free / 2)
    }
}
