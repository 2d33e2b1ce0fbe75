//! What may be read of a run. Nothing here adds an event, starts a job or changes a file.

use std::io;
use std::sync::Arc;

use probatum_core::{
    Body, CallId, Cancel, Check, ContentStore, Digest, DriverKind, Effect, ErrorKind, Image, JobId,
    Lane, Limits, Network, Place, Policy, Reason, Receipt, Record, RecoveryMethod, RunId, RunState,
    Sanitised, Secrets, Stop, StoredImage,
};
use probatum_exec::Job;
use probatum_workspace::Workspace;

use crate::{RunError, RunRecorder, Terms, ToolError};

#[derive(Clone)]
pub struct RunView {
    pub(crate) terms: Arc<Terms>,
    pub(crate) recorder: Arc<RunRecorder>,
    pub(crate) cancel: Cancel,
    pub(crate) workspace: Arc<Workspace>,
    /// The workflow step that this handle acts for.
    pub(crate) lane: Option<Lane>,
}

impl RunView {
    pub fn id(&self) -> RunId {
        self.recorder.id
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn content(&self) -> &dyn ContentStore {
        &*self.recorder.store
    }

    pub fn policy(&self) -> &Policy {
        &self.terms.policy
    }

    pub fn limits(&self) -> &Limits {
        &self.terms.limits
    }

    pub fn checks(&self) -> &[Check] {
        &self.terms.checks
    }

    pub fn secrets(&self) -> &Secrets {
        &self.terms.secrets
    }

    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        self.recorder.read(look)
    }

    /// Gives `visit` each event after `seq`, for a fold of the caller's own.
    pub fn replay(
        &self,
        seq: u64,
        mut visit: impl FnMut(Record) -> io::Result<()>,
    ) -> Result<(), RunError> {
        self.recorder.store.read_after(self.id(), seq, |entry| Ok(visit(entry.record)?))
    }

    /// Keeps a body in the private store, for an event to name.
    pub fn keep(&self, text: &str) -> Result<Body, RunError> {
        Ok(self.content().put(text.as_bytes())?)
    }

    /// As [`Self::keep`], for text that may hold a secret.
    pub fn keep_masked(&self, text: &str) -> Result<Body, RunError> {
        self.keep(&self.secrets().mask(text))
    }

    /// The content of `place` that the caller knows.
    pub fn seen(&self, place: &Place) -> Option<Digest> {
        let path = self.secrets().sanitise(&place.to_string());
        self.read(|state| state.seen(self.lane, &path))
    }

    pub fn lane(&self) -> Option<Lane> {
        self.lane
    }

    pub fn keep_image(&self, image: &Image) -> Result<StoredImage, RunError> {
        Ok(image.store(self.content())?)
    }

    pub fn is_read_only(&self) -> bool {
        self.policy().permissions.read_only
    }

    /// Whether the caller is an MCP host, which gives up on a call that takes long.
    pub fn is_hosted(&self) -> bool {
        self.terms.driver.kind == DriverKind::Host
    }

    pub fn is_chat(&self) -> bool {
        self.terms.in_chat
    }

    /// Whether it is a session that its owner has stopped.
    pub fn is_stopped(&self) -> bool {
        self.is_hosted()
            && self.read(|state| state.ending.iter().any(|it| it.reason == Reason::Aborted))
    }

    /// Whether commands get the network without asking for it.
    pub fn has_open_network(&self) -> bool {
        self.policy().permissions.network == Network::Allow
    }

    pub fn pause_for_git_tampering(&self) -> Option<Stop> {
        let detail = "git's hooks or settings changed during the run, in a way that could run code outside \
                      the sandbox. If that was you, make the change again from the copy that the finding names";
        self.read(|state| state.plants.owes_pause)
            .then(|| Stop::new(Reason::SecurityFinding, detail))
    }

    /// The pause that an unknown effect calls for, or else a plant in git.
    pub fn owed_pause(&self) -> Option<Stop> {
        let Some(call_id) = self.read(|state| state.calls.unknown.keys().next().copied()) else {
            return self.pause_for_git_tampering();
        };
        Some(Stop::new(
            Reason::UnknownEffect,
            format!("{call_id} was cut short, and nothing shows whether it took effect"),
        ))
    }

    pub(crate) fn interrupted_edit(&self) -> Option<(CallId, Body)> {
        self.read(|state| {
            state.calls.open.iter().find_map(|(id, call)| match call.receipt {
                Receipt::Started(RecoveryMethod::Settle(stored)) => Some((*id, stored)),
                _ => None,
            })
        })
    }

    pub(crate) fn calls_without_evidence(&self) -> Vec<(CallId, Sanitised)> {
        self.read(|state| {
            let calls = &state.calls;
            let open = calls.open.iter().filter(|(id, call)| {
                call.receipt == Receipt::Started(RecoveryMethod::Ask)
                    && !calls.unknown.contains_key(id)
            });
            open.filter_map(|(id, _)| Some((*id, calls.past.get(id)?.target.clone()))).collect()
        })
    }

    /// Whether a person has already approved these effects for the whole run.
    pub fn is_granted(&self, effects: &[Effect]) -> bool {
        let grants = self.grants(None);
        if let [Effect::Fetch(destination)] = effects
            && grants.hosts.iter().any(|host| host.covers(destination))
        {
            return true;
        }
        let scopes = Vec::from_iter(effects.iter().filter_map(Effect::scope));
        !scopes.is_empty()
            && self.read(|state| {
                scopes.iter().all(|scope| state.calls.approved_scopes.contains(scope))
            })
    }

    pub fn job(&self, id: &str) -> Result<(JobId, Job), ToolError> {
        let is_open = |id: &JobId| self.read(|state| !state.hidden_jobs.contains(id));
        let issued =
            id.parse().ok().filter(is_open).and_then(|id| Some((id, self.recorder.job(id)?)));
        issued.ok_or_else(|| {
            ToolError::new(ErrorKind::NotFound, format!("this run has no job `{id}`"))
        })
    }
}
