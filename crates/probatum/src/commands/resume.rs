//! `probatum resume`

use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;

use super::run::typed_or_piped;
use crate::crew;
use crate::failure::Failure;
use crate::images;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::session::Session;
use crate::terms::Task;

pub(super) fn resume(
    here: &Machine,
    name: &str,
    message: Option<String>,
    image_files: &[PathBuf],
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let message = message.map(typed_or_piped).transpose()?;
    let images = images::read(image_files)?;
    let recorded = Recorded::open(here, name)?;
    if recorded.task.driver.hosted {
        let run = recorded.journal.id();
        return Err(Failure::usage(format!(
            "run {run} is an MCP session, whose history its host has; ask a chat to call work_on_project with the session_id {run}"
        )));
    }
    if recorded.task.driver.result_only {
        return super::wrap::resume(recorded, message.is_some(), flags, json);
    }
    let Recorded { journal, machine, config, task } = recorded;
    let is_finished = journal.read(|state| {
        state
            .ending
            .as_ref()
            .is_some_and(|ending| ending.reason.finishes_the_task() && !ending.is_reviewed)
    });
    if is_finished && message.is_none() {
        let run = journal.id();
        return Err(Failure::usage(format!(
            "run {run} has finished; to give it more to do, add a message: probatum resume {run} \"...\""
        )));
    }
    let config = machine.loader()?.amend(config, flags)?;
    let crew = crew::hire(&config)?;
    let session = Session::prepare(
        &machine,
        &config,
        Task::for_model(task.prompt, images, &*crew.default.model),
        journal.store(),
    )?;
    session.require_sandbox(&machine, &config)?;
    let session = session.extended(&machine, &config, &crate::extensions::on_stderr)?;
    session.drive(journal, json, |gate, stream| {
        probatum_agent::resume(
            gate,
            &crew::equip(crew, gate.catalogue()),
            message.as_deref(),
            stream,
        )
    })
}
