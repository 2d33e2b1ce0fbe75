//! A function of the program that drives the run. It runs in that program, outside the sandbox.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{ErrorKind, Extension, Reach};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use serde_json::Value;

use crate::shared::extensions::{self, Arguments, Parameters};
use crate::shared::reads::clip;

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
    Interrupted,
    /// The program went away, and nobody knows how far the function had come.
    Gone,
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
        let (run, acts) = (call.run, self.reach() != Reach::Looks);
        let timeout = Duration::from_millis(self.extension.timeout_ms);
        let send = || self.program.call(self.name(), args, call, timeout);
        // With no result on record, a resume finds the effect unknown.
        let send_or_leave_open = || match send() {
            Return::Gone => Err(io::Error::other(format!(
                "the program went away while its function {} ran",
                self.name()
            ))),
            returned => Ok(returned),
        };
        let returned = if acts { run.with_pulse(send_or_leave_open)? } else { send() };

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
            Return::Interrupted | Return::Gone => {
                failed(ErrorKind::Interrupted, format!("the run was interrupted{doubt}"))
            }
        };
        Ok(if acts { output.with_effect() } else { output })
    }
}
