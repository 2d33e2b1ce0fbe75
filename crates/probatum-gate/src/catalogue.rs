//! Holds tools of different types behind one interface.

use std::sync::Arc;

use probatum_core::{ErrorKind, Reach, ToolSpec};
use probatum_workspace::ChangeSet;
use serde_json::Value;

use crate::{Call, Intent, Output, Run, Tool, ToolError, arguments};

#[derive(Clone, Default)]
pub struct Catalogue {
    tools: Vec<(Arc<ToolSpec>, Arc<dyn Bind>)>,
}

impl Catalogue {
    /// Adds `tool`, in place of any that has its name.
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let spec = ToolSpec {
            name: tool.name().to_owned(),
            description: tool.description().to_owned(),
            parameters: tool.schema().unwrap_or_else(arguments::schema::<T::Args>),
            reach: tool.reach(),
        };
        self.tools.retain(|(known, _)| known.name != spec.name);
        self.tools.push((Arc::new(spec), Arc::new(tool)));
        self
    }

    /// Leaves out the tools that `run` could only refuse.
    pub(crate) fn fit_for(mut self, run: &Run) -> Self {
        self.tools.retain(|(spec, _)| !(run.is_read_only() && spec.reach == Reach::Edits));
        self
    }

    #[must_use]
    pub fn only(mut self, wanted: impl Fn(&str) -> bool) -> Self {
        self.tools.retain(|(spec, _)| wanted(&spec.name));
        self
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|(spec, _)| ToolSpec::clone(spec)).collect()
    }

    /// `None` where there is no such tool.
    pub fn reach(&self, name: &str) -> Option<Reach> {
        self.tools.iter().find(|(spec, _)| spec.name == name).map(|(spec, _)| spec.reach)
    }

    /// The arguments as the tool would get them, unless they are invalid.
    pub fn arguments<T: Tool>(&self, tool: &T, given: &Value) -> Option<T::Args> {
        let (spec, _) = self.tools.iter().find(|(spec, _)| spec.name == tool.name())?;
        serde_json::from_value(arguments::parse(&given.to_string(), &spec.parameters).ok()?).ok()
    }

    pub(crate) fn winds_up(&self, name: &str) -> bool {
        self.tools.iter().any(|(spec, tool)| spec.name == name && tool.winds_up())
    }

    /// Finds the tool and reads its arguments.
    pub(crate) fn bind(&self, name: &str, json: &str) -> Result<Box<dyn Bound + '_>, ToolError> {
        let Some((spec, tool)) = self.tools.iter().find(|(spec, _)| spec.name == name) else {
            let names: Vec<_> = self.tools.iter().map(|(spec, _)| spec.name.as_str()).collect();
            return Err(ToolError::new(
                ErrorKind::UnknownTool,
                format!("no such tool; there are: {}", names.join(", ")),
            ));
        };
        tool.bind(arguments::parse(json, &spec.parameters)?)
    }
}

trait Bind: Send + Sync {
    fn winds_up(&self) -> bool;
    fn bind(&self, arguments: Value) -> Result<Box<dyn Bound + '_>, ToolError>;
}

impl<T: Tool> Bind for T {
    fn winds_up(&self) -> bool {
        Tool::winds_up(self)
    }

    fn bind(&self, arguments: Value) -> Result<Box<dyn Bound + '_>, ToolError> {
        let args: T::Args =
            serde_path_to_error::deserialize(arguments).map_err(ToolError::invalid)?;
        Ok(Box::new((self, args)))
    }
}

/// A tool with its arguments.
pub(crate) trait Bound: Send + Sync {
    fn intent(&self, run: &Run) -> Result<Intent, ToolError>;
    fn edits(&self, run: &Run) -> Result<ChangeSet, ToolError>;
    fn run(&self, call: &Call<'_>) -> Result<Output, ToolError>;
}

impl<T: Tool> Bound for (&T, T::Args) {
    fn intent(&self, run: &Run) -> Result<Intent, ToolError> {
        self.0.intent(&self.1, run)
    }

    fn edits(&self, run: &Run) -> Result<ChangeSet, ToolError> {
        self.0.edits(&self.1, run)
    }

    fn run(&self, call: &Call<'_>) -> Result<Output, ToolError> {
        self.0.run(&self.1, call)
    }
}
