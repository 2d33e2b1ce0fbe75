//! Probatum's vocabulary and pure rules. Nothing here does I/O, reads a clock or starts a thread.

mod cancel;
mod effect;
mod id;
mod isolation;
mod policy;
mod provider;
mod secrets;
mod settings;

pub use cancel::{Cancel, Interrupt, Subscription};
pub use effect::{Command, Effect, EffectKind, Place};
pub use id::{Body, CallId, Digest, Hasher, InvalidId, JobId, RunId, Snapshot, TreeId};
pub use isolation::{Backend, Enforcement, Isolation, Protection};
pub use policy::{Decision, Denial, InvalidRule, Policy, Rule};
pub use provider::{Api, Price, ProviderSettings, ThinkingLevel, ToolSpec, Usage};
pub use secrets::{MASK, Sanitised, Secrets, StreamMask, is_secret_name};
pub use settings::{Check, CheckOrigin, Limits, Mode, Network, Permissions, Profile};
