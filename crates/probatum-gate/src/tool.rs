//! What a tool is.

use probatum_core::{Effect, Reach, ToolSpec};
use probatum_workspace::ChangeSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Call, ToolContext, ToolError, ToolResult};

/// A tool is defined once, and every front door uses that definition.
pub trait Tool: Send + Sync + 'static {
    /// Its schema is derived from this, doc comments included.
    type Args: DeserializeOwned + JsonSchema + Send + Sync;
    /// The fields of its result. One that is `None` is left out.
    type Fields: Serialize;

    fn definition(&self) -> Definition;

    /// Declares what the call would do. Policy has not spoken yet, so this must reveal no file's content.
    fn intent(&self, args: &Self::Args, run: &ToolContext) -> Result<Intent, ToolError>;

    /// Plans the call's edits, which the gate shows for approval, records, and applies before [`Tool::run`].
    fn edits(&self, _args: &Self::Args, _run: &ToolContext) -> Result<ChangeSet, ToolError> {
        Ok(ChangeSet::default())
    }

    fn run(&self, args: &Self::Args, call: &Call<'_>) -> ToolResult<Self>;
}

/// All that is known of a tool before it is called.
#[derive(Clone)]
pub struct Definition {
    pub spec: ToolSpec,
    /// It reads, edits or runs the project's code, so an agent that has it is told the working rules.
    pub is_for_coding: bool,
    /// A host needs it to end a session, and so can call it when the budget is spent.
    pub is_free: bool,
    /// Its result holds only for the files that it saw.
    pub judges_files: bool,
    /// Its schema comes from a config or a server.
    pub has_own_schema: bool,
}

impl Definition {
    pub fn new(name: &str, reach: Reach, description: &str) -> Self {
        let (name, description) = (name.to_owned(), description.to_owned());
        let spec = ToolSpec { name, description, parameters: Value::Null, reach };
        Self {
            spec,
            is_for_coding: false,
            is_free: false,
            judges_files: false,
            has_own_schema: false,
        }
    }

    /// For a tool whose arguments are known only at run time. It has to validate them itself.
    pub fn with_schema(self, parameters: Value) -> Self {
        Self { spec: ToolSpec { parameters, ..self.spec }, has_own_schema: true, ..self }
    }

    pub fn for_coding(self) -> Self {
        Self { is_for_coding: true, ..self }
    }

    pub fn free(self) -> Self {
        Self { is_free: true, ..self }
    }

    pub fn judging_files(self) -> Self {
        Self { judges_files: true, ..self }
    }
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
