//! `probatum run`

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;
use probatum_runtime::{
    Failure, LONGEST_PROMPT, Message, Project, Work, read_images, require_prompt,
    require_prompt_length,
};

use crate::setup;
use crate::ui::Terminal;

pub(super) fn run(
    project: &Project,
    prompt: String,
    image_files: &[PathBuf],
    in_worktree: bool,
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let message = Message { text: typed_or_piped(prompt)?, images: read_images(image_files)? };
    let mut run = project.new_run(setup::config(project, flags)?, Work::Model(Some(message)));
    run.in_worktree = in_worktree;
    Terminal::drive(project, run, json)
}

/// `-` stands for standard input.
pub(super) fn typed_or_piped(argument: String) -> Result<String, Failure> {
    require_prompt(if argument == "-" { read_prompt()? } else { argument })
}

fn read_prompt() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_PROMPT as u64 + 1).read_to_end(&mut bytes)?;
    // Decoding could bring what was cut at the limit back under it.
    require_prompt_length(bytes.len())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
