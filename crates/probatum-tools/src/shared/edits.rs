//! Shared by the tools that change files.

use probatum_core::{Effect, Place};
use probatum_gate::{Call, Intent, Output, Run};
use probatum_workspace::Fence;
use serde_json::json;

use super::reads::clip;

const DIFF_BYTES: usize = 6 << 10;

pub(crate) fn intent(mut places: Vec<Place>) -> Intent {
    places.sort();
    places.dedup();
    let names: Vec<_> = places.iter().map(Place::to_string).collect();
    Intent::new(names.join(", "), places.into_iter().map(Effect::Write))
}

pub(crate) fn fence(run: &Run, place: &Place, revision: Option<u32>) -> Fence {
    Fence { revision, seen: run.read(|state| state.seen.get(&place.to_string()).copied()) }
}

/// The result of edits that the gate has applied.
pub(crate) fn applied(call: &Call<'_>) -> Output {
    let produced = call.edits.produced();
    let files: Vec<_> = produced
        .iter()
        .map(|file| json!({ "path": file.path, "read_revision": file.sha256.revision() }))
        .collect();
    let diff = shown(call.run, &call.edits.diff());
    let fields = match produced.as_slice() {
        [only] => {
            json!({ "path": only.path, "read_revision": only.sha256.revision(), "diff": diff })
        }
        _ => json!({ "files": files, "diff": diff }),
    };
    Output::new(fields).showing(produced).with_effect()
}

/// A diff as a result holds it.
pub(crate) fn shown(run: &Run, diff: &str) -> String {
    let whole = run.secrets().mask(diff);
    match clip(&whole, DIFF_BYTES) {
        head if head.len() < whole.len() => {
            format!("{head}\n[{} more bytes of diff]", whole.len() - head.len())
        }
        all => all.to_owned(),
    }
}
