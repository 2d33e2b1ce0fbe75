//! Finds an agent's skills, and reads the head of each `SKILL.md`.

use probatum_core::Skill;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::Result;
use crate::source::SourceFile;

const LONGEST_DESCRIPTION: usize = 1024;

/// The YAML header of a `SKILL.md`. Other keys are allowed, since other programs read them.
#[derive(Default, Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
}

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
        let text = SourceFile::read(&folder.join(Skill::FILE_NAME))?.yaml;
        let (FrontMatter { name, description }, body) = split(&text)
            .map_err(|why| refuse(&format!("the head of its SKILL.md is not valid: {why}")))?;
        let first_line = body.lines().find(|line| !line.trim().is_empty());
        let description = description.as_deref().or(first_line).unwrap_or_default();
        let description = &description[..description.floor_char_boundary(LONGEST_DESCRIPTION)];
        let description = Vec::from_iter(description.split_whitespace()).join(" ");
        let name = name.unwrap_or(folder.file_name().unwrap_or_default().display().to_string());
        if skills.iter().any(|skill| skill.name == name) {
            return Err(refuse(&format!("the agent has another skill called `{name}`")));
        }
        skills.push(Skill { name, description, folder });
    }
    Ok(skills)
}

/// The YAML between two `---` lines at the start, if there is any, and the rest.
fn split(text: &str) -> Result<(FrontMatter, &str), Box<serde_saphyr::Error>> {
    let parts = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let Some((head, body)) = parts else { return Ok((FrontMatter::default(), text)) };
    let head: Option<FrontMatter> =
        serde_saphyr::from_str_with_options(head, serde_saphyr::options! { with_snippet: false })?;
    Ok((head.unwrap_or_default(), body))
}
