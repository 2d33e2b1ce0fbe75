//! Shared by the tools that change files.

use probatum_core::{Digest, Effect, Place};
use probatum_gate::{Call, Intent, Output, ToolContext};
use probatum_workspace::{ChangeSet, ExpectedContent};
use serde::Serialize;

use super::clip;

const DIFF_BYTES: usize = 6 << 10;

pub(crate) fn intent(mut places: Vec<Place>) -> Intent {
    places.sort();
    places.dedup();
    let names: Vec<_> = places.iter().map(Place::to_string).collect();
    Intent::new(names.join(", "), places.into_iter().map(Effect::Write))
}

pub(crate) fn fence(run: &ToolContext, place: &Place, revision: Option<u32>) -> ExpectedContent {
    ExpectedContent { revision, seen: run.seen(place) }
}

/// The one file that a call has changed stands at the top, and several in a list.
#[derive(Default, Serialize)]
pub(crate) struct EditedFiles {
    #[serde(flatten)]
    only: Option<EditedFile>,
    files: Option<Vec<EditedFile>>,
    dry_run: Option<bool>,
    diff: String,
}

#[derive(Serialize)]
struct EditedFile {
    path: String,
    read_revision: u32,
}

/// The result of edits that the gate has applied.
pub(crate) fn applied(call: &Call<'_>) -> Output<EditedFiles> {
    let produced = call.edits.produced();
    let file = |(place, content): &(&Place, Digest)| EditedFile {
        path: place.to_string(),
        read_revision: content.revision(),
    };
    let (only, files) = match produced.as_slice() {
        [only] => (Some(file(only)), None),
        all => (None, Some(all.iter().map(file).collect())),
    };
    let diff = shown(call.run, &call.edits.diff());
    Output::new(EditedFiles { only, files, dry_run: None, diff }).showing(produced).with_effect()
}

pub(crate) fn previewed(run: &ToolContext, edits: &ChangeSet) -> Output<EditedFiles> {
    let diff = shown(run, &edits.diff());
    Output::new(EditedFiles { dry_run: Some(true), diff, ..EditedFiles::default() })
}

/// A diff as a result holds it.
fn shown(run: &ToolContext, diff: &str) -> String {
    let whole = run.secrets().mask(diff);
    match clip(&whole, DIFF_BYTES) {
        head if head.len() < whole.len() => {
            format!("{head}\n[{} more bytes of diff]", whole.len() - head.len())
        }
        all => all.to_owned(),
    }
}
