//! Finds skills, and reads the head of each `SKILL.md`.

use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::Skill;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::excerpt::is_odd_space;
use crate::source::SourceFile;
use crate::{ConfigError, Result};

const LONGEST_DESCRIPTION: usize = 1024;
const MOST_FOUND: usize = 50;
/// Where other agents keep theirs, in a project and in the home directory.
const USUAL_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];

/// The YAML header of a `SKILL.md`. Other keys are allowed, since other programs read them.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    disable_model_invocation: bool,
}

/// The skills that a config names.
pub(crate) fn find(entries: &[Spanned<String>], config: &SourceFile) -> Result<Vec<Skill>> {
    let mut skills: Vec<Skill> = Vec::new();
    for entry in entries {
        let refuse = |why: &str| config.error(entry, why);
        let folders =
            ["", "skills"].map(|under| config.path.with_file_name(under).join(&entry.value));
        let folder = folders.iter().find(|folder| folder.join(Skill::FILE_NAME).exists());
        let folder = folder.and_then(|folder| folder.canonicalize().ok()).ok_or_else(|| {
            refuse("no such folder holds a SKILL.md, beside this file or under `skills/` there")
        })?;
        let (skill, _) = read(folder)?;
        if skills.iter().any(|other| other.name == skill.name) {
            return Err(refuse(&format!("the agent has another skill called `{}`", skill.name)));
        }
        skills.push(skill);
    }
    Ok(skills)
}

/// The skills in the usual folders of `directories`, and why each other one is left out. Of two with one name, the
/// first counts.
pub fn discover_skills<'a>(
    directories: impl Iterator<Item = &'a Path>,
) -> (Vec<Skill>, Vec<String>) {
    let (mut skills, mut notes) = (Vec::<Skill>::new(), Vec::new());
    for parent in directories.flat_map(|directory| USUAL_FOLDERS.map(|it| directory.join(it))) {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.path().join(Skill::FILE_NAME)));
        files.sort();
        for file in files.iter().filter(|file| file.symlink_metadata().is_ok()) {
            match folder_of(file).and_then(read) {
                Ok((skill, is_for_model))
                    if !is_for_model || skills.iter().any(|it| it.name == skill.name) => {}
                Ok((skill, _)) => skills.push(skill),
                Err(error) => notes.push(format!("a skill is left out: {error}")),
            }
        }
    }
    let rest = Vec::from_iter(skills.drain(MOST_FOUND.min(skills.len())..).map(|skill| skill.name));
    notes.extend(
        (!rest.is_empty())
            .then(|| format!("only {MOST_FOUND} skills are offered, and not {}", rest.join(", "))),
    );
    (skills, notes)
}

/// A cloned project can link to any file, and a skill opens its whole folder.
fn folder_of(file: &Path) -> Result<PathBuf> {
    let real = file.canonicalize().map_err(ConfigError::io("read", file))?;
    let folder = real.parent().filter(|_| real.ends_with(Skill::FILE_NAME));
    folder
        .map(Path::to_owned)
        .ok_or_else(|| ConfigError::in_file(file, None, "it is a link to another kind of file"))
}

/// Also returns whether a model may choose it by itself.
fn read(folder: PathBuf) -> Result<(Skill, bool)> {
    let text = SourceFile::read(&folder.join(Skill::FILE_NAME))?.yaml;
    let (FrontMatter { name, description, disable_model_invocation }, body) = split(&text);
    let first_line = body.lines().find(|line| !line.trim().is_empty());
    let description = description.as_deref().or(first_line).unwrap_or_default();
    let description = &description[..description.floor_char_boundary(LONGEST_DESCRIPTION)];
    let description = Vec::from_iter(description.split_whitespace()).join(" ");
    let name = name.unwrap_or(folder.file_name().unwrap_or_default().display().to_string());
    Ok((Skill { name, description, folder }, !disable_model_invocation))
}

/// The head between two `---` lines at the start, if there is one, and the rest.
fn split(text: &str) -> (FrontMatter, &str) {
    let parts = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let Some((head, body)) = parts else { return (FrontMatter::default(), text) };
    let head = head.replace(is_odd_space, " ");
    let parsed =
        serde_saphyr::from_str::<Option<FrontMatter>>(&head).map(Option::unwrap_or_default);
    (parsed.unwrap_or_else(|_| by_lines(&head)), body)
}

/// Other agents take a head that is not quite YAML, such as one with a colon in its description, and so people write such.
fn by_lines(head: &str) -> FrontMatter {
    let value = |key: &str| {
        let mut lines = head.lines().skip_while(|line| !line.starts_with(key));
        let first = lines.next()?.strip_prefix(key)?.trim_start_matches([' ', '>', '|']);
        let all = Vec::from_iter(
            [first].into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t']))),
        );
        Some(all.join(" ").trim().trim_matches(['"', '\'']).to_owned())
            .filter(|value| !value.is_empty())
    };
    FrontMatter {
        name: value("name:"),
        description: value("description:"),
        disable_model_invocation: value("disable-model-invocation:").is_some_and(|it| it == "true"),
    }
}
