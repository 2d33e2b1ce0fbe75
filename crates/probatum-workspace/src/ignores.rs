//! Git's ignore rules and the well-known caches. Rules are read only from regular files, so no pipe can block a walk.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::git::{GitCheckout, read_text};
use crate::os::{SEPARATOR, path_of};
use crate::tree::StoredPath;

const CACHE_TAG_SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55";

pub(crate) fn is_well_known_cache(name: &OsStr) -> bool {
    name == "node_modules" || probatum_writelog::is_tool_cache(name)
}

pub(crate) fn is_python_environment(directory: &Path) -> bool {
    directory.join("pyvenv.cfg").is_file()
}

pub(crate) fn is_tagged_as_cache(directory: &Path) -> bool {
    read_text(&directory.join("CACHEDIR.TAG"))
        .is_some_and(|tag| tag.starts_with(CACHE_TAG_SIGNATURE))
}

/// The rules for the paths below one directory, the base.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ignores {
    /// The base's path in its repository.
    prefix: StoredPath,
    /// Ignore files by their directory in the repository. Of two for one directory, the later wins.
    files: Vec<(StoredPath, String)>,
    /// By the bytes of their directory, since every file's directories are looked up.
    #[serde(skip)]
    matchers: BTreeMap<Vec<u8>, Vec<Gitignore>>,
}

impl Ignores {
    /// The rules that reach `base` from the directories above it, up to `top`. There are none if those ignore `base`
    /// itself, which then is no part of their project.
    pub(crate) fn inherited(base: &Path, top: &Path, user_ignores: Option<&Path>) -> Option<Self> {
        let prefix = base.strip_prefix(top).ok()?;
        let mut ignores = Self::default();
        if let Some(checkout) = GitCheckout::at(top) {
            ignores.add(Path::new(""), user_ignores.and_then(read_text));
            ignores.add(Path::new(""), checkout.excludes());
        }
        prefix.ancestors().skip(1).for_each(|above| ignores.learn(top, above));
        let is_ignored = prefix.ancestors().any(|part| ignores.ignore(part, true));
        (!is_ignored).then(|| Self { prefix: StoredPath(prefix.to_owned()), ..ignores })
    }

    /// Compiles the matchers after the rules have been deserialised.
    pub(crate) fn compile(&mut self) {
        for (StoredPath(directory), text) in std::mem::take(&mut self.files) {
            self.add(&directory, Some(text));
        }
    }

    /// Adds the rules that `directory`, which lies below `base`, has for its own contents.
    pub(crate) fn learn(&mut self, base: &Path, directory: &Path) {
        let text = read_text(&base.join(directory).join(".gitignore"));
        self.add(&self.prefix.0.join(directory), text);
    }

    fn add(&mut self, directory: &Path, text: Option<String>) {
        let Some(text) = text else { return };
        let mut builder = GitignoreBuilder::new(".");
        for line in text.lines() {
            // Git, too, passes over a pattern that it cannot read.
            builder.add_line(None, line).ok();
        }
        if let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) {
            let key = directory.components().as_path().as_os_str().as_encoded_bytes();
            self.matchers.entry(key.to_owned()).or_default().push(rules);
        }
        self.files.push((StoredPath(directory.to_owned()), text));
    }

    /// The nearest rule that matches `path` decides.
    pub(crate) fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let is_top = self.prefix.0.as_os_str().is_empty();
        let path = if is_top { Cow::Borrowed(path) } else { self.prefix.0.join(path).into() };
        let path = path.as_os_str().as_encoded_bytes();
        let splits = memchr::memrchr_iter(SEPARATOR, path).map(|at| (&path[..at], &path[at + 1..]));
        let splits = splits.chain([(&path[..0], path)]).filter(|(_, below)| !below.is_empty());
        let mut rulings = splits.flat_map(|(directory, below)| {
            let nearest_first = self.matchers.get(directory).into_iter().flatten().rev();
            nearest_first.map(move |rules| rules.matched(path_of(below), is_dir))
        });
        rulings.find(|ruling| !ruling.is_none()).is_some_and(|ruling| ruling.is_ignore())
    }
}
