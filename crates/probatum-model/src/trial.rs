//! One small request, to see that a model can be reached and can call a tool.

use probatum_core::{Cancel, Reach, ToolSpec};
use serde_json::json;

use crate::{Message, Model, ModelError, Reply, Request};

const TOOL: &str = "report";

pub struct Trial {
    pub reply: Reply,
    pub has_called_tool: bool,
}

pub fn try_model(model: &dyn Model, cancel: &Cancel) -> Result<Trial, ModelError> {
    let tool = ToolSpec {
        name: TOOL.to_owned(),
        description: "Report a word.".to_owned(),
        parameters: json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}),
        reach: Reach::Notes,
    };
    let messages = &[Message::user("Call the tool `report` with the word `ready`.")];
    let request = Request {
        system: "This is a test of the connection.",
        tools: &[tool],
        messages,
        dropped_turns: 0,
    };
    let reply = model.reply(request, 0, cancel, &mut |_| ())?;
    let has_called_tool =
        reply.turn.calls().any(|call| call.name == TOOL && call.arguments.object().is_some());
    Ok(Trial { reply, has_called_tool })
}
