//! How a run ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Interrupt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    Paused,
    Aborted,
    Timeout,
    BudgetExceeded,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Succeeded => 0,
            Self::Failed => 1,
            Self::Paused => 2,
            Self::BudgetExceeded => 3,
            Self::Timeout => 124,
            Self::Aborted => 130,
        }
    }
}

/// The cause of an [`Outcome`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Completed,

    Refuted,
    Unproven,
    NoProgress,
    /// A wrapped command exited non-zero, or died by a signal.
    CommandFailed,
    /// A step's `retry.if` still held after its last attempt.
    StepFailed,
    VerificationFailed,
    LoopExhausted,
    Unauthorised,
    ProviderUnreachable,
    ProviderError,
    RetriesExhausted,
    ContextOverflow,
    RuntimeError,

    ApprovalRequired,
    UnknownEffect,
    TestReview,
    CodeReview,
    Question,
    SecurityFinding,
    Denied,
    Blocked,
    /// By `onFailure` or `onExhausted`.
    LoopPaused,
    ProviderUnavailable,
    MaxTurns,
    MaxToolCalls,
    MaxToolFailures,
    MaxSteps,
    MaxTokens,
    MaxCost,
    /// A token or cost budget is set, and the provider did not say what a reply used.
    UsageUnknown,

    RunTimeout,
    StepTimeout,

    Aborted,
}

impl Reason {
    pub fn outcome(self) -> Outcome {
        use Reason::*;
        match self {
            Completed => Outcome::Succeeded,
            Refuted | Unproven | NoProgress | CommandFailed | StepFailed | VerificationFailed
            | LoopExhausted | Unauthorised | ProviderUnreachable | ProviderError
            | RetriesExhausted | ContextOverflow | RuntimeError => Outcome::Failed,
            ApprovalRequired | UnknownEffect | TestReview | CodeReview | Question
            | SecurityFinding | Denied | Blocked | LoopPaused | ProviderUnavailable => {
                Outcome::Paused
            }
            MaxTurns | MaxToolCalls | MaxToolFailures | MaxSteps | MaxTokens | MaxCost
            | UsageUnknown => Outcome::BudgetExceeded,
            RunTimeout | StepTimeout => Outcome::Timeout,
            Aborted => Outcome::Aborted,
        }
    }

    /// The task ran to its end, so only a new message gives the run more to do.
    pub fn finishes_the_task(self) -> bool {
        matches!(
            self,
            Self::Completed
                | Self::Refuted
                | Self::Unproven
                | Self::NoProgress
                | Self::CommandFailed
                | Self::StepFailed
                | Self::VerificationFailed
                | Self::LoopExhausted
        )
    }

    /// The same request may well work a moment later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::ProviderUnreachable | Self::RetriesExhausted)
    }

    /// Whether the run was interrupted by something that nobody chose, in which case its jobs keep running.
    pub fn spares_jobs(self) -> bool {
        use Reason::*;
        matches!(
            self,
            ApprovalRequired | Question | UnknownEffect | ProviderUnavailable | RuntimeError
        )
    }
}

/// A reason to end the run, with its cause in words for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stop {
    pub reason: Reason,
    pub detail: String,
}

impl Stop {
    pub fn new(reason: Reason, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string() }
    }
}

impl From<Interrupt> for Stop {
    fn from(interrupt: Interrupt) -> Self {
        let (reason, detail) = match interrupt {
            Interrupt::Aborted => (Reason::Aborted, "the run was interrupted"),
            Interrupt::Cancelled => (Reason::Aborted, "the call was cancelled"),
            Interrupt::ShutDown => (Reason::Aborted, "the server was shutting down"),
            Interrupt::RunTimeout => {
                (Reason::RunTimeout, "the run reached its time limit (--timeout)")
            }
            Interrupt::StepTimeout => {
                (Reason::StepTimeout, "a step reached its timeoutMs, or else runtime.stepTimeoutMs")
            }
        };
        Self::new(reason, detail)
    }
}
