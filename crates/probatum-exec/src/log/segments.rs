//! A log on disk: append-only files, each named after the offset of its first byte.
//!
//! The first file and the last two are kept. So the head and the true tail survive, the last name
//! gives the true total, and a reader in another process never sees a byte change.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use probatum_core::{Secrets, StreamMask};

use super::Stream;
use super::colours::ColourFilter;
use crate::job_dir::{JobDir, create_private};

const HEAD_BYTES: u64 = 64 << 20;
const TAIL_SEGMENT_BYTES: u64 = 4 << 20;
const MOST_SEGMENTS: usize = 3;
/// How often a reader tries again when a segment is dropped under it.
const MOST_RETRIES: usize = 16;

fn prefix(stream: Stream) -> &'static str {
    match stream {
        Stream::Stdout => "stdout.",
        Stream::Stderr => "stderr.",
    }
}

pub(crate) struct LogWriter {
    colours: ColourFilter,
    mask: StreamMask,
    files: Appender,
}

impl LogWriter {
    pub(crate) fn new(dir: JobDir, stream: Stream, secrets: &Secrets) -> Self {
        let files = Appender { dir, stream, segments: Vec::new(), total: 0, room: 0 };
        Self { colours: ColourFilter::default(), mask: secrets.stream(), files }
    }

    pub(crate) fn write(&mut self, output: &[u8]) -> io::Result<()> {
        self.files.append(&self.mask.push(&self.colours.push(output)))
    }

    /// Returns the log's files, for the caller to sync.
    pub(crate) fn finish(mut self) -> io::Result<Vec<File>> {
        self.files.append(&self.mask.push(&self.colours.finish()))?;
        self.files.append(&self.mask.finish())?;
        Ok(self.files.segments.into_iter().map(|(_, file)| file).collect())
    }
}

struct Appender {
    dir: JobDir,
    stream: Stream,
    segments: Vec<(PathBuf, File)>,
    total: u64,
    /// What the last segment can still take.
    room: u64,
}

impl Appender {
    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let Some((_, file)) = self.segments.last_mut().filter(|_| self.room > 0) else {
                self.begin_segment()?;
                continue;
            };
            let (now, later) = bytes.split_at(bytes.len().min(self.room as usize));
            file.write_all(now)?;
            self.total += now.len() as u64;
            self.room -= now.len() as u64;
            bytes = later;
        }
        Ok(())
    }

    fn begin_segment(&mut self) -> io::Result<()> {
        if self.segments.len() == MOST_SEGMENTS {
            fs::remove_file(self.segments.remove(1).0)?;
        }
        let path = self.dir.0.join(format!("{}{}", prefix(self.stream), self.total));
        let file = create_private(&path)?;
        self.room = if self.segments.is_empty() { HEAD_BYTES } else { TAIL_SEGMENT_BYTES };
        self.segments.push((path, file));
        Ok(())
    }
}

pub(super) struct LogSnapshot {
    segments: Vec<(Range<u64>, File)>,
    /// What was dropped between head and tail. It is `0..0` when nothing was.
    pub(super) gap: Range<u64>,
    pub(super) end: u64,
}

impl LogSnapshot {
    pub(super) fn open(dir: &JobDir, stream: Stream) -> io::Result<Self> {
        for _ in 0..MOST_RETRIES {
            match Self::try_open(dir, stream) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result,
            }
        }
        Self::try_open(dir, stream)
    }

    fn try_open(dir: &JobDir, stream: Stream) -> io::Result<Self> {
        let start_of = |name: &str| name.strip_prefix(prefix(stream))?.parse::<u64>().ok();
        let mut segments = Vec::new();
        for entry in fs::read_dir(&dir.0)? {
            let entry = entry?;
            if let Some(start) = entry.file_name().to_str().and_then(start_of) {
                let file = File::open(entry.path())?;
                segments.push((start..start + file.metadata()?.len(), file));
            }
        }
        segments.sort_by_key(|(range, _)| range.start);
        let (mut gap, mut end) = (0..0, 0);
        for (range, _) in &segments {
            if range.start > end {
                gap = if gap.is_empty() { end } else { gap.start }..range.start;
            }
            end = range.end;
        }
        Ok(Self { segments, gap, end })
    }

    /// The unbroken stretch of kept bytes around `offset`. It is empty inside the gap.
    pub(super) fn run_at(&self, offset: u64) -> Range<u64> {
        if offset < self.gap.start {
            0..self.gap.start
        } else if offset < self.gap.end {
            offset..offset
        } else {
            self.gap.end..self.end
        }
    }

    /// Up to `limit` bytes from `from`, stopping at the gap.
    pub(super) fn read(&self, from: u64, limit: usize) -> io::Result<Vec<u8>> {
        let to = self.run_at(from).end.min(from.saturating_add(limit as u64));
        let mut bytes = vec![0; to.saturating_sub(from) as usize];
        for (range, file) in &self.segments {
            let (start, end) = (range.start.max(from), range.end.min(to));
            if start < end {
                let part = &mut bytes[(start - from) as usize..(end - from) as usize];
                probatum_os::read_exact_at(file, part, start - range.start)?;
            }
        }
        Ok(bytes)
    }
}
