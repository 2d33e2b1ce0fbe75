//! One agent's conversation, from wherever its record ends to its answer.

use std::sync::atomic::AtomicU32;

use probatum_core::{Caller, Event, Interrupt, Lane, Reason, Speaker, Stop, ToolSpec};
use probatum_gate::{Gate, Request, Run, RunError};
use probatum_model::{Arguments, ToolCall};
use serde_json::json;

use crate::compaction::Compactor;
use crate::conversation::{Conversation, Next};
use crate::crew::{Crew, Member};
use crate::deadline::Deadline;
use crate::turn::{self, Halt, Stream, Streamed};
use crate::{briefing, prompt};

/// What all of a run's conversations have in common.
pub(crate) struct Shared<'a> {
    stream: Stream<'a>,
    /// For a resumed run, how much of the timeline its models had been told of.
    briefed_at: Option<usize>,
    /// Turns that were asked for and are not on record yet. They count against the budget already.
    turns_under_way: AtomicU32,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(stream: Stream<'a>, briefed_at: Option<usize>) -> Self {
        Self { stream, briefed_at, turns_under_way: AtomicU32::new(0) }
    }
}

/// The conditions of one step of a workflow or a loop.
#[derive(Clone, Copy)]
pub(crate) struct Post {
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
    member: &'a Member,
    shared: &'a Shared<'a>,
    post: Option<Post>,
    tools: Vec<ToolSpec>,
    conversation: Conversation,
    compactor: Compactor,
    owes_briefing: bool,
    /// This process wrote the system prompt, perhaps before the project's files were known.
    owes_postscript: bool,
    /// The last request overflowed, and the next is its one retry.
    is_retrying: bool,
    step_deadline: Option<Deadline>,
}

impl<'a> Agent<'a> {
    pub(crate) fn for_task(
        gate: &'a Gate,
        member: &'a Member,
        shared: &'a Shared<'a>,
    ) -> Result<Self, RunError> {
        let mut conversation = Conversation::default();
        conversation.catch_up(gate.run())?;
        Ok(Self::new(gate, member, shared, conversation))
    }

    pub(crate) fn for_step(
        gate: &'a Gate,
        member: &'a Member,
        shared: &'a Shared<'a>,
        post: Post,
    ) -> Self {
        let began_at = gate
            .run()
            .read(|state| state.progress.steps.get(&post.lane).map_or(1, |step| step.began_at));
        let images = gate.run().read(|state| state.prompt_images.clone());
        let agent =
            Self::new(gate, member, shared, Conversation::in_lane(post.lane, began_at, images));
        Self {
            gate: agent.gate.in_lane(post.lane),
            post: Some(post),
            owes_briefing: post.is_resumed,
            ..agent
        }
    }

    fn new(
        gate: &'a Gate,
        member: &'a Member,
        shared: &'a Shared<'a>,
        conversation: Conversation,
    ) -> Self {
        let tools = member.tools.specs();
        Self {
            gate: gate.offering(member.tools.clone()),
            runtimes_gate: gate,
            member,
            shared,
            post: None,
            compactor: Compactor::new(member.model.info().context_window, &tools),
            tools,
            conversation,
            owes_briefing: shared.briefed_at.is_some(),
            owes_postscript: false,
            is_retrying: false,
            step_deadline: None,
        }
    }

    fn run(&self) -> &Run {
        self.gate.run()
    }

    /// Returns how the work ended, and the model's last answer.
    pub(crate) fn work(mut self) -> (Result<(), Halt>, String) {
        self.arm_step_deadline();
        let ended = loop {
            match self.advance() {
                Ok(Progress::More) => {}
                done => break done.map(drop),
            }
        };
        // Only the answer is wanted from it, so a failure here need not hide the one that ended the work.
        self.conversation.catch_up(self.gate.run()).ok();
        (ended, self.conversation.answer)
    }

    /// Does the one thing that the record calls for. Each is bounded by a budget, or by what was asked before it.
    fn advance(&mut self) -> Result<Progress, Halt> {
        self.conversation.catch_up(self.gate.run())?;
        if self.conversation.system.is_none() {
            let text = self.run().keep(&prompt::system(self.run(), self.member))?;
            self.run().record(Event::SystemPrompt { text })?;
            self.owes_postscript = true;
            return Ok(Progress::More);
        }
        self.run().owed_pause().map_or(Ok(()), Err)?;
        match self.conversation.next() {
            Next::Request(call) => {
                self.gate.request(Caller::Model, &request_for(call))?;
            }
            Next::Work(Caller::Runtime) => self.runtimes_gate.work()?.map_or(Ok(()), Err)?,
            Next::Work(_) => self.gate.work()?.map_or(Ok(()), Err)?,
            Next::Say(Speaker::User, _) | Next::Turn if self.owes_briefing => self.brief()?,
            Next::Finish(_) | Next::Done
                if self.owes_briefing && self.conversation.was_restored =>
            {
                self.brief()?
            }
            Next::Turn | Next::Finish(_) if self.gate.listen()? => {}
            Next::Say(speaker, text) => self.say(speaker, &text)?,
            Next::Step { repair } => self.step(repair)?,
            Next::Turn if self.owes_postscript && self.knows_files() => self.add_postscript()?,
            Next::Turn => self.turn()?,
            Next::Finish(summary) if self.post.is_none() => {
                self.runtimes_gate.request(Caller::Runtime, &finish(&summary))?;
            }
            Next::Review => self.gate.review()?.map_or(Ok(()), Err)?,
            Next::Finish(_) | Next::Done => return Ok(Progress::Done),
            Next::Blocked => {
                return Err(
                    Stop::new(Reason::Blocked, "the model says that it cannot go on").into()
                );
            }
        }
        Ok(Progress::More)
    }

    fn brief(&mut self) -> Result<(), RunError> {
        self.owes_briefing = false;
        let briefing =
            briefing::write(self.run(), &self.conversation, self.shared.briefed_at.unwrap_or(0))?;
        briefing.map_or(Ok(()), |text| self.say(Speaker::Briefing, &text))
    }

    fn knows_files(&self) -> bool {
        self.run().read(|state| state.timeline.first.is_some())
    }

    fn add_postscript(&mut self) -> Result<(), RunError> {
        self.owes_postscript = false;
        let postscript =
            prompt::postscript(self.run(), self.conversation.system.as_deref().unwrap_or_default());
        postscript.map_or(Ok(()), |text| self.say(Speaker::Briefing, &text))
    }

    /// Begins the task, or a repair after a finish that the evidence refused.
    fn step(&mut self, repair: u32) -> Result<(), Halt> {
        let (limits, spent) = (self.run().limits(), self.run().read(|state| state.spent));
        if repair > limits.max_repairs {
            return Err(Stop::from(&self.run().judge()?).into());
        }
        limits.allow_step(&spent)?;
        self.run().record(Event::StepStarted {
            step: spent.steps + 1,
            repair,
            assignment: None,
        })?;
        self.arm_step_deadline();
        Ok(())
    }

    fn arm_step_deadline(&mut self) {
        let limit =
            self.post.and_then(|post| post.timeout_ms).or(self.run().limits().step_timeout_ms);
        self.step_deadline =
            limit.map(|limit| Deadline::after(limit, self.run().cancel(), Interrupt::StepTimeout));
    }

    fn turn(&mut self) -> Result<(), Halt> {
        let reservation = turn::reserve(self.gate.run(), &self.shared.turns_under_way)?;
        self.compactor.make_room(self.gate.run(), &self.conversation, self.is_retrying)?;
        self.conversation.catch_up(self.gate.run())?;
        let Conversation { system, history, .. } = &self.conversation;
        let request = probatum_model::Request {
            system: system.as_deref().unwrap_or_default(),
            tools: &self.tools,
            messages: history.messages(),
            dropped_turns: history.dropped_turns() + self.post.map_or(0, |post| post.earlier_turns),
        };
        let is_parallel = self.post.is_some_and(|post| post.is_parallel);
        let stream = |streamed: Streamed<'_>| {
            if !(is_parallel && matches!(streamed, Streamed::Text(_))) {
                (self.shared.stream)(streamed);
            }
        };
        let was_retrying = std::mem::take(&mut self.is_retrying);
        match turn::take(self.gate.run(), &*self.member.model, request, &stream, reservation) {
            Err(Halt::Stop(Stop { reason: Reason::ContextOverflow, .. })) if !was_retrying => {
                self.is_retrying = true;
                Ok(())
            }
            Err(Halt::Stop(stop)) if stop.reason == Reason::ProviderError => self.refused(stop),
            taken => taken,
        }
    }

    /// Providers refuse an image in many words, and would refuse every later request with it. So the tools' images
    /// go, and the turn is tried again. The user's stay, since the task rests on them.
    fn refused(&self, mut stop: Stop) -> Result<(), Halt> {
        let history = &self.conversation.history;
        if history.has_tool_images() {
            let reason = self.run().secrets().sanitise(&stop.detail);
            return Ok(self.run().record(Event::ImagesWithdrawn { reason })?);
        }
        if history.has_images() {
            stop.detail += "; if this model takes no images, resume with a --model that does";
        }
        Err(stop.into())
    }

    fn say(&self, speaker: Speaker, text: &str) -> Result<(), RunError> {
        let run = self.run();
        run.record(Event::MessageSent { text: run.keep_masked(text)?, speaker })
    }
}

/// Has a summary stand in for all but the last turn, between two messages. Returns whether that saved anything.
pub fn compact(gate: &Gate, crew: &Crew) -> Result<bool, RunError> {
    let shared = Shared::new(&|_| (), None);
    let agent = Agent::for_task(gate, &crew.default, &shared)?;
    agent.compactor.summarise(gate.run(), &agent.conversation)
}

enum Progress {
    More,
    Done,
}

/// The call by which the runtime has an answer judged.
pub(crate) fn finish(summary: &str) -> Request {
    Request {
        tool: "finish".to_owned(),
        arguments: Some(json!({ "summary": summary }).to_string()),
    }
}

fn request_for(call: ToolCall) -> Request {
    let arguments = match call.arguments {
        Arguments::Complete(json) => Some(json),
        Arguments::CutOff => None,
    };
    Request { tool: call.name, arguments }
}
