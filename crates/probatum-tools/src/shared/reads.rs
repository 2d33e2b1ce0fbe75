//! Shared by the tools that look at one place.

use probatum_core::{Effect, Place};
use probatum_gate::{Call, Intent, ToolContext, ToolError};
use probatum_workspace::{FileError, SearchScope};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The intent of looking at `path`, for `pattern` if there is one.
pub(crate) fn intent(
    run: &ToolContext,
    path: Option<&str>,
    pattern: Option<&str>,
) -> Result<Intent, ToolError> {
    let place = run.locate_to_read(path.unwrap_or_default())?;
    let target = match (pattern, path) {
        (Some(pattern), Some(_)) => format!("{pattern} in {place}"),
        (Some(pattern), None) => pattern.to_owned(),
        (None, _) => place.to_string(),
    };
    Ok(Intent::new(target, [Effect::Read(place)]))
}

/// The arguments that get the next page. Those that are not set are left out.
#[derive(Serialize)]
pub(crate) struct NextPage(Map<String, Value>);

impl NextPage {
    pub(crate) fn of(arguments: impl Serialize) -> Self {
        let mut arguments = Map::deserialize(json!(arguments)).unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        Self(arguments)
    }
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
    look: impl FnOnce(&SearchScope<'_>) -> Result<T, FileError>,
) -> Result<T, ToolError> {
    let (run, place) = (call.run, place(call)?);
    let is_open = run.policy().may_read_all_inside();
    Ok(run.with_readable(|is_readable| {
        look(&SearchScope {
            workspace: run.workspace(),
            place,
            offset: offset.unwrap_or(0),
            visible: &|found| is_open && matches!(found, Place::Inside(_)) || is_readable(found),
            secrets: run.secrets(),
            cancel: run.cancel(),
        })
    })?)
}
