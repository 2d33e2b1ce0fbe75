//! Parses git's config, and knows which settings are harmless. Any other may run code: git has dozens that do, and
//! gains more.

use gix_config::parse::{EventRef, Events};

/// `*` stands for any subsection, or any name.
const HARMLESS: &[(&str, &str)] = &[
    ("advice", "*"),
    ("author", "*"),
    ("branch", "autosetupmerge autosetuprebase sort"),
    ("checkout", "defaultremote guess"),
    ("color", "*"),
    ("color.*", "*"),
    ("column", "*"),
    ("commit", "cleanup gpgsign status verbose"),
    ("committer", "*"),
    (
        "core",
        "abbrev autocrlf bare checkstat commentchar commitgraph compression eol excludesfile filemode \
         ignorecase logallrefupdates longpaths multipackindex precomposeunicode preloadindex quotepath \
         repositoryformatversion safecrlf sharedrepository sparsecheckout sparsecheckoutcone splitindex \
         symlinks trustctime untrackedcache whitespace",
    ),
    (
        "diff",
        "algorithm colormoved context ignoresubmodules noprefix renamelimit renames submodule",
    ),
    (
        "extensions",
        "compatobjectformat objectformat preciousobjects refstorage relativeworktrees worktreeconfig",
    ),
    ("feature", "experimental manyfiles"),
    ("fetch", "all parallel prune prunetags recursesubmodules writecommitgraph"),
    ("gc", "auto autodetach autopacklimit pruneexpire reflogexpire writecommitgraph"),
    ("gui", "encoding geometry wmstate"),
    ("index", "skiphash sparse threads version"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("lfs.*", "access locksverify"),
    ("log", "abbrevcommit date decorate excludedecoration follow"),
    ("maintenance", "auto autodetach strategy"),
    ("merge", "autostash conflictstyle ff log renamelimit renames stat"),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default followtags recursesubmodules"),
    ("rebase", "autosquash autostash updaterefs"),
    ("receive", "denycurrentbranch denydeletes denynonfastforwards"),
    (
        "remote.*",
        "fetch gh-resolved mirror partialclonefilter promisor prune prunetags push skipdefaultupdate \
         skipfetchall tagopt",
    ),
    ("rerere", "autoupdate enabled"),
    ("status", "*"),
    ("submodule", "active fetchjobs recurse"),
    ("submodule.*", "active branch fetchrecursesubmodules ignore shallow"),
    ("tag", "forcesignannotated gpgsign sort"),
    ("user", "*"),
    ("worktree", "guessremote userelativepaths"),
];

/// Settings of these names, in any section, hold a command that git runs without being asked for it by name.
const COMMANDS: &str = "askpass clean cmd command driver editor external fsmonitor helper pager process \
                        program smudge sshcommand textconv";
const BUILT_IN_SCHEMES: &str = "file ftp ftps git git+ssh http https ssh ssh+git";

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word || listed == "*")
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Setting {
    /// In lower case, as is `name`.
    section: String,
    subsection: Option<Vec<u8>>,
    name: String,
    /// Absent for a bare name, which means true.
    value: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SettingKind {
    Harmless,
    /// The address of a repository. If that is on this machine, a push runs its hooks.
    Remote,
    /// Where git writes the files that it checks out.
    Worktree,
    Include,
    HooksPath,
    Templates,
    Command,
    Unknown,
}

impl Setting {
    pub(super) fn value(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    pub(super) fn key(&self) -> Vec<u8> {
        let parts =
            [Some(self.section.as_bytes()), self.subsection.as_deref(), Some(self.name.as_bytes())];
        parts.into_iter().flatten().collect::<Vec<_>>().join(&b'.')
    }

    pub(super) fn meaning(&self) -> SettingKind {
        let group = self.section.clone() + if self.subsection.is_some() { ".*" } else { "" };
        let (name, value) = (self.name.as_str(), String::from_utf8_lossy(self.value()));
        let is_one_of = |words: &str| words.split(' ').any(|word| value.eq_ignore_ascii_case(word));
        match (group.as_str(), name) {
            ("core", "worktree") => SettingKind::Worktree,
            ("core", "hookspath") if value == "/dev/null" => SettingKind::Harmless,
            ("core", "hookspath") => SettingKind::HooksPath,
            ("core", "fsmonitor") if is_one_of("true false") => SettingKind::Harmless,
            ("include" | "includeif.*", "path") => SettingKind::Include,
            ("init", "templatedir") => SettingKind::Templates,
            ("submodule.*", "update") if is_one_of("checkout merge none rebase") => {
                SettingKind::Harmless
            }
            ("remote.*", "url" | "pushurl")
            | ("submodule.*", "url")
            | ("branch.*", "remote" | "pushremote")
            | ("remote", "pushdefault")
            | ("extensions", "partialclone") => match needs_no_helper(&value) {
                true => SettingKind::Remote,
                false => SettingKind::Unknown,
            },
            // It can name a merge strategy, which is a program. Editors keep notes of their own beside it.
            ("branch.*", "mergeoptions") => SettingKind::Unknown,
            ("branch.*", _) => SettingKind::Harmless,
            _ if HARMLESS.iter().any(|(it, names)| *it == group && lists(names, name)) => {
                SettingKind::Harmless
            }
            _ if lists(COMMANDS, name) => SettingKind::Command,
            _ => SettingKind::Unknown,
        }
    }

    /// The setting as a config file of its own.
    pub(super) fn write(&self) -> Vec<u8> {
        let quoted = |before: &[u8], text: &[u8]| {
            let escaped = text.iter().flat_map(|byte| match byte {
                b'"' => br#"\""#,
                b'\\' => br"\\",
                b'\n' => br"\n",
                0x08 => br"\b",
                _ => std::slice::from_ref(byte),
            });
            [before, b"\"", &escaped.copied().collect::<Vec<_>>(), b"\""].concat()
        };
        let subsection = self.subsection.as_ref().map(|it| quoted(b" ", it)).unwrap_or_default();
        let value = self.value.as_ref().map(|it| quoted(b" = ", it)).unwrap_or_default();
        let (section, name) = (self.section.as_bytes(), self.name.as_bytes());
        [b"[", section, &subsection, b"]\n\t", name, &value, b"\n"].concat()
    }
}

/// Whether git reaches the address by itself, at the path that it spells.
fn needs_no_helper(address: &str) -> bool {
    let rest =
        address.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "+-.".contains(it));
    match &address[..address.len() - rest.len()] {
        _ if address.starts_with('-') || rest.starts_with("::") => false,
        "file" if rest.starts_with("://") => rest.starts_with(":///") && !rest.contains('%'),
        scheme if rest.starts_with("://") => lists(BUILT_IN_SCHEMES, scheme),
        _ => !address.starts_with('~') || address.starts_with("~/"),
    }
}

/// `None` for a file that git might parse differently, such as one with a NUL in a key.
pub(super) fn parse(bytes: &[u8]) -> Option<Vec<Setting>> {
    let is_odd = |(at, byte): (usize, &u8)| match byte {
        b'\r' => bytes.get(at + 1) != Some(&b'\n'),
        _ => byte.is_ascii_control() && !b"\t\n".contains(byte),
    };
    if bytes.iter().enumerate().any(is_odd) {
        return None;
    }
    let lower = |text: &[u8]| String::from_utf8_lossy(text).to_ascii_lowercase();
    let (mut settings, mut header, mut name) = (Vec::new(), None, String::new());
    let mut raw: Option<Vec<u8>> = None;
    for event in Events::from_bytes(bytes, None).ok()?.iter() {
        match event {
            EventRef::SectionHeader { name, separator, subsection_name } => {
                let is_quoted = separator.is_none_or(|it| it != ".");
                let spell = |it: &[u8]| if is_quoted { it.to_vec() } else { lower(it).into() };
                header = Some((lower(name), subsection_name.map(|it| spell(it))));
            }
            EventRef::SectionValueName(next) => name = lower(next),
            EventRef::KeyValueSeparator => raw = Some(Vec::new()),
            EventRef::ValueNotDone(part) => raw.as_mut()?.extend_from_slice(part),
            EventRef::Value(part) | EventRef::ValueDone(part) => {
                let value = raw.take().map(|start| [&start[..], part].concat());
                let value = value.map(|raw| gix_config::value::normalize(&raw[..]).to_vec());
                let (section, subsection) = header.clone()?;
                settings.push(Setting { section, subsection, name: name.clone(), value });
            }
            _ => {}
        }
    }
    Some(settings)
}

#[cfg(test)]
mod tests;
