//! Shows the change to one file as a unified diff.

use std::borrow::Cow;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::project::decode;

/// Past this the diff is still right, but may be longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);
/// Comparing takes many times a short line's size, so a file with more is shown as replaced whole.
const MOST_LINES_COMPARED: usize = 2_000_000;
const LINK_MODE: u32 = 0o120_000;
const FILE_MODE: u32 = 0o100_000;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch {
    pub text: String,
    pub added: usize,
    pub removed: usize,
}

/// One side of a patch.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    /// `None` where the content was not kept.
    pub bytes: Option<&'a [u8]>,
    /// Shown line by line even if it holds a NUL, which must not hide an edit from whoever approves it.
    pub is_text: bool,
    pub is_link: bool,
    pub mode: u32,
}

impl<'a> Side<'a> {
    /// A UTF-8 byte-order mark stays, since it is part of the first line for whoever applies the diff.
    fn text(self) -> Option<Cow<'a, str>> {
        let bytes = self.bytes?;
        let text = str::from_utf8(bytes).map_or_else(|_| decode(bytes), Cow::Borrowed);
        (self.is_text || !text.contains('\0')).then_some(text)
    }

    fn git_mode(&self) -> u32 {
        match (self.is_link, self.mode & 0o100 != 0) {
            (true, _) => LINK_MODE,
            (false, true) => FILE_MODE | 0o755,
            (false, false) => FILE_MODE | 0o644,
        }
    }
}

impl Patch {
    pub fn of_texts(path: &Path, before: &str, after: &str) -> Self {
        let [before, after] = [before, after].map(|text| {
            Some(Side { bytes: Some(text.as_bytes()), is_text: true, is_link: false, mode: 0o644 })
        });
        Self::between(&path.to_string_lossy(), before, after)
    }

    pub(crate) fn between(path: &str, before: Option<Side<'_>>, after: Option<Side<'_>>) -> Self {
        let (a, b) = (quoted("a/", path), quoted("b/", path));
        let mut text = format!("diff --git {a} {b}\n");
        text += &match (before.map(|side| side.git_mode()), after.map(|side| side.git_mode())) {
            (None, Some(mode)) => format!("new file mode {mode:o}\n"),
            (Some(mode), None) => format!("deleted file mode {mode:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let (a, b) = (before.map_or("/dev/null", |_| &a), after.map_or("/dev/null", |_| &b));
        let [old, new] = [before, after].map(|side| side.map_or(Some(&[][..]), |side| side.bytes));
        if old.is_some() && old == new {
            return Self { text, ..Self::default() };
        }
        let [Some(old), Some(new)] =
            [before, after].map(|side| side.map_or(Some("".into()), Side::text))
        else {
            text += &format!("Binary files {a} and {b} differ\n");
            return Self { text, ..Self::default() };
        };

        let [removed, added] = [&old, &new].map(|text| text.split_inclusive('\n').count());
        if removed.max(added) > MOST_LINES_COMPARED {
            let [from, to] = [removed, added].map(|lines| format!("{},{lines}", lines.min(1)));
            text += &format!("--- {a}\n+++ {b}\n@@ -{from} +{to} @@\n");
            for (sign, side) in [("-", &old), ("+", &new)] {
                side.split_inclusive('\n').for_each(|line| text.extend([sign, line]));
                text.extend((!text.ends_with('\n')).then_some("\n\\ No newline at end of file\n"));
            }
            return Self { text, added, removed };
        }
        let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let diff = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .newline_terminated(true)
            .diff_slices(&old, &new);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        text += &diff.unified_diff().header(a, b).to_string();
        Self { text, added: count(ChangeTag::Insert), removed: count(ChangeTag::Delete) }
    }
}

/// A name with a line break in it must not pass for a line of the diff.
fn quoted(prefix: &str, path: &str) -> String {
    // Git takes only slashes, also on Windows.
    let name = format!("{prefix}{}", path.replace(std::path::MAIN_SEPARATOR, "/"));
    if name.contains(|c: char| c.is_control() || c == '"') { format!("{name:?}") } else { name }
}
