//! The gate's second half: `started`, execution, observation and `committed`.

use std::collections::BTreeSet;

use probatum_core::{Digest, Effect, ErrorKind, Event, Place, Secrets, SeenFile};
use serde_json::{Value, json};

use super::admit::Admitted;
use super::{Gate, Reply, Ticket};
use crate::{Call, Output, RunError, ToolError};

impl Gate {
    pub(super) fn start(&self, call: &Admitted<'_>) -> Result<(), RunError> {
        let (intent, secrets) = (&call.declared.intent, self.run.secrets());
        let effects: BTreeSet<_> = intent.effects.iter().flat_map(Effect::kinds).copied().collect();
        let started = Event::CallStarted {
            call_id: call.ticket.id,
            tool: secrets.sanitise(&call.ticket.request.tool),
            target: secrets.sanitise(&intent.target),
            effects: effects.into_iter().collect(),
            writes: call.edits.writes(secrets),
        };
        if intent.mutates() { self.run.record_durably(started) } else { self.run.record(started) }
    }

    pub(super) fn execute(&self, call: &Admitted<'_>) -> Result<Output, RunError> {
        let context =
            Call { run: &self.run, effects: &call.declared.intent.effects, edits: &call.edits };
        let applied = call.edits.apply(self.run.workspace()).map_err(ToolError::from);
        applied.and_then(|()| call.declared.tool.run(&context)).or_else(ToolError::into_output)
    }

    pub(super) fn commit(
        &self,
        call: &Admitted<'_>,
        mut output: Output,
    ) -> Result<Reply, RunError> {
        match call.checkpoint {
            Some(before) => output.took_effect |= self.run.observe_own_work()? != before,
            None => self.run.notice_ended_jobs()?,
        }
        self.answer(call.ticket, &call.declared.intent.target, output)
    }

    /// Records a result, also for a call that never started.
    pub(super) fn answer(
        &self,
        ticket: Ticket<'_>,
        target: &str,
        output: Output,
    ) -> Result<Reply, RunError> {
        let (ok, error_kind) =
            (output.failure.is_none(), output.failure.as_ref().map(|(kind, _)| *kind));
        let mut result = output.to_json();
        let secrets = self.run.secrets();
        mask(&mut result, secrets);
        let json = result.to_string();

        let is_repeatable = !output.is_waiting && error_kind != Some(ErrorKind::Blocked);
        let fingerprint = is_repeatable.then(|| {
            forget_job_ids(&mut result);
            let tree = self.run.read(|state| state.snapshot.map(|snapshot| snapshot.tree));
            Digest::of(
                json!([ticket.request.tool, ticket.request.arguments, result, tree]).to_string(),
            )
        });
        let seen = |(place, sha256): &(Place, Digest)| SeenFile {
            path: secrets.sanitise(&place.to_string()),
            sha256: *sha256,
        };
        let finished = Event::CallFinished {
            call_id: ticket.id,
            tool: secrets.sanitise(&ticket.request.tool),
            target: secrets.sanitise(target),
            ok,
            error_kind,
            result: self.run.keep(&json)?,
            seen: output.seen.iter().map(seen).collect(),
            fingerprint,
        };
        if output.took_effect {
            self.run.record_durably(finished)?
        } else {
            self.run.record(finished)?
        }
        Ok(Reply { ok, json, claim: output.claim })
    }
}

fn mask(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, secrets)),
        _ => {}
    }
}

/// Each run of a command gets a new id, which is no sign of progress.
fn forget_job_ids(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_job_ids),
        Value::Object(fields) => {
            fields.remove("job_id");
            fields.values_mut().for_each(forget_job_ids);
        }
        _ => {}
    }
}
