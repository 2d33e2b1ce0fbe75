//! `skill`: loads one of an agent's skills, of which its prompt holds only the descriptions.

use probatum_core::{Effect, ErrorKind, Place, Reach, Skill};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::page_of;
use crate::shared::reads::{self, NextPage};

const PAGE_BYTES: usize = 32 << 10;

pub(crate) struct SkillTool(pub Vec<Skill>);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    name: String,
    /// Another file in the skill's folder
    file: Option<String>,
    start_byte: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    folder: String,
    content: String,
    next: Option<NextPage>,
}

impl SkillTool {
    fn locate(&self, args: &Args, run: &ToolContext) -> Result<(&Skill, Place), ToolError> {
        let skill = self.0.iter().find(|skill| skill.name == args.name).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|skill| skill.name.as_str()).collect();
            let message = format!("no such skill; there are: {}", names.join(", "));
            ToolError::new(ErrorKind::NotFound, message)
        })?;
        let file = args.file.as_deref().unwrap_or(Skill::FILE_NAME);
        let place = run.workspace().locate(skill.folder.join(file))?;
        if !run.workspace().absolute(&place).starts_with(&skill.folder) {
            return Err(ToolError::invalid("the file must lie in the skill's folder"));
        }
        Ok((skill, place))
    }
}

impl Tool for SkillTool {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new("skill", Reach::Looks, "Load a skill's instructions.")
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let (skill, place) = self.locate(args, run)?;
        // The user has named a folder outside the project, which opens it.
        let is_judged = matches!(place, Place::Inside(_));
        Ok(Intent::new(&skill.name, is_judged.then_some(Effect::Read(place))))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (skill, place) = self.locate(args, call.run)?;
        let file = call.run.workspace().read_text(reads::place(call).unwrap_or(&place))?;
        let text = call.run.secrets().mask(&file.text);
        let (content, end) = page_of(&text, args.start_byte.unwrap_or(0), PAGE_BYTES);
        let next = end.map(|end| NextPage::of(Args { start_byte: Some(end), ..args.clone() }));
        Ok(Output::new(Fields { folder: skill.folder.to_string_lossy().into(), content, next }))
    }
}
