//! Shared by the tools that change files.

use probatum_core::{Digest, Effect, Place};
use probatum_gate::{Call, Intent, Output, Run};
use probatum_workspace::Fence;
use serde_json::json;

use super::clip;

const DIFF_BYTES: usize = 6 << 10;

pub(crate) fn intent(mut places: Vec<Place>) -> Intent {
    places.sort();
    places.dedup();
    let names: Vec<_> = places.iter().map(Place::to_string).collect();
    Intent::new(names.join(", "), places.into_iter().map(Effect::Write))
}

pub(crate) fn fence(run: &Run, place: &Place, revision: Option<u32>) -> Fence {
    Fence { revision, seen: run.seen(place) }
}

/// The result of edits that the gate has applied.
pub(crate) fn applied(call: &Call<'_>) -> Output {
    let produced = call.edits.produced();
    let file = |(place, content): &(&Place, Digest)| json!({ "path": place.to_string(), "read_revision": content.revision() });
    let mut fields = match produced.as_slice() {
        [only] => file(only),
        all => json!({ "files": all.iter().map(file).collect::<Vec<_>>() }),
    };
    fields["diff"] = shown(call.run, &call.edits.diff()).into();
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
