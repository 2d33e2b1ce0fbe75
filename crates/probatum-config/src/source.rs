//! A config file's text, read within bounds.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_saphyr::{Location, Spanned};

use crate::excerpt::QuotedLine;
use crate::{ConfigError, Result};

/// How large a kind of file may be.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimits {
    pub what: &'static str,
    pub bytes: usize,
    /// Keys, values, lists and mappings, with each alias counted as what it stands for.
    pub nodes: usize,
    pub aliases: usize,
}

const CONFIG: SizeLimits =
    SizeLimits { what: "a config", bytes: 256 * 1024, nodes: 10_000, aliases: 100 };

pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    /// Exactly what the file holds.
    pub(crate) raw: String,
    /// The same without a byte-order mark, and with `\n` to end each line.
    pub(crate) yaml: String,
    pub(crate) bounds: SizeLimits,
}

impl SourceFile {
    pub(crate) fn new(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        Self::within(path, bytes, CONFIG)
    }

    fn within(path: &Path, bytes: Vec<u8>, bounds: SizeLimits) -> Result<Self> {
        let refuse = |message: &str| ConfigError::in_file(path, None, message);
        if bytes.len() > bounds.bytes {
            let SizeLimits { what, bytes, .. } = bounds;
            return Err(refuse(&format!("{what} may hold {} KiB at most", bytes / 1024)));
        }
        // UTF-16 without a mark is valid UTF-8, with a NUL beside each letter.
        let raw = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let raw = raw.ok_or_else(|| refuse("this is not UTF-8 text; save the file as UTF-8"))?;
        let yaml = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path: path.to_owned(), raw, yaml, bounds })
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::read_within(path, CONFIG)
    }

    pub(crate) fn read_within(path: &Path, bounds: SizeLimits) -> Result<Self> {
        // Asked before opening, because opening a named pipe waits for a writer.
        let kind = fs::metadata(path).map_err(ConfigError::io("read", path))?;
        if !kind.is_file() {
            let what = if kind.is_dir() { "a directory" } else { "a pipe, socket or device" };
            let message = format!("this is {what}; {} must be a regular file", bounds.what);
            return Err(ConfigError::in_file(path, None, &message));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(bounds.bytes as u64 + 1).read_to_end(&mut bytes))
            .map_err(ConfigError::io("read", path))?;
        Self::within(path, bytes, bounds)
    }

    /// Reads a file that need not exist. A broken link counts as existing.
    pub(crate) fn find(path: &Path) -> Result<Option<Self>> {
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                refuse_misnamed(path).map(|()| None)
            }
            _ => Self::read(path).map(Some),
        }
    }

    /// The text at `location`, as it was typed.
    pub(crate) fn typed(&self, location: Location) -> &str {
        bytes_of(location).and_then(|span| self.yaml.get(span)).unwrap_or_default()
    }

    /// Whether a lone `!` precedes the value at `location`. YAML takes it for a tag, and drops it.
    pub(crate) fn follows_bang(&self, location: Location) -> bool {
        let before = bytes_of(location).and_then(|span| self.yaml.get(..span.start));
        before.is_some_and(|text| text.trim_end_matches([' ', '\t']).ends_with('!'))
    }

    /// Converts a value, and reports a failure at the place where the value was typed.
    pub(crate) fn convert<T, U, E: ToString>(
        &self,
        typed: &Spanned<T>,
        convert: impl FnOnce(&T) -> Result<U, E>,
    ) -> Result<U> {
        convert(&typed.value).map_err(|why| self.error(typed, &why.to_string()))
    }

    pub(crate) fn require<T>(&self, holds: bool, at: &Spanned<T>, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(at, otherwise)) }
    }

    pub(crate) fn error<T>(&self, at: &Spanned<T>, message: &str) -> ConfigError {
        self.error_at(at.referenced, message)
    }

    pub(crate) fn error_at(&self, location: Location, message: &str) -> ConfigError {
        let span = bytes_of(location).or_else(|| self.position_of(location));
        ConfigError::in_file(
            &self.path,
            span.map(|span| QuotedLine::new(&self.yaml, span)),
            message,
        )
    }

    /// A syntax error has a line and a column, but no span.
    fn position_of(&self, location: Location) -> Option<Range<usize>> {
        let from_zero = |number: u64| usize::try_from(number.checked_sub(1)?).ok();
        let lines = self.yaml.split_inclusive('\n').take(from_zero(location.line())?);
        let line_start: usize = lines.map(str::len).sum();
        let before = self.yaml[line_start..].chars().take(from_zero(location.column())?);
        let start = line_start + before.map(char::len_utf8).sum::<usize>();
        Some(start..start)
    }
}

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(ConfigError::io("read", path))
}

fn bytes_of(location: Location) -> Option<Range<usize>> {
    let start = usize::try_from(location.span().byte_offset()?).ok()?;
    Some(start..start + usize::try_from(location.span().byte_len()?).ok()?)
}

/// Passing over a `.yml` in silence would drop its checks and deny rules.
pub(crate) fn refuse_misnamed(wanted: &Path) -> Result<()> {
    let misnamed = wanted.with_extension("yml");
    if wanted.exists() || !misnamed.exists() {
        return Ok(());
    }
    let name = wanted.file_name().unwrap_or_default().display();
    let message = format!("this file is not read; rename it to {name}");
    Err(ConfigError::in_file(&misnamed, None, &message))
}
