//! A function of the program that drives the run. It runs in that program, outside the sandbox.

use std::sync::Arc;
use std::time::Duration;

use probatum_core::{EffectKind, ErrorKind, Extension, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use serde_json::Value;

use crate::shared::clip;
use crate::shared::extensions::{self, Arguments, Parameters};

const LONGEST_COMPLAINT: usize = 2 << 10;

/// Whoever has the functions.
pub trait Program: Send + Sync {
    /// Returns by `timeout`, or when the run is interrupted.
    fn call(&self, tool: &str, arguments: &Arguments, call: &Call<'_>, timeout: Duration)
    -> Return;
}

pub enum Return {
    /// Text, or JSON.
    Value(String),
    Thrown(String),
    TimedOut,
    /// The run stopped, or the program went away, and nobody knows how far the function has come.
    Interrupted,
    /// The run had stopped already, so the function was not called.
    Withheld,
}

pub struct Function {
    extension: Extension,
    description: String,
    parameters: Parameters,
    program: Arc<dyn Program>,
}

impl Function {
    /// The error says what is wrong with the function's schema.
    pub fn new(
        extension: &Extension,
        description: &str,
        parameters: &Value,
        program: &Arc<dyn Program>,
    ) -> Result<Self, String> {
        Ok(Self {
            extension: extension.clone(),
            description: description.to_owned(),
            parameters: Parameters::new(parameters.clone())?,
            program: Arc::clone(program),
        })
    }
}

impl Tool for Function {
    type Args = Arguments;

    fn name(&self) -> &str {
        &self.extension.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn schema(&self) -> Option<Value> {
        Some(self.parameters.schema.clone())
    }

    fn reach(&self) -> Reach {
        self.extension.reach()
    }

    fn intent(&self, args: &Arguments, _: &Run) -> Result<Intent, ToolError> {
        self.parameters.intent(&self.extension, self.name(), args)
    }

    fn run(&self, args: &Arguments, call: &Call<'_>) -> Result<Output, ToolError> {
        let run = call.run;
        let acts = self.extension.effects.iter().any(|kind| *kind != EffectKind::Read);
        let timeout = Duration::from_millis(self.extension.timeout_ms);
        let send = || self.program.call(self.name(), args, call, timeout);
        let returned = if acts { run.cover(|| Ok(send()))? } else { send() };

        let doubt = if acts { "; it may have taken effect, or still take it" } else { "" };
        let failed = |kind, message: String| Output::default().failed(kind, message);
        let output = match returned {
            Return::Value(text) => Output::new(extensions::result(run, &text)),
            Return::Thrown(error) => {
                let error = run.secrets().mask(&error);
                failed(ErrorKind::FunctionFailed, clip(&error, LONGEST_COMPLAINT).to_owned())
            }
            Return::TimedOut => {
                failed(ErrorKind::Timeout, format!("it ran past its limit of {timeout:?}{doubt}"))
            }
            Return::Interrupted if acts => return Ok(call.leave_unknown()?),
            Return::Interrupted | Return::Withheld => {
                return Ok(failed(ErrorKind::Interrupted, "the run was interrupted".to_owned()));
            }
        };
        Ok(if acts { output.with_effect() } else { output })
    }
}
