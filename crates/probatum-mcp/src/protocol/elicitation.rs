//! Puts a call that needs approval to the person at the host. The model sees neither the question nor the answer.

use std::collections::BTreeMap;
use std::time::Duration;

use probatum_core::{ApprovalAnswer, CallId, ErrorKind, RunId};
use probatum_gate::{AwaitedCallFields, CallFailure};
use probatum_runtime::CallResult;
use rmcp::RoleServer;
use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, EnumSchema, InputRequest, InputRequiredResult,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use tokio::time::sleep;

use super::{Result, ToolRequest};
use crate::PendingApproval;

const QUESTION: &str = "approval";
const FIELD: &str = "allow";
const CHOICES: [(&str, ApprovalAnswer); 3] = [
    ("once", ApprovalAnswer::Once),
    ("session", ApprovalAnswer::ForRun),
    ("no", ApprovalAnswer::No),
];
/// Nobody should approve what they were shown only part of, so a longer one is left for the terminal.
const LONGEST_SHOWN: usize = 32 << 10;
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub(super) enum ElicitationStyle {
    /// With a request of the server's own, while the call waits.
    ByRequest,
    /// With a result that says what it needs. The host makes the call again, and brings the answer.
    ByResult,
}

impl ElicitationStyle {
    /// `None` where the host shows no forms.
    pub(super) fn of(context: &RequestContext<RoleServer>) -> Option<Self> {
        context.client_capabilities()?.elicitation.filter(|modes| modes.supports_form())?;
        let has_initialize = context.protocol_version()?.has_initialize();
        Some(if has_initialize { Self::ByRequest } else { Self::ByResult })
    }
}

impl ToolRequest<'_> {
    /// A call that has changed something already, as a script can have, must not be made again.
    pub(super) async fn question_in(&self, result: &CallResult) -> Result<Option<PendingApproval>> {
        let waits = |it: &CallFailure| it.kind == ErrorKind::ApprovalRequired && !it.state_changed;
        match result.failure.as_ref().filter(|it| waits(it)).and_then(|_| result.fields()) {
            Some(AwaitedCallFields { session_id: Some(session), call_id }) => Ok(self
                .pending(session, call_id)
                .await?
                .filter(|pending| pending.shown.len() <= LONGEST_SHOWN)),
            _ => Ok(None),
        }
    }

    /// Asks, and waits. Returns whether an answer is on record.
    pub(super) async fn settle_now(&self, pending: PendingApproval) -> Result<bool> {
        let (peer, options) = (&self.context.peer, PeerRequestOptions::no_options());
        let sent = peer.send_cancellable_request(form(&pending).into(), options).await;
        let Ok(mut sent) = sent else { return Ok(false) };
        let reply = tokio::select! {
            reply = &mut sent.rx => Some(reply),
            () = self.context.ct.cancelled() => None,
            () = sleep(TIMEOUT) => None,
        };
        match reply {
            Some(Ok(Ok(ClientResult::ElicitResult(reply)))) => self.settle(pending, &reply).await,
            Some(_) => Ok(false),
            None => {
                sent.cancel(None).await.ok();
                Ok(false)
            }
        }
    }

    /// Takes the answer that a repeated call brings, if it is to the question that still waits.
    pub(super) async fn settle_earlier_question(&self) -> Result<bool> {
        let state = self.request.request_state.as_deref().unwrap_or_default();
        let reply = self.request.input_responses.as_ref().and_then(|replies| replies.get(QUESTION));
        let reply = reply.and_then(|reply| serde_json::from_value(reply.clone()).ok());
        let mut parts = state.split('/');
        let (Some(reply), Some(Ok(session)), Some(Ok(call))) =
            (reply, parts.next().map(str::parse), parts.next().map(str::parse))
        else {
            return Ok(false);
        };
        match self.pending(session, call).await? {
            Some(pending) if state_of(&pending) == state => self.settle(pending, &reply).await,
            _ => Ok(false),
        }
    }

    async fn pending(&self, session: RunId, call: CallId) -> Result<Option<PendingApproval>> {
        self.with_handler(move |handler| handler.pending(session, call)).await
    }

    async fn settle(&self, pending: PendingApproval, reply: &ElicitResult) -> Result<bool> {
        let Some(answer) = answer_in(reply) else { return Ok(false) };
        self.with_handler(move |handler| handler.answer(&pending, answer)).await
    }
}

pub(super) fn input_required(pending: &PendingApproval) -> InputRequiredResult {
    let requests =
        BTreeMap::from([(QUESTION.to_owned(), InputRequest::Elicitation(form(pending)))]);
    InputRequiredResult::new(Some(requests), Some(state_of(pending)))
}

/// It only names a question in the ledger, so any server can take the answer, and none has to trust it.
fn state_of(pending: &PendingApproval) -> String {
    format!("{}/{}/{}", pending.session, pending.call, pending.question.subject)
}

/// The choice is required and has no default, since some hosts accept an empty form unasked.
fn form(PendingApproval { question, shown, .. }: &PendingApproval) -> ElicitRequest {
    let quoted: String =
        shown.split_terminator('\n').map(|line| format!("│ {}\n", visible(line))).collect();
    let message = format!(
        "Allow this call? It {}.\nWhere: {}\n\n{quoted}",
        question.risk,
        visible(question.places.as_str())
    );
    let choices = EnumSchema::builder(CHOICES.map(|(name, _)| name.to_owned()).into()).description(
        "session: from now on too. For an edit in the project, that allows every such edit",
    );
    let requested_schema =
        ElicitationSchema::builder().required_enum_schema(FIELD, choices.build()).build_unchecked();
    let params =
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    ElicitRequest::new(params)
}

/// Spells out whatever could hide in a line, or reorder it.
fn visible(line: &str) -> String {
    let shown = |c: char| match c {
        '"' | '\'' | '\\' | '\t' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    line.chars().map(shown).collect()
}

/// A form that was dismissed leaves the question open.
fn answer_in(reply: &ElicitResult) -> Option<ApprovalAnswer> {
    match reply.action {
        ElicitationAction::Accept => {
            let chosen = &reply.content.as_ref()?[FIELD];
            CHOICES.into_iter().find(|(name, _)| chosen == name).map(|(_, answer)| answer)
        }
        ElicitationAction::Decline => Some(ApprovalAnswer::No),
        _ => None,
    }
}
