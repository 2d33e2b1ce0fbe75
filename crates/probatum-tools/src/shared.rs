//! What several tools have in common.

pub(crate) mod checks;
pub(crate) mod commands;
pub(crate) mod edits;
pub(crate) mod extensions;
pub(crate) mod lines;
pub(crate) mod reads;

use probatum_core::Place;
use probatum_gate::{Run, ToolError};

/// Where a typed path leads. No path is the project itself.
pub(crate) fn locate(run: &Run, path: Option<&str>) -> Result<Place, ToolError> {
    Ok(run.workspace().locate(path.unwrap_or_default())?)
}
