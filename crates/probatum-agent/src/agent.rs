//! Takes a run from its prompt to its outcome.

use probatum_core::{Caller, Event, Interrupt, Judgement, Reason, Stop, ToolSpec};
use probatum_gate::{Claim, Gate, Request, Run, RunError};
use probatum_model::{Arguments, Message, Model, ToolCall};
use serde_json::json;

use crate::deadline::Deadline;
use crate::prompt;
use crate::turn::{self, Halt, Streamed};

const GO_ON: &str = "Your reply was cut off by the token limit. Go on, more briefly.";
const REFUSED: &str =
    "The runtime did not accept that as done. Mend what this shows, or finish with status blocked.";

/// Works on the run's prompt until the run ends, and records how it ended.
pub fn drive(
    gate: &Gate,
    model: &dyn Model,
    stream: &dyn Fn(Streamed<'_>),
) -> Result<(), RunError> {
    let run = gate.run();
    let _deadline =
        Deadline::after(run.limits().run_timeout_ms, run.cancel(), Interrupt::RunTimeout);
    let mut agent = Agent {
        gate,
        run,
        model,
        stream,
        system: prompt::system(run),
        tools: gate.tools(),
        history: Vec::new(),
        answer: String::new(),
    };
    let stop = match agent.work() {
        Ok(()) => Stop::new(Reason::Completed, ""),
        Err(Halt::Stop(stop)) => stop,
        Err(Halt::Fatal(error)) => Stop::new(Reason::RuntimeError, error),
    };
    run.close(stop, &agent.answer)
}

struct Agent<'a> {
    gate: &'a Gate,
    run: &'a Run,
    model: &'a dyn Model,
    stream: &'a dyn Fn(Streamed<'_>),
    system: String,
    tools: Vec<ToolSpec>,
    history: Vec<Message>,
    /// What the model last said when it finished.
    answer: String,
}

impl Agent<'_> {
    /// The task, then a repair for each finish that the evidence refuses.
    fn work(&mut self) -> Result<(), Halt> {
        self.run.record(Event::SystemPrompt { text: self.run.keep(&self.system)? })?;
        self.say(self.run.prompt())?;
        loop {
            let judgement = self.step()?;
            if judgement.mendable().next().is_none() {
                return Ok(());
            }
            if self.run.read(|state| state.spent.steps) > self.run.limits().max_repairs {
                return Err(Stop::from(&judgement).into());
            }
        }
    }

    /// Takes turns until the model says that it is done, and returns what the runtime made of that.
    fn step(&mut self) -> Result<Judgement, Halt> {
        let (limits, spent) = (self.run.limits(), self.run.read(|state| state.spent));
        limits.allow_step(&spent)?;
        self.run.record(Event::StepStarted { step: spent.steps + 1 })?;
        let _deadline = limits
            .step_timeout_ms
            .map(|limit| Deadline::after(limit, self.run.cancel(), Interrupt::StepTimeout));
        loop {
            match self.turn()? {
                Some(Claim::Done { judgement, .. }) => return Ok(judgement),
                Some(Claim::Blocked { .. }) => {
                    return Err(
                        Stop::new(Reason::Blocked, "the model says that it cannot go on").into()
                    );
                }
                None => {}
            }
        }
    }

    fn turn(&mut self) -> Result<Option<Claim>, Halt> {
        let request = probatum_model::Request {
            system: &self.system,
            tools: &self.tools,
            messages: &self.history,
        };
        let reply = turn::take(self.run, self.model, request, self.stream)?;
        let (text, calls) = (reply.turn.text(), reply.turn.calls().cloned().collect::<Vec<_>>());
        self.history.push(Message::Assistant(reply.turn));
        match (calls.is_empty(), reply.truncated) {
            (false, _) => self.call(calls),
            (true, true) => self.say(GO_ON).map(|()| None),
            (true, false) => self.finish_with(text),
        }
    }

    fn call(&mut self, calls: Vec<ToolCall>) -> Result<Option<Claim>, Halt> {
        let batch =
            self.gate.submit(Caller::Model, &calls.iter().map(request_for).collect::<Vec<_>>())?;
        let (mut claim, mut is_last_word) = (None, false);
        for (call, reply) in calls.into_iter().zip(batch.replies) {
            self.history.push(Message::ToolResult {
                call_id: call.id,
                tool: call.name,
                content: reply.json,
                is_error: !reply.ok,
            });
            is_last_word = reply.claim.is_some();
            claim = reply.claim.or(claim);
        }
        if let Some(Claim::Done { summary, .. } | Claim::Blocked { summary }) = &claim {
            self.answer.clone_from(summary);
        }
        batch.stop.map_or(Ok(()), Err)?;
        match claim {
            // The calls after the finish may have made its evidence stale.
            Some(Claim::Done { summary, .. }) if !is_last_word => self.finish_with(summary),
            claim => Ok(claim),
        }
    }

    /// Calls `finish` for a model that gave its final answer without it.
    fn finish_with(&mut self, summary: String) -> Result<Option<Claim>, Halt> {
        let request = Request {
            tool: "finish".to_owned(),
            arguments: Some(json!({ "summary": summary }).to_string()),
        };
        self.answer = summary;
        let mut batch = self.gate.submit(Caller::Runtime, &[request])?;
        batch.stop.map_or(Ok(()), Err)?;
        let Some(reply) = batch.replies.pop() else { return Ok(None) };
        if !reply.ok {
            self.say(&format!("{REFUSED}\n{}", reply.json))?;
        }
        Ok(reply.claim)
    }

    fn say(&mut self, text: &str) -> Result<(), Halt> {
        let text = self.run.secrets().mask(text).into_owned();
        self.run.record(Event::MessageSent { text: self.run.keep(&text)? })?;
        self.history.push(Message::User { text });
        Ok(())
    }
}

fn request_for(call: &ToolCall) -> Request {
    let arguments = match &call.arguments {
        Arguments::Complete(json) => Some(json.clone()),
        Arguments::CutOff => None,
    };
    Request { tool: call.name.clone(), arguments }
}
