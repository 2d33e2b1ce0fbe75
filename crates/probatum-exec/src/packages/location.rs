//! Finds the user's own cache of a tool.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use super::caches::{CACHES, ToolCache};
use crate::HostEnvironment;
use crate::git::read_settings;

#[derive(Clone, Copy)]
pub(crate) enum Base {
    Home,
    Cache,
    Config,
    Data,
}

/// One way in which a cache's place can be given.
pub(crate) enum Location {
    /// A variable, and the path below the first directory that it names.
    Variable(&'static str, &'static str),
    /// A settings file, and the key in it.
    Setting(Base, &'static str, &'static str),
    /// A program, and a directory of its installation that has been used.
    Beside(&'static str, &'static str),
    /// pnpm has a store on each disk, and names the one that it took in the project.
    PnpmRecord,
    Usual(Base, &'static str),
}

impl ToolCache {
    pub(super) fn of_user(&self, host: &HostEnvironment, project: &Path) -> Option<PathBuf> {
        self.locations.iter().find_map(|location| location.find(host, project))
    }
}

impl HostEnvironment {
    /// Where the user's cache of this tool lies. It need not exist.
    pub fn cache_of(&self, tool: &str, project: &Path) -> Option<PathBuf> {
        CACHES.iter().find(|cache| cache.name == tool)?.of_user(self, project)
    }
}

impl Location {
    fn find(&self, host: &HostEnvironment, project: &Path) -> Option<PathBuf> {
        let found = match *self {
            Self::Variable(name, below) => {
                // npm takes a variable in any case.
                let (_, value) = host.env.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
                let first = split_paths(value).next().filter(|it| !it.as_os_str().is_empty())?;
                first
                    .to_str()
                    .and_then(|it| it.split(',').next())
                    .map_or(&*first, Path::new)
                    .join(below)
            }
            Self::Setting(base, file, key) => setting(&base.find(host)?.join(file), key)?,
            Self::Beside(program, name) => {
                let real =
                    which::which_in(program, host.var("PATH"), "/").ok()?.canonicalize().ok()?;
                let directory = real.parent()?.with_file_name(name);
                let owner = |path: &Path| probatum_os::owner(&path.metadata().ok()?);
                (owner(&directory)? == owner(host.home.as_ref()?)?).then_some(directory)?
            }
            Self::PnpmRecord => {
                let record =
                    |above: &Path| setting(&above.join("node_modules/.modules.yaml"), "storeDir");
                let store = project.ancestors().find_map(record)?.parent()?.to_owned();
                // A project can name any directory.
                let is_a_store = store.ends_with(".pnpm-store") || store.ends_with("pnpm/store");
                (is_a_store && store.is_dir()).then_some(store)?
            }
            Self::Usual(base, path) => base.find(host)?.join(path),
        };
        let below_home = ["~", "${user.home}"].iter().find_map(|it| found.strip_prefix(it).ok());
        let path = match below_home {
            Some(below) => host.home.as_ref()?.join(below),
            None => project.join(found),
        };
        Some(path.components().collect())
    }
}

impl Base {
    pub(crate) fn find(self, host: &HostEnvironment) -> Option<PathBuf> {
        match self {
            Self::Home => host.home.clone(),
            Self::Cache if cfg!(target_os = "macos") => {
                host.place("XDG_CACHE_HOME", "Library/Caches")
            }
            Self::Cache => host.place("XDG_CACHE_HOME", ".cache"),
            Self::Config => host.place("XDG_CONFIG_HOME", ".config"),
            Self::Data => host.place("XDG_DATA_HOME", ".local/share"),
        }
    }
}

/// The value of `key` on a line of its own, in any of the usual syntaxes.
fn setting(file: &Path, key: &str) -> Option<PathBuf> {
    let is_separator = |c: char| c.is_whitespace() || "=:>\"'".contains(c);
    let value_in = |line: &str| {
        let rest = line.trim_start_matches([' ', '\t', '"', '\u{feff}']).strip_prefix(key)?;
        let value = rest.strip_prefix(is_separator)?.trim_start_matches(is_separator);
        let value = value.split(['"', '\'', '<', '#', ';']).next()?.trim();
        (!value.is_empty()).then(|| PathBuf::from(value))
    };
    let text = read_settings(file)?;
    // Maven's own template shows the setting inside a comment.
    let outside_comments = text.split("<!--").map(|part| part.rsplit("-->").next().unwrap_or(part));
    outside_comments.flat_map(str::lines).filter_map(value_in).last()
}
