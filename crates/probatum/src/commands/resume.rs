//! `probatum resume`

use std::path::PathBuf;
use std::process::ExitCode;

use probatum_config::Flags;

use super::run::typed_or_piped;
use crate::errand::Errand;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::{extensions, images};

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
    if recorded.task.driver.result_only {
        return super::wrap::resume(recorded, message.is_some(), flags, json);
    }
    Errand::resume(recorded, message, images, flags, &extensions::on_stderr)?.at_terminal(json)
}
