//! Shared by the tools that look at one place.

use probatum_core::{Effect, Place};
use probatum_gate::{Call, Intent, Run, ToolError};
use probatum_workspace::{FileError, Search};
use serde::Serialize;
use serde_json::Value;

use super::locate;

/// The intent of looking at `path`, for `pattern` if there is one.
pub(crate) fn intent(
    run: &Run,
    path: Option<&str>,
    pattern: Option<&str>,
) -> Result<Intent, ToolError> {
    let place = locate(run, path)?;
    let target = match (pattern, path) {
        (Some(pattern), Some(_)) => format!("{pattern} in {place}"),
        (Some(pattern), None) => pattern.to_owned(),
        (None, _) => place.to_string(),
    };
    Ok(Intent::new(target, [Effect::Read(place)]))
}

/// The place that policy judged.
pub(crate) fn place<'a>(call: &Call<'a>) -> Result<&'a Place, ToolError> {
    match call.effects {
        [Effect::Read(place)] => Ok(place),
        _ => Err(ToolError::invalid("the call declared no place to read")),
    }
}

pub(crate) fn search<T>(
    call: &Call<'_>,
    offset: Option<usize>,
    look: impl FnOnce(&Search<'_>) -> Result<T, FileError>,
) -> Result<T, ToolError> {
    let policy = call.run.policy();
    let is_open = policy.may_read_all_inside();
    Ok(look(&Search {
        workspace: call.run.workspace(),
        place: place(call)?,
        offset: offset.unwrap_or(0),
        visible: &|place| is_open && matches!(place, Place::Inside(_)) || policy.may_read(place),
        secrets: call.run.secrets(),
        cancel: call.run.cancel(),
    })?)
}

/// Arguments for a result's `next`, without the ones that are not set.
pub(crate) fn next(arguments: impl Serialize) -> Value {
    let mut arguments = serde_json::to_value(arguments).unwrap_or_default();
    if let Value::Object(fields) = &mut arguments {
        fields.retain(|_, value| !value.is_null());
    }
    arguments
}
