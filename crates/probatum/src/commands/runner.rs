//! `probatum runner`

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use probatum_core::{Digest, Interrupt};
use probatum_os::{OpenOptionsExt, create_private_dir, write_all_at};
use probatum_remote::{LinkEvent, RunnerClient, RunnerError, ServerUrl};
use probatum_runtime::{Failure, Project};
use serde_json::json;

use super::serve;
use crate::cli::HostFlags;
use crate::signals;
use crate::ui::log;

const CREDENTIALS: &str = "credentials";
const HOW_TO_ENROL: &str = "make a code in the server's console, or there with `probatum access enrol NAME`, and pass it as --code";

pub(super) fn runner(
    here: &Project,
    flags: HostFlags,
    server: &ServerUrl,
    code: Option<String>,
    json: bool,
) -> Result<(), Failure> {
    log::use_json(json);
    let service = serve::service(here, flags)?;
    let file = credential_file(&here.state_directory(), server)?;
    let secrets = [code, Some(io::read_to_string(&file)?)].into_iter().flatten();
    let secrets = Vec::from_iter(
        secrets.map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty()),
    );
    if secrets.is_empty() {
        return Err(Failure::usage(format!(
            "this runner has not enrolled with {server}; {HOW_TO_ENROL}"
        )));
    }
    let mut has_greeted = false;
    let tell = &mut |news: LinkEvent<'_>| {
        match news {
            LinkEvent::Enrolled(credential) => {
                file.set_len(0)
                    .and(write_all_at(&file, credential.as_bytes(), 0))
                    .and(file.sync_all())?;
            }
            LinkEvent::Connected(client_id) if !std::mem::replace(&mut has_greeted, true) => {
                let greeting = match json {
                    true => {
                        json!({ "server": server.to_string(), "client_id": client_id }).to_string()
                    }
                    false => format!("Connected to {server} as {client_id}"),
                };
                writeln!(io::stdout(), "{greeting}")?;
            }
            LinkEvent::Connected(client_id) => {
                log::event("connected", json!({ "client_id": client_id }))
            }
            LinkEvent::Lost { cause, pause } => log::event(
                "not_connected",
                json!({ "cause": cause, "retry_ms": pause.as_millis() }),
            ),
        }
        Ok(())
    };
    RunnerClient { server, service, secrets, tell }
        .run(&signals::raising(Interrupt::ShutDown)?)
        .map_err(|error| match error {
            RunnerError::Unauthorised => Failure::usage(format!("{error}; {HOW_TO_ENROL}")),
            _ => Failure::Runtime(error.to_string()),
        })
}

/// It stays locked, so that two processes do not push each other off the server.
fn credential_file(state: &Path, server: &ServerUrl) -> Result<File, Failure> {
    let directory = state.join(CREDENTIALS);
    create_private_dir(&directory)?;
    let path = directory.join(format!("{:.16}", Digest::of(server.to_string())));
    let file =
        File::options().read(true).write(true).create(true).truncate(false).private().open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Failure::usage(format!(
            "a runner for {server} is running here already; give one runner all the directories, or this one its own PROBATUM_HOME"
        ))),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
