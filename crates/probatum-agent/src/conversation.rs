//! The model's history and the loop's position, which are a fold over the run's events. A resumed run goes on from
//! the same fold as a live one, so it cannot say or do anything twice.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use probatum_core::{
    Body, CallId, Caller, Claim, ContentStore, EffectFinding, ErrorKind, Event, Image, Lane,
    MessageSender, Reason, RuntimeTool, Standing, StoredImage,
};
use probatum_gate::{RunError, result_text};
use probatum_model::{Message, ToolCall, Turn, Unfinished};
use probatum_run::Run;

use crate::history::{History, MessageSource};

const GO_ON: &str = "Your reply was cut off by the token limit. Go on, more briefly.";
const ON_EMPTY: &str = "Your reply was empty. Call a tool, or give your answer.";
const ON_ONLY_THINKING: &str =
    "Your thinking used up the token limit. Think briefly, then call a tool or give your answer.";
const ON_COMMENTARY: &str = "Go on: call a tool, or give your final answer.";
const ON_PRINTED_CALL: &str =
    "You wrote a tool call as text, so nothing ran. Make it as a real tool call.";
const PLANNING: &str = "The user wants a plan first. Until they accept one, you can only read. Find out what you need, then propose the steps with the plan tool.";
const NOT_PLANNING: &str = "The planning is over, and you may make changes.";
/// How many turns in a row may be neither a call nor an answer.
const MOST_UNFINISHED: usize = 3;
/// A server that reports fewer input tokens than this has not cut anything.
const SMALLEST_WINDOW: u64 = 1000;
const REFUSED: &str =
    "The runtime did not accept that as done. Mend what this shows, or finish with status blocked.";

/// What the loop has to do.
pub(crate) enum NextAction {
    /// Put this call of the model's on record.
    Request(ToolCall),
    /// Get the open calls of this caller their results.
    Work(Caller),
    Say(MessageSender, String),
    Step {
        repair: u32,
    },
    Turn,
    /// Call `finish` for the model, with this summary.
    Finish(String),
    /// Ask a person about changed tests.
    Review,
    Done,
    Blocked,
    /// Turn after turn has been of this kind.
    GiveUp(Unfinished),
}

/// Where the task stands, once no call is open and nothing is left to say.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum TaskStage {
    #[default]
    Working,
    /// A new message is yet to be taken up.
    Asked,
    /// The model has given its answer, and the runtime has yet to judge it.
    Answered,
    Stuck(Unfinished),
    Judged(Standing),
}

/// One of the user's messages, and the answer that ended the work on it.
pub(crate) struct UserTask {
    pub text: String,
    pub answer: Option<String>,
}

/// One of the user's messages that is yet to be sent.
#[derive(PartialEq)]
struct UserMessage {
    text: String,
    images: Vec<Image>,
}

impl UserMessage {
    fn load(text: Body, images: &[StoredImage], content: &dyn ContentStore) -> io::Result<Self> {
        let images = images.iter().map(|image| image.load(content)).collect::<Result<_, _>>()?;
        Ok(Self { text: content.get_text(text)?, images })
    }
}

#[derive(Default)]
pub(crate) struct Conversation {
    seq: u64,
    lane: Option<Lane>,
    /// What the user says is not meant for it.
    pub is_delegates: bool,
    /// Every step is shown them, since no step's reply can pass one on.
    prompt_images: Vec<StoredImage>,
    pub system: Option<String>,
    pub history: History,
    pub tasks: Vec<UserTask>,
    /// What the model last said when it finished.
    pub answer: String,
    /// The findings on lost jobs whose calls had their results already, since the last briefing.
    pub findings: Vec<(CallId, EffectFinding)>,
    /// There has been an undo since the last briefing, so an answer given before it may no longer hold.
    pub was_restored: bool,
    /// The size of the history by our estimate, and of the whole request by the provider's last count.
    pub measured: Option<(u64, u64)>,
    /// The size at which the provider refused a request.
    pub overflowed_at: Option<u64>,
    stage: TaskStage,
    repair: u32,
    unfinished_turns: Vec<Unfinished>,
    unrequested: VecDeque<ToolCall>,
    /// `None` for a call that the runtime made.
    open: BTreeMap<CallId, Option<ToolCall>>,
    owed: Option<String>,
    /// The latest command that the user has typed.
    users_command: Option<CallId>,
    inbox: VecDeque<UserMessage>,
}

impl Conversation {
    /// The conversation of a step whose first event is number `began_at`.
    pub(crate) fn in_lane(lane: Lane, began_at: u64, prompt_images: Vec<StoredImage>) -> Self {
        Self { seq: began_at - 1, lane: Some(lane), prompt_images, ..Self::default() }
    }

    pub(crate) fn catch_up(&mut self, run: &Run) -> Result<(), RunError> {
        let rewound = run.read(|state| state.rewound.clone());
        run.replay(self.seq, |record| {
            self.seq = record.seq;
            let is_own = match record.event {
                Event::PlanningSet { .. } => !self.is_delegates,
                _ if rewound.iter().any(|forgotten| forgotten.contains(&record.seq)) => false,
                Event::ApprovalSettled { call_id, .. } => self.open.contains_key(&call_id),
                Event::StepStarted { step, assignment: Some(_), .. } => {
                    self.lane == Some(Lane(step))
                }
                Event::RunResumed { .. }
                | Event::RestoreFinished
                | Event::EffectReconciled { .. } => true,
                _ => record.lane == self.lane,
            };
            if is_own { self.apply(record.event, run.content()) } else { Ok(()) }
        })
    }

    pub(crate) fn next(&self) -> NextAction {
        if let Some(call) = self.unrequested.front() {
            return NextAction::Request(call.clone());
        }
        match (&self.owed, self.inbox.front(), self.stage) {
            _ if self.open.values().any(Option::is_none) => NextAction::Work(Caller::Runtime),
            _ if !self.open.is_empty() => NextAction::Work(Caller::Model),
            (Some(text), ..) => NextAction::Say(MessageSender::Runtime, text.clone()),
            // A rewind has taken back the only message.
            (_, None, _) if self.tasks.is_empty() && self.lane.is_none() => NextAction::Done,
            (_, Some(unsent), _) => NextAction::Say(MessageSender::User, unsent.text.clone()),
            // A lane is one step, whatever is said in it.
            (.., TaskStage::Asked) if self.lane.is_some() => NextAction::Turn,
            (.., TaskStage::Asked) => NextAction::Step { repair: 0 },
            (.., TaskStage::Working) => NextAction::Turn,
            (.., TaskStage::Stuck(kind)) => NextAction::GiveUp(kind),
            (.., TaskStage::Answered) => NextAction::Finish(self.answer.clone()),
            (.., TaskStage::Judged(Standing::Refused)) => {
                NextAction::Step { repair: self.repair + 1 }
            }
            (.., TaskStage::Judged(Standing::InReview)) => NextAction::Review,
            (.., TaskStage::Judged(Standing::Accepted)) => NextAction::Done,
            (.., TaskStage::Judged(Standing::Blocked)) => NextAction::Blocked,
        }
    }

    fn apply(&mut self, event: Event, content: &dyn ContentStore) -> io::Result<()> {
        match event {
            Event::RunStarted(terms) => {
                self.inbox.push_back(UserMessage::load(terms.prompt, &terms.images, content)?)
            }
            Event::RunResumed { terms, message } => {
                let message = message
                    .filter(|_| !self.is_delegates)
                    .map(|text| UserMessage::load(text, &terms.images, content))
                    .transpose()?;
                // A resume that paused again before its message was sent is likely to be typed again.
                self.inbox.extend(message.filter(|message| self.inbox.back() != Some(message)));
                (self.measured, self.overflowed_at) = (None, None);
                self.stage = match self.stage {
                    // The files may have changed since the verdict.
                    TaskStage::Judged(Standing::Accepted | Standing::InReview) => {
                        TaskStage::Answered
                    }
                    TaskStage::Judged(Standing::Blocked) | TaskStage::Stuck(_) => {
                        TaskStage::Working
                    }
                    stage => stage,
                };
            }
            Event::MessageQueued { text, images } => {
                self.inbox.push_back(UserMessage::load(text, &images, content)?)
            }
            Event::ApprovalSettled { reason: Some(text), .. } => {
                self.inbox.push_back(UserMessage::load(text, &[], content)?)
            }
            Event::PlanningSet { is_planning } => {
                self.owe(if is_planning { PLANNING } else { NOT_PLANNING })
            }
            Event::ConversationRewound { .. } => self.inbox.clear(),
            Event::CallRequested { call_id, caller: Caller::User, tool, .. }
                if tool.as_str() == RuntimeTool::Bash.name() =>
            {
                self.users_command = Some(call_id)
            }
            Event::CallFinished { call_id, tool, target, result, .. }
                if self.users_command == Some(call_id) =>
            {
                let result = result_text(tool.as_str(), &content.get_text(result)?);
                self.owe(&format!(
                    "[From the runtime] The user ran {:?} themselves:\n{result}",
                    target.as_str()
                ));
                self.judged(None, None, content)?
            }
            Event::SystemPrompt { text } => self.system = Some(content.get_text(text)?),
            Event::MessageSent { text, speaker } => self.said(speaker, content.get_text(text)?),
            Event::StepStarted { assignment: Some(assignment), .. } => self
                .inbox
                .push_back(UserMessage::load(assignment.input, &self.prompt_images, content)?),
            Event::StepStarted { repair, .. } => {
                (self.stage, self.repair) = (TaskStage::Working, repair)
            }
            Event::ModelReplied { turn, truncated, usage, .. } => {
                usage.into_iter().for_each(|usage| self.notice_a_cut(usage.input_tokens));
                self.measured = usage.map(|usage| (self.history.tokens(), usage.input_tokens));
                self.replied(serde_json::from_slice(&content.get(turn.sha256)?)?, truncated);
            }
            Event::CallRequested { call_id, caller, .. } if caller.is_batched() => {
                let call = (caller == Caller::Model).then(|| self.unrequested.pop_front());
                self.open.insert(call_id, call.flatten());
            }
            // The model hears of a script's calls through the script's own result.
            Event::CallFinished { call_id, claim, .. } if !self.open.contains_key(&call_id) => {
                self.judged(claim, None, content)?
            }
            Event::CallFinished { call_id, error_kind, result, image, claim, .. } => {
                // A review is the user's business, and does not go back to the model.
                let is_in_review = claim.is_some_and(|claim| claim.standing == Standing::InReview);
                let is_the_runtimes = self.answered(
                    call_id,
                    error_kind.filter(|_| !is_in_review),
                    content.get_text(result)?,
                    image.map(|image| image.load(content)).transpose()?,
                );
                self.judged(claim, error_kind.filter(|_| is_the_runtimes), content)?;
            }
            Event::EffectReconciled { call_id, finding } if !self.open.contains_key(&call_id) => {
                self.findings.push((call_id, finding))
            }
            Event::TestsReviewed { .. } | Event::CodeReviewed { .. }
                if matches!(self.stage, TaskStage::Judged(_)) =>
            {
                self.stage = TaskStage::Answered
            }
            Event::RestoreFinished => self.was_restored = true,
            Event::ImagesWithdrawn { .. } => self.history.withdraw_tool_images(),
            Event::ReasoningWithdrawn { .. } => self.history.drop_reasoning(),
            Event::ContextCompacted(compaction) => {
                let summary =
                    compaction.summary.map(|summary| content.get_text(summary)).transpose()?;
                self.history.compact(&compaction, summary);
                if compaction.after_overflow {
                    self.overflowed_at = Some(compaction.tokens_before);
                }
            }
            Event::RunFinished { reason: Reason::Completed, .. } => {
                self.tasks.last_mut().map(|task| task.answer.insert(self.answer.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds to what the runtime has yet to tell the model.
    fn owe(&mut self, text: &str) {
        self.owed =
            Some(self.owed.take().map_or(text.to_owned(), |so_far| format!("{so_far}\n\n{text}")));
    }

    fn said(&mut self, speaker: MessageSender, text: String) {
        let mut images = Vec::new();
        match speaker {
            MessageSender::User => {
                if let Some(unsent) = self.inbox.pop_front() {
                    self.tasks.push(UserTask { text: unsent.text, answer: None });
                    images = unsent.images;
                }
                (self.stage, self.answer) = (TaskStage::Asked, String::new());
            }
            MessageSender::Runtime => self.owed = None,
            MessageSender::Briefing => {
                self.findings.clear();
                if std::mem::take(&mut self.was_restored) && self.stage != TaskStage::Asked {
                    self.stage = TaskStage::Working;
                }
            }
        }
        self.history.push(MessageSource::Said(speaker), Message::User { text, images });
    }

    /// A server that cuts a long request without a word reports an input that no longer grows, and is far too small.
    fn notice_a_cut(&mut self, counted: u64) {
        if let Some((estimated, before)) = self.measured
            && estimated < self.history.tokens()
            && (SMALLEST_WINDOW..=before + before / 100).contains(&counted)
            && counted < self.history.text_tokens_to_model() / 2
        {
            self.overflowed_at = Some(counted.max(before));
        }
    }

    fn replied(&mut self, turn: Turn, truncated: bool) {
        self.stage = TaskStage::Working;
        self.unrequested = turn.calls().cloned().collect();
        self.unfinished_turns.retain(|_| turn.unfinished.is_some());
        self.unfinished_turns.extend(turn.unfinished);
        let reminder = match turn.unfinished {
            _ if !self.unrequested.is_empty() => None,
            Some(last) if self.unfinished_turns.len() >= MOST_UNFINISHED => {
                let worse = self.unfinished_turns.drain(..).find(|it| *it != Unfinished::Empty);
                self.stage = TaskStage::Stuck(worse.unwrap_or(last));
                None
            }
            Some(Unfinished::Empty) if truncated => Some(ON_ONLY_THINKING),
            _ if truncated => Some(GO_ON),
            Some(Unfinished::Empty) => Some(ON_EMPTY),
            Some(Unfinished::Commentary) => Some(ON_COMMENTARY),
            Some(Unfinished::PrintedCall) => Some(ON_PRINTED_CALL),
            None => {
                (self.stage, self.answer) = (TaskStage::Answered, turn.answer());
                None
            }
        };
        self.owed = reminder.map(str::to_owned).or(self.owed.take());
        self.history.push(MessageSource::Model, Message::Assistant(turn));
    }

    /// Returns whether the call was the runtime's own.
    fn answered(
        &mut self,
        id: CallId,
        error: Option<ErrorKind>,
        content: String,
        image: Option<Image>,
    ) -> bool {
        let Some(ToolCall { id: call_id, name: tool, .. }) = self.open.remove(&id).flatten() else {
            if error.is_some_and(|error| !error.is_held_back()) {
                self.owed = Some(format!("{REFUSED}\n{}", result_text("finish", &content)));
            }
            return true;
        };
        let content = result_text(&tool, &content);
        self.history.push(
            MessageSource::Result(id),
            Message::ToolResult { call_id, tool, content, is_error: error.is_some(), image },
        );
        false
    }

    /// `own_error` is how a `finish` that the runtime made has failed.
    fn judged(
        &mut self,
        claim: Option<Claim>,
        own_error: Option<ErrorKind>,
        content: &dyn ContentStore,
    ) -> io::Result<()> {
        self.stage = match (claim, self.stage) {
            (Some(claim), _) => {
                self.answer = content.get_text(claim.summary)?;
                TaskStage::Judged(claim.standing)
            }
            (None, _) if own_error.is_some_and(|error| !error.is_held_back()) => TaskStage::Working,
            // A call after the finish may have made its evidence stale.
            (
                None,
                TaskStage::Judged(Standing::Accepted | Standing::Refused | Standing::InReview),
            ) => TaskStage::Answered,
            (None, stage) => stage,
        };
        Ok(())
    }
}
