//! What a package may hold. Each has a list of what it must, and nothing else gets in.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use globset::{GlobBuilder, GlobMatcher};
use regex::bytes::Regex;

use crate::Result;
use crate::gates::fail_if_any;
use crate::repository::VERSION;

/// What is refused even where a list would let it in, by the words of its path.
const NEVER: [(&str, &str); 6] = [
    ("a test", r"tests?|spec|conftest|fixtures?"),
    ("a plan", r"plans?|todo|notes"),
    ("run state", r"ledger|runs|state|db"),
    ("a checkpoint", r"checkpoints?|snapshots?"),
    ("a temporary file", r"tmp|temp|bak|swp|orig|pyc|log|tsbuildinfo"),
    ("a credential", r"env|npmrc|pypirc|netrc|pem|key|credentials?|secrets?|tokens?"),
];
/// A prefix alone is not enough: the binary holds the prefixes that it masks, and its strings run together.
const CREDENTIALS: [&str; 8] = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{40}",
    r"\bsk-(or-v1-)?[A-Za-z0-9]{32}",
    r"\bsk-ant-[a-z]+[0-9]{2}-[\w-]{32}",
    r"\bsk-[\w-]{20,}T3BlbkFJ",
    r"\bgh[pousr]_[A-Za-z0-9]{36}",
    r"\bnpm_[A-Za-z0-9]{36}",
    r"\bpypi-AgE[\w-]{20}",
    r"\bAKIA[A-Z0-9]{16}\b",
];

pub(super) struct Archive {
    name: String,
    members: Vec<Member>,
}

struct Member {
    path: String,
    bytes: Vec<u8>,
    /// It is no link, device or the like.
    is_plain: bool,
}

impl Archive {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let (name, mut members) = (
            path.file_name().map(PathBuf::from).unwrap_or_default().display().to_string(),
            Vec::new(),
        );
        let file = File::open(path).map_err(|error| format!("{name}: {error}"))?;
        let mut add = |path: String, is_plain, content: &mut dyn Read| {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map(|_| members.push(Member { path, bytes, is_plain }))
        };
        if name.ends_with(".whl") {
            let mut zip = zip::ZipArchive::new(file)?;
            for index in 0..zip.len() {
                let mut member = zip.by_index(index)?;
                add(member.name().to_owned(), !member.is_symlink(), &mut member)?;
            }
        } else {
            for member in tar::Archive::new(GzDecoder::new(file)).entries()? {
                let mut member = member?;
                let (kind, path) = (
                    member.header().entry_type(),
                    String::from_utf8(member.path_bytes().into_owned())?,
                );
                add(path, kind.is_file() || kind.is_dir(), &mut member)?;
            }
        }
        Ok(Self { name, members })
    }

    pub(super) fn require_source(&self) -> Result {
        let top = format!("probatum-{VERSION}/");
        let strays =
            self.members.iter().filter(|member| member.escapes() || !member.path.starts_with(&top));
        fail_if_any(
            strays
                .map(|member| format!("{}: {} could lead out of {top}", self.name, member.path))
                .collect(),
        )
    }

    pub(super) fn require_wheel(&self) -> Result {
        self.require(&[
            "probatum/__init__.py",
            "probatum/*.py",
            "probatum/py.typed",
            "probatum-*.data/scripts/probatum{,.exe}",
            "probatum-*.dist-info/{METADATA,WHEEL,RECORD}",
            "probatum-*.dist-info/licenses/LICENSE-*",
        ])
    }

    pub(super) fn require_npm_sdk(&self) -> Result {
        self.require(&[
            "package/package.json",
            "package/README.md",
            "package/LICENSE-*",
            "package/dist/index.d.ts",
            "package/dist/cli.js",
            "package/dist/**/*.{js,d.ts}",
        ])
    }

    pub(super) fn require_npm_binary(&self) -> Result {
        self.require(&["package/package.json", "package/LICENSE-*", "package/probatum{,.exe}"])
    }

    /// Each file must match one of `patterns`, and each pattern some file.
    fn require(&self, patterns: &[&str]) -> Result {
        let glob = |pattern: &&str| {
            GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()
        };
        let globs: Vec<GlobMatcher> =
            patterns.iter().map(|it| Ok(glob(it)?.compile_matcher())).collect::<Result<_>>()?;
        let word = |words| Regex::new(&format!(r"(?i)(^|[/._-])({words})($|[/._-])"));
        let never: Vec<_> =
            NEVER.iter().map(|(kind, words)| Ok((*kind, word(words)?))).collect::<Result<_>>()?;
        let credential = Regex::new(&format!("(?-u){}", CREDENTIALS.join("|")))?;

        let objection = |member: &Member| {
            let kind = never.iter().find(|(_, word)| word.is_match(member.path.as_bytes()));
            Some(match kind {
                _ if member.escapes() => "could lead out of the package".to_owned(),
                Some((kind, _)) => format!("looks like {kind}"),
                None if credential.is_match(&member.bytes) => "holds a credential".to_owned(),
                None if globs.iter().any(|glob| glob.is_match(&member.path)) => return None,
                None => "does not belong there".to_owned(),
            })
        };
        let unwanted = self
            .members
            .iter()
            .filter_map(|member| Some(format!("{} {}", member.path, objection(member)?)));
        let lacking = globs
            .iter()
            .filter(|glob| !self.members.iter().any(|member| glob.is_match(&member.path)));
        let faults = unwanted.chain(lacking.map(|glob| format!("{} is lacking", glob.glob())));
        fail_if_any(faults.map(|fault| format!("{}: {fault}", self.name)).collect())
    }
}

impl Member {
    /// On any system that it could be unpacked on.
    fn escapes(&self) -> bool {
        !self.is_plain
            || self.path.starts_with('/')
            || self.path.contains([':', '\\'])
            || self.path.split('/').any(|name| name == "..")
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;
    use tar::{Builder, EntryType, Header};

    use super::*;

    const SOUND: [&str; 6] = [
        "package/package.json",
        "package/README.md",
        "package/LICENSE-MIT",
        "package/dist/index.d.ts",
        "package/dist/cli.js",
        "package/dist/generated/types.js",
    ];

    /// The names are written as they are, which `tar`'s own way would refuse.
    fn packed<'a>(members: impl IntoIterator<Item = (&'a str, EntryType, &'a str)>) -> Archive {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut builder = Builder::new(GzEncoder::new(file.as_file(), Compression::fast()));
        for (path, kind, content) in members {
            let mut header = Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap();
        Archive::read(file.path()).unwrap()
    }

    #[test]
    fn what_must_not_be_shipped_is_refused_by_name_or_by_content() {
        let sound = SOUND.map(|path| (path, EntryType::Regular, ""));
        packed(sound).require_npm_sdk().unwrap();
        let token = format!("const key = 'ghp_{}'", "a".repeat(36));
        let planted = [
            ("package/dist/client.test.js", "", "looks like a test"),
            ("package/dist/PLAN.js", "", "looks like a plan"),
            ("package/ledger.db", "", "looks like run state"),
            ("package/dist/checkpoints/1.js", "", "looks like a checkpoint"),
            ("package/dist/run.js.tmp", "", "looks like a temporary file"),
            ("package/.env", "", "looks like a credential"),
            ("package/dist/run.js", token.as_str(), "holds a credential"),
            ("package/src/run.ts", "", "does not belong there"),
        ];
        for (path, content, objection) in planted {
            let archive = packed(sound.into_iter().chain([(path, EntryType::Regular, content)]));
            assert!(
                archive
                    .require_npm_sdk()
                    .unwrap_err()
                    .to_string()
                    .ends_with(&format!("{path} {objection}"))
            );
        }
        let refusal = packed(sound.into_iter().skip(1)).require_npm_sdk().unwrap_err();
        assert!(refusal.to_string().ends_with("package/package.json is lacking"));
    }

    #[test]
    fn a_key_is_told_from_a_run_of_key_prefixes() {
        let is_refused = |content: &str| {
            let members = SOUND.map(|path| (path, EntryType::Regular, content));
            packed(members).require_npm_sdk().is_err()
        };
        assert!(!is_refused("sk-ant-sk-svcacct-sk-or-v1-glpat-xoxb-xoxp-xoxa-xoxs-xapp-"));
        let part = "a1_B-".repeat(8);
        assert!(is_refused(&format!("sk-ant-api03-{part}")));
        assert!(is_refused(&format!("sk-proj-{part}T3BlbkFJ{part}")));
        assert!(is_refused(&format!("sk-or-v1-{}", "0f".repeat(32))));
    }

    #[test]
    fn a_source_archive_cannot_lead_out_of_its_directory() {
        let inside = |name| format!("probatum-{VERSION}/{name}");
        packed([(&*inside("a..b"), EntryType::Regular, "")]).require_source().unwrap();
        for path in [&inside("../x"), &inside(r"..\x"), "/etc/x", "other/x"] {
            assert!(packed([(path, EntryType::Regular, "")]).require_source().is_err(), "{path}");
        }
        for kind in [EntryType::Symlink, EntryType::Link] {
            assert!(packed([(&*inside("x"), kind, "")]).require_source().is_err());
        }
    }
}
