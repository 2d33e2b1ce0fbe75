//! `probatum resume`

use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;
use probatum_runtime::{Failure, Message, Project, read_images};

use super::run::typed_or_piped;
use crate::ui::Terminal;

pub(super) fn resume(
    here: &Project,
    name: &str,
    message: Option<String>,
    image_files: &[PathBuf],
    flags: &Flags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let (text, images) = (message.map(typed_or_piped).transpose()?, read_images(image_files)?);
    let recorded = here.recorded_run(here.find_run(name)?)?;
    let message = text.map(|text| Message { text, images });
    Terminal::drive(here, recorded.resume(message, flags, Some(super::wrap::streams(json)))?, json)
}
