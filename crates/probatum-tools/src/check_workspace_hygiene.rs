//! `check_workspace_hygiene`: the files that should perhaps not be committed.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use probatum_core::{ErrorKind, Place, Reach, is_secret_file};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use probatum_workspace::CommittableFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::reads;

const LARGE_BYTES: u64 = 5 << 20;
const LARGEST_SEARCHED: u64 = 1 << 20;
const MOST_BYTES_SEARCHED: u64 = 256 << 20;
const MOST_LISTED: usize = 40;

const LEFTOVER_NAMES: [&str; 5] = [".ds_store", "thumbs.db", "nohup.out", "core", "npm-debug.log"];
const LEFTOVER_ENDINGS: [&str; 8] = [".orig", ".rej", ".bak", ".tmp", ".swp", ".swo", ".pyc", "~"];
/// Key stores that are no text, and so have no value to mask.
const KEY_STORE_ENDINGS: [&str; 3] = [".p12", ".pfx", ".jks"];

pub(crate) struct CheckWorkspaceHygiene;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {}

#[derive(Serialize)]
struct FlaggedFile {
    path: String,
    why: String,
    by_this_run: bool,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    clean: bool,
    stray: Vec<FlaggedFile>,
    large: Vec<FlaggedFile>,
    secret_looking: Vec<FlaggedFile>,
    omitted: Option<NonZeroUsize>,
    files_not_searched: Option<NonZeroUsize>,
}

fn name_of(place: &Place) -> String {
    place.path().file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn why_stray(file: &CommittableFile) -> Option<String> {
    let name = name_of(&file.place);
    if LEFTOVER_NAMES.contains(&&*name) || LEFTOVER_ENDINGS.iter().any(|end| name.ends_with(end)) {
        Some("named like a leftover".to_owned())
    } else {
        file.is_untracked.then(|| "neither tracked nor ignored".to_owned())
    }
}

fn has_a_secrets_name(place: &Place) -> bool {
    let name = name_of(place);
    is_secret_file(place.path()) || KEY_STORE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn first_line_with_a_secret(run: &ToolContext, text: &str) -> Option<usize> {
    let start = run.secrets().find(text).iter().filter_map(|secret| text.find(secret)).min()?;
    Some(text[..start].matches('\n').count() + 1)
}

impl Tool for CheckWorkspaceHygiene {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        let description = "List stray, large and secret-looking files.";
        Definition::new("check_workspace_hygiene", Reach::Looks, description)
    }

    fn intent(&self, _: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        reads::intent(run, None, None)
    }

    fn run(&self, _: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let run = call.run;
        let own: HashSet<_> = run.changes()?.into_iter().map(|change| change.path).collect();
        let outputs: Vec<_> =
            run.read(|state| state.outputs().into_iter().map(str::to_owned).collect());
        let mut lists: [Vec<FlaggedFile>; 3] = Default::default();
        let (mut bytes_searched, mut not_searched) = (0, 0);
        for file in run.workspace().survey().filter(|file| run.policy().may_read(&file.place)) {
            if run.cancel().raised().is_some() {
                return Err(ToolError::new(ErrorKind::Interrupted, "the search was interrupted"));
            }
            let path = file.place.path();
            let is_searched = file.bytes <= LARGEST_SEARCHED
                && (bytes_searched < MOST_BYTES_SEARCHED || own.contains(path));
            let text = is_searched.then(|| run.workspace().read_text(&file.place).ok()).flatten();
            bytes_searched += text.as_ref().map_or(0, |_| file.bytes);
            not_searched += usize::from(text.is_none());

            let is_output = outputs.iter().any(|output| path.starts_with(output));
            let stray = why_stray(&file).filter(|_| !is_output);
            let large = (file.bytes > LARGE_BYTES).then(|| format!("{} bytes", file.bytes));
            let secret = text
                .and_then(|file| first_line_with_a_secret(run, &file.text))
                .map(|line| format!("line {line} holds a key or a token"))
                .or(has_a_secrets_name(&file.place).then(|| "named like a secret".to_owned()));
            let finding = |why| FlaggedFile {
                path: file.place.to_string(),
                why,
                by_this_run: own.contains(path),
            };
            for (list, why) in lists.iter_mut().zip([stray, large, secret]) {
                list.extend(why.map(finding));
            }
        }

        let clean = lists.iter().all(Vec::is_empty);
        let omitted: usize = lists.iter().map(|list| list.len().saturating_sub(MOST_LISTED)).sum();
        let [stray, large, secret_looking] = lists.map(|mut list| {
            list.sort_by_key(|finding| !finding.by_this_run);
            list.truncate(MOST_LISTED);
            list
        });
        let omitted = NonZeroUsize::new(omitted);
        let files_not_searched = NonZeroUsize::new(not_searched);
        Ok(Output::new(Fields { clean, stray, large, secret_looking, omitted, files_not_searched }))
    }
}
