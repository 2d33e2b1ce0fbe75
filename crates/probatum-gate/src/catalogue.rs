//! Holds tools of different types behind one interface.

use probatum_core::{ErrorKind, ToolSpec};
use probatum_workspace::ChangeSet;
use serde_json::Value;

use crate::{Call, Intent, Output, Run, Tool, ToolError, arguments};

#[derive(Default)]
pub struct Catalogue {
    tools: Vec<(ToolSpec, Box<dyn Bind>)>,
}

impl Catalogue {
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let (name, description) = (tool.name().to_owned(), tool.description().to_owned());
        self.tools.push((
            ToolSpec { name, description, parameters: arguments::schema::<T::Args>() },
            Box::new(tool),
        ));
        self
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|(spec, _)| spec.clone()).collect()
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
    fn bind(&self, arguments: Value) -> Result<Box<dyn Bound + '_>, ToolError>;
}

impl<T: Tool> Bind for T {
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
