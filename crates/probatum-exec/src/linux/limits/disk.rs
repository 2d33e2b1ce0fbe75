//! Watches the free space of the file systems that a job can write.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use walkdir::WalkDir;

use super::usage::Processes;
use crate::LimitReached;
use crate::limits::Allowance;

const LARGEST_RESERVE: u64 = 2 << 30;
/// A file's time can lag the clock by one tick.
const TICK: Duration = Duration::from_millis(20);

struct Disk {
    directory: PathBuf,
    device: u64,
    free_at_start: u64,
    free: u64,
    /// What a job must leave free, so that the ledger, an undo and the user's own programs go on working.
    reserve: u64,
}

pub(super) struct Disks {
    disks: Vec<Disk>,
    limit: Option<u64>,
    temp: PathBuf,
    started: SystemTime,
}

impl Disks {
    pub(super) fn before_job(Allowance { limits, writable, temp }: &Allowance) -> Self {
        let mut disks = Vec::<Disk>::new();
        for directory in writable.iter().map(PathBuf::from) {
            let device = directory.metadata().ok().map(|found| found.dev());
            let device = device.filter(|&device| disks.iter().all(|disk| disk.device != device));
            if let Some((device, (free, size))) =
                device.and_then(|it| Some((it, space(&directory)?)))
            {
                let reserve = (size / 5).min(LARGEST_RESERVE).min(free / 2);
                disks.push(Disk { directory, device, free_at_start: free, free, reserve });
            }
        }
        Self { disks, limit: limits.disk, temp: temp.into(), started: SystemTime::now() - TICK }
    }

    /// How much more can be written before a limit is reached.
    pub(super) fn room(&self) -> u64 {
        let spare = self.disks.iter().map(|disk| disk.free.saturating_sub(disk.reserve));
        spare
            .chain(self.limit.map(|limit| limit.saturating_sub(self.used())))
            .min()
            .unwrap_or(u64::MAX)
    }

    fn used(&self) -> u64 {
        self.disks.iter().map(|disk| disk.free_at_start.saturating_sub(disk.free)).sum()
    }

    pub(super) fn look(&mut self) -> Option<LimitReached> {
        let mut is_shrinking = false;
        for disk in &mut self.disks {
            let free = space(&disk.directory).map_or(disk.free, |(free, _)| free);
            is_shrinking |= free < std::mem::replace(&mut disk.free, free);
        }
        if !is_shrinking || self.room() > 0 {
            return None;
        }
        // Anyone may be filling the disk. The job is stopped only if it has written enough to be the one.
        let written = Processes::bytes_written().max(self.bytes_in_temp());
        let low =
            self.disks.iter().find(|disk| disk.free <= disk.reserve && written > disk.reserve / 2);
        let over = self.limit.filter(|&limit| self.used().min(written) > limit);
        over.map(LimitReached::Disk).or(low.map(|disk| LimitReached::FreeSpace(disk.reserve)))
    }

    /// For a job that ended by itself, as one does that finds the disk full between two looks.
    pub(super) fn filled_by_temp(&self) -> Option<LimitReached> {
        let device = self.temp.metadata().ok()?.dev();
        let disk = self.disks.iter().find(|disk| disk.device == device)?;
        let (free, _) = space(&disk.directory)?;
        (free < disk.reserve / 2 && self.bytes_in_temp() > disk.reserve / 2)
            .then_some(LimitReached::FreeSpace(disk.reserve))
    }

    fn bytes_in_temp(&self) -> u64 {
        self.files_in_temp().map(|(_, bytes)| bytes).sum()
    }

    pub(super) fn clear_temp(&self) {
        // Another job may put a link in a directory's place, and the handle lets no path lead out.
        let Ok(temp) = Dir::open_ambient_dir(&self.temp, ambient_authority()) else { return };
        self.files_in_temp().for_each(|(path, _)| drop(temp.remove_file(path)));
    }

    /// Those that were written since the job started, with the space that each takes.
    fn files_in_temp(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        WalkDir::new(&self.temp).into_iter().flatten().filter_map(|entry| {
            let found = entry.metadata().ok().filter(|found| found.is_file())?;
            let path = entry.path().strip_prefix(&self.temp).ok()?;
            (found.modified().ok()? >= self.started)
                .then(|| (path.to_owned(), found.blocks() * 512))
        })
    }
}

/// What is free for an ordinary user, and the whole size.
fn space(directory: &Path) -> Option<(u64, u64)> {
    let found = rustix::fs::statvfs(directory).ok().filter(|found| found.f_blocks > 0)?;
    Some((
        found.f_bavail.saturating_mul(found.f_frsize),
        found.f_blocks.saturating_mul(found.f_frsize),
    ))
}
