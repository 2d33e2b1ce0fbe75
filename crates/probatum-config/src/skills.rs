//! Finds an agent's skills, and reads the head of each `SKILL.md`.

use probatum_core::Skill;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::ConfigError;
use crate::source::SourceFile;

const LONGEST_DESCRIPTION: usize = 1024;

/// The YAML header of a `SKILL.md`. Other keys are allowed, since other programs read them.
#[derive(Default, Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
}

pub(crate) fn find(
    entries: &[Spanned<String>],
    config: &SourceFile,
) -> Result<Vec<Skill>, ConfigError> {
    let mut skills: Vec<Skill> = Vec::new();
    for entry in entries {
        let refuse = |why: &str| config.error(entry.referenced, why);
        let mut folders = ["", "skills"]
            .into_iter()
            .map(|under| config.path.with_file_name(under).join(&entry.value));
        let folder = folders
            .find(|folder| folder.join(Skill::FILE_NAME).exists())
            .and_then(|folder| folder.canonicalize().ok());
        let folder = folder.ok_or_else(|| {
            refuse("no such folder holds a SKILL.md, beside this file or under `skills/` there")
        })?;
        let text = SourceFile::read(&folder.join(Skill::FILE_NAME))?.yaml;
        let (FrontMatter { name, description }, body) = split(&text)
            .map_err(|why| refuse(&format!("the head of its SKILL.md is not valid: {why}")))?;
        let description = description
            .as_deref()
            .or(body.lines().find(|line| !line.trim().is_empty()))
            .unwrap_or_default();
        let description: Vec<_> = description
            [..description.floor_char_boundary(LONGEST_DESCRIPTION)]
            .split_whitespace()
            .collect();
        let name = name.unwrap_or_else(|| {
            folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        if skills.iter().any(|skill| skill.name == name) {
            return Err(refuse(&format!("the agent has another skill called `{name}`")));
        }
        skills.push(Skill { name, description: description.join(" "), folder });
    }
    Ok(skills)
}

/// The YAML between two `---` lines at the start, if there is any, and the rest.
fn split(text: &str) -> Result<(FrontMatter, &str), Box<serde_saphyr::Error>> {
    let Some((head, body)) =
        text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"))
    else {
        return Ok((FrontMatter::default(), text));
    };
    let head: Option<FrontMatter> =
        serde_saphyr::from_str_with_options(head, serde_saphyr::options! { with_snippet: false })?;
    Ok((head.unwrap_or_default(), body))
}
