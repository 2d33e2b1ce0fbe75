//! Lists, finds and greps, a bounded page at a time.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use cap_std::fs::OpenOptions;
use globset::GlobBuilder;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use probatum_core::{Cancel, Place, Secrets, is_secret_file, may_be_part_of_a_key, typeable};
use walkdir::DirEntry;

use crate::os::below;
use crate::secret_files::learn_secrets;
use crate::{FileError, LARGEST_FILE, TextEncoding, Workspace, os, parallel};

const PAGE_BYTES: usize = 16 << 10;
const SHOWN_OF_A_LINE: usize = 400;
const MOST_CONTEXT: usize = 20;
/// Up to this many files are searched on the calling thread.
const FEW_FILES: usize = 128;
const LARGEST_BATCH: usize = 2048;
/// A file up to this size is tested for a match from a single read.
const SMALL_FILE: usize = 64 << 10;

/// Where to look, and what must stay out of sight.
pub struct SearchScope<'a> {
    pub workspace: &'a Workspace,
    pub place: &'a Place,
    /// How many results earlier pages held.
    pub offset: usize,
    pub visible: &'a dyn Fn(&Place) -> bool,
    pub secrets: &'a Secrets,
    pub cancel: &'a Cancel,
}

pub struct GrepQuery<'a> {
    pub pattern: &'a str,
    pub glob: Option<&'a str>,
    pub literal: bool,
    pub ignore_case: bool,
    pub context: usize,
    pub encoding: Option<TextEncoding>,
}

/// One line that grep shows.
#[derive(Debug)]
pub struct GrepLine {
    pub place: Place,
    pub line: u64,
    pub is_context: bool,
    pub text: String,
    /// Where in the file `text` starts, when it is only part of a long line.
    pub start_byte: Option<u64>,
}

#[derive(Debug)]
pub struct SearchPage<T> {
    pub items: Vec<T>,
    /// The offset of the next page.
    pub next: Option<usize>,
    offset: usize,
    passed: usize,
    bytes: usize,
}

impl<T> SearchPage<T> {
    fn after(offset: usize) -> Self {
        Self { items: Vec::new(), next: None, offset, passed: 0, bytes: 0 }
    }

    fn offer(&mut self, item: T, bytes: usize) -> ControlFlow<()> {
        if self.passed < self.offset {
            self.passed += 1;
        } else if self.bytes + bytes > PAGE_BYTES && !self.items.is_empty() {
            self.next = Some(self.offset + self.items.len());
            return ControlFlow::Break(());
        } else {
            self.bytes += bytes;
            self.items.push(item);
        }
        ControlFlow::Continue(())
    }
}

impl SearchPage<String> {
    fn of_names(offset: usize, mut names: impl Iterator<Item = String>) -> Self {
        let mut found = Self::after(offset);
        let _ = names.try_for_each(|name| found.offer(name.clone(), name.len() + 3));
        found
    }
}

impl SearchScope<'_> {
    /// The names in one directory, ignored ones too.
    pub fn list(&self) -> Result<SearchPage<String>, FileError> {
        self.workspace.require_directory(self.place)?;
        let (dir, path) = self.workspace.anchor(self.place);
        let entries = dir.read_dir(path).map_err(FileError::at(self.place))?.flatten();
        let visible = entries.filter(|entry| (self.visible)(&self.place.join(entry.file_name())));
        let mut names = Vec::from_iter(visible.map(|entry| {
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            marked(&typeable(&entry.file_name()), is_dir)
        }));
        names.sort();
        Ok(SearchPage::of_names(self.offset, names.into_iter()))
    }

    pub fn find(&self, glob: &str) -> Result<SearchPage<String>, FileError> {
        let found = self.walk(Some(glob))?;
        let names = found.map(|(place, entry)| marked(&place.to_string(), is_directory(&entry)));
        Ok(SearchPage::of_names(self.offset, names))
    }

    pub fn grep(&self, query: &GrepQuery<'_>) -> Result<SearchPage<GrepLine>, FileError> {
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(query.literal)
            .case_insensitive(query.ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(query.pattern)
            .map_err(|error| format!("{error}\nTo search for the text as it is, set literal: true"))
            .map_err(FileError::Invalid)?;
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LARGEST_FILE as usize));
        builder
            .encoding(query.encoding.and_then(|it| grep_searcher::Encoding::new(it.name()).ok()));
        let mut file_filter =
            FileFilter { workspace: self.workspace, matcher: &matcher, builder: builder.clone() };
        file_filter.builder.line_number(false);
        let context = query.context.min(MOST_CONTEXT);
        let mut searcher = builder.before_context(context).after_context(context).build();
        let mut files = self.walk(query.glob)?.filter(|(_, entry)| !is_directory(entry));
        let mut next_batch = |size| Vec::from_iter(files.by_ref().take(size));
        let (mut found, mut likely, mut batch) =
            (SearchPage::after(self.offset), next_batch(FEW_FILES), next_batch(FEW_FILES));
        loop {
            for (place, entry) in likely {
                let lines = LineCollector {
                    found: &mut found,
                    place: &place,
                    matcher: &matcher,
                    search: self,
                    has_learnt: false,
                };
                let searched = self.workspace.open_file(&place).and_then(|file| {
                    searcher.search_reader(&matcher, file, lines).map_err(FileError::at(&place))
                });
                // A file that was named must be searchable. One that the walk came across may be a pipe or a link.
                if entry.depth() == 0 {
                    searched?;
                }
                if found.next.is_some() {
                    return Ok(found);
                }
            }
            if batch.is_empty() {
                return Ok(found);
            }
            let size = (2 * batch.len()).min(LARGEST_BATCH);
            (likely, batch) =
                parallel::beside(|| file_filter.matching_files(batch), || next_batch(size));
        }
    }

    /// What lies below the place, in a stable order, without what git or a package manager would ignore.
    fn walk(
        &self,
        glob: Option<&str>,
    ) -> Result<impl Iterator<Item = (Place, DirEntry)>, FileError> {
        self.workspace.metadata(self.place)?;
        let start = self.workspace.absolute(self.place);
        let glob = glob.map(|glob| {
            let glob = glob.strip_prefix("./").unwrap_or(glob);
            let anywhere = if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
            GlobBuilder::new(&anywhere).literal_separator(true).build()
        });
        let glob = glob.transpose().map_err(|error| FileError::Invalid(error.to_string()))?;
        let glob = glob.map(|glob| glob.compile_matcher());
        let place_of = |path: &Path| match self.place {
            Place::Inside(_) => Place::Inside(below(path, self.workspace.root()).to_owned()),
            Place::Outside(_) => self.workspace.place_of(path.to_owned()),
        };
        let walk = self.workspace.walk_unignored(&start);
        Ok(walk
            .take_while(|_| self.cancel.raised().is_none())
            .filter(|entry| entry.depth() > 0 || !is_directory(entry))
            .map(move |entry| (place_of(entry.path()), entry))
            .filter(move |(place, entry)| {
                let spellings = || [place.path(), entry.path(), below(entry.path(), &start)];
                glob.as_ref().is_none_or(|glob| spellings().iter().any(|path| glob.is_match(path)))
                    && (self.visible)(place)
            }))
    }
}

fn is_directory(entry: &DirEntry) -> bool {
    entry.file_type().is_dir()
}

fn marked(name: &str, is_directory: bool) -> String {
    format!("{name}{}", if is_directory { "/" } else { "" })
}

/// Finds the files that match at all, in any order. Only those are then read for their lines.
struct FileFilter<'a> {
    workspace: &'a Workspace,
    matcher: &'a RegexMatcher,
    builder: SearcherBuilder,
}

impl FileFilter<'_> {
    fn matching_files(&self, files: Vec<(Place, DirEntry)>) -> Vec<(Place, DirEntry)> {
        let prepare = || (self.builder.build(), vec![0; SMALL_FILE]);
        let sifted = parallel::map(files, prepare, |(searcher, start), (place, entry)| {
            let (dir, path) =
                Some(self.workspace.anchor(&place)).filter(|_| entry.file_type().is_file())?;
            let (mut file, size) = os::open_sized(dir, path, OpenOptions::new().read(true)).ok()?;
            let count = file.read(start).ok()?;
            let mut note = AnyMatch(false);
            if count as u64 == size {
                // The searcher calls a slice binary sooner than a stream, and this pass must not drop a file that the
                // second would show.
                searcher.set_binary_detection(BinaryDetection::none());
                searcher.search_slice(self.matcher, &start[..count], &mut note).ok();
            } else {
                searcher.set_binary_detection(BinaryDetection::quit(0));
                searcher.search_reader(self.matcher, start[..count].chain(file), &mut note).ok();
            }
            note.0.then_some((place, entry))
        });
        sifted.into_iter().flatten().collect()
    }
}

struct AnyMatch(bool);

impl Sink for AnyMatch {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> Result<bool, Self::Error> {
        self.0 = true;
        Ok(false)
    }
}

/// Collects one file's lines into a page.
struct LineCollector<'a> {
    found: &'a mut SearchPage<GrepLine>,
    place: &'a Place,
    matcher: &'a RegexMatcher,
    search: &'a SearchScope<'a>,
    has_learnt: bool,
}

impl LineCollector<'_> {
    fn add(&mut self, bytes: &[u8], line: Option<u64>, offset: u64, is_context: bool) -> bool {
        let SearchScope { workspace, secrets, .. } = self.search;
        // One line of a private key has no recognisable shape, so the whole file's secrets are learnt first.
        if !self.has_learnt && (is_secret_file(self.place.path()) || may_be_part_of_a_key(bytes)) {
            self.has_learnt = true;
            let file = workspace.read_bytes(self.place).unwrap_or_default();
            learn_secrets(secrets, self.place.path(), &file);
        }
        let decoded = String::from_utf8_lossy(bytes);
        let whole = secrets.mask(decoded.trim_end_matches(['\r', '\n']));
        let (text, start_byte) = if whole.len() <= SHOWN_OF_A_LINE {
            (&*whole, None)
        } else {
            let matched =
                self.matcher.find(whole.as_bytes()).ok().flatten().map_or(0, |found| found.start());
            let start = whole.floor_char_boundary(matched.saturating_sub(SHOWN_OF_A_LINE / 4));
            let end = whole.floor_char_boundary(start + SHOWN_OF_A_LINE);
            (&whole[start..end], Some(offset + start as u64))
        };
        let size = self.place.path().as_os_str().len() + text.len() + 12;
        let (place, line, text) = (self.place.clone(), line.unwrap_or(0), text.to_owned());
        self.found.offer(GrepLine { place, line, is_context, text, start_byte }, size).is_continue()
    }
}

impl Sink for LineCollector<'_> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> Result<bool, Self::Error> {
        Ok(self.add(found.bytes(), found.line_number(), found.absolute_byte_offset(), false))
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> Result<bool, Self::Error> {
        Ok(self.add(near.bytes(), near.line_number(), near.absolute_byte_offset(), true))
    }
}
