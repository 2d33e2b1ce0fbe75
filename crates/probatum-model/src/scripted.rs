//! A simulated model that replays a file.

use std::fs::{self, File};
use std::io::{self, Read};

use probatum_core::{Cancel, Price, ProviderSettings, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Arguments, Message, Model, ModelError, ModelInfo, Reply, ReplyProgress, Request, SCRIPTED,
    SetupError, ToolCall, Turn, USUAL_CONTEXT_WINDOW, history_repair,
};

const LARGEST_SCRIPT: u64 = 4 << 20;
const EXAMPLE: &str = "turns: [{calls: [{tool: read, arguments: {path: a.py}}]}, {text: Done}]";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    turns: Vec<ScriptedTurn>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScriptedTurn {
    text: Option<String>,
    calls: Vec<ScriptedCall>,
    usage: ScriptedUsage,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    tool: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScriptedUsage {
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
}

struct ScriptedModel {
    info: ModelInfo,
    replies: Vec<Reply>,
}

pub fn scripted(source: &str) -> Result<Box<dyn Model>, SetupError> {
    load("bundled", source.as_bytes(), &ProviderSettings::default())
}

pub(crate) fn from_file(
    path: &str,
    settings: &ProviderSettings,
) -> Result<Box<dyn Model>, SetupError> {
    let file = open(path)
        .map_err(|error| bad_script(path, format!("{error}; name a YAML file of turns")))?;
    load(path, file, settings)
}

fn open(path: &str) -> io::Result<File> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        Err(io::Error::other("it is not a regular file"))
    } else if metadata.len() > LARGEST_SCRIPT {
        Err(io::Error::other(format!("it is larger than {} MiB", LARGEST_SCRIPT >> 20)))
    } else {
        File::open(path)
    }
}

fn load(
    name: &str,
    source: impl Read,
    settings: &ProviderSettings,
) -> Result<Box<dyn Model>, SetupError> {
    // In a tool's arguments, `yes` and `no` are words.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let script: Script = serde_saphyr::from_reader_with_options(source, options)
        .map_err(|error| bad_script(name, format!("{error}; write it like `{EXAMPLE}`")))?;
    let replies: Vec<_> =
        script.turns.into_iter().map(|turn| turn.into_reply(settings.price)).collect();
    if replies.is_empty() {
        return Err(bad_script(name, "it has no turns; list at least one under `turns`".into()));
    }
    if let Some(index) = replies.iter().position(|reply| reply.turn.is_empty()) {
        let problem = format!("turn {} is empty; give it `text` or `calls`", index + 1);
        return Err(bad_script(name, problem));
    }
    let info = ModelInfo {
        provider: SCRIPTED.into(),
        model: name.into(),
        endpoint: None,
        key_variable: None,
        context_window: settings.context_window.unwrap_or(USUAL_CONTEXT_WINDOW),
        simulated: true,
        notes: Vec::new(),
    };
    Ok(Box::new(ScriptedModel { info, replies }))
}

fn bad_script(name: &str, problem: String) -> SetupError {
    SetupError::BadScript { name: name.into(), problem }
}

impl ScriptedTurn {
    fn into_reply(self, price: Option<Price>) -> Reply {
        let ScriptedUsage { input_tokens, output_tokens } = self.usage;
        let usage = Usage { input_tokens, output_tokens, ..Usage::default() };
        let calls = self.calls.into_iter().map(|call| {
            let arguments = Arguments::Complete(match call.arguments {
                Value::Null => "{}".into(),
                Value::String(text) => text,
                value => value.to_string(),
            });
            ToolCall { id: String::new(), name: call.tool, arguments }
        });
        Reply {
            turn: Turn::new(self.text.unwrap_or_default(), calls),
            usage: Some(usage),
            cost_usd: Some(price.map_or(0.0, |price| price.of(usage))),
            truncated: false,
        }
    }
}

impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn is_priced(&self) -> bool {
        true
    }

    fn reply(
        &self,
        request: Request<'_>,
        _max_retries: u32,
        cancel: &Cancel,
        progress: &mut dyn FnMut(ReplyProgress<'_>),
    ) -> Result<Reply, ModelError> {
        if let Some(cause) = cancel.raised() {
            return Err(ModelError::Interrupted(cause));
        }
        let turns = request.messages.iter().filter(|it| matches!(it, Message::Assistant(_)));
        let played = turns.count() + request.dropped_turns;
        let mut reply = self.replies.get(played).cloned().ok_or_else(|| ModelError::Rejected {
            message: format!("the script {} has no turn {}; add one", self.info.model, played + 1),
        })?;
        history_repair::make_ids_unique(&mut reply.turn, request.messages);
        reply.turn.text().split_inclusive(' ').for_each(|word| progress(ReplyProgress::Text(word)));
        Ok(reply)
    }
}
