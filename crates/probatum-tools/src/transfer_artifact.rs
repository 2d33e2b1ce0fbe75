//! `transfer_artifact`: copies a file's bytes, which the model never sees.
//!
//! Between two runs it is two calls, so that each passes its own gate: a read in one, and a write in the other.

use std::sync::Arc;

use probatum_core::{Cancel, Digest, Effect, ErrorKind, Reach, RunId, is_secret_file};
use probatum_gate::{
    Call, CallResult, Catalogue, Definition, Intent, Output, Tool, ToolContext, ToolError,
    ToolResult,
};
use probatum_workspace::ChangeSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::shared::file_path;

/// Reaches the gates of other runs.
pub trait FileTransfer: Send + Sync {
    /// Has `session` take the bytes by [`TransferArtifact::delivery`], with `arguments` as its arguments, and returns the result.
    fn deliver(
        &self,
        session: &str,
        arguments: Value,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> CallResult;
}

#[derive(Default)]
pub struct TransferArtifact {
    pub transfer: Option<Arc<dyn FileTransfer>>,
}

impl TransferArtifact {
    pub const NAME: &str = "transfer_artifact";

    /// The one tool that the receiving run is called with.
    pub fn delivery(bytes: Vec<u8>) -> Catalogue {
        Catalogue::default().with(ReceiveArtifact(bytes))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    source_path: String,
    destination_path: String,
    destination_session_id: Option<String>,
    #[serde(default)]
    overwrite: bool,
}

impl Args {
    fn other_session(&self, run: &ToolContext) -> Option<&str> {
        self.destination_session_id
            .as_deref()
            .filter(|id| !id.is_empty() && id.parse::<RunId>().ok() != Some(run.id()))
    }
}

impl Tool for TransferArtifact {
    type Args = Args;
    type Fields = CopiedFile;

    fn definition(&self) -> Definition {
        let description = "Copy a file of any kind, byte for byte.";
        Definition::new(TransferArtifact::NAME, Reach::Edits, description)
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let source = run.workspace().locate(&args.source_path)?;
        let destination = file_path(&args.destination_path)?;
        if args.other_session(run).is_some() {
            // The other session knows nothing of this one's secrets, but by the file's name.
            if is_secret_file(source.path())
                && !is_secret_file(destination.as_ref())
                && run.policy().may_read(&source)
                && !run.policy().reveals(&source)
            {
                let message =
                    format!("{source} holds secrets; give the copy a name of the same kind");
                return Err(ToolError::invalid(message));
            }
            return Ok(Intent::new(format!("{source} to another session"), [Effect::Read(source)]));
        }
        let destination = run.workspace().locate(destination)?;
        let target = format!("{source} to {destination}");
        Ok(Intent::new(target, [Effect::Read(source), Effect::Write(destination)]))
    }

    fn edits(&self, args: &Args, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        if args.other_session(run).is_some() {
            return Ok(ChangeSet::default());
        }
        // The path is resolved anew, and a link may have changed since policy spoke.
        let source = run.workspace().locate(&args.source_path)?;
        if !run.policy().may_read(&source) {
            let message = "a link changed while the call was being judged";
            return Err(ToolError::new(ErrorKind::StaleFileRevision, message));
        }
        plan(run, &args.destination_path, run.workspace().read_bytes(&source)?, args.overwrite)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (Some(session), [Effect::Read(source)]) = (args.other_session(call.run), call.effects)
        else {
            return arrived(call);
        };
        let transfer = self.transfer.as_ref().ok_or_else(|| {
            let message = "only an MCP host has other sessions; leave out destination_session_id";
            ToolError::new(ErrorKind::UnknownSession, message)
        })?;
        let bytes = call.run.workspace().read_bytes(source)?;
        let arguments = json!(DeliveryArgs {
            source_session_id: call.run.id().to_string(),
            source_path: source.to_string(),
            destination_path: args.destination_path.clone(),
            overwrite: args.overwrite,
            sha256: Digest::of(&bytes).to_string(),
        });
        Ok(Output::relaying(transfer.deliver(session, arguments, bytes, call.run.cancel())))
    }
}

/// The other run's half. No caller is offered it, since the bytes come with the tool.
struct ReceiveArtifact(Vec<u8>);

#[derive(Serialize, Deserialize, JsonSchema)]
struct DeliveryArgs {
    source_session_id: String,
    source_path: String,
    destination_path: String,
    overwrite: bool,
    /// Also sees to it that only the same bytes make the identical call.
    sha256: String,
}

impl Tool for ReceiveArtifact {
    type Args = DeliveryArgs;
    type Fields = CopiedFile;

    fn definition(&self) -> Definition {
        Definition::new(TransferArtifact::NAME, Reach::Edits, "Take a file from another session.")
    }

    fn intent(&self, args: &DeliveryArgs, run: &ToolContext) -> Result<Intent, ToolError> {
        let destination = run.workspace().locate(&args.destination_path)?;
        let target =
            format!("{} of session {} to {destination}", args.source_path, args.source_session_id);
        Ok(Intent::new(target, [Effect::Write(destination)]))
    }

    fn edits(&self, args: &DeliveryArgs, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        if Digest::of(&self.0).to_string() != args.sha256 {
            let message =
                "nothing was written: the bytes that arrived are not those that were sent";
            return Err(ToolError::new(ErrorKind::RemoteFailed, message));
        }
        plan(run, &args.destination_path, self.0.clone(), args.overwrite)
    }

    fn run(&self, _: &DeliveryArgs, call: &Call<'_>) -> ToolResult<Self> {
        arrived(call)
    }
}

fn plan(
    run: &ToolContext,
    destination: &str,
    bytes: Vec<u8>,
    overwrite: bool,
) -> Result<ChangeSet, ToolError> {
    let mut changes = ChangeSet::default();
    changes.put(run.workspace(), &run.workspace().locate(destination)?, bytes, overwrite)?;
    Ok(changes)
}

#[derive(Serialize)]
pub struct CopiedFile {
    path: String,
    bytes: usize,
    sha256: Digest,
}

fn arrived(call: &Call<'_>) -> Result<Output<CopiedFile>, ToolError> {
    let Some(Effect::Write(place)) = call.effects.last() else {
        return Err(ToolError::invalid("the call declared no place to write"));
    };
    // After a crash, a copy that changed nothing is no longer among the edits.
    let on_disk;
    let bytes = match call.edits.bytes_of(place) {
        Some(bytes) => bytes,
        None => {
            on_disk = call.run.workspace().read_bytes(place)?;
            &on_disk
        }
    };
    let fields =
        CopiedFile { path: place.to_string(), bytes: bytes.len(), sha256: Digest::of(bytes) };
    Ok(Output::new(fields).with_effect())
}
