//! `probatum wrap`, and `resume` of such a run.

use std::process::ExitCode;
use std::sync::Arc;

use probatum_agent::wrap;
use probatum_config::Flags;
use probatum_core::{MASK, Waiver};
use probatum_exec::{Guest, Streams};
use probatum_gate::Journal;
use probatum_store::Store;
use probatum_tools::Wrapped;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::recorded::Recorded;
use crate::session::Session;
use crate::setup;
use crate::terms::Task;

pub(super) fn wrap(
    machine: &Machine,
    argv: Vec<String>,
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    if let Some(program) = argv.first().filter(|name| machine.programs().find(name).is_none()) {
        return Err(Failure::usage(format!(
            "`{program}` does not exist or is not executable; wrap takes a program and its arguments, and no shell reads them"
        )));
    }
    let config = setup::trusted_config(&machine.loader()?, flags)?;
    let store = Arc::new(machine.store()?);
    let session = Session::prepare(machine, &config, Task::for_command(&argv), &store)?;
    session.require_checks(machine, &config)?;
    let wrapped = wrapped(machine, &store, argv, json)?;
    let is_exposed = !wrapped.guest.is_shielded();
    let journal = Journal::open(Arc::clone(&store), store.create_run(&machine.project)?)?;
    session.wrapping(wrapped, is_exposed).drive(journal, json, |gate, _| wrap::start(gate))
}

pub(super) fn resume(
    Recorded { journal, machine, config, task }: Recorded,
    has_message: bool,
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let run = journal.id();
    if has_message {
        return Err(Failure::usage(format!(
            "run {run} wrapped a command, so there is no model to take a message; without one, resume judges the files again"
        )));
    }
    let (argv, will_run) = (shlex::split(&task.prompt), journal.read(wrap::is_yet_to_run));
    if will_run && (argv.is_none() || task.prompt.contains(MASK)) {
        return Err(Failure::usage(format!(
            "the command of run {run} held a secret, which was not kept; wrap it again"
        )));
    }
    let config = machine.loader()?.amend(config, flags)?;
    let session = Session::prepare(&machine, &config, task, journal.store())?;
    session.require_sandbox(&machine, &config)?;
    let wrapped = wrapped(&machine, journal.store(), argv.unwrap_or_default(), json)?;
    let is_exposed = journal.read(|state| state.waives(Waiver::KeyExposed))
        || will_run && !wrapped.guest.is_shielded();
    session.wrapping(wrapped, is_exposed).drive(journal, json, |gate, _| wrap::resume(gate))
}

fn wrapped(
    machine: &Machine,
    store: &Store,
    argv: Vec<String>,
    json: bool,
) -> Result<Wrapped, Failure> {
    let (host, scratch) = (machine::host()?, machine.temp_root());
    let guest = Guest::probe(host, &machine.project, store.directory(), &scratch);
    let streams = if json { Streams::StdoutToStderr } else { Streams::Inherited };
    Ok(Wrapped { argv, guest, streams })
}
