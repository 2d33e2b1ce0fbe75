//! Lines of any length from a log or a report, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use probatum_exec::Log;

const LONGEST_LINE: usize = 64 << 10;
const PAGE_BYTES: usize = 256 << 10;
const LARGEST_REPORT: u64 = 256 << 20;

pub(super) fn of_report(mut file: &File, each: impl FnMut(&str)) -> io::Result<()> {
    io::Seek::rewind(&mut file)?;
    split(file.take(LARGEST_REPORT), each)
}

/// Without colour codes.
pub(super) fn of_log(log: &Log, mut each: impl FnMut(&str)) -> io::Result<()> {
    let pages = LogBytes { log, page: io::Cursor::default(), next: Some(0) };
    split(pages, |line| each(&anstream::adapter::strip_str(line).to_string()))
}

fn split(source: impl Read, mut each: impl FnMut(&str)) -> io::Result<()> {
    let (mut source, mut line) = (BufReader::new(source), Vec::new());
    while source.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            source.skip_until(b'\n')?;
        }
        let text = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
        each(text.trim_end_matches(['\r', '\n']));
        line.clear();
    }
    Ok(())
}

struct LogBytes<'a> {
    log: &'a Log,
    page: io::Cursor<String>,
    next: Option<u64>,
}

impl Read for LogBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.page.fill_buf()?.is_empty()
            && let Some(from) = self.next
        {
            let page = self.log.read(from, PAGE_BYTES)?;
            (self.page, self.next) = (io::Cursor::new(page.text), page.next);
        }
        self.page.read(buffer)
    }
}
