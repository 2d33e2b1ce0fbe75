//! `skill`: loads one of an agent's skills, of which its prompt holds only the descriptions.

use probatum_core::{Effect, ErrorKind, Place, Reach, Skill};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shared::{clip, reads};

const PAGE_BYTES: usize = 32 << 10;

pub(crate) struct Skills(pub Vec<Skill>);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    name: String,
    /// Another file in the skill's folder
    file: Option<String>,
    start_byte: Option<usize>,
}

impl Skills {
    fn locate(&self, args: &Args, run: &Run) -> Result<(&Skill, Place), ToolError> {
        let skill = self.0.iter().find(|skill| skill.name == args.name).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|skill| skill.name.as_str()).collect();
            ToolError::new(
                ErrorKind::NotFound,
                format!("no such skill; there are: {}", names.join(", ")),
            )
        })?;
        let place = run
            .workspace()
            .locate(skill.folder.join(args.file.as_deref().unwrap_or(Skill::FILE_NAME)))?;
        if !run.workspace().absolute(&place).starts_with(&skill.folder) {
            return Err(ToolError::invalid("the file must lie in the skill's folder"));
        }
        Ok((skill, place))
    }
}

impl Tool for Skills {
    type Args = Args;

    fn name(&self) -> &str {
        "skill"
    }

    fn description(&self) -> &str {
        "Load a skill's instructions."
    }

    fn reach(&self) -> Reach {
        Reach::Looks
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        let (skill, place) = self.locate(args, run)?;
        // The user has named a folder outside the project, which opens it.
        let is_judged = matches!(place, Place::Inside(_));
        Ok(Intent::new(&skill.name, is_judged.then_some(Effect::Read(place))))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let (skill, place) = self.locate(args, call.run)?;
        let file = call.run.workspace().read_text(reads::place(call).unwrap_or(&place))?;
        let text = call.run.secrets().mask(&file.text);
        let from = text.floor_char_boundary(args.start_byte.unwrap_or(0));
        let rest = &text[from..];
        let page = clip(rest, PAGE_BYTES);
        let next = (page.len() < rest.len())
            .then(|| reads::next(Args { start_byte: Some(from + page.len()), ..args.clone() }));
        Ok(Output::new(
            json!({ "folder": skill.folder.to_string_lossy(), "content": page, "next": next }),
        ))
    }
}
