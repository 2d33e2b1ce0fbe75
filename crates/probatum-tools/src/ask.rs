//! `ask`: puts a question to the user.

use probatum_core::{Reach, RuntimeTool};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_QUESTION: usize = 8 << 10;
const LONGEST_OPTION: usize = 500;
const MOST_OPTIONS: usize = 9;

pub(crate) struct Ask;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    question: String,
    options: Option<Vec<String>>,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    message: &'static str,
}

impl Tool for Ask {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        let description = "Ask the user what only they can decide. The run waits for them.";
        Definition::new(RuntimeTool::Ask.name(), Reach::Notes, description)
    }

    fn intent(
        &self,
        Args { question, options }: &Args,
        _: &ToolContext,
    ) -> Result<Intent, ToolError> {
        let is_within = |text: &String, longest| !text.trim().is_empty() && text.len() <= longest;
        let options = options.as_deref().unwrap_or_default();
        if !is_within(question, LONGEST_QUESTION) {
            Err(ToolError::invalid("the question must have some text, and at most 8 KiB"))
        } else if options.len() > MOST_OPTIONS
            || !options.iter().all(|it| is_within(it, LONGEST_OPTION))
        {
            Err(ToolError::invalid(format!(
                "give at most {MOST_OPTIONS} options, each of 1 to {LONGEST_OPTION} bytes"
            )))
        } else {
            Ok(Intent::new(question, []))
        }
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        call.ask_user(&args.question, args.options.as_deref().unwrap_or_default())?;
        Ok(Output::new(Fields { message: "the user's next message is the answer" }))
    }
}
