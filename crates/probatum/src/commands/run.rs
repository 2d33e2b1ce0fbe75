//! `probatum run`

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::terms::Task;
use crate::{crew, images, session, setup};

const LONGEST_PROMPT: usize = 1 << 20;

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
    session::start(machine, &config, crew, task, in_worktree, json)
}

/// `-` stands for standard input.
pub(super) fn typed_or_piped(argument: String) -> Result<String, Failure> {
    let prompt = if argument == "-" { read_prompt()? } else { argument };
    if prompt.trim().is_empty() {
        return Err(Failure::usage(
            "the prompt is empty; say what to do, as in: probatum run \"fix the failing test\"",
        ));
    }
    Ok(prompt)
}

fn read_prompt() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_PROMPT as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LONGEST_PROMPT {
        return Err(Failure::usage(
            "the prompt is over 1 MiB; put the material in a file in the project, and name that",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
