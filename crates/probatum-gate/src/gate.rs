//! Takes a batch of calls through the gate, in order.

mod admit;
mod receipt;

use std::thread;

use admit::{Admitted, Refusal};
use probatum_core::{CallId, Caller, ErrorKind, Event, Reason, Stop, ToolSpec};

use crate::{Approver, Catalogue, Claim, Output, Run, RunError};

/// A larger batch is refused whole.
const MOST_CALLS: usize = 64;
const MOST_PARALLEL_READS: usize = 8;

pub struct Gate {
    run: Run,
    tools: Catalogue,
    approver: Box<dyn Approver>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub tool: String,
    /// JSON text, or `None` where it was cut off.
    pub arguments: Option<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub ok: bool,
    pub json: String,
    pub claim: Option<Claim>,
}

#[derive(Debug, Default)]
pub struct Batch {
    /// One for each request, in order, unless the run now waits for an approval.
    pub replies: Vec<Reply>,
    /// Why the run must not go on.
    pub stop: Option<Stop>,
}

/// A request that is on record.
#[derive(Clone, Copy)]
struct Ticket<'a> {
    id: CallId,
    caller: Caller,
    request: &'a Request,
}

impl Gate {
    pub fn new(run: Run, tools: Catalogue, approver: Box<dyn Approver>) -> Self {
        Self { run, tools, approver }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn tools(&self) -> Vec<ToolSpec> {
        self.tools.specs()
    }

    pub fn submit(&self, caller: Caller, requests: &[Request]) -> Result<Batch, RunError> {
        let tickets = requests
            .iter()
            .map(|request| self.issue(caller, request))
            .collect::<Result<Vec<_>, _>>()?;
        let mut batch = Batch::default();
        if tickets.len() > MOST_CALLS {
            for ticket in tickets {
                let refusal = Output::default().failed(
                    ErrorKind::TooLarge,
                    format!("nothing ran: a turn takes at most {MOST_CALLS} calls"),
                );
                batch.replies.push(self.answer(ticket, "", refusal)?);
            }
            return Ok(batch);
        }

        let mut reads = Vec::new();
        for ticket in tickets {
            let declared = self.declare(ticket);
            // Anything but another read may depend on the reads before it, if only for their revisions.
            let joins_reads = reads.len() < MOST_PARALLEL_READS
                && declared.as_ref().is_ok_and(|call| call.only_reads());
            if !joins_reads {
                self.read_together(&mut reads, &mut batch)?;
            }
            let target =
                declared.as_ref().map(|call| call.intent.target.clone()).unwrap_or_default();
            match self.admit(ticket, declared, batch.stop.as_ref()) {
                Ok(call) if call.declared.only_reads() => {
                    self.start(&call)?;
                    reads.push(call);
                }
                Ok(call) => batch.replies.push(self.perform(&call)?),
                Err(Refusal::Refused { output, stop }) => {
                    self.read_together(&mut reads, &mut batch)?;
                    batch.replies.push(self.answer(ticket, &target, *output)?);
                    batch.stop = batch.stop.or(stop);
                }
                Err(Refusal::Unanswered) => {
                    batch.stop = Some(Stop::new(
                        Reason::ApprovalRequired,
                        "a call needs approval, and there was nobody to give it",
                    ));
                    break;
                }
                Err(Refusal::Fatal(error)) => return Err(error),
            }
        }
        self.read_together(&mut reads, &mut batch)?;
        batch.stop = self.run.cancel().raised().map(Stop::from).or(batch.stop);
        Ok(batch)
    }

    fn issue<'a>(&self, caller: Caller, request: &'a Request) -> Result<Ticket<'a>, RunError> {
        let id = CallId(self.run.read(|state| state.last_call) + 1);
        let arguments = self.run.keep(request.arguments.as_deref().unwrap_or_default())?;
        self.run.record(Event::CallRequested {
            call_id: id,
            tool: self.run.secrets().sanitise(&request.tool),
            arguments,
            caller,
        })?;
        Ok(Ticket { id, caller, request })
    }

    /// Runs the started reads at once, and commits them in the order that they were asked for.
    fn read_together(
        &self,
        reads: &mut Vec<Admitted<'_>>,
        batch: &mut Batch,
    ) -> Result<(), RunError> {
        let outputs = thread::scope(|scope| {
            let others: Vec<_> =
                reads.iter().skip(1).map(|call| scope.spawn(|| self.execute(call))).collect();
            let first = reads.first().map(|call| self.execute(call));
            let others = others.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            first.into_iter().chain(others).collect::<Vec<_>>()
        });
        for (call, output) in reads.drain(..).zip(outputs) {
            batch.replies.push(self.commit(&call, output?)?);
        }
        Ok(())
    }

    fn perform(&self, call: &Admitted<'_>) -> Result<Reply, RunError> {
        self.start(call)?;
        self.commit(call, self.execute(call)?)
    }
}
