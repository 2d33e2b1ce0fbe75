//! The gate's second half: `started`, execution, observation and `committed`.

use std::collections::BTreeSet;

use probatum_core::{
    Caller, Digest, Effect, EffectKind, ErrorKind, Event, JobId, MASK, Place, Reach,
    RecoveryMethod, SeenFile,
};
use probatum_store::Durability;
use probatum_workspace::SearchDepth;
use serde_json::{Value, json};

use super::admit::AdmittedCall;
use super::{Gate, RequestedCall};
use crate::{Call, Output, RunError, ToolError};

impl Gate {
    pub(super) fn start(&self, call: &AdmittedCall<'_>) -> Result<(), RunError> {
        if call.is_under_way {
            return Ok(());
        }
        let recovery = self.recovery(call)?;
        let (intent, secrets) = (&call.declared.intent, self.run.secrets());
        let effects: BTreeSet<_> = intent.effects.iter().flat_map(Effect::kinds).copied().collect();
        let started = Event::CallStarted {
            call_id: call.requested.id,
            tool: call.requested.call.tool.clone(),
            target: secrets.sanitise(&intent.target),
            effects: effects.into_iter().collect(),
            writes: call.edits.writes(secrets),
            recovery,
        };
        match recovery {
            // A job's own start is synced, and takes this to the disk with it.
            RecoveryMethod::Repeat | RecoveryMethod::Join | RecoveryMethod::Drop => {
                self.run.ledger().record(started)
            }
            RecoveryMethod::Settle(_) | RecoveryMethod::Ask => {
                self.run.ledger().record_durably(started)
            }
        }
    }

    fn recovery(&self, call: &AdmittedCall<'_>) -> Result<RecoveryMethod, RunError> {
        let intent = &call.declared.intent;
        let is_harmless = |effect: &Effect| {
            matches!(effect, Effect::Supervise | Effect::Fetch(_) | Effect::AcceptPlan)
                || effect.kinds() == [EffectKind::Read]
        };
        Ok(match intent.effects.as_slice() {
            _ if call.edits.is_planned() => {
                RecoveryMethod::Settle(call.edits.store(self.run.content())?)
            }
            _ if self.tools.reach(call.requested.tool()) == Some(Reach::Calls) => {
                RecoveryMethod::Drop
            }
            _ if intent.is_one_job => RecoveryMethod::Join,
            [Effect::Inspect { .. }] => RecoveryMethod::Join,
            effects if intent.runs_checks || effects.iter().all(is_harmless) => {
                RecoveryMethod::Repeat
            }
            [Effect::Start { .. }, ..] => RecoveryMethod::Join,
            _ => RecoveryMethod::Ask,
        })
    }

    pub(super) fn execute(
        &self,
        call: &AdmittedCall<'_>,
        earlier_job: Option<JobId>,
    ) -> Result<Output, RunError> {
        let context = Call {
            id: call.requested.id,
            gate: self,
            run: &self.context,
            earlier_job,
            effects: &call.declared.intent.effects,
            edits: &call.edits,
        };
        let applied =
            if call.is_under_way { Ok(()) } else { call.edits.apply(self.run.workspace()) };
        applied
            .map_err(ToolError::from)
            .and_then(|()| call.declared.tool.run(&context))
            .or_else(Output::of_error)
    }

    pub(super) fn commit(
        &self,
        call: &AdmittedCall<'_>,
        mut output: Output,
    ) -> Result<(), RunError> {
        match &call.checkpoint {
            Some(before) => {
                output.record.took_effect |=
                    self.run.trees().observe_call(&call.edits, before.spans)?
            }
            None => self.run.trees().notice_ended_jobs()?,
        }
        // Its job was lost, and the result waits for a person's word on that.
        let is_lost = self.run.read(|state| state.calls.unknown.contains_key(&call.requested.id));
        if is_lost || output.record.is_left_open {
            return Ok(());
        }
        self.answer(call.requested, &call.declared.intent.target, output)
    }

    /// Records a result, also for a call that never started.
    pub(super) fn answer(
        &self,
        requested: &RequestedCall,
        target: &str,
        mut output: Output,
    ) -> Result<(), RunError> {
        let (secrets, arguments) =
            (self.run.secrets(), requested.arguments.as_deref().unwrap_or_default());
        // A value that the caller has just written into a `.env` itself is no secret from it.
        let news = self.run.learner().learn_secrets(SearchDepth::Whole);
        secrets.reveal(
            news.into_iter().filter(|value| output.record.took_effect && arguments.contains(value)),
        );
        if output.record.took_effect && !output.record.seen.is_empty() {
            secrets.reveal_shapes_in(arguments);
        }
        if arguments.contains(MASK) {
            output.explain_masks(|| secrets.origins_for(arguments));
        }
        let record = std::mem::take(&mut output.record);
        let mut result = output.with_effect_if(record.took_effect).into_result();
        result.security_findings = self.run.read(|state| state.plants.untold.clone());
        result.mask(secrets);
        let (error_kind, mut result) = (result.error_kind(), json!(result));
        let json = result.to_string();
        let is_repeatable = !record.is_waiting && error_kind != Some(ErrorKind::Blocked);
        let fingerprint = is_repeatable.then(|| {
            forget_ids(&mut result);
            let tree = self.run.read(|state| state.tree());
            Digest::of(
                json!([requested.tool(), requested.arguments, result, tree, requested.call.lane])
                    .to_string(),
            )
        });
        let seen = |(place, sha256): &(Place, Digest)| SeenFile {
            path: secrets.sanitise(&place.to_string()),
            sha256: *sha256,
        };
        let finished = Event::CallFinished {
            call_id: requested.id,
            tool: requested.call.tool.clone(),
            target: secrets.sanitise(target),
            ok: error_kind.is_none(),
            error_kind,
            result: self.run.keep(&json)?,
            image: record.image,
            seen: record.seen.iter().map(seen).collect(),
            fingerprint,
            claim: record.claim,
            masks_in_the_way: record
                .masks_in_the_way
                .iter()
                .map(|it| secrets.sanitise(it))
                .collect(),
        };
        let durability = match requested.call.caller {
            _ if !record.took_effect => Durability::Crash,
            // The model's next effect waits for a sync of its own, so its next request need not wait for this one.
            Caller::Model => Durability::PowerLossSoon,
            _ => Durability::PowerLoss,
        };
        self.run.ledger().record_as(finished, durability)
    }
}

/// Each run of a command or a script gets new ids, which is no sign of progress.
fn forget_ids(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_ids),
        Value::Object(fields) => {
            fields.retain(|name, _| name != "job_id" && name != "call_id");
            fields.values_mut().for_each(forget_ids);
        }
        _ => {}
    }
}
