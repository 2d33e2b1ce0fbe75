//! Holds tools of different types behind one interface.

use std::sync::Arc;

use probatum_core::{ErrorKind, Reach, ToolSpec};
use probatum_workspace::ChangeSet;
use serde_json::Value;

use crate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, arguments};

#[derive(Clone, Default)]
pub struct Catalogue {
    tools: Vec<(Arc<Definition>, Arc<dyn AnyTool>)>,
}

impl Catalogue {
    /// Adds `tool`, in place of any that has its name.
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let mut definition = tool.definition();
        if definition.spec.parameters.is_null() {
            definition.spec.parameters = arguments::schema::<T::Args>();
        }
        self.tools.retain(|(known, _)| known.spec.name != definition.spec.name);
        self.tools.push((Arc::new(definition), Arc::new(tool)));
        self
    }

    /// Adds those of `others` whose names are free.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.tools.extend(others.only(|tool| self.find(&tool.name).is_none()).tools);
        self
    }

    #[must_use]
    pub fn only(mut self, wanted: impl Fn(&ToolSpec) -> bool) -> Self {
        self.tools.retain(|(tool, _)| wanted(&tool.spec));
        self
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.tools.iter().map(|(tool, _)| &**tool)
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.definitions().map(|tool| tool.spec.clone()).collect()
    }

    pub fn find(&self, name: &str) -> Option<&Definition> {
        self.definitions().find(|tool| tool.spec.name == name)
    }

    /// `None` where there is no such tool.
    pub fn reach(&self, name: &str) -> Option<Reach> {
        self.find(name).map(|tool| tool.spec.reach)
    }

    /// The arguments as the tool of this name would get them, unless they are invalid.
    pub fn arguments<T: Tool>(&self, name: &str, given: &Value) -> Option<T::Args> {
        serde_json::from_value(
            arguments::parse(&given.to_string(), &self.find(name)?.spec.parameters).ok()?,
        )
        .ok()
    }

    /// Finds the tool and reads its arguments.
    pub(crate) fn bind(
        &self,
        name: &str,
        json: &str,
    ) -> Result<Box<dyn ToolWithArgs + '_>, ToolError> {
        let Some((definition, tool)) = self.tools.iter().find(|(tool, _)| tool.spec.name == name)
        else {
            let names: Vec<_> = self.definitions().map(|tool| tool.spec.name.as_str()).collect();
            return Err(ToolError::new(
                ErrorKind::UnknownTool,
                format!("no such tool; there are: {}", names.join(", ")),
            ));
        };
        tool.bind(arguments::parse(json, &definition.spec.parameters)?)
    }
}

trait AnyTool: Send + Sync {
    fn bind(&self, arguments: Value) -> Result<Box<dyn ToolWithArgs + '_>, ToolError>;
}

impl<T: Tool> AnyTool for T {
    fn bind(&self, arguments: Value) -> Result<Box<dyn ToolWithArgs + '_>, ToolError> {
        let args: T::Args =
            serde_path_to_error::deserialize(arguments).map_err(ToolError::invalid)?;
        Ok(Box::new((self, args)))
    }
}

/// A tool with its arguments.
pub(crate) trait ToolWithArgs: Send + Sync {
    fn intent(&self, run: &ToolContext) -> Result<Intent, ToolError>;
    fn edits(&self, run: &ToolContext) -> Result<ChangeSet, ToolError>;
    fn run(&self, call: &Call<'_>) -> Result<Output, ToolError>;
}

impl<T: Tool> ToolWithArgs for (&T, T::Args) {
    fn intent(&self, run: &ToolContext) -> Result<Intent, ToolError> {
        self.0.intent(&self.1, run)
    }

    fn edits(&self, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        self.0.edits(&self.1, run)
    }

    fn run(&self, call: &Call<'_>) -> Result<Output, ToolError> {
        self.0.run(&self.1, call).map(Output::untyped)
    }
}
