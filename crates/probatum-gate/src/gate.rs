//! Takes the calls that are on record and have no result through the gate, in order. A new call and one that a crash
//! left behind take the same path.

mod admit;
mod consent;
mod nested;
mod receipt;
mod repeat;
mod single_call;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use admit::{AdmittedCall, NotAdmitted};
use parking_lot::Mutex;
use probatum_core::{CallId, Caller, ErrorKind, Event, Lane, OpenCall, Reach, Reason, Stop};
use probatum_run::Run;

use crate::{Approver, Catalogue, Message, Output, RunError, ToolContext};

pub use nested::NestedCall;

/// A larger batch is refused whole.
const MOST_CALLS: usize = 64;
const MOST_PARALLEL_READS: usize = 8;

#[derive(Clone)]
pub struct Gate {
    pub(crate) run: Run,
    context: ToolContext,
    tools: Catalogue,
    pub(crate) approver: Arc<dyn Approver>,
    /// A person is asked one thing at a time.
    pub(crate) asking: Arc<Mutex<()>>,
    /// The last question got no answer, so nothing is asked that the run can do without.
    pub(crate) is_person_away: Arc<AtomicBool>,
    /// A step's call has been denied, so the run will pause. The steps beside it ask nothing more.
    denial: Arc<OnceLock<Stop>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub tool: String,
    /// JSON text, or `None` where it was cut off.
    pub arguments: Option<String>,
}

/// A request that is on record.
struct RequestedCall {
    id: CallId,
    call: OpenCall,
    arguments: Option<String>,
}

impl RequestedCall {
    fn tool(&self) -> &str {
        self.call.tool.as_str()
    }
}

impl Gate {
    /// It leaves out the tools that `run` could only refuse.
    pub fn new(run: Run, tools: Catalogue, approver: Arc<dyn Approver>) -> Self {
        Self {
            tools: tools.only(|tool| !run.is_read_only() || tool.reach != Reach::Edits),
            context: ToolContext(run.clone()),
            run,
            approver,
            asking: Arc::default(),
            is_person_away: Arc::default(),
            denial: Arc::default(),
        }
    }

    /// The same run, for a caller who has other tools.
    pub fn offering(&self, tools: Catalogue) -> Self {
        Self { tools, ..self.clone() }
    }

    /// The same run, for one step of a workflow or a loop. It sees and answers that step's calls alone.
    pub fn in_lane(&self, lane: Lane) -> Self {
        let run = self.run.in_lane(lane);
        Self { context: ToolContext(run.clone()), run, ..self.clone() }
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.tools
    }

    pub fn context(&self) -> &ToolContext {
        &self.context
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Puts a call on record, in one batch with any that are still open.
    pub fn request(&self, caller: Caller, request: &Request) -> Result<CallId, RunError> {
        let tool = self.run.secrets().sanitise(&request.tool);
        let arguments = request.arguments.as_deref().map(|json| self.run.keep(json)).transpose()?;
        self.run.ledger().record_next(|state| {
            let call_id = CallId(state.calls.last + 1);
            (Some(Event::CallRequested { call_id, tool, arguments, caller }), call_id)
        })
    }

    /// Records a result for each open call, unless a person is needed first. Returns why the run must not go on.
    pub fn work(&self) -> Result<Option<Stop>, RunError> {
        self.drop_nested()?;
        let requested_calls = self.requested_calls(|_, call| call.caller.is_batched())?;
        if self.run.read(|state| state.calls.batch(self.run.lane()).size) > MOST_CALLS {
            for requested in &requested_calls {
                let message = format!("nothing ran: a turn takes at most {MOST_CALLS} calls");
                self.answer(requested, "", Output::failure(ErrorKind::TooLarge, message))?;
            }
            return Ok(self.run.owed_pause());
        }
        let stop = self.work_through(&requested_calls)?;
        Ok(self.run.cancel().raised().map(Stop::from).or(self.run.owed_pause()).or(stop))
    }

    /// Records what the person has said or switched meanwhile. Returns whether there was anything.
    pub fn listen(&self) -> Result<bool, RunError> {
        let has_switched = self.notice_switches()?;
        let Some(Message { text, images }) = self.approver.message() else {
            return Ok(has_switched);
        };
        let images = images.iter().map(|image| self.run.keep_image(image));
        self.run.ledger().record(Event::MessageQueued {
            text: self.run.keep_masked(&text)?,
            images: images.collect::<Result<_, _>>()?,
        })?;
        Ok(true)
    }

    fn requested_calls(
        &self,
        wanted: impl Fn(CallId, &OpenCall) -> bool,
    ) -> io::Result<Vec<RequestedCall>> {
        let requested = |(id, call): (CallId, OpenCall)| {
            let arguments =
                call.arguments.map(|body| self.run.content().get_text(body)).transpose()?;
            Ok(RequestedCall { id, call, arguments })
        };
        self.run
            .read(|state| state.calls.open.clone())
            .into_iter()
            .filter(|(id, call)| call.lane == self.run.lane() && wanted(*id, call))
            .map(requested)
            .collect()
    }

    fn work_through(&self, requested_calls: &[RequestedCall]) -> Result<Option<Stop>, RunError> {
        // Whoever resumed the run knew of a denial that came before. It holds the batch back, but is no news.
        let batch = || self.run.read(|state| state.calls.batch(self.run.lane()));
        let old_denial = Stop::new(Reason::Denied, "an earlier call was refused");
        let (mut blocker, mut stop) = (batch().has_denial.then_some(old_denial), None);
        let mut reads = Vec::new();
        for requested in requested_calls {
            let declared = self.declare(requested);
            // Anything but another read may depend on the reads before it, if only for their revisions.
            let joins_reads = reads.len() < MOST_PARALLEL_READS
                && declared.as_ref().is_ok_and(|call| call.only_reads());
            if !joins_reads {
                self.read_together(&mut reads)?;
            }
            if self.run.owed_pause().is_some() {
                break;
            }
            if self.run.read(|state| state.questions.contains_key(&self.run.lane())) {
                blocker.get_or_insert(Stop::new(Reason::Question, "the user's answer comes first"));
            }
            let target =
                declared.as_ref().map(|call| call.intent.target.clone()).unwrap_or_default();
            match self.admit(requested, declared, blocker.as_ref()) {
                Ok(call) if call.declared.only_reads() => {
                    self.start(&call)?;
                    reads.push(call);
                }
                Ok(call) => {
                    self.start(&call)?;
                    self.commit(&call, self.execute(&call, None)?)?;
                    stop = stop.or_else(|| self.budget_that_ended(requested));
                    self.drop_nested()?;
                    if blocker.is_none() && batch().has_denial {
                        blocker = Some(Stop::new(
                            Reason::Denied,
                            format!("a call that {} made was refused", requested.tool()),
                        ));
                        stop = blocker.clone().filter(|_| !batch().has_reason);
                    }
                }
                Err(NotAdmitted::Refused { output, stop: cause }) => {
                    self.read_together(&mut reads)?;
                    let goes_on =
                        requested.call.is_denied() || self.denial_reason(requested).is_some();
                    self.answer(requested, &target, *output)?;
                    stop = stop.or(cause.clone().filter(|_| !goes_on));
                    blocker = blocker.or(cause);
                }
                Err(NotAdmitted::Unanswered) => {
                    stop = Some(Stop::new(
                        Reason::ApprovalRequired,
                        "a call needs approval, and there was nobody to give it",
                    ));
                    break;
                }
                Err(NotAdmitted::Fatal(error)) => return Err(error),
            }
        }
        self.read_together(&mut reads)?;
        Ok(stop)
    }

    /// Runs the started reads at once, and commits them in the order that they were asked for.
    fn read_together(&self, reads: &mut Vec<AdmittedCall<'_>>) -> Result<(), RunError> {
        let outputs = thread::scope(|scope| {
            let others: Vec<_> =
                reads.iter().skip(1).map(|call| scope.spawn(|| self.execute(call, None))).collect();
            let first = reads.first().map(|call| self.execute(call, None));
            let others = others.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            first.into_iter().chain(others).collect::<Vec<_>>()
        });
        reads.drain(..).zip(outputs).try_for_each(|(call, output)| self.commit(&call, output?))
    }
}
