//! What a tool is.

use std::collections::BTreeSet;
use std::io;

use probatum_core::{CallId, Claim, Digest, Effect, ErrorKind, Place, Reach, StoredImage};
use probatum_workspace::{ChangeSet, FileError};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Gate, Run, RunError};

/// A tool is defined once, and every front end uses that definition.
pub trait Tool: Send + Sync + 'static {
    /// Its schema is derived from this, doc comments included.
    type Args: DeserializeOwned + JsonSchema + Send + Sync;

    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// For a tool whose arguments are known only at run time. It has to validate them itself.
    fn schema(&self) -> Option<Value> {
        None
    }

    fn reach(&self) -> Reach;

    /// A host needs it to wind a session up, and so can call it when the budget is spent.
    fn winds_up(&self) -> bool {
        false
    }

    /// Declares what the call would do. Policy has not spoken yet, so this must reveal no file's content.
    fn intent(&self, args: &Self::Args, run: &Run) -> Result<Intent, ToolError>;

    /// Plans the call's edits, which the gate shows for approval, records, and applies before [`Tool::run`].
    fn edits(&self, _args: &Self::Args, _run: &Run) -> Result<ChangeSet, ToolError> {
        Ok(ChangeSet::default())
    }

    fn run(&self, args: &Self::Args, call: &Call<'_>) -> Result<Output, ToolError>;
}

#[derive(Debug, Clone, Default)]
pub struct Intent {
    /// What the call is aimed at, in a few words: a path, a pattern or a command.
    pub target: String,
    pub effects: Vec<Effect>,
    /// The call runs the checks itself, so it needs no baseline first.
    pub runs_checks: bool,
    /// Its whole effect is that of one job, which can be joined after a crash.
    pub is_one_job: bool,
}

impl Intent {
    pub fn new(target: impl ToString, effects: impl IntoIterator<Item = Effect>) -> Self {
        Self {
            target: target.to_string(),
            effects: effects.into_iter().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn mutates(&self) -> bool {
        self.effects.iter().any(Effect::mutates)
    }
}

/// A call that the gate has let through.
pub struct Call<'a> {
    pub id: CallId,
    pub(crate) gate: &'a Gate,
    pub run: &'a Run,
    /// What was allowed. A tool acts on these places, and does not resolve its paths again.
    pub effects: &'a [Effect],
    pub edits: &'a ChangeSet,
}

#[derive(Debug, Default)]
pub struct Output {
    fields: Map<String, Value>,
    pub(crate) failure: Option<(ErrorKind, String)>,
    pub(crate) seen: Vec<(Place, Digest)>,
    pub(crate) image: Option<StoredImage>,
    pub(crate) took_effect: bool,
    pub(crate) is_waiting: bool,
    pub(crate) claim: Option<Claim>,
    pub(crate) masks_in_the_way: BTreeSet<String>,
}

impl Output {
    /// A result with the fields of a JSON object, less the null ones.
    pub fn new(object: Value) -> Self {
        let Value::Object(mut fields) = object else { return Self::default() };
        fields.retain(|_, value| !value.is_null());
        Self { fields, ..Self::default() }
    }

    /// The result of another call, as [`Self::to_json`] wrote it.
    pub fn relaying(result: Value) -> Self {
        let mut output = Self::new(result);
        let [ok, kind, message, state_changed] = ["ok", "error_kind", "message", "state_changed"]
            .map(|name| output.fields.shift_remove(name).unwrap_or_default());
        output.took_effect = ok == true || state_changed == true;
        output.failure = serde_json::from_value(kind).ok().zip(message.as_str().map(str::to_owned));
        output
    }

    pub fn failed(self, kind: ErrorKind, message: impl ToString) -> Self {
        Self { failure: Some((kind, message.to_string())), ..self }
    }

    /// Later edits of these files are fenced to this content.
    pub fn showing<'a>(self, seen: impl IntoIterator<Item = (&'a Place, Digest)>) -> Self {
        Self {
            seen: seen.into_iter().map(|(place, content)| (place.clone(), content)).collect(),
            ..self
        }
    }

    /// The result names the image, and [`Run::image_in`] gets its bytes.
    pub fn with_image(mut self, image: StoredImage) -> Self {
        self.fields.insert("image".to_owned(), json!(image));
        Self { image: Some(image), ..self }
    }

    /// The call may have changed something that the tree does not cover.
    pub fn with_effect(self) -> Self {
        Self { took_effect: true, ..self }
    }

    /// Asking again about a job that is still running is not a loop.
    pub fn waiting(self, is_waiting: bool) -> Self {
        Self { is_waiting, ..self }
    }

    pub fn claiming(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    /// For a call that holds a mask: if it was refused, says which secrets that may stand for.
    pub(crate) fn explain_masks(&mut self, guess: impl FnOnce() -> BTreeSet<String>) {
        const MOST_NAMED: usize = 5;
        let Some((ErrorKind::InvalidArguments | ErrorKind::NotFound, message)) = &mut self.failure
        else {
            return;
        };
        let known =
            Some(std::mem::take(&mut self.masks_in_the_way)).filter(|known| !known.is_empty());
        self.masks_in_the_way = known.unwrap_or_else(guess).into_iter().take(MOST_NAMED).collect();
        if !self.masks_in_the_way.is_empty() {
            let named =
                Vec::from_iter(self.masks_in_the_way.iter().map(String::as_str)).join(", or ");
            *message += &format!(". The mask stands for {named}");
        }
    }

    /// The result as its caller gets it.
    pub fn to_json(&self) -> Value {
        let mut result = match &self.failure {
            None => json!({ "ok": true }),
            Some((kind, message)) => {
                json!({ "ok": false, "error_kind": kind, "message": message, "state_changed": self.took_effect })
            }
        };
        for (name, value) in &self.fields {
            result[name] = value.clone();
        }
        result
    }
}

#[derive(Debug)]
pub enum ToolError {
    /// The call fails, and the caller is told why.
    Failed(ErrorKind, String),
    /// As `Failed`, because of the masks of these secrets.
    Masked(String, BTreeSet<String>),
    /// The record cannot be kept, so the run cannot go on.
    Fatal(RunError),
}

impl ToolError {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self::Failed(kind, message.to_string())
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    pub(crate) fn into_output(self) -> Result<Output, RunError> {
        match self {
            Self::Failed(kind, message) => Ok(Output::default().failed(kind, message)),
            Self::Masked(message, masks_in_the_way) => {
                Ok(Output { masks_in_the_way, ..Output::default() }
                    .failed(ErrorKind::InvalidArguments, message))
            }
            Self::Fatal(error) => Err(error),
        }
    }
}

impl From<FileError> for ToolError {
    fn from(error: FileError) -> Self {
        match &error {
            FileError::Masked(_, fault) => Self::Masked(error.to_string(), fault.origins.clone()),
            _ => Self::new(error.kind(), error),
        }
    }
}

impl From<io::Error> for ToolError {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

impl From<RunError> for ToolError {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}
