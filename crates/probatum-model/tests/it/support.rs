//! A conversation with a model on a loopback server.

use std::time::Duration;

use probatum_core::{Api, Cancel, ProviderSettings, ToolSpec, Usage};
use probatum_model::{
    Arguments, Message, Model, ModelError, Reply, ReplyProgress, Request, connect,
};
use probatum_testkit::{Answer, ModelServer};
use serde_json::{Value, json};

pub(crate) const APIS: [Api; 4] =
    [Api::OpenaiCompletions, Api::OpenaiResponses, Api::Anthropic, Api::Gemini];
pub(crate) const KEY: &str = "dummy-key/0123456789";

pub(crate) struct Chat {
    pub model: Box<dyn Model>,
    pub messages: Vec<Message>,
    pub max_retries: u32,
    /// What was streamed since the last retry.
    pub text: String,
    pub reasoning: String,
    pub retries: Vec<(Duration, String)>,
    /// What the discarded attempts reported.
    pub wasted: Vec<(Usage, Option<f64>)>,
}

pub(crate) fn settings(api: Api, server: &ModelServer) -> ProviderSettings {
    ProviderSettings {
        id: "custom".into(),
        model: Some("m".into()),
        base_url: Some(server.base_url()),
        api: Some(api),
        api_key_env: Some("MY_KEY".into()),
        ..ProviderSettings::default()
    }
}

/// The whole environment: these variables, a key and a short backoff.
pub(crate) fn env<'a>(variables: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    move |name| {
        let usual = [("MY_KEY", KEY), ("PROBATUM_MODEL_BACKOFF_MS", "1")];
        variables
            .iter()
            .chain(&usual)
            .find(|(other, _)| *other == name)
            .map(|(_, value)| value.to_string())
    }
}

pub(crate) fn schema() -> Value {
    json!({"type": "object", "properties": {"path": {"type": "string"}}, "additionalProperties": false})
}

pub(crate) fn serve(api: Api, answers: impl IntoIterator<Item = Answer>) -> (ModelServer, Chat) {
    serve_as(api, answers, |_| {})
}

pub(crate) fn serve_as(
    api: Api,
    answers: impl IntoIterator<Item = Answer>,
    change: impl FnOnce(&mut ProviderSettings),
) -> (ModelServer, Chat) {
    let server = ModelServer::start(api, answers);
    let mut settings = settings(api, &server);
    change(&mut settings);
    (server, Chat::connect(&settings, &[]))
}

pub(crate) fn named(provider: &str, model: &str) -> impl FnOnce(&mut ProviderSettings) {
    move |settings| (settings.id, settings.model) = (provider.into(), Some(model.into()))
}

/// A chunk of chat completions.
pub(crate) fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub(crate) fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

/// Each call as `name arguments`.
pub(crate) fn calls(reply: &Reply) -> Vec<String> {
    let shown = reply.turn.calls().map(|call| match &call.arguments {
        Arguments::Complete(text) => format!("{} {text}", call.name),
        Arguments::CutOff => format!("{} cut off", call.name),
    });
    shown.collect()
}

impl Chat {
    pub(crate) fn new(model: Box<dyn Model>) -> Self {
        Self {
            model,
            messages: vec![Message::user("Fix it")],
            max_retries: 2,
            text: String::new(),
            reasoning: String::new(),
            retries: Vec::new(),
            wasted: Vec::new(),
        }
    }

    pub(crate) fn connect(settings: &ProviderSettings, variables: &[(&str, &str)]) -> Self {
        Self::new(connect(settings, &env(variables)).unwrap())
    }

    /// Takes one turn, answers its calls, and passes the history through its stored form, as a resume would.
    pub(crate) fn step(&mut self) -> Result<Reply, ModelError> {
        let reply = self.reply(&Cancel::default(), |_| {})?;
        self.messages.push(Message::Assistant(reply.turn.clone()));
        self.messages.extend(reply.turn.calls().map(|call| Message::ToolResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            content: "done".into(),
            is_error: call.arguments == Arguments::CutOff,
            image: None,
        }));
        if reply.turn.calls().next().is_none() {
            self.messages.push(Message::user("Go on"));
        }
        self.messages =
            serde_json::from_str(&serde_json::to_string(&self.messages).unwrap()).unwrap();
        Ok(reply)
    }

    pub(crate) fn reply(
        &mut self,
        cancel: &Cancel,
        watch: impl Fn(&ReplyProgress<'_>),
    ) -> Result<Reply, ModelError> {
        let tools = [ToolSpec {
            reach: probatum_core::Reach::Looks,
            name: "read".into(),
            description: "Reads".into(),
            parameters: schema(),
        }];
        let request = Request {
            system: "Be brief",
            tools: &tools,
            messages: &self.messages,
            dropped_turns: 0,
        };
        self.model.reply(request, self.max_retries, cancel, &mut |progress| {
            watch(&progress);
            match progress {
                ReplyProgress::Text(text) => self.text += text,
                ReplyProgress::Reasoning(text) => self.reasoning += text,
                ReplyProgress::Retry { wait, reason, spent, spent_usd, .. } => {
                    self.text.clear();
                    self.retries.push((wait, reason));
                    self.wasted.extend(spent.map(|spent| (spent, spent_usd)));
                }
                ReplyProgress::Abandoned { spent, spent_usd } => {
                    self.wasted.push((spent, spent_usd))
                }
            }
        })
    }
}
