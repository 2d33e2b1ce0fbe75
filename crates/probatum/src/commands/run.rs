//! `probatum run`

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;

use crate::errand::{self, Errand, LONGEST_PROMPT};
use crate::failure::Failure;
use crate::machine::Machine;
use crate::terms::Task;
use crate::{crew, extensions, images, setup};

pub(super) fn run(
    machine: &Machine,
    prompt: String,
    image_files: &[PathBuf],
    in_worktree: bool,
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (prompt, images) = (typed_or_piped(prompt)?, images::read(image_files)?);
    let config = setup::config(&machine.loader()?, flags)?;
    let crew = crew::hire(&config)?;
    let task = Task::for_model(prompt, images, &*crew.default.model);
    Errand::start(machine, config, crew, task, in_worktree, &extensions::on_stderr)?
        .at_terminal(json)
}

/// `-` stands for standard input.
pub(super) fn typed_or_piped(argument: String) -> Result<String, Failure> {
    errand::require_prompt(if argument == "-" { read_prompt()? } else { argument })
}

fn read_prompt() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_PROMPT as u64 + 1).read_to_end(&mut bytes)?;
    // Decoding could bring what was cut at the limit back under it.
    errand::require_length(bytes.len())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
