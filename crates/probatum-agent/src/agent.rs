//! One agent's conversation, from wherever its record ends to its answer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use probatum_core::{
    Caller, Event, Interrupt, Lane, MessageSender, Reason, RuntimeTool, Stop, ToolSpec,
};
use probatum_gate::{Catalogue, Gate, Request, RunError};
use probatum_model::{Arguments, ModelError, ToolCall, Unfinished};
use probatum_run::Run;
use serde_json::json;

use crate::agents::{Agents, ConfiguredAgent};
use crate::compaction::Compactor;
use crate::conversation::{Conversation, NextAction};
use crate::deadline::Deadline;
use crate::delegate::Delegate;
use crate::turn::{self, LoopExit, StreamSink, StreamUpdate};
use crate::{offered_tools, prompt, resume_note};

/// What all of a run's conversations have in common.
pub(crate) struct SharedTurnState<'a> {
    stream: StreamSink<'a>,
    /// For a resumed run, how much of the timeline its models had been told of.
    briefed_at: Option<usize>,
    /// Turns that were asked for and are not on record yet. They count against the budget already.
    turns_under_way: Arc<AtomicU32>,
}

impl<'a> SharedTurnState<'a> {
    pub(crate) fn new(stream: StreamSink<'a>, briefed_at: Option<usize>) -> Self {
        Self { stream, briefed_at, turns_under_way: Arc::default() }
    }

    /// For a conversation that runs within a call of another's.
    pub(crate) fn sharing(stream: StreamSink<'a>, turns_under_way: Arc<AtomicU32>) -> Self {
        Self { stream, briefed_at: None, turns_under_way }
    }
}

/// The conditions of one step of a workflow or a loop.
#[derive(Clone, Copy)]
pub(crate) struct StepConditions {
    pub lane: Lane,
    pub timeout_ms: Option<u64>,
    /// The model's turns in the steps before this one, which a script goes on from.
    pub earlier_turns: usize,
    /// Other steps speak at the same time.
    pub is_parallel: bool,
    /// It began in an earlier process.
    pub is_resumed: bool,
}

pub(crate) struct Agent<'a> {
    /// With the agent's own tools.
    gate: Gate,
    /// With all of them, for the runtime's own `finish`.
    runtimes_gate: &'a Gate,
    configured: &'a ConfiguredAgent,
    shared: &'a SharedTurnState<'a>,
    step_context: Option<StepConditions>,
    tools: Vec<ToolSpec>,
    conversation: Conversation,
    compactor: Compactor,
    owes_resume_note: bool,
    /// This process wrote the system prompt, perhaps before the project's files were known.
    owes_nested_instructions: bool,
    /// The last request overflowed, and the next is its one retry.
    is_retrying: bool,
    step_deadline: Option<Deadline>,
    /// Why one of its delegates has stopped the run.
    delegates_stop: Arc<Mutex<Option<Stop>>>,
}

impl<'a> Agent<'a> {
    pub(crate) fn for_task(
        gate: &'a Gate,
        configured: &'a ConfiguredAgent,
        shared: &'a SharedTurnState<'a>,
    ) -> Result<Self, RunError> {
        let mut conversation = Conversation::default();
        conversation.catch_up(gate.run())?;
        Ok(Self::new(gate, configured, shared, conversation))
    }

    pub(crate) fn for_step(
        gate: &'a Gate,
        configured: &'a ConfiguredAgent,
        shared: &'a SharedTurnState<'a>,
        step_context: StepConditions,
    ) -> Self {
        let began_at = gate.run().read(|state| {
            state.progress.steps.get(&step_context.lane).map_or(1, |step| step.began_at)
        });
        let images = gate.run().read(|state| state.prompt_images.clone());
        let mut conversation = Conversation::in_lane(step_context.lane, began_at, images);
        conversation.is_delegates = configured.settings.name == ConfiguredAgent::DELEGATE;
        let agent = Self::new(gate, configured, shared, conversation);
        Self {
            gate: agent.gate.in_lane(step_context.lane),
            step_context: Some(step_context),
            owes_resume_note: step_context.is_resumed,
            ..agent
        }
    }

    fn new(
        gate: &'a Gate,
        configured: &'a ConfiguredAgent,
        shared: &'a SharedTurnState<'a>,
        conversation: Conversation,
    ) -> Self {
        let delegates_stop = Arc::default();
        let delegate = Delegate::of(gate, configured, &shared.turns_under_way, &delegates_stop);
        let catalogue = delegate.into_iter().fold(configured.tools.clone(), Catalogue::with);
        let tools = offered_tools::specs(&catalogue);
        Self {
            delegates_stop,
            gate: gate.offering(catalogue),
            runtimes_gate: gate,
            configured,
            shared,
            step_context: None,
            compactor: Compactor::new(configured.model.info().context_window, &tools),
            tools,
            conversation,
            owes_resume_note: shared.briefed_at.is_some(),
            owes_nested_instructions: false,
            is_retrying: false,
            step_deadline: None,
        }
    }

    fn run(&self) -> &Run {
        self.gate.run()
    }

    /// Returns how the work ended, and the model's last answer.
    pub(crate) fn work(mut self) -> (Result<(), LoopExit>, String) {
        self.arm_step_deadline();
        let ended = loop {
            match self.advance() {
                Ok(IsMoreToDo::More) => {}
                done => break done.map(drop),
            }
        };
        // Only the answer is wanted from it, so a failure here need not hide the one that ended the work.
        self.conversation.catch_up(self.gate.run()).ok();
        (ended, self.conversation.answer)
    }

    /// Does the one thing that the record calls for. Each is bounded by a budget, or by what was asked before it.
    fn advance(&mut self) -> Result<IsMoreToDo, LoopExit> {
        self.conversation.catch_up(self.gate.run())?;
        if self.conversation.system.is_none() {
            let text = self.run().keep(&prompt::system(self.run(), self.configured))?;
            self.run().ledger().record(Event::SystemPrompt { text })?;
            self.owes_nested_instructions = true;
            return Ok(IsMoreToDo::More);
        }
        self.run().owed_pause().map_or(Ok(()), Err)?;
        match self.conversation.next() {
            NextAction::Request(call) => {
                self.gate.request(Caller::Model, &request_for(call))?;
            }
            NextAction::Work(Caller::Runtime) => self.runtimes_gate.work()?.map_or(Ok(()), Err)?,
            NextAction::Work(_) => {
                self.gate.work()?.or(self.delegates_stop.lock().take()).map_or(Ok(()), Err)?
            }
            NextAction::Say(MessageSender::User, _) | NextAction::Turn if self.owes_resume_note => {
                self.send_resume_note()?
            }
            NextAction::Finish(_) | NextAction::Done
                if self.owes_resume_note && self.conversation.was_restored =>
            {
                self.send_resume_note()?
            }
            NextAction::Turn | NextAction::Finish(_)
                if !self.conversation.is_delegates && self.gate.listen()? => {}
            NextAction::Turn | NextAction::Finish(_) if self.awaits_answer() => {
                self.gate.put_question()?.map_or(Ok(()), Err)?
            }
            NextAction::Say(speaker, text) => self.say(speaker, &text)?,
            NextAction::Step { repair } => self.step(repair)?,
            NextAction::Turn if self.owes_nested_instructions && self.knows_files() => {
                self.add_nested_instructions()?
            }
            NextAction::Turn => self.turn()?,
            NextAction::Finish(summary) if self.step_context.is_none() => {
                self.runtimes_gate.request(Caller::Runtime, &finish(self.run(), &summary))?;
            }
            NextAction::Review => self.gate.review()?.map_or(Ok(()), Err)?,
            NextAction::Finish(_) | NextAction::Done => return Ok(IsMoreToDo::Done),
            NextAction::GiveUp(kind) if kind == Unfinished::Empty && self.has_changed_files() => {
                self.runtimes_gate.request(Caller::Runtime, &finish(self.run(), ""))?;
            }
            NextAction::GiveUp(kind) => {
                return Err(Stop::new(Reason::ProviderError, why_given_up(kind)).into());
            }
            NextAction::Blocked => {
                return Err(
                    Stop::new(Reason::Blocked, "the model says that it cannot go on").into()
                );
            }
        }
        Ok(IsMoreToDo::More)
    }

    fn send_resume_note(&mut self) -> Result<(), RunError> {
        self.owes_resume_note = false;
        let resume_note = resume_note::write(
            self.run(),
            &self.conversation,
            self.shared.briefed_at.unwrap_or(0),
        )?;
        resume_note.map_or(Ok(()), |text| self.say(MessageSender::Briefing, &text))
    }

    /// Whether there is a change for the checks to judge, and this agent may have them do so.
    fn has_changed_files(&self) -> bool {
        self.step_context.is_none()
            && self
                .run()
                .read(|state| state.timeline.latest.is_some_and(|it| state.has_changed(it.tree)))
    }

    fn awaits_answer(&self) -> bool {
        self.run().read(|state| state.questions.contains_key(&self.run().lane()))
    }

    fn knows_files(&self) -> bool {
        self.run().read(|state| state.timeline.first.is_some())
    }

    fn add_nested_instructions(&mut self) -> Result<(), RunError> {
        self.owes_nested_instructions = false;
        let nested_instructions = prompt::nested_instructions(
            self.run(),
            self.conversation.system.as_deref().unwrap_or_default(),
        );
        nested_instructions.map_or(Ok(()), |text| self.say(MessageSender::Briefing, &text))
    }

    /// Begins the task, or a repair after a finish that the evidence refused.
    fn step(&mut self, repair: u32) -> Result<(), LoopExit> {
        let (limits, spent) = (self.run().limits(), self.run().read(|state| state.spent));
        if repair > limits.max_repairs {
            return Err(Stop::from(&self.run().verifier().judge()?).into());
        }
        limits.allow_step(&spent)?;
        self.run().ledger().record(Event::StepStarted {
            step: spent.steps + 1,
            repair,
            assignment: None,
        })?;
        self.arm_step_deadline();
        Ok(())
    }

    fn arm_step_deadline(&mut self) {
        let limit = self
            .step_context
            .and_then(|step_context| step_context.timeout_ms)
            .or(self.run().limits().step_timeout_ms);
        self.step_deadline =
            limit.map(|limit| Deadline::after(limit, self.run().cancel(), Interrupt::StepTimeout));
    }

    fn turn(&mut self) -> Result<(), LoopExit> {
        let reservation = turn::reserve(self.gate.run(), &self.shared.turns_under_way)?;
        if let Some(window) = self.configured.model.served_window(self.run().cancel()) {
            self.compactor.limit_to(window, &self.conversation)?;
        }
        self.compactor.make_room(self.gate.run(), &self.conversation, self.is_retrying)?;
        self.conversation.catch_up(self.gate.run())?;
        let Conversation { system, history, .. } = &self.conversation;
        let request = probatum_model::Request {
            system: system.as_deref().unwrap_or_default(),
            tools: &self.tools,
            messages: history.messages(),
            dropped_turns: history.dropped_turns()
                + self.step_context.map_or(0, |step_context| step_context.earlier_turns),
        };
        let is_parallel = self.step_context.is_some_and(|step_context| step_context.is_parallel);
        let stream = |streamed: StreamUpdate<'_>| {
            if !is_parallel || matches!(streamed, StreamUpdate::Waiting) {
                (self.shared.stream)(streamed);
            }
        };
        let was_retrying = std::mem::take(&mut self.is_retrying);
        let taken =
            turn::take(self.gate.run(), &*self.configured.model, request, &stream, reservation)?;
        match taken {
            Ok(()) => Ok(()),
            Err(ModelError::ContextOverflow { .. }) if !was_retrying => {
                self.is_retrying = true;
                Ok(())
            }
            Err(ModelError::StaleReasoning { message }) if history.has_reasoning() => {
                let reason = self.run().secrets().sanitise(&message);
                Ok(self.run().ledger().record(Event::ReasoningWithdrawn { reason })?)
            }
            Err(error @ ModelError::Rejected { .. }) => self.refused(turn::stop_for(error)),
            Err(error) => Err(turn::stop_for(error).into()),
        }
    }

    /// Providers refuse an image in many words, and would refuse every later request with it. So the tools' images
    /// go, and the turn is tried again. The user's stay, since the task rests on them.
    fn refused(&self, mut stop: Stop) -> Result<(), LoopExit> {
        let history = &self.conversation.history;
        if history.has_tool_images() {
            let reason = self.run().secrets().sanitise(&stop.detail);
            return Ok(self.run().ledger().record(Event::ImagesWithdrawn { reason })?);
        }
        if history.has_images() {
            stop.detail += "; if this model takes no images, resume with a --model that does";
        }
        Err(stop.into())
    }

    fn say(&self, speaker: MessageSender, text: &str) -> Result<(), RunError> {
        let run = self.run();
        run.ledger().record(Event::MessageSent { text: run.keep_masked(text)?, speaker })
    }
}

/// Has a summary stand in for all but the last turn, between two messages. Returns whether that saved anything.
pub fn compact(gate: &Gate, agents: &Agents) -> Result<bool, RunError> {
    let shared = SharedTurnState::new(&|_| (), None);
    let agent = Agent::for_task(gate, &agents.default, &shared)?;
    agent.compactor.summarise(gate.run(), &agent.conversation)
}

fn why_given_up(kind: Unfinished) -> &'static str {
    match kind {
        Unfinished::Empty => {
            "the model keeps giving empty replies; if it thinks at length, raise provider.maxTokens"
        }
        Unfinished::Commentary => {
            "the model keeps thinking or saying what it will do, and does nothing"
        }
        Unfinished::PrintedCall => {
            "the model keeps writing its tool calls as text; turn on its server's parsing of tool calls"
        }
    }
}

enum IsMoreToDo {
    More,
    Done,
}

/// The call by which the runtime has an answer judged.
pub(crate) fn finish(run: &Run, summary: &str) -> Request {
    // In a chat, a reply that has changed nothing is an answer.
    let is_an_answer = run.is_chat()
        && run.read(|state| {
            let has_changed = state.timeline.latest.is_some_and(|it| state.has_changed(it.tree));
            !has_changed && !state.is_check_requested
        });
    let arguments = match is_an_answer {
        true => json!({ "summary": summary, "status": "answered" }),
        false => json!({ "summary": summary }),
    };
    Request { tool: RuntimeTool::Finish.name().to_owned(), arguments: Some(arguments.to_string()) }
}

fn request_for(call: ToolCall) -> Request {
    let arguments = match call.arguments {
        Arguments::Complete(json) => Some(json),
        Arguments::CutOff => None,
    };
    Request { tool: call.name, arguments }
}
