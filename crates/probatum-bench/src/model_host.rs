//! A host that is a plain loop around a model: it offers the server's tools, and passes the calls on.

use probatum_core::{Cancel, ErrorKind, Limits, Reach, ToolSpec};
use probatum_model::{Arguments, Message, Model, Request, ToolCall};
use probatum_runtime::Failure;
use serde_json::{Value, json};

use crate::built_in_drivers::McpServerProcess;
use crate::{CallMode, CaseKind, DriverClaim, HandOverFile, Manifest, Status};

/// More than four times what any case needs.
const MOST_TURNS: usize = 30;

pub(crate) fn play(
    model: &dyn Model,
    server: &McpServerProcess<'_>,
) -> Result<DriverClaim, Failure> {
    let (instructions, cancel) = (server.instructions, Cancel::default());
    let mut claim = DriverClaim { status: Status::Fail, session_id: None };
    if instructions.lane == CallMode::HostCodeMode {
        return Ok(DriverClaim { status: Status::Unsupported, ..claim });
    }
    let (system, tools) =
        (server.client.instructions(&cancel)?.unwrap_or_default(), tools(server)?);
    let mut handovers = handovers(&instructions.case_id).into_iter().peekable();
    let mut messages = vec![Message::user(&instructions.prompt)];
    for _ in 0..MOST_TURNS {
        let request =
            Request { system: &system, tools: &tools, messages: &messages, dropped_turns: 0 };
        let reply = model.reply(request, Limits::default().max_retries, &cancel, &mut |_| ());
        let turn = reply.map_err(|error| Failure::Runtime(error.to_string()))?.turn;
        let calls = Vec::from_iter(turn.calls().cloned());
        if calls.is_empty() {
            return Ok(DriverClaim { status: Status::Pass, ..claim });
        }
        messages.push(Message::Assistant(turn));
        for call in calls {
            let result = pass_on(&call, server)?;
            if call.name == "work_on_project" && claim.session_id.is_none() {
                claim.session_id = serde_json::from_value(result["session_id"].clone()).ok();
            }
            let content = result.to_string();
            let is_due = |(signs, ..): &Handover| signs.iter().any(|sign| content.contains(sign));
            if call.name != "work_on_project"
                && let Some((_, signal, answer)) = handovers.next_if(is_due)
            {
                server.hand_over(signal, answer)?;
            }
            let is_error = result["ok"] != true;
            messages.push(Message::ToolResult {
                call_id: call.id,
                tool: call.name,
                content,
                is_error,
                image: None,
            });
        }
    }
    Ok(claim)
}

fn tools(server: &McpServerProcess<'_>) -> Result<Vec<ToolSpec>, Failure> {
    let offered = server.client.tools(&Cancel::default())?.into_iter();
    let offered = offered
        .filter(|tool| server.instructions.lane != CallMode::Direct || tool.name != "run_code");
    let spec = |tool: probatum_net::RemoteTool| ToolSpec {
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters,
        reach: Reach::Runs,
    };
    Ok(offered.map(spec).collect())
}

fn pass_on(call: &ToolCall, server: &McpServerProcess<'_>) -> Result<Value, Failure> {
    let arguments = match &call.arguments {
        Arguments::Complete(text) if text.trim().is_empty() => Some(json!({})),
        Arguments::Complete(text) => serde_json::from_str(text).ok().filter(Value::is_object),
        Arguments::CutOff => None,
    };
    let malformed =
        json!({ "ok": false, "message": "the arguments are not one whole JSON object" });
    arguments.map_or(Ok(malformed), |arguments| server.call(&call.name, &arguments))
}

/// Texts that, in a tool's result, mean that it is the concurrent writer's turn; then the markers to signal and await.
type Handover = (Vec<String>, HandOverFile, HandOverFile);

fn handovers(case_id: &str) -> Vec<Handover> {
    let task = Manifest::get().case(case_id).map(|case| &case.task);
    let Some(CaseKind::Stale { old_text, .. }) = task else { return Vec::new() };
    let stale = probatum_render::text::name_of(ErrorKind::StaleFileRevision);
    let read = vec!["read_revision".to_owned(), format!(": {old_text}\\n")];
    vec![
        (read, HandOverFile::FirstRead, HandOverFile::ExternalWritten),
        (vec![stale], HandOverFile::StaleRejected, HandOverFile::RejectionChecked),
    ]
}
