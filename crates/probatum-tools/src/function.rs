//! A function of the program that drives the run. It runs in that program, outside the sandbox.

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{EffectKind, ErrorKind, Extension};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use serde_json::Value;

use crate::shared::clip;
use crate::shared::extensions::{Arguments, DataOrText, RuntimeSchema};

const LONGEST_COMPLAINT: usize = 2 << 10;

/// Whoever has the functions.
pub trait FunctionProvider: Send + Sync {
    /// Returns by `timeout`, or when the run is interrupted.
    fn call(
        &self,
        tool: &str,
        arguments: &Arguments,
        call: &Call<'_>,
        timeout: Duration,
    ) -> FunctionResult;
}

pub enum FunctionResult {
    /// Text, or JSON.
    Value(String),
    Thrown(String),
    TimedOut,
    /// The run stopped, or the program went away, and nobody knows how far the function has come.
    Interrupted,
    /// The run had stopped already, so the function was not called.
    Withheld,
}

pub struct FunctionTool {
    extension: Extension,
    description: String,
    parameters: RuntimeSchema,
    program: Arc<dyn FunctionProvider>,
}

impl FunctionTool {
    /// The error says what is wrong with the function's schema.
    pub fn new(
        extension: &Extension,
        description: &str,
        parameters: &Value,
        program: &Arc<dyn FunctionProvider>,
    ) -> Result<Self, String> {
        Ok(Self {
            extension: extension.clone(),
            description: description.to_owned(),
            parameters: RuntimeSchema::new(parameters.clone())?,
            program: Arc::clone(program),
        })
    }
}

impl Tool for FunctionTool {
    type Args = Arguments;
    type Fields = DataOrText;

    fn definition(&self) -> Definition {
        Definition::new(&self.extension.name, self.extension.reach(), &self.description)
            .with_schema(self.parameters.schema.clone())
    }

    fn intent(&self, args: &Arguments, _: &ToolContext) -> Result<Intent, ToolError> {
        self.parameters.intent(&self.extension, &self.extension.name, args)
    }

    fn run(&self, args: &Arguments, call: &Call<'_>) -> ToolResult<Self> {
        let run = call.run;
        let acts = self.extension.effects.iter().any(|kind| *kind != EffectKind::Read);
        let timeout = Duration::from_millis(self.extension.timeout_ms);
        let send = || self.program.call(&self.extension.name, args, call, timeout);
        let returned = if acts { call.cover(|| Ok(send()))? } else { send() };

        let doubt = if acts { "; it may have taken effect, or still take it" } else { "" };

        let output = match returned {
            FunctionResult::Value(text) => Output::new(DataOrText::of(run, &text)),
            FunctionResult::Thrown(error) => {
                let error = run.secrets().mask(&error);
                let message = clip(&error, LONGEST_COMPLAINT).to_owned();
                Output::failure(ErrorKind::FunctionFailed, message)
            }
            FunctionResult::TimedOut => Output::failure(
                ErrorKind::Timeout,
                format!("it ran past its limit of {timeout:?}{doubt}"),
            ),
            FunctionResult::Interrupted if acts => {
                call.leave_unknown()?;
                Output::new(DataOrText::default())
            }
            FunctionResult::Interrupted | FunctionResult::Withheld => {
                let message = "the run was interrupted".to_owned();
                return Ok(Output::failure(ErrorKind::Interrupted, message));
            }
        };
        Ok(output.with_effect_if(acts))
    }
}
