//! Takes a run to its outcome, from its prompt or from wherever its record ends.

use probatum_core::{Caller, Event, Interrupt, Reason, Speaker, Stop, ToolSpec};
use probatum_gate::{Gate, Request, Run, RunError};
use probatum_model::{Arguments, Model, ToolCall};
use serde_json::json;

use crate::compaction::Compactor;
use crate::conversation::{Conversation, Next};
use crate::deadline::Deadline;
use crate::turn::{self, Halt, Streamed};
use crate::{briefing, prompt};

type Stream<'a> = &'a dyn Fn(Streamed<'_>);

/// Works on a new run's prompt until the run ends, and records how it ended.
pub fn start(gate: &Gate, model: &dyn Model, stream: Stream<'_>) -> Result<(), RunError> {
    let agent = Agent::new(gate, model, stream);
    gate.run().start()?;
    agent.drive()
}

/// As [`start`], for a recorded run.
pub fn resume(
    gate: &Gate,
    model: &dyn Model,
    message: Option<&str>,
    stream: Stream<'_>,
) -> Result<(), RunError> {
    let mut agent = Agent { owes_briefing: true, ..Agent::new(gate, model, stream) };
    // A history that cannot be read whole must leave the record as it is.
    agent.conversation.catch_up(gate.run())?;
    gate.run().resume(message)?;
    agent.arm_step_deadline();
    agent.drive()
}

struct Agent<'a> {
    gate: &'a Gate,
    run: &'a Run,
    model: &'a dyn Model,
    stream: Stream<'a>,
    tools: Vec<ToolSpec>,
    conversation: Conversation,
    compactor: Compactor,
    owes_briefing: bool,
    /// The last request overflowed, and the next is its one retry.
    is_retrying: bool,
    step_deadline: Option<Deadline>,
    _run_deadline: Deadline,
}

impl<'a> Agent<'a> {
    fn new(gate: &'a Gate, model: &'a dyn Model, stream: Stream<'a>) -> Self {
        let (run, tools) = (gate.run(), gate.tools());
        Self {
            gate,
            run,
            model,
            stream,
            compactor: Compactor::new(model.info().context_window, &tools),
            tools,
            conversation: Conversation::default(),
            owes_briefing: false,
            is_retrying: false,
            step_deadline: None,
            _run_deadline: Deadline::after(
                run.limits().run_timeout_ms,
                run.cancel(),
                Interrupt::RunTimeout,
            ),
        }
    }

    fn drive(mut self) -> Result<(), RunError> {
        let halt = loop {
            if let Err(halt) = self.advance() {
                break halt;
            }
        };
        self.step_deadline = None;
        // Only the answer is wanted from it, so a failure here need not hide the one that ended the run.
        self.conversation.catch_up(self.run).ok();
        let close = |stop| self.run.close(stop, &self.conversation.answer);
        match halt {
            Halt::Stop(stop) => close(stop),
            Halt::Fatal(error) => close(Stop::new(Reason::RuntimeError, &error)).or(Err(error)),
        }
    }

    /// Does the one thing that the record calls for. Each is bounded by a budget, or by what was asked before it.
    fn advance(&mut self) -> Result<(), Halt> {
        self.conversation.catch_up(self.run)?;
        if self.conversation.system.is_none() {
            return Ok(self.run.record(Event::SystemPrompt {
                text: self.run.keep(&prompt::system(self.run))?,
            })?);
        }
        self.run.pause_for_unknown().map_or(Ok(()), Err)?;
        match self.conversation.next() {
            Next::Request(call) => {
                self.gate.request(Caller::Model, &request_for(call))?;
            }
            Next::Work => self.gate.work()?.map_or(Ok(()), Err)?,
            Next::Say(Speaker::User, _) | Next::Turn if self.owes_briefing => self.brief()?,
            Next::Finish(_) | Next::Done
                if self.owes_briefing && self.conversation.was_restored =>
            {
                self.brief()?
            }
            Next::Say(speaker, text) => self.say(speaker, &text)?,
            Next::Step { repair } => self.step(repair)?,
            Next::Turn => self.turn()?,
            Next::Finish(summary) => {
                let arguments = Some(json!({ "summary": summary }).to_string());
                self.gate
                    .request(Caller::Runtime, &Request { tool: "finish".to_owned(), arguments })?;
            }
            Next::Review => self.gate.review()?.map_or(Ok(()), Err)?,
            Next::Done => return Err(Stop::new(Reason::Completed, "").into()),
            Next::Blocked => {
                return Err(
                    Stop::new(Reason::Blocked, "the model says that it cannot go on").into()
                );
            }
        }
        Ok(())
    }

    fn brief(&mut self) -> Result<(), RunError> {
        self.owes_briefing = false;
        briefing::write(self.run, &self.conversation)?
            .map_or(Ok(()), |text| self.say(Speaker::Briefing, &text))
    }

    /// Begins the task, or a repair after a finish that the evidence refused.
    fn step(&mut self, repair: u32) -> Result<(), Halt> {
        let (limits, spent) = (self.run.limits(), self.run.read(|state| state.spent));
        if repair > limits.max_repairs {
            return Err(Stop::from(&self.run.judge()?).into());
        }
        limits.allow_step(&spent)?;
        self.run.record(Event::StepStarted { step: spent.steps + 1, repair })?;
        self.arm_step_deadline();
        Ok(())
    }

    fn arm_step_deadline(&mut self) {
        let arm = |limit| Deadline::after(limit, self.run.cancel(), Interrupt::StepTimeout);
        self.step_deadline = self.run.limits().step_timeout_ms.map(arm);
    }

    fn turn(&mut self) -> Result<(), Halt> {
        turn::allow(self.run)?;
        self.compactor.make_room(self.run, &self.conversation, self.is_retrying)?;
        self.conversation.catch_up(self.run)?;
        let Conversation { system, history, .. } = &self.conversation;
        let request = probatum_model::Request {
            system: system.as_deref().unwrap_or_default(),
            tools: &self.tools,
            messages: history.messages(),
            dropped_turns: history.dropped_turns(),
        };
        let was_retrying = std::mem::take(&mut self.is_retrying);
        match turn::take(self.run, self.model, request, self.stream) {
            Err(Halt::Stop(Stop { reason: Reason::ContextOverflow, .. })) if !was_retrying => {
                self.is_retrying = true;
                Ok(())
            }
            taken => taken,
        }
    }

    fn say(&self, speaker: Speaker, text: &str) -> Result<(), RunError> {
        self.run.record(Event::MessageSent {
            text: self.run.keep(&self.run.secrets().mask(text))?,
            speaker,
        })
    }
}

fn request_for(call: ToolCall) -> Request {
    let arguments = match call.arguments {
        Arguments::Complete(json) => Some(json),
        Arguments::CutOff => None,
    };
    Request { tool: call.name, arguments }
}
